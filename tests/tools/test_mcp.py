import json
import sys

import pytest

from sayso import MCP, Agent, Call, Gate, ToolError
from sayso.errors import SetupError
from sayso.testing import Rehearsal, call
from sayso.tools.mcp import session
from sayso.tools.mcp.server import asking_servers
from tests.support import mcp_servers
from tests.support.mcp_servers import Bank, commits, staged_repository

CALL = Call(id="c1", run_id="r1", idempotency_key="k", context={})


@pytest.fixture
def connect(tmp_path):
    def connect(**options):
        with asking_servers(tmp_path):
            return MCP("bank", **options)

    return connect


@pytest.fixture
def bank():
    bank = Bank()
    with bank.over_http() as bank.url:
        yield bank


def run(tool, **arguments):
    return tool.run(tool.validate(json.dumps(arguments)), CALL)


def waiting(tool, **arguments):
    agent = Agent("clerk", gated=[tool])
    return Rehearsal(agent, call(tool.name, **arguments), "Done.").send("Go.")


def test_the_real_git_server_commits_once_with_the_edited_message(connect, tmp_path):
    path = str(staged_repository(tmp_path / "repository"))
    git = connect(command=["mcp-server-git"])
    gate = Gate(git["git_commit"], preview=lambda message: f"Commit as {message}")
    agent = Agent("ops", auto=[git["git_status"]], gated=[gate])
    lines = call("git_status", repo_path=path), call("git_commit", repo_path=path, message="wip")
    rehearsal = Rehearsal(agent, *lines, "Done.").send("Commit.")
    status, commit = rehearsal.calls
    assert "notes.txt" in status.result
    assert (commit.preview, commits(path)) == ("Commit as wip", ["Start"])
    assert rehearsal.edit({"repo_path": path, "message": "Add notes"}).status == "succeeded"
    assert commits(path) == ["Add notes", "Start"]


@pytest.mark.parametrize(
    ("to", "status", "text"),
    [
        ("ann", "succeeded", "Paid 100 to ann."),
        ("closed", "failed", "That account is closed."),
        ("fault", "unknown", ""),
        ("gateway", "unknown", ""),
        ("drop", "unknown", ""),
        ("slow", "unknown", ""),
    ],
)
def test_a_call_is_sent_once_whatever_its_outcome(connect, bank, monkeypatch, to, status, text):
    if to == "slow":
        monkeypatch.setattr(session, "CALL_SECONDS", 1)
    rehearsal = waiting(connect(url=bank.url)["pay"], to=to)
    assert rehearsal.calls[0].arguments == {"to": to, "cents": 100}
    ended = rehearsal.approve()
    assert ended.status == status
    assert text in (ended.result or "")
    rehearsal.skip(hours=1)
    assert bank.payments == [(to, 100)]


@pytest.mark.parametrize("change", ["changed", "removed"])
def test_a_definition_that_has_changed_stops_the_call(connect, bank, change):
    rehearsal = waiting(connect(url=bank.url)["pay"], to="ann")
    bank.server.remove_tool("pay")
    if change == "changed":
        bank.server.add_tool(bank.pay, description="Pay someone, in dollars.")
    ended = rehearsal.approve()
    assert (ended.status, bank.payments) == ("failed", [])
    assert f"has {change} pay" in ended.result


def test_a_server_that_has_stopped_ran_nothing(connect):
    with Bank().over_http() as url:
        pay = connect(url=url)["pay"]
    with pytest.raises(ToolError, match="could not be reached"):
        run(pay, to="ann")


def test_headers_are_made_for_each_call_and_a_refusal_is_named(connect, bank):
    keys = iter(["first", "second", "third"])
    pay = connect(url=bank.url, headers=lambda: {"Authorization": next(keys)})["pay"]
    run(pay, to="ann")
    assert set(bank.keys) == {b"first", b"second"}
    bank.status = 401
    with pytest.raises(ToolError, match="HTTP 401"):
        run(pay, to="ann")
    with pytest.raises(ToolError, match="`headers` function of MCP server bank raised"):
        run(pay, to="ann")


def test_a_result_says_what_it_leaves_out_and_a_tool_can_be_renamed(connect, bank):
    receipt = connect(url=bank.url)["receipt"].named("bank_receipt")
    ended = waiting(receipt).approve()
    assert ended.tool == "bank_receipt"
    assert ended.result == "Here it is.\n[left out: image, which is not text]"


def test_a_process_gets_only_the_secrets_passed_and_its_death_is_unknown(connect, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-for-servers")
    server = connect(command=["python", mcp_servers.__file__], env={"BANK_KEY": "passed"})
    environment = run(server["environment"])
    assert json.loads(environment)["BANK_KEY"] == "passed"
    assert "not-for-servers" not in environment
    assert waiting(server["die"]).approve().status == "unknown"


def test_a_program_that_does_not_start_is_explained_without_its_secrets(connect, caplog):
    with pytest.raises(SetupError, match=r"no-such-server: No such file"):
        connect(command=["no-such-server"])
    code = "import os, sys; sys.exit('Bad key ' + os.environ['KEY'])"
    with pytest.raises(SetupError, match="could not be started"):
        connect(command=[sys.executable, "-c", code], env={"KEY": "hunter2"})
    assert "Bad key **********" in caplog.text


def test_a_program_that_never_answers_is_given_up_on(connect, monkeypatch):
    monkeypatch.setattr(session, "START_SECONDS", 0.2)
    with pytest.raises(SetupError, match="no answer within"):
        connect(command=["python", "-c", "import sys; sys.stdin.read()"])


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({}, "either `command` or `url`"),
        ({"command": "mcp-server-git -v"}, "list of words"),
        ({"command": ["a"], "headers": {}}, "`headers` with `url`"),
        ({"command": ["a"], "env": {"PORT": 80}}, "dict of text"),
        ({"url": "example.com/mcp"}, "https://"),
        ({"command": ["a"]}, "not pinned yet. Run `sayso tools pin`"),
    ],
)
def test_a_mistake_names_its_cause(options, problem):
    with pytest.raises(SetupError, match=problem):
        MCP("bank", **options)["pay"]


def test_a_whole_server_cannot_be_listed():
    with pytest.raises(SetupError, match=r"MCP\('bank'\)"):
        Agent("clerk", auto=[MCP("bank", command=["a"])])
