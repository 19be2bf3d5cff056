"""Starting, reading and stopping local runs, and what goes wrong on the way."""

import json
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.support.shell import CLERK, EXAMPLES, PATIENCE, PAY, SAYSO, iter_until, wait_for


def test_help_imports_nothing_but_click(sayso):
    imports = sayso.execute([sys.executable, "-X", "importtime", "-m", "sayso", "--help"]).stderr
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "click" in packages
    assert not packages & {"pydantic", "pydantic_core", "rich", "openai", "boto3", "httpx2"}


def test_a_project_finds_its_agents_file_and_can_be_moved(sayso, tmp_path):
    assert "Pass --agents FILE" in sayso.error("run", "clerk", PAY)
    shutil.copy(CLERK, sayso.folder)
    run = sayso.json("run", "clerk", PAY, "--id", "order-1")
    assert sayso.json("run", "clerk", PAY, "--id", "order-1") == run

    moved = sayso.folder.rename(tmp_path / "moved")
    sayso.folder = tmp_path
    assert sayso.json("approve", "order-1", "--state", moved / ".sayso")["status"] == "done"


def test_a_broken_agents_file_stops_a_decision_before_it_is_stored(sayso):
    file = sayso.folder / "agents.py"
    shutil.copy(CLERK, file)
    run = sayso.json("run", "clerk", PAY)
    file.write_text("import nothing_like_this\n")
    assert "agents.py, line 1" in sayso.error("approve", run["id"])
    file.write_text(Path(CLERK).read_text().replace('"clerk"', '"other"'))
    assert "no agent 'clerk'" in sayso.error("approve", run["id"])
    assert sayso.json("show", run["id"])["calls"][0]["decisions"] == []
    assert sayso.json("cancel", run["id"])["calls"][0]["status"] == "cancelled"


def test_a_conversation_is_continued_listed_and_deleted(sayso):
    run = sayso.json("run", "support", "Hello", "--agents", EXAMPLES)
    assert "Refunded $24.00" in sayso("send", run["id"], "Refund A-1002").stdout
    assert sayso("runs").stdout.splitlines()[1].split()[:3] == [run["id"], "support", "done"]
    sayso("delete", run["id"], input="n\n", status=1)
    sayso("delete", run["id"], "--yes")
    assert sayso.json("runs") == []


def test_looking_leaves_no_folder(sayso):
    assert sayso.json("pending") == []
    assert "There is no run 'nope'" in sayso("show", "nope", status=1).stderr
    assert not sayso.state.exists()


def test_a_damaged_database_is_one_line(sayso):
    sayso.state.mkdir()
    (sayso.state / "sayso.db").write_text("not a database, but long enough to be read as one")
    assert "not a database" in sayso.error("pending")


def test_a_failed_run_exits_with_1_and_resumes(sayso):
    file = sayso.folder / "agents.py"
    file.write_text(
        'from sayso import Agent\nagent = Agent("plain", script=lambda request: 1 / 0)\n'
    )
    run = sayso.json("run", "plain", "Hello", status=1)
    assert run["error"]["code"] == "script_failed"
    file.write_text(file.read_text().replace("1 / 0", '"Back."'))
    assert sayso.json("resume", run["id"])["answer"] == "Back."


def test_text_from_the_model_can_neither_steer_the_terminal_nor_forge_a_line(sayso):
    name = "\x1b[2J\x9b\u202e[bold]東京\n  sayso approve other"
    run = sayso.clerk("pay " + json.dumps({"to": name, "cents": 1}))
    shown = [sayso(*words).stdout for words in (["pending"], ["approve", run["id"]])]
    shown += [sayso("show", run["id"], *form).stdout for form in ([], ["--json"])]
    for text in shown:
        assert "[bold]東京" in text
        assert not {"\x1b", "\x9b", "\u202e"} & set(text)
        assert "\n  sayso approve other" not in text
    assert json.loads(shown[-1])["calls"][0]["arguments"]["to"] == name


def test_requests_and_replies_are_shown_in_their_own_script(sayso):
    shown = sayso("demo", "weather", "--show-requests", input="y\n").stderr
    assert shown.count("→ request") == shown.count("← reply") == 2
    assert '"content": "今日の東京の天気は？"' in shown
    assert r"\"location\": \"東京\"" in shown


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_waits_for_the_tool_and_looking_starts_no_work(sayso, interruption):
    run = sayso.clerk("hold")
    with sayso.spawn("approve", run["id"]) as process:
        wait_for(lambda: sayso.ran)
        process.send_signal(interruption)
        list(iter_until(process.stderr, "Finishing the work"))
        (sayso.state / "let-go").touch()
        assert process.wait(PATIENCE) == 130
    for _ in range(2):
        left = sayso.json("show", run["id"])
        assert (left["status"], left["calls"][0]["status"]) == ("working", "succeeded")
    assert sayso.json("resume", run["id"])["answer"] == "Let go."
    assert sayso.ran == ["hold"]


def test_a_tool_that_hangs_does_not_keep_the_command(sayso):
    run = sayso.clerk("hold")
    sayso.environ["SAYSO_TOOL_TIMEOUT"] = "0.5"
    done = sayso.execute([SAYSO, "approve", run["id"], "--json"])
    (call,) = json.loads(done.stdout)["calls"]
    assert (call["status"], call["error"]["code"]) == ("unknown", "tool_timeout")
    assert "no result will be recorded" in done.stderr
    assert "Finishing" not in done.stderr


def test_a_fault_in_the_work_ends_the_command(sayso):
    (sayso.folder / "agents.py").write_text(
        "from sayso import Agent\n"
        "agent = Agent('faulty', script=lambda request: 'Hi.')\n"
        "del agent.window\n"
    )
    assert "stopped at AttributeError" in sayso("run", "faulty", "Hi", "--id", "r", status=1).stderr
    with sayso.spawn("resume", "r") as process:
        assert "the run goes on at" in process.stderr.readline()


def test_a_mail_that_cannot_be_sent_is_shown_and_does_not_keep_the_command(sayso):
    sayso.environ["SAYSO_APPROVER_EMAILS"] = "ann@example.com"
    sayso.state.mkdir()
    (sayso.state / "outbox").write_text("in the way")
    sayso.clerk(PAY)
    assert "not sent  email to ann@example.com, retrying" in sayso("pending").stdout
