"""A rehearsal of each feature beyond a plain approval."""

from datetime import timedelta

import pytest

from sayso import REQUESTER, Agent, Approver, Call, External, Gate, Limit, Model, Pending, Standing
from sayso.errors import Conflict, Forbidden
from sayso.testing import Rehearsal, ScriptError, call

HOUR = timedelta(hours=1)
PAY = call("pay", cents=600)
ANN, BOB = (Approver(name, email=f"{name}@example.com") for name in ("ann", "bob"))


def pay(cents: int) -> str:
    """Pay."""
    return f"Paid {cents}."


def rehearse(gate):
    return Rehearsal(Agent("a", gated=[gate]), PAY, "Done.").send("Pay")


def test_runs_share_a_limit_and_a_clock_and_keep_their_own_lines_and_calls():
    first = rehearse(Gate(pay, over=Limit(1_000, per=HOUR, of=lambda cents: cents)))
    second = first.another(PAY, "Second.").send("Pay")
    third = first.another(PAY, "Third.").send("Pay")
    assert [len(run.waiting) for run in (first, second, third)] == [0, 1, 1]
    assert second.approve().totals[0].so_far == 600
    first.skip(days=4)
    assert [run.answer for run in (first, second, third)] == ["Done.", "Second.", "Third."]
    assert first.another(PAY, "Done.").send("Pay").status == "done"


def test_a_standing_approval_covers_later_runs_until_it_is_revoked():
    run = rehearse(Gate(pay, standing=Standing(up_to=HOUR, times=5)))
    run.approve(standing_for=HOUR)
    assert run.another(PAY, "Done.").send("Pay").status == "done"
    assert [each.uses_left for each in run.standing] == [4]
    run.revoke()
    assert run.another(PAY).send("Pay").status == "waiting"
    with pytest.raises(AssertionError, match="0 standing approvals"):
        run.revoke()


def test_only_the_requester_confirms():
    run = rehearse(Gate(pay, approvers=REQUESTER))
    with pytest.raises(Forbidden):
        run.approve()
    assert run.approve(by=REQUESTER).decisions[0].relayed_by == "app"
    assert run.answer == "Done."


def test_a_yes_after_the_deciding_one_is_too_late():
    run = rehearse(Gate(pay, approvers=[ANN, BOB]))
    assert "too late" in run.approve(run.approve(by=ANN), by=BOB).too_late


def test_a_waiting_call_follows_a_deploy():
    run = rehearse(Gate(pay, approvers=[ANN]))
    run.deploy(Agent("a", gated=[Gate(pay, approvers=[BOB])], model="a-real-one"))
    with pytest.raises(Forbidden):
        run.approve(by=ANN)
    assert run.approve(by=BOB).asked_because == "rules_changed"
    assert run.answer == "Done."


def test_a_recheck_finds_todays_approvers():
    on_duty = [ANN]
    run = rehearse(Gate(pay, approvers=lambda: on_duty))
    on_duty[0] = BOB
    run.recheck()
    assert run.waiting[0].gates[0].missing == ["bob"]


def test_an_outside_call_is_claimed_once_as_edited_and_reported():
    run = Rehearsal(Agent("a", gated=[External(pay)]))
    proposed = run.propose(pay, {"cents": 600}, reason="It is due.")
    assert (proposed.status, proposed.reason) == ("pending", "It is due.")
    with pytest.raises(AssertionError, match="No call waits for a claim"):
        run.claim()
    run.edit({"cents": 5})
    assert run.claim().arguments == {"cents": 5}
    with pytest.raises(Conflict, match="claimed before"):
        run.claim(proposed)
    assert run.report(error="No funds.").status == "failed"
    assert (run.status, run.requests) == ("done", [])


@pytest.mark.parametrize(("hours", "status"), [(0, "running"), (2, "unknown")])
def test_a_long_job_reports_in_time_or_late(hours, status):
    def reindex(call: Call) -> Pending:
        return Pending(timeout=HOUR)

    run = Rehearsal(Agent("a", gated=[reindex]), call("reindex"), "Done.").send("Go")
    run.approve()
    run.skip(hours=hours)
    assert run.calls[0].status == status
    assert run.report({"rows": 3}).status == "succeeded"
    assert run.answer == "Done."


def test_a_message_interrupts():
    run = rehearse(pay).send("Stop", interrupt=True)
    assert (run.answer, run.waiting) == ("Done.", [])
    assert "did not run" in run.messages[2]["content"]


def test_each_sub_agent_has_its_own_lines_or_script_and_no_real_model():
    real = Model("big", base_url="http://127.0.0.1:9/v1", api_key=lambda: 1 / 0)
    payer = Agent("payer", gated=[pay], model=real)
    greeter = Agent("greeter", model=real, script=lambda request: "Hello.")
    lead = Agent("lead", auto=[greeter, payer])
    lines = [call("greeter", message="Hi"), call("payer", message="Pay 600")], "Done."
    run = Rehearsal(lead, *lines, sub_agents={"payer": [PAY, "It is paid."]}).send("Go")
    assert (run.status, [each.agent for each in run.waiting]) == ("waiting", ["payer"])
    run.crash(pay)
    assert run.approve().status == "unknown"
    run.retry()
    assert run.requests[-1].results == ["Hello.", "It is paid."]
    assert run.requests_of("payer")[0].user_text == "Pay 600"

    with pytest.raises(ScriptError, match="sub-agent payer ran out"):
        Rehearsal(lead, *lines).send("Go")
    with pytest.raises(ValueError, match="no sub-agent 'payr'"):
        Rehearsal(lead, sub_agents={"payr": []})


def test_what_a_tool_raises_reaches_the_test_and_not_the_model(caplog):
    def look() -> str:
        raise ImportError("No module named 'ledger'")

    run = Rehearsal(Agent("a", auto=[look]), call("look"), "Sorry.").send("Look")
    assert [type(fault) for fault in run.faults] == [ImportError]
    assert "ledger" in repr(run)
    assert "in look" in caplog.text and "named 'ledger'" in caplog.text
    assert "ledger" not in str([run.requests, run.view, run.audit])
