"""The projects in examples/, each in a copy of its folder. Those that need a browser are in e2e."""

import shutil
import sys
from pathlib import Path

import pytest

from sayso.client import Client
from tests.support.shell import Shell

EXAMPLES = Path(__file__).parents[2] / "examples"


def copy_of(name, folder):
    leftovers = shutil.ignore_patterns(".sayso", "queue", "fleet.log")
    return Shell(shutil.copytree(EXAMPLES / name, folder / name, ignore=leftovers))


@pytest.mark.parametrize("name", sorted(file.parent.name for file in EXAMPLES.glob("*/test_*.py")))
def test_an_examples_own_tests_pass(name, tmp_path):
    assert " passed" in copy_of(name, tmp_path).execute([sys.executable, "-m", "pytest"]).stdout


def test_the_on_call_job_reports_to_the_dev_server(tmp_path):
    sayso = copy_of("on_call", tmp_path)
    with sayso.dev("agents.py") as url, Client(url) as client:
        run = client.wait(client.start("on-call", "Reindex orders").id)
        client.decide(run.calls[0], "approve")
        next(seen for seen in client.watch(run.id) if seen.calls[0].result_due_at)
        sayso.execute([sys.executable, "jobs.py", url])
        assert client.wait(run.id).answer == "Rebuilt orders."
