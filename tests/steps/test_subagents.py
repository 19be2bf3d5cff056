from datetime import timedelta

import pytest
from pydantic import SecretStr

from sayso import REQUESTER, Agent, Call, Gate
from sayso.core.notices import WAKE, Notice
from sayso.errors import SetupError
from sayso.script import Raw, call
from sayso.steps.subagents import is_wanted
from tests.support.desk import ANN, BOB, FINANCE, refusal
from tests.support.mishaps import Killed, intercept_puts

CRASHES = 13


@pytest.fixture
def family(world):
    """A lead that hands its `tasks` to a payer, which pays each."""

    def start(*tasks, gate=None, **body):
        paid = []

        def pay(cents: int, call: Call) -> str:
            paid.append((cents, dict(call.context)))
            if cents == CRASHES:
                raise ConnectionError
            return f"Paid {cents}."

        def model(request):
            if request.results:
                return f"{request.tools[0].name}: {' '.join(request.results)}"
            if request.tools[0].name == "payer":
                return [call("payer", message=task) for task in tasks]
            is_number = request.user_text.isdigit()
            return call("pay", cents=int(request.user_text)) if is_number else Raw(status=401)

        payer = Agent("payer", gated=[Gate(pay, **(gate or {}))])
        w = world(Agent("lead", auto=[payer]), model)
        w.start(**body)
        return w, paid

    return start


def waiting(w):
    return w.http("GET", "/calls").json["calls"]


def run_ids(w):
    return {run["id"] for run in w.pages("/runs", "runs")}


def test_the_parent_waits_for_one_child_and_gets_its_answer(family):
    w, paid = family("5", context={"tenant": 7})
    w.undelivered += w.published * 2
    w.skip(timedelta(hours=1))
    (asked,) = waiting(w)
    assert [tool.name for tool in w.requests[0].tools] == ["payer"]
    assert (w.run["status"], w.call["child_run_id"]) == ("waiting", asked["run_id"])
    assert w.http("GET", f"/runs/{asked['run_id']}").json["parent_run_id"] == w.run_id
    w.decide(asked)
    assert (w.run["answer"], paid) == ("payer: pay: Paid 5.", [(5, {"tenant": 7})])
    assert (w.run["usage"]["total_tokens"], len(run_ids(w))) == (4 * 15, 2)
    trail = w.pages("/audit", "entries")
    assert {f"As run {asked['run_id']}.", f"For call {w.call['id']} of run {w.run_id}."} <= {
        entry["detail"] for entry in trail
    }


def test_whoever_asked_the_parent_cannot_approve_in_the_child(family):
    w, paid = family("5", gate={"approvers": FINANCE}, by=ANN, requester="helpdesk")
    assert refusal(w.decide(waiting(w)[0], by=ANN)) == (403, "own_request")
    w.decide(waiting(w)[0], by=BOB)
    assert len(paid) == 1


def test_children_share_one_allowance_of_unasked_calls(family):
    w, paid = family(*"12345", gate={"when": lambda: False})
    assert (len(paid), len(waiting(w))) == (3, 2)


def test_a_child_that_fails_fails_the_call(family):
    w, _ = family("no number")
    assert (w.call["error"]["code"], w.run["status"]) == ("sub_agent_failed", "done")


def test_a_cancel_reaches_the_child(family):
    w, paid = family("5")
    (asked,) = waiting(w)
    w.post("cancel")
    assert refusal(w.decide(asked)) == (409, "cancelled")
    assert (w.call["error"]["code"], paid) == ("sub_agent_cancelled", [])


@pytest.mark.parametrize(
    ("gate", "body"), [({}, {"interrupt": True}), ({"approvers": REQUESTER}, {})]
)
def test_an_interruption_reaches_the_children(family, gate, body):
    w, paid = family("5", "6", gate=gate)
    asked = waiting(w)
    w.lines[0] = "As you wish."
    sent = w.post("messages", {"message": "No, wait.", **body})
    assert sent.json["status"] == "working"  # Or `Client.wait` would return before the answer.
    assert {w.http("GET", f"/runs/{c['run_id']}").json["status"] for c in asked} == {"cancelled"}
    assert (w.run["answer"], waiting(w), paid) == ("As you wish.", [], [])


def test_a_plain_message_leaves_a_childs_call_waiting(family):
    w, _ = family("5")
    w.post("messages", {"message": "Any news?"})
    assert len(waiting(w)) == 1


def test_a_delete_reaches_the_child_which_cannot_be_deleted_alone(family):
    w, _ = family("5", "6")
    assert refusal(w.http("DELETE", f"/runs/{w.call['child_run_id']}")) == (409, "call_unsettled")
    assert w.http("DELETE", f"/runs/{w.run_id}").status == 204
    assert (run_ids(w), waiting(w)) == (set(), [])


def test_a_parent_waits_while_its_cancelled_child_has_an_unknown_call(family):
    w, _ = family(str(CRASHES))
    w.decide(waiting(w)[0])
    w.http("POST", f"/runs/{w.call['child_run_id']}/cancel")
    w.settle()
    assert w.run["status"] == "waiting"


def test_a_child_that_starts_a_call_as_its_parent_is_deleted_goes_no_further(family):
    w, _ = family(str(CRASHES), "6")
    crashing = next(call for call in waiting(w) if call["arguments"]["cents"] == CRASHES)
    intercept_puts(w, lambda put: w.decide(crashing) and put(), times=1)
    assert w.http("DELETE", f"/runs/{w.run_id}").status == 204
    (unknown,) = waiting(w)
    assert unknown["choices"] == ["respond", "reject"]
    w.decide(unknown, "reject", digest=unknown["digest"])
    w.skip(timedelta(hours=1))
    assert run_ids(w) == set()


def test_a_child_of_an_earlier_turn_with_an_unknown_call_keeps_its_parent(family):
    w, _ = family("no number")
    w.http("POST", f"/runs/{w.call['child_run_id']}/messages", {"message": str(CRASHES)})
    w.settle()
    w.decide(waiting(w)[0])
    assert refusal(w.http("DELETE", f"/runs/{w.run_id}")) == (409, "call_unsettled")


@pytest.mark.parametrize("child_exists", [False, True])
def test_a_cancel_between_two_attempts_leaves_nothing_unseen(family, child_exists):
    w, _ = family("5")
    body = {"agent": "lead", "tool": "payer", "arguments": {"message": "5"}, "id": "r"}
    w.run_id = w.http("POST", "/calls", body).json["run_id"]
    w.published.clear()
    puts = iter([True, child_exists, False])  # The lease, the child, and the end of the attempt.

    def die_in_turn(put):
        if not next(puts):
            raise Killed
        return put()

    intercept_puts(w, die_in_turn, times=2 + child_exists)
    with pytest.raises(Killed):
        w.deliver(w.undelivered.pop())
    w.undelivered.clear()
    w.clock.time += timedelta(minutes=20)
    w.deliver(Notice(type=WAKE, run_id=w.run_id))
    assert w.http("POST", f"/runs/{w.run_id}/cancel").json["calls"][0]["status"] == "unknown"
    w.skip(timedelta(hours=1))
    assert w.call["status"] == ("failed" if child_exists else "unknown")
    assert "call.pending" in {notice.type for notice in w.published}
    assert not any(w.handlers.engine.runs.load(id).state.is_busy for id in run_ids(w))


def test_a_child_that_is_created_after_a_cancel_and_its_first_wake_up_is_removed(family):
    w, _ = family("5")
    body = {"agent": "lead", "tool": "payer", "arguments": {"message": "6"}, "id": "r"}
    w.run_id = w.http("POST", "/calls", body).json["run_id"]

    def stall_and_die(put):
        w.post("cancel")
        w.skip(timedelta(minutes=5))
        put()
        raise Killed

    def take_the_lease(put):
        intercept_puts(w, stall_and_die, times=1)
        return put()

    intercept_puts(w, take_the_lease, times=1)
    with pytest.raises(Killed):
        w.settle()
    w.skip(timedelta(hours=1))
    assert w.http("GET", f"/runs/{w.call['child_run_id']}").status == 404


def test_a_slow_repeat_of_a_childs_first_step_does_not_delete_it_once_it_has_answered(family):
    w, paid = family("5")
    body = {"agent": "lead", "tool": "payer", "arguments": {"message": "6"}, "id": "r"}
    w.run_id = w.http("POST", "/calls", body).json["run_id"]
    w.deliver(w.undelivered.pop())
    engine, child_id = w.handlers.engine, w.call["child_run_id"]
    as_first_read = engine.runs.load(child_id)
    w.settle()
    w.decide(next(call for call in waiting(w) if call["run_id"] == child_id), by=ANN)
    assert not is_wanted(engine, as_first_read)
    w.skip(timedelta(hours=1))
    assert (len(paid), child_id in run_ids(w)) == (1, True)


def test_depth_is_bounded_at_load():
    agent = Agent("leaf")
    for level in range(4):
        agent = Agent(f"level{level}", auto=[agent])
    with pytest.raises(SetupError, match="4 deep"):
        Agent("top", auto=[agent])


def test_a_failed_child_that_is_resumed_by_hand_is_kept(family):
    w, _ = family("no number")
    w.http("POST", f"/runs/{w.call['child_run_id']}/resume")
    w.skip(timedelta(hours=1))
    assert len(run_ids(w)) == 2


def test_an_outside_caller_gains_nothing_by_going_through_a_sub_agent(family):
    w, paid = family(gate={"when": lambda: False})
    for n in "1234":
        body = {"agent": "lead", "tool": "payer", "arguments": {"message": n}, "id": n}
        w.http("POST", "/calls", body, by=ANN)
        w.settle()
    assert (len(paid), refusal(w.decide(waiting(w)[0], by=ANN))) == (3, (403, "own_request"))


def test_a_secret_that_a_sub_agent_took_is_masked_in_its_parent(world):
    def log_in(password: SecretStr) -> str:
        return "In."

    secret = "correct-horse"
    lines = [call("porter", message=f"Use {secret}."), call("log_in", password=secret), "In."]
    lead = Agent("lead", auto=[Agent("porter", auto=[log_in])], stream=True)
    w = world(lead, *lines, f"I used {secret}.")
    w.start(f"Log in with {secret}.", id="r")
    assert w.run["answer"] == "I used **********."
    for path in ("", "/messages", "/events", "/audit"):
        assert secret not in str(w.http("GET", f"/runs/r{path}").json)
