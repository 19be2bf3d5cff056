"""Every decision from the command line."""

import json

from tests.support.shell import CLERK, EXAMPLES, PAY, wait_for


def test_approving_twice_runs_once_and_a_late_no_is_told_so(sayso):
    run = sayso.clerk(PAY)
    which = (run["id"], run["calls"][0]["id"])
    answer = sayso.json("approve", *which, "--comment", "Only this once.")["answer"]
    assert answer.endswith("Comment from an approver: Only this once.")
    assert sayso.json("approve", *which)["status"] == "done"
    assert "The last decision was approve, by local" in sayso.error("reject", *which)
    assert "No call of run" in sayso.error("approve", run["id"])
    assert sayso.ran == ["pay ann 500"]


def test_of_several_waiting_calls_one_must_be_named(sayso):
    run = sayso.clerk(PAY + '\npay {"to": "bob", "cents": 7}')
    first, second = (call["id"] for call in run["calls"])
    assert f"{first} (pay), {second} (pay)" in sayso.error("approve", run["id"])
    sayso("reject", run["id"], first, "--reason", "Not Ann.")
    answer = sayso.json("approve", run["id"], second)["answer"]
    assert answer == "Rejected by user. Not Ann. Paid 7 to bob."


def test_a_repeated_command_never_decides_the_runs_next_call(sayso):
    sayso("run", "weather", "今日の東京の天気は？", "--id", "w", "--agents", EXAMPLES)
    sayso("approve", "w")
    refused = sayso("approve", "w", status=1)
    (call,) = sayso.json("pending")
    assert f"so name this one: {call['id']}" in refused.stderr
    assert call["decisions"] == []
    assert "東京は晴れ" in sayso.paste(refused.stdout, "approve").stdout


def test_nor_one_that_follows_a_later_message(sayso):
    run = sayso.clerk(PAY)
    sayso("approve", run["id"])
    (call,) = sayso.json("send", run["id"], 'pay {"to": "bob", "cents": 7}')["calls"]
    assert "so name this one" in sayso.error("approve", run["id"])
    assert sayso.ran == ["pay ann 500"]
    sayso("approve", run["id"], "--digest", call["digest"])
    assert sayso.ran == ["pay ann 500", "pay bob 7"]


def test_a_call_that_its_run_shows_cut_is_printed_and_edited_whole(sayso):
    text = '"' * 130_000
    calls = [{"function": {"name": "post", "arguments": {"text": text}}}] * 11
    history = json.dumps([{"role": "assistant", "tool_calls": calls}])
    run = sayso.json("import", "-", "--agents", CLERK, input=history)
    cut = run["calls"][0]
    assert cut["cut"] == ["arguments"]
    assert sayso("show", run["id"]).stdout.count(f"text = {json.dumps(text)}") == 11
    sayso("edit", run["id"], cut["id"], "--set", "copies=2")
    assert sayso.ran == ["post 130000 2"]


def test_a_call_that_was_asked_again_takes_only_its_new_digest(sayso):
    run = sayso.clerk(PAY)
    old = sayso("pending").stdout
    (sayso.state / "balance.txt").write_text("600")
    asked_again = sayso.paste(old, "approve").stdout
    assert "Pay 500 out of 600" in asked_again

    assert "not for the call's current digest" in sayso.paste(old, "approve", status=1).stderr
    assert "needs --digest" in sayso.error("approve", run["id"])
    assert sayso.ran == []
    sayso.paste(asked_again, "approve")
    assert sayso.ran == ["pay ann 500"]


def test_an_edit_changes_one_argument_and_keeps_a_secret_that_nobody_saw(sayso):
    run = sayso.clerk('log_in {"user": "ann", "password": "hunter2"}')
    assert "hunter2" not in sayso("pending").stdout
    assert "usr" in sayso.error("edit", run["id"], "--set", "usr=bob")
    assert "hunter2" not in sayso("edit", run["id"], "--set", "user=007").stdout
    assert sayso.ran == ["log_in 007 hunter2"]


def test_a_point_in_a_whole_number_is_refused_however_it_is_typed(sayso):
    run, whole = sayso.clerk(PAY)["id"], '{"to": "ann", "cents": 6.000}'
    for words in (("--set", "cents=6.000"), ("--set", "cents=+60.00"), ("--arguments", whole)):
        assert "cents: A point in a whole number is ambiguous" in sayso.error("edit", run, *words)
    assert "ambiguous" in sayso("chat", "--run", run, input=f"edit: {whole}").stderr
    assert "fractional part" in sayso.error("edit", run, "--set", "cents=6.500")
    sayso("edit", run, "--set", "cents=6000", "--set", "to=6.000")
    assert sayso.ran == ["pay 6.000 6000"]


def test_digits_that_json_would_round_away_are_refused(sayso):
    run, long = sayso.clerk(PAY)["id"], "6.000000000000000001"
    for words in (("--set", f"cents={long}"), ("--arguments", f'{{"cents": {long}}}')):
        assert "gets rounded" in sayso.error("edit", run, *words)


def test_a_question_takes_an_answer_and_no_yes(sayso):
    run = sayso.clerk('ask_human {"question": "Which colour?"}')
    refused = sayso("approve", run["id"], status=1)
    assert "takes respond, reject, not approve" in refused.stderr
    shown = sayso("pending").stdout
    assert "--result" in sayso.paste(shown, "respond", status=2).stderr
    assert "agent     青" in sayso.paste(shown, "respond", input="青\n").stdout


def test_an_unknown_call_is_rerun_only_by_retry(sayso):
    run = sayso.clerk("crash_once")
    crashed = sayso("approve", run["id"])
    assert "may have taken effect" in crashed.stdout
    assert "a secret" not in crashed.stdout + sayso("show", run["id"]).stdout
    assert "in crash_once\n" in crashed.stderr and "│ RuntimeError: a secret" in crashed.stderr
    sayso("approve", run["id"], status=1)
    assert "unknown" in sayso.error("delete", run["id"], "--yes")
    assert sayso.ran == ["crash_once"]
    assert "agent     Worked." in sayso.paste(crashed.stdout, "retry").stdout
    assert sayso.ran == ["crash_once"] * 2


def test_an_approver_with_only_an_email_is_named_with_the_way_to_decide(sayso, tmp_path):
    agents = tmp_path / "ops_agents.py"
    agents.write_text(
        "from sayso import Agent, Approver, Gate\n"
        "from sayso.testing import call\n"
        "def restart() -> None: ...\n"
        "gate = Gate(restart, approvers=[Approver('ann', email='ann@example.com')])\n"
        "ops = Agent('ops', gated=[gate], script=lambda request: call('restart'))\n"
    )
    asked = sayso("run", "ops", "Restart it", "--id", "r1", "--agents", str(agents))
    assert "sent to   ann@example.com" in asked.stdout
    assert "To decide as ann, open the inbox of `sayso dev`." in sayso.error("approve", "r1")


def test_two_named_approvers_decide_with_as(sayso):
    run = sayso.json("run", "support", "Refund A-1003", "--agents", EXAMPLES)
    cfo, treasurer = (f"arn:aws:iam::123456789012:user/{role}" for role in ("cfo", "treasurer"))
    assert f"--as stands in for: {cfo}" in sayso.error("approve", run["id"])
    assert "approvals 1 of 2" in sayso("approve", run["id"], "--as", cfo).stdout
    assert "Refunded $6,400.00" in sayso("approve", run["id"], "--as", treasurer).stdout

    labels = [line.split()[:3] for line in sayso("show", run["id"]).stdout.splitlines()[4:]]
    assert [label[0] for label in labels] == [
        *("user", "call", "succeeded"),
        *("call", "asked", "preview", "approved", "approved", "succeeded", "agent"),
    ]
    assert [label[2] for label in labels if label[0] == "approved"] == ["cfo", "treasurer"]


def test_a_deadline_holds_with_no_process_there_to_see_it(sayso):
    run = sayso.clerk("bid")
    wait_for(lambda: not sayso.json("pending"))
    assert "too late" in sayso.error("approve", run["id"], run["calls"][0]["id"])
    sayso.paste(sayso("show", run["id"]).stdout, "resume")
    assert sayso.json("show", run["id"])["calls"][0]["status"] == "expired"
    assert sayso.ran == []
