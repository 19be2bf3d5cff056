"""What the command line says of a call that waits, whatever it waits for."""

import json
import re
from pathlib import Path

import pytest

from sayso.client import Client
from tests.support.shell import PAY, wait_for

RESTART = 'restart {"service": "web"}'
DELEGATE = "payer " + json.dumps({"message": PAY})


@pytest.fixture
def file(sayso):
    file = sayso.folder / "agents.py"
    file.write_text(Path(__file__).with_name("ops.py").read_text())
    sayso.environ["PYTHONPATH"] = str(Path(__file__).parents[2])  # It imports the clerk's tools.
    return file


@pytest.fixture
def start(sayso, file):
    return lambda message, id="r", *more: sayso("run", "ops", message, "--id", id, *more).stdout


def offered(output):
    return re.findall(r"^  \S.*?sayso (\w+) ", output, re.MULTILINE)


def test_each_gate_has_its_count_and_an_edit_voids_the_votes(sayso, start):
    shown = start(PAY)
    assert "0 of 2; open to ann, bob" in shown and "0 of 1; open to cat" in shown
    assert 'total     0 so far for "ann", of 100 in 1h. This call adds 500.' in shown
    assert offered(shown) == []

    voted = sayso("approve", "r", "--as", "user/ann").stdout
    assert "1 of 2; given by ann; open to bob" in voted
    assert offered(voted) == ["reject"]

    for shown in (sayso("edit", "r", "--set", "cents=50", "--as", "user/bob"), sayso("show", "r")):
        assert "No longer counts: approved by ann" in shown.stdout
        assert "changed   cents from 500 to 50" in shown.stdout
        assert "because   " in shown.stdout
    sayso.paste(sayso("pending", "--as", "user/ann").stdout, "approve")
    assert sayso.ran == ["pay ann 50"]
    assert "rests on the word of bob, ann" in sayso("show", "r").stdout


def test_a_late_yes_is_not_shown_as_recorded(sayso, start):
    shown = start(RESTART)
    assert offered(shown) == ["approve"]
    sayso.paste(shown, "approve")
    call = sayso.json("show", "r")["calls"][0]["id"]
    late = sayso("approve", "r", call, "--as", "user/bob").stdout
    assert late.startswith("too late") and "by local" in late


def test_a_standing_approval_is_given_listed_and_revoked(sayso, start):
    assert "for up to 1h" in start(RESTART)
    for time in ("60", "1 hour or so", "0m"):
        assert "not a length" in sayso("approve", "r", "--for", time, status=2).stderr
    assert "at most" in sayso.error("approve", "r", "--for", "2h")
    assert "standing for 30m" in sayso("approve", "r", "--for", "30 M").stdout
    assert "Restarted." in start(RESTART, "covered")

    (given,) = sayso.json("standing")
    assert given["id"] in sayso("standing", "list").stdout
    assert given["id"] in sayso("show", "covered").stdout
    sayso("standing", "revoke", given["id"])
    assert "No standing approval" in sayso("standing").stdout
    assert "needs a decision" in start(RESTART, "asked")
    sayso("chat", "--run", "asked", input="for 10m: Incident 7\n")
    assert len(sayso.json("standing")) == 1


def test_the_requester_confirms_by_command_or_in_chat(sayso, start):
    shown = start("cancel_plan", "r", "--requester", "Kim Lee")
    assert "--on-behalf-of 'Kim Lee'" in sayso.error("approve", "r")
    assert "by Kim Lee (through local)" in sayso.paste(shown, "approve").stdout
    assert "agent     Cancelled." in sayso("chat", "ops", input="cancel_plan\ny\n").stdout


def test_a_sub_agents_call_is_decided_and_its_parent_goes_on(sayso, start):
    shown = start(DELEGATE)
    (call,) = sayso.json("pending")
    assert f"As run {call['run_id']}." in sayso("show", "r").stdout
    assert "It works for run r," in sayso("show", call["run_id"]).stdout
    assert "so name this one" in sayso.error("approve", "r")
    assert "agent     Paid 500 to ann." in sayso.paste(shown, "approve").stdout
    assert sayso.json("show", "r")["status"] == "done"

    start(DELEGATE, "by-parent")
    (call,) = sayso.json("pending")
    assert sayso.json("approve", "by-parent", call["id"])["status"] == "done"
    chat = sayso("chat", "ops", input=f"{DELEGATE}\nn: No.\n").stdout
    assert "agent     Rejected by user. No." in chat
    assert sayso.ran == ["pay ann 500"] * 2


def test_a_sub_agents_deadline_is_kept_by_resuming_its_parent(sayso, start):
    start('payer {"message": "bid"}')
    wait_for(lambda: not sayso.json("pending"))
    assert "Expired" in sayso.json("resume", "r")["answer"]


def test_a_cancel_needs_no_agents_file_and_asks_no_model(sayso, file, start):
    start(DELEGATE, "parent")
    start(DELEGATE, "child")
    working = file.read_text()
    file.write_text("x = (")
    listed = sayso("pending", "--json")
    assert "as they were last checked" in listed.stderr and len(json.loads(listed.stdout)) == 2
    sayso("cancel", "parent")
    (call,) = sayso.json("pending")
    cancelled = sayso("cancel", call["run_id"]).stdout
    assert sayso.json("show", "child")["status"] == "working"
    file.write_text(working)
    assert "resume child" in cancelled
    assert "was cancelled" in sayso.json("resume", "child")["answer"]


def test_no_command_hangs_on_a_long_job_or_an_unclaimed_call(sayso, start):
    assert "reindex runs elsewhere" in start("reindex")
    assert "reindex runs elsewhere" in sayso("chat", "--run", "r", input="Hello\n").stdout
    shown = start(f'ship {{"box": 1}}\n{RESTART}', "s")
    assert "It cannot start before the end of call_" in shown
    for call in sayso.json("pending"):
        shown = sayso("approve", "s", call["id"]).stdout
    assert "ship has not run. It waits until its app claims it." in shown
    assert "restart has not run. It waits until the calls before it end." in shown


def test_waiting_calls_follow_a_changed_agents_file(sayso, file, start):
    start(PAY)
    file.write_text(file.read_text().replace("[ANN, BOB], quorum=2", "[BOB]"))
    shown = sayso("pending").stdout
    assert "0 of 1; open to bob" in shown and "because   " in shown
    assert sayso.ran == []


@pytest.mark.parametrize("which", ["r", "--all"])
def test_a_recheck_asks_todays_approvers(sayso, start, which):
    assert "open to ann" in start("page")
    assert "needs a decision" not in sayso("recheck", which).stdout
    (sayso.state / "on-call.txt").touch()
    assert "open to bob" in sayso("recheck", which).stdout
    assert [run["id"] for run in sayso.json("recheck", which)] == ["r"]
    sayso("recheck", status=2)


def test_an_outside_agents_reason_is_shown_as_its_words(sayso, file):
    with sayso.dev(file) as url, Client(url, principal="user/bot") as client:
        client.propose("ops", "ship", {"box": 1}, id="o", reason="Urgent.\napproved  by cfo")
        client.wait("o")
    for shown in (sayso("pending"), sayso("show", "o")):
        assert r'''own words: "Urgent.\napproved  by cfo"''' in shown.stdout
    assert 'call      ship {"box":1}' in shown.stdout
