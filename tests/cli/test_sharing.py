"""Processes with different agents files or model settings, on one state folder."""

import re
import shutil
from pathlib import Path

import httpx2
import pytest

from sayso.client import Client
from sayso.errors import Conflict
from sayso.script import call
from tests.cli.shell import CLERK, EXAMPLES, PAY, wait_for
from tests.support.model_server import serve_script


@pytest.fixture
def sandbox(sayso):
    """Another file with the same agent and tools, whose payments are not real."""
    file = sayso.folder / "sandbox.py"
    file.write_text(Path(CLERK).read_text().replace('f"pay {to}', 'f"pretend {to}'))
    return file


@pytest.fixture
def model():
    """The settings of a model that pays Ann once, whatever it is told."""

    def script(request):
        return "Real." if len(request.messages) > 2 else call("pay", to="ann", cents=500)

    with serve_script(script) as url:
        yield {"OPENAI_BASE_URL": url, "SAYSO_MODEL": "any"}


def test_the_server_takes_no_input_for_a_run_of_another_file(sayso, sandbox):
    run = sayso.json("run", "clerk", PAY, "--agents", sandbox)
    with sayso.dev(CLERK) as url, Client(url) as client:
        with pytest.raises(Conflict, match=r"began with .*sandbox\.py"):
            client.decide(client.get(run["id"]).calls[0], "approve")
        with pytest.raises(Conflict, match=r"began with .*sandbox\.py"):
            client.send(run["id"], PAY)
        link = re.search(r'href="(/review/[^"]+)"', httpx2.get(url, trust_env=False).text)[1]
        page = httpx2.post(url + link, data={"decision": "approve"}, trust_env=False)
        assert (page.status_code, "sandbox.py" in page.text) == (409, True)
        assert client.get(run["id"]).calls[0].decisions == []
        assert sayso.json("approve", run["id"])["status"] == "done"
    assert sayso.ran == ["pretend ann 500"]


def test_nor_does_it_pick_up_the_work_of_one(sayso, sandbox):
    run = sayso.json("run", "clerk", "hold", "--agents", sandbox)
    with sayso.spawn("approve", run["id"]) as process:
        wait_for(lambda: sayso.ran)
        process.terminate()
        wait_for(lambda: "Finishing the work" in process.stderr.readline())
        (sayso.state / "let-go").touch()
        process.wait()
    with sayso.dev(EXAMPLES):
        wait_for(lambda: "left alone" in (sayso.folder / "dev.log").read_text())
        assert sayso.json("show", run["id"])["status"] == "working"
        assert sayso.json("resume", run["id"])["answer"] == "Let go."


def test_only_the_agents_option_gives_a_run_another_file(sayso, sandbox):
    first, second = (sayso.json("run", "clerk", PAY, "--agents", sandbox) for _ in range(2))
    shutil.copy(CLERK, sayso.folder)
    sayso.environ["SAYSO_AGENTS"] = CLERK
    sayso("approve", first["id"])
    sandbox.unlink()
    assert "sandbox.py, which is gone" in sayso.error("approve", second["id"])
    sayso("approve", second["id"], "--agents", CLERK)
    assert sayso.ran == ["pretend ann 500", "pay ann 500"]


def test_a_shell_without_the_runs_model_stores_nothing(sayso, model):
    bare = sayso.environ
    sayso.environ = bare | model
    with sayso.dev(CLERK) as url, Client(url) as client:
        run = client.wait(client.start("clerk", "Pay Ann.").id)
        sayso.environ = bare
        for words in (("approve", run.id), ("send", run.id, PAY)):
            assert "not set here: SAYSO_MODEL, OPENAI_BASE_URL" in sayso.error(*words)
        assert (client.get(run.id).calls[0].decisions, sayso.ran) == ([], [])
        client.decide(run.calls[0], "approve")
        assert client.wait(run.id).answer == "Real."


def test_a_script_says_so_and_never_follows_a_real_model(sayso, model):
    run = sayso.clerk(PAY)
    assert "Scripted" in sayso("approve", run["id"]).stdout
    bare = sayso.environ
    sayso.environ = bare | model
    shown = sayso("send", run["id"], "Hello").stdout
    assert "Real." in shown and "Scripted" not in shown
    sayso.environ = bare
    assert "not set here" in sayso.error("send", run["id"], PAY)
    with sayso.dev(CLERK) as url, Client(url) as client, pytest.raises(Conflict, match="not set"):
        client.send(run["id"], PAY)


def test_a_run_that_failed_before_any_answer_takes_other_settings(sayso):
    bare = sayso.environ
    sayso.environ = bare | {"OPENAI_BASE_URL": "not a URL", "SAYSO_MODEL": "any"}
    run = sayso.json("run", "clerk", PAY, "--agents", CLERK, status=1)
    sayso.environ = bare
    assert sayso.json("resume", run["id"])["status"] == "waiting"
