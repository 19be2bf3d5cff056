"""Calls start in the order that the model wrote them, and none rests on one that did nothing."""

from datetime import timedelta

import pytest

from sayso import Agent, Gate, ToolError
from sayso.script import call
from tests.support.desk import ANN, BOB, FINANCE, statuses, then_done, vote


class Ops:
    def __init__(self):
        self.done, self.fault = [], None

    def tool(self, name):
        def work() -> str:
            if name == "drain" and self.fault:
                raise self.fault
            self.done.append(name)
            return "Done."

        work.__name__ = name
        return work


@pytest.fixture
def ops():
    return Ops()


@pytest.fixture
def turn(world, ops):
    """`turn(drain={}, check=None)` writes those calls, with a gate's options or None for `auto`."""

    def start(**tools):
        auto = [ops.tool(name) for name, gate in tools.items() if gate is None]
        gated = [Gate(ops.tool(name), **gate) for name, gate in tools.items() if gate is not None]
        w = world(Agent("a", auto=auto, gated=gated), then_done(*map(call, tools)))
        return w, w.start()["calls"]

    return start


def test_an_unasked_call_waits_for_the_auto_call_before_it(world, ops):
    agent = Agent("a", auto=[ops.tool("backup")], gated=[Gate(ops.tool("drop"), lambda: False)])
    w = world(agent, then_done(call("backup"), call("drop")))
    w.run_id = w.http("POST", "/runs", {"agent": "a", "message": "Go."}).json["id"]
    w.deliver(w.undelivered.popleft())
    assert [n.call_id for n in w.undelivered if n.type == "call.approved"] == [
        w.run["calls"][0]["id"]
    ]
    w.settle()
    assert ops.done == ["backup", "drop"]


def test_a_call_approved_first_still_runs_second(turn, ops):
    w, (drain, restart) = turn(drain={}, restart={})
    assert vote(w, call=restart).json["waits_for"] == [drain["id"]]
    assert (ops.done, w.run["status"]) == ([], "waiting")
    vote(w, call=drain)
    assert ops.done == ["drain", "restart"]


@pytest.mark.parametrize("how", ["reject", "respond", "fail"])
def test_an_approval_that_assumed_an_earlier_call_is_asked_for_again(turn, ops, how):
    w, (drain, restart) = turn(drain={}, restart={})
    vote(w, call=restart)
    ops.fault = ToolError("Busy.")
    decision = {
        "reject": {"decision": "reject"},
        "respond": {"decision": "respond", "result": "No"},
    }
    vote(w, call=drain, **decision.get(how, {}))
    assert (ops.done, w.call["status"], w.call["asked_because"]) == ([], "pending", "earlier_call")
    assert w.call["decisions"][0]["is_void"]
    vote(w)
    assert ops.done == ["restart"]


def test_a_part_of_a_quorum_is_void_too(turn, ops):
    w, (drain, restart) = turn(drain={}, restart={"approvers": FINANCE, "quorum": 2})
    vote(w, ANN, call=restart)
    vote(w, decision="reject", call=drain)
    vote(w, BOB)
    assert (ops.done, w.call["approvals"]["given"]) == ([], 1)


@pytest.mark.parametrize("later", [None, {"when": lambda: False}])
def test_a_call_that_only_policy_approved_is_cancelled_and_the_model_told_why(turn, ops, later):
    w, (migrate, _) = turn(migrate={}, run_checks=later)
    vote(w, decision="reject", call=migrate)
    assert (ops.done, statuses(w)) == ([], ["rejected", "cancelled"])
    assert "to follow migrate, which did not take effect" in w.requests[1].results[1]


def test_an_invalid_call_holds_back_what_was_to_follow_it(world, ops):
    agent = Agent("a", auto=[ops.tool("check")], gated=[ops.tool("migrate")])
    w = world(agent, then_done(call("migrate", no_such=1), call("check")))
    w.start()
    assert (ops.done, statuses(w)) == ([], ["failed", "cancelled"])


def test_an_auto_call_does_not_depend_on_earlier_auto_calls(turn, ops):
    ops.fault = ToolError("Busy.")
    w, _ = turn(drain=None, look=None)
    assert statuses(w) == ["failed", "succeeded"]


def test_later_calls_wait_while_an_outcome_is_unknown(turn, ops):
    w, (drain, _) = turn(drain={}, look=None)
    ops.fault = ConnectionError()
    vote(w, call=drain)
    w.skip(timedelta(days=10))
    assert statuses(w) == ["unknown", "approved"]
    vote(w, decision="respond", call=drain, result="It drained.")
    assert ops.done == ["look"]


def test_an_independent_call_neither_waits_nor_holds_up(turn, ops):
    w, (_, pay, _) = turn(drain={"independent": True}, pay={"independent": True}, look=None)
    vote(w, call=pay)
    assert ops.done == ["look", "pay"]


def test_an_interrupting_message_withdraws_what_has_not_started(turn, ops):
    w, (drain, restart) = turn(drain={}, restart={})
    vote(w, call=restart)
    w.post("messages", {"message": "No, wait.", "interrupt": True})
    assert w.decide(drain).json["error"]["code"] == "cancelled"
    assert (ops.done, w.requests[1].user_text) == ([], "No, wait.")
