"""Sayso outside its checkout, in an environment that holds nothing else."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.e2e.sam import ROOT, invoke, sam

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(900)]

UV = ROOT / ".venv/bin/uv"


def run(*command, cwd, typed=""):
    done = subprocess.run(command, cwd=cwd, input=typed, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(source, folder):
    """`source` makes something to install from a copy of the checkout, which then goes away."""
    copy = folder / "copy"
    left_out = shutil.ignore_patterns(".venv*", ".git", ".aws-sam", ".sayso", ".*_cache", "dist")
    shutil.copytree(ROOT, copy, ignore=left_out)
    run(UV, "venv", "-p", sys.executable, "env", cwd=folder)
    pins = ROOT / "requirements/dev.txt"
    run(UV, "pip", "install", "-p", "env", "-c", pins, source(copy), "pytest", cwd=folder)
    shutil.rmtree(copy)
    return folder / "env/bin"


def wheel(copy):
    run(UV, "build", cwd=copy)  # By way of the source distribution.
    return next(copy.glob("dist/*.whl"))


def git_url(copy):
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for words in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Copy"]):
        run("git", *author, *words, cwd=copy)
    return f"git+{copy.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_and_a_new_project_work(source, tmp_path):
    programs = install(source, tmp_path)
    assert "Refunded $" in run(programs / "sayso", "demo", "support", cwd=tmp_path, typed="y\n")

    run(programs / "sayso", "init", "mine", cwd=tmp_path)
    project = tmp_path / "mine"
    run(programs / "sayso", "init", "--upgrade", ".", cwd=project)
    assert "4 passed" in run(programs / "pytest", cwd=project)
    assert "Refunded 12000" in run(
        programs / "sayso", "chat", "refunds", cwd=project, typed="Hi\ny\n"
    )

    (project / "layers/agents/requirements.txt").write_text("\ufeffpyyaml\r\n")
    with (project / "layers/agents/agents.py").open("a") as agents:
        print("import yaml", file=agents)
    sam(project, "build")
    event = json.loads((project / "events/advance-start.json").read_text())
    _, reply, log = invoke(project, "AdvanceFunction", event, tmp_path / "state")
    assert [(c["tool"], c["status"]) for c in reply["calls"]] == [("refund", "pending")], log
