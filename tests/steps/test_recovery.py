"""Lost events, slow writes, model faults, time and deploys: a run is delayed, never stranded."""

from datetime import timedelta
from itertools import pairwise

import pytest

from sayso import Agent, Approver, Call, Gate
from sayso.core.notices import WAKE, Notice
from sayso.core.values import Failure
from sayso.errors import Unavailable
from sayso.script import call
from sayso.steps.ports import ModelError
from tests.support.mishaps import Killed, intercept_puts

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)


def pay(cents: int) -> str:
    return f"Paid {cents}."


@pytest.fixture
def waiting(world):
    w = world(Agent("a", gated=[Gate(pay, expires=HOUR)]), call("pay", cents=5), "Done.")
    w.start()
    w.skip(MINUTE)
    return w


def test_a_run_finishes_though_the_bus_delivers_only_what_wake_ups_publish(waiting):
    waiting.decide(waiting.call, settle=False)
    waiting.undelivered.clear()
    waiting.skip(MINUTE)
    assert (waiting.run["status"], waiting.call["result"]) == ("done", "Paid 5.")


def test_a_first_write_that_outlives_its_wake_up_and_its_writer_strands_nothing(world):
    def land_late_and_die(put):
        w.skip(timedelta(seconds=10))
        put()
        raise Killed

    w = world(Agent("a"), "Done.")
    intercept_puts(w, land_late_and_die, times=1)
    with pytest.raises(Killed):
        w.start(id="new")
    w.skip(MINUTE)
    assert w.http("GET", "/runs/new").json["status"] == "done"


def test_a_write_that_outlives_its_wake_up_and_its_writer_strands_nothing(waiting):
    def land_late_and_die(put):
        waiting.skip(MINUTE)
        put()
        raise Killed

    intercept_puts(waiting, land_late_and_die, times=1)
    with pytest.raises(Killed):
        waiting.decide(waiting.call)
    waiting.skip(MINUTE)
    assert waiting.call["status"] == "pending"
    assert waiting.decide(waiting.call).status == 200


def test_a_decision_is_not_refused_while_its_write_can_still_land(waiting):
    in_flight = []

    def delay(put):
        in_flight.append(put)
        waiting.clock.time += timedelta(seconds=2)
        raise Unavailable("store_error", "Timed out.")

    waiting.clock.time += HOUR - MINUTE - timedelta(seconds=1)
    intercept_puts(waiting, delay, times=1)
    assert waiting.decide(waiting.call).status == 200
    assert in_flight[0]() is None
    assert len(waiting.call["decisions"]) == 1


def test_repeated_wake_ups_share_one_chain(waiting):
    waiting.decide(waiting.call, settle=False)
    waiting.clock.time += 2 * MINUTE
    bus = waiting.backend.bus
    for _ in range(10):
        waiting.clock.time += timedelta(seconds=0.6)
        waiting.deliver(Notice(type=WAKE, run_id=waiting.run_id))
    waiting.clock.time += MINUTE
    assert len(bus.take_due(limit=100)) <= 3  # The decision's own, and one either side of a check.


def test_a_waiting_run_has_one_wake_up_and_a_finished_run_none(waiting):
    assert waiting.backend.bus.next_due() == waiting.clock.time + HOUR - MINUTE
    waiting.decide(waiting.call)
    waiting.skip(HOUR)
    assert waiting.backend.bus.next_due() is None


def test_an_unanswered_call_expires_and_a_late_yes_is_refused(waiting):
    waiting.skip(HOUR - 2 * MINUTE)
    assert waiting.call["status"] == "pending"
    waiting.skip(MINUTE)
    assert (waiting.run["status"], waiting.call["status"]) == ("done", "expired")
    (told,) = waiting.requests[-1].results
    assert told == "Expired: nobody approved it in time. The call did not run."
    late = waiting.decide(waiting.call)
    assert (late.status, late.json["error"]["code"]) == (409, "expired")


def test_a_yes_after_the_deadline_is_refused_before_any_wake_up(waiting):
    waiting.clock.time += HOUR - MINUTE
    assert waiting.decide(waiting.call).json["error"]["code"] == "expired"
    assert waiting.call["decisions"] == []


def changed_tools():
    def renamed(amount: int) -> str: ...
    def retyped(cents: str) -> str: ...

    for tool in (renamed, retyped):
        tool.__name__ = "pay"
        yield pytest.param([tool], id=tool.__qualname__.rpartition(".")[2])
    yield pytest.param([], id="removed")


@pytest.mark.parametrize("tools", list(changed_tools()))
def test_a_deploy_that_changes_a_waiting_tool_runs_nothing(world, tools):
    def ship() -> str:
        return "Shipped."

    def do_as_told(request):
        order = call("pay", cents=5) if request.user_text == "pay" else call("ship")
        return "Done." if request.results else order

    w = world(Agent("a", gated=[pay, ship]), do_as_told)
    payment, shipment = (w.start(message)["calls"][0] for message in ("pay", "ship"))
    w.agents["a"] = Agent("a", gated=[*tools, ship])
    w.decide(payment)
    assert w.requests[-1].results[0].endswith("The call did not run.")
    assert w.decide(payment).json["error"]["code"] == "tool_changed"
    w.decide(shipment)
    assert (w.run["status"], w.call["result"]) == ("done", "Shipped.")


def test_a_run_whose_agent_was_removed_fails_and_can_be_resumed(waiting):
    agent = waiting.agents.pop("a")
    waiting.decide(waiting.call)
    assert waiting.call["error"]["code"] == "tool_changed"
    assert waiting.run["error"]["code"] == "unknown_agent"
    waiting.agents["a"] = agent
    waiting.post("resume")
    assert waiting.run["status"] == "done"


def test_a_tool_that_changes_its_context_changes_nothing_stored(world):
    def meddle(call: Call) -> str:
        seen = str(call.context)
        call.context["user"]["name"] = "eve"
        return seen

    w = world(Agent("a", auto=[meddle]), call("meddle"), call("meddle"), "Done.")
    w.start(context={"user": {"name": "ann"}})
    assert w.requests[-1].results == ["{'user': {'name': 'ann'}}"] * 2


def test_a_preview_that_outlived_its_claim_starts_nothing(world):
    balances = [900]

    def describe() -> str:
        seen = balances[-1]
        if w.call["status"] == "approved" and len(balances) == 1:
            balances.append(0)
            w.clock.time += 2 * MINUTE
            w.deliver(Notice(type=WAKE, run_id=w.run_id))
        return f"Balance: {seen}"

    w = world(Agent("a", gated=[Gate(pay, preview=describe)]), call("pay", cents=5))
    w.start()
    w.decide(w.call)
    assert (w.call["status"], w.call["preview"]) == ("pending", "Balance: 0")


def test_an_editor_s_vote_does_not_outlive_the_facts_that_they_saw(world):
    balances, people = [900], [Approver(name, principal=name) for name in ("ann", "bob")]
    gate = Gate(pay, approvers=people, quorum=2, preview=lambda: f"Balance: {balances[-1]}")
    w = world(Agent("a", gated=[gate]), call("pay", cents=5))
    w.start()
    balances.append(0)
    w.decide(w.call, "edit", by="ann", arguments={"cents": 4})
    assert (w.call["arguments"], w.call["approvals"]["given"]) == ({"cents": 4}, 0)


def failing_model(w, *faults):
    """Raise each fault in turn before the real client is reached. Returns when each try came."""
    engine, faults, times = w.handlers.engine, list(faults), []
    real = engine.models()

    class Failing:
        def ask(self, *request, **options):
            times.append(w.clock.time)
            if faults:
                raise faults.pop(0)
            return real.ask(*request, **options)

    engine.models = Failing
    return times


def busy(seconds=0):
    failure = Failure(code="model_unavailable", message="It answered 503.")
    return ModelError(failure, retryable=True, retry_after=timedelta(seconds=seconds))


def test_a_brief_model_fault_is_ridden_out_with_no_wake_up(world):
    w = world(Agent("a"), "Done.")
    times = failing_model(w, busy(), busy(7))
    assert w.start()["answer"] == "Done."
    assert [b > a for a, b in pairwise(times)] == [True, True]
    assert times[2] - times[1] == timedelta(seconds=7)


def test_a_long_retry_after_is_honoured_by_a_wake_up(world):
    w = world(Agent("a"), "Done.")
    times = failing_model(w, busy(600))
    assert w.start()["status"] == "working"
    w.deliver(Notice(type="run.ready", run_id=w.run_id))
    w.skip(HOUR)
    assert (w.run["answer"], times[1] - times[0]) == ("Done.", 10 * MINUTE)


@pytest.mark.parametrize(
    ("fault", "tries", "code"),
    [
        (busy(), 32, "model_unavailable"),
        (ModelError(Failure(code="model_auth", message="Bad key.")), 1, "model_auth"),
        (Unavailable("aws_error", "The key could not be read."), 8, "aws_error"),
    ],
)
def test_a_lasting_fault_fails_the_run_and_resume_goes_on_from_there(waiting, fault, tries, code):
    times = failing_model(waiting, *[fault] * tries)
    waiting.decide(waiting.call)
    waiting.skip(HOUR)
    assert (waiting.run["error"]["code"], len(times)) == (code, tries)
    waiting.post("resume")
    assert (waiting.run["answer"], waiting.requests[-1].results) == ("Done.", ["Paid 5."])


def test_an_input_that_always_kills_the_function_stops_after_three_tries(world):
    w = world(Agent("a"), "Done.")
    times = failing_model(w, *[Killed()] * 9)
    for step in (w.start, lambda: w.skip(HOUR), lambda: w.skip(HOUR)):
        with pytest.raises(Killed):
            step()
    w.skip(HOUR)
    assert (w.run["error"]["code"], len(times)) == ("worker_died", 3)
