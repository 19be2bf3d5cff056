"""A call that may have run: never repeated by itself, and never reported as not run."""

from datetime import timedelta

import pytest

from sayso import Agent, Call, Gate, ToolError
from sayso.core.events import ResultCameLate
from sayso.errors import Unavailable
from sayso.script import call
from tests.support.mishaps import Killed, intercept_puts

LAPSE = timedelta(minutes=2)


@pytest.fixture
def bank(world):
    """`bank(*acts)` waits for approval of a payment, whose attempts do those things in turn."""

    def bank(*acts, **gate):
        keys, acts = [], iter(acts)

        def pay(cents: int, call: Call) -> str:
            keys.append(call.idempotency_key)
            act = next(acts)
            if isinstance(act, BaseException):
                raise act
            return act(w) if callable(act) else act

        w = world(Agent("a", gated=[Gate(pay, **gate)]), call("pay", cents=5), "Done.")
        w.keys = keys
        w.start()
        return w

    return bank


def answer(w, decision, **body):
    return w.decide(w.call, decision, digest=w.call["digest"], **body)


@pytest.mark.parametrize("lands", [False, True], ids=["the put is lost", "its reply is lost"])
def test_the_write_is_retried_and_the_tool_is_not(bank, lands):
    def pay_as_the_store_goes_down(w):
        up_at = w.clock.time + timedelta(seconds=45)

        def fail(put):
            if w.clock.time >= up_at:
                return put()
            if lands:
                put()
            raise Unavailable("store_error", "Down.")

        intercept_puts(w, fail)
        return "Paid."

    w = bank(pay_as_the_store_goes_down)
    w.decide(w.call)
    assert (w.run["status"], w.call["status"], len(w.keys)) == ("done", "succeeded", 1)
    assert [request.results for request in w.requests] == [[], ["Paid."]]


def test_a_kill_inside_the_tool_is_unknown_until_a_person_settles_it(bank):
    w = bank(Killed())
    with pytest.raises(Killed):
        w.decide(w.call)
    assert w.call["status"] == "running"
    w.skip(timedelta(days=400))
    assert (w.run["status"], w.call["status"], w.call["expires_at"]) == ("waiting", "unknown", None)
    assert w.http("GET", "/calls").json["calls"] == [w.call]
    assert len(w.requests) == 1
    answer(w, "respond", result="It went through.")
    assert w.requests[-1].results[0].startswith("It went through.")
    assert (w.run["status"], len(w.keys)) == ("done", 1)


@pytest.mark.parametrize("error", [ConnectionError("password=hunter2"), SystemExit(1)])
def test_a_tool_that_raises_is_unknown_and_its_text_stays_out(bank, error):
    w = bank(error)
    w.decide(w.call)
    assert w.call["status"] == "unknown"
    assert w.call["error"]["message"] == f"The tool raised {type(error).__name__}."


def test_a_person_can_say_that_it_did_not_happen(bank):
    w = bank(OSError())
    w.decide(w.call)
    answer(w, "reject")
    assert w.requests[-1].results == ["Rejected by user. The interrupted call did not take effect."]


def test_a_retry_has_the_same_key_and_a_resent_one_does_nothing(bank):
    w = bank(OSError(), OSError(), "Paid.")
    w.decide(w.call)
    first = w.call
    for status in (200, 409):
        assert w.decide(first, "retry", digest=first["digest"]).status == status
    assert (w.call["status"], len(w.keys)) == ("unknown", 2)
    answer(w, "retry")
    assert w.call["result"] == "Paid."
    assert len(set(w.keys)) == 1


def test_an_old_button_or_an_approve_settles_nothing(bank):
    w = bank(OSError())
    pending = w.call
    w.decide(pending)
    for decision in ("approve", "reject", "retry"):
        assert w.decide(pending, decision).json["error"]["code"] == "stale"
    assert answer(w, "approve").json["error"]["code"] == "wrong_decision"
    assert (w.call["status"], len(w.keys)) == ("unknown", 1)


def test_a_cancel_does_not_hide_an_unknown_outcome(bank):
    w = bank(OSError())
    w.decide(w.call)
    w.post("cancel")
    assert (w.call["status"], w.call["choices"]) == ("unknown", ["respond", "reject"])


def test_a_failure_after_an_interrupted_attempt_says_that_one_may_have_run(bank):
    w = bank(OSError(), ToolError("Declined."))
    w.decide(w.call)
    answer(w, "retry")
    assert "may have taken effect" in w.requests[-1].results[0]


def late_results(w):
    head = w.handlers.engine.runs.load(w.run_id).head
    events = (event for commit in head.commits for event in commit.events)
    return [event.result.text for event in events if isinstance(event, ResultCameLate)]


def test_a_late_result_settles_its_own_attempt(bank):
    def dawdle(w):
        w.skip(LAPSE)
        return f"Paid, while {w.call['status']}."

    w = bank(dawdle)
    w.decide(w.call)
    assert (w.call["status"], w.call["result"]) == ("succeeded", "Paid, while unknown.")
    assert late_results(w) == []


@pytest.mark.parametrize(("decision", "status"), [("reject", "rejected"), ("retry", "unknown")])
def test_a_result_that_comes_after_a_person_decided_is_only_recorded(bank, decision, status):
    def dawdle(w):
        w.skip(LAPSE)
        answer(w, decision)
        return "Paid after all."

    w = bank(dawdle, OSError())
    w.decide(w.call)
    assert w.call["status"] == status
    assert late_results(w) == ["Paid after all."]


def test_a_late_success_stops_a_retry_that_has_not_started(bank):
    def dawdle(w):
        w.skip(LAPSE)
        answer(w, "retry", settle=False)
        return "Paid after all."

    w = bank(dawdle, "Paid again.")
    w.decide(w.call)
    assert (w.call["status"], len(w.keys)) == ("unknown", 1)
    assert w.call["error"]["code"] == "late_result"
    assert late_results(w) == ["Paid after all."]
    answer(w, "respond", result="Paid once.")
    assert (w.run["status"], len(w.keys)) == ("done", 1)


def test_a_tool_does_not_start_under_a_claim_that_was_stored_too_late(bank):
    def stall(put):
        w.clock.time += LAPSE
        return put()

    w = bank("Paid.")
    w.decide(w.call, settle=False)
    intercept_puts(w, stall, times=1)
    w.settle()
    assert (w.call["status"], w.keys) == ("approved", [])
    w.skip(timedelta(minutes=1))
    assert (w.call["status"], len(w.keys)) == ("succeeded", 1)


def test_an_idempotent_tool_is_rerun_with_the_same_key(bank):
    w = bank(Killed(), OSError(), "Paid.", idempotent=True)
    with pytest.raises(Killed):
        w.decide(w.call)
    w.skip(LAPSE)
    assert (w.call["result"], len(w.keys), len(set(w.keys))) == ("Paid.", 3, 1)


def test_an_idempotent_tool_that_always_fails_goes_to_a_person(bank):
    w = bank(*[OSError()] * 9, idempotent=True)
    w.decide(w.call)
    assert (w.call["status"], len(w.keys)) == ("unknown", 3)


def test_an_auto_tool_that_dies_is_reported_to_the_model(world):
    def look() -> str:
        raise Killed

    w = world(Agent("a", auto=[look]), call("look"), "Done.")
    with pytest.raises(Killed):
        w.start()
    w.skip(LAPSE)
    assert w.requests[-1].results[0].startswith("The tool's process died")
    assert w.run["status"] == "done"
