"""An edit never approves what its author could not."""

from datetime import timedelta

import pytest

from sayso import Agent, Approver, Gate
from sayso.errors import Conflict
from sayso.script import call
from tests.support.desk import (
    ANN,
    BOB,
    CAT,
    DAN,
    FINANCE,
    approver,
    decide_through,
    refund_of,
    refund_tool,
    refusal,
    vote,
)

LARGE = {"cents": 900_000, "order": "A-1"}
SMALL = {"cents": 900, "order": "A-1"}
SESSION = "arn:aws:sts::1:assumed-role/AWSReservedSSO_Finance_ab12/{}@example.com"
A_DAY = timedelta(days=1)


def small(cents):
    return cents <= 10_000


def large(cents):
    return cents > 10_000


def desk(world, *gates, cents=9_000, **start):
    refund, paid = refund_tool()
    w = world(Agent("a", gated=[Gate(refund, **gate) for gate in gates]), refund_of(cents), "Done.")
    w.start(**start)
    return w, paid


@pytest.mark.parametrize("requester", ["eve@example.com", SESSION.format("eve")])
def test_a_requester_who_holds_the_role_cannot_edit_their_way_in(world, requester):
    role = Approver("finance", principal="arn:aws:iam::1:role/AWSReservedSSO_Finance_ab12")
    w, paid = desk(world, {}, {"when": large, "approvers": [role]}, requester=requester)
    assert vote(w, SESSION.format("eve"), "edit", arguments=LARGE).json["status"] == "pending"
    assert (paid, w.call["decisions"][0]["is_void"]) == ([], True)
    vote(w, SESSION.format("ann"))
    assert paid == [900_000]


def test_a_junior_cannot_edit_into_the_deployments_tier(world):
    w, paid = desk(world, {"when": small, "approvers": [approver("ann")]}, {"when": large})
    decide_through(w, "email", "ann@example.com", "edit", arguments=LARGE)
    assert (paid, w.call["approvals"]) == ([], {"given": 0, "needed": 1})
    vote(w)
    assert paid == [900_000]


def test_a_deputy_who_edits_up_waits_a_new_day(world):
    deputy = {"escalate_after": A_DAY, "escalate_to": [approver("dan")]}
    w, paid = desk(
        world,
        {"when": small, "approvers": [approver("ann")], **deputy},
        {"when": large, "approvers": [approver("bob")], **deputy},
    )
    w.skip(A_DAY + timedelta(minutes=1))
    vote(w, DAN, "edit", arguments=LARGE)
    w.skip(A_DAY - timedelta(minutes=1))
    assert (refusal(vote(w, DAN)), w.call["gates"][0]["missing"]) == (
        (403, "not_an_approver"),
        ["bob"],
    )
    w.skip(timedelta(minutes=2))
    assert (paid, w.call["approvals"]["given"]) == ([], 0)
    vote(w, DAN)
    assert paid == [900_000]


def test_nobody_types_an_account_and_approves_it_alone(world):
    w, paid = desk(world, {"approvers": FINANCE})
    vote(w, ANN, "edit", arguments=LARGE)
    vote(w, ANN)
    assert (paid, w.call["approvals"]) == ([], {"given": 1, "needed": 2})
    assert w.call["decisions"][0]["previous_arguments"]["cents"] == 9_000
    vote(w, BOB)
    assert paid == [900_000]


def test_edit_alone_needs_nobody_else(world):
    w, paid = desk(world, {"approvers": FINANCE, "edit_alone": True})
    vote(w, ANN, "edit", arguments=LARGE)
    assert paid == [900_000]


def test_an_edit_below_every_gate_runs_as_a_fresh_call_would(world):
    w, paid = desk(world, {"when": large, "approvers": FINANCE, "quorum": 2}, cents=640_000)
    vote(w, ANN, "edit", arguments=SMALL)
    assert paid == [900]
    assert "status is succeeded" in vote(w, BOB, "reject").json["error"]["message"]


def test_a_decision_that_is_not_allowed_is_neither_offered_nor_taken(world):
    w, paid = desk(world, {"allow": ["approve", "reject"]})
    assert w.call["choices"] == ["approve", "reject"]
    assert refusal(vote(w, ANN, "edit", arguments=SMALL)) == (409, "wrong_decision")
    assert refusal(vote(w, ANN, "respond", result="Paid.")) == (409, "wrong_decision")
    assert (paid, w.call["decisions"]) == ([], [])


@pytest.mark.parametrize(
    ("stricter", "code"),
    [
        ({"allow": ["approve", "reject"]}, "wrong_decision"),
        ({"deny": "Too much."}, "denied"),
        ({"approvers": [approver("ann"), approver("cat")]}, "quorum_unreachable"),
    ],
)
def test_an_edit_that_could_only_end_the_call_leaves_it_as_it_was(world, stricter, code):
    w, paid = desk(world, {}, {"when": large, **stricter}, requester="cat")
    assert refusal(vote(w, ANN, "edit", arguments=LARGE)) == (409, code)
    vote(w, ANN)
    assert paid == [9_000]


def test_choices_are_the_callers(world):
    w, _ = desk(world, {"approvers": FINANCE, "quorum": 2})
    vote(w, ANN)

    def choices(by):
        return w.http("GET", "/calls", by=by).json["calls"][0]["choices"]

    assert choices(BOB) == ["approve", "reject", "edit", "respond"]
    assert choices(ANN) == ["reject", "edit", "respond"]
    assert choices(DAN) == []


def test_a_late_yes_is_told_that_it_was_not_recorded(world):
    w, _ = desk(world, {"approvers": FINANCE})
    assert [vote(w, ANN).json["too_late"] for _ in range(2)] == [None, None]
    late = vote(w, BOB, reason="Looks fine.")
    assert (late.status, len(late.json["decisions"])) == (200, 1)
    assert "too late" in late.json["too_late"] and "by ann" in late.json["too_late"]
    with pytest.raises(Conflict, match=r"too late .* by ann"):
        decide_through(w, "email", "cat@example.com", "reject")


def test_a_requester_who_is_the_only_approver_is_escalated_past_at_once(world):
    deputy = {"escalate_after": A_DAY, "escalate_to": [approver("dan")]}
    w, paid = desk(world, {"approvers": [approver("cat")], **deputy}, by=CAT)
    assert w.call["deliveries"][0]["recipient"] == "dan@example.com"
    vote(w, DAN)
    assert paid == [9_000]


def test_an_unreachable_quorum_names_who_was_set_aside(world):
    w, _ = desk(world, {"approvers": FINANCE, "quorum": 3}, requester="bob@example.com")
    assert w.call["error"]["code"] == "quorum_unreachable"
    assert "bob asked for this" in w.call["error"]["message"]


def test_a_call_that_did_not_happen_is_asked_about_when_the_model_tries_again(world):
    def pay() -> str:
        raise ConnectionError

    w = world(Agent("a", gated=[pay]), call("pay"), call("pay"))
    w.start()
    vote(w)
    vote(w, decision="reject")
    assert [c["status"] for c in w.run["calls"]] == ["rejected", "pending"]


def test_an_edit_past_max_unasked_that_nobody_else_could_approve_is_refused(world):
    refund, _ = refund_tool()
    gate = Gate(refund, when=large, approvers=[approver("ann"), approver("bob")])
    w = world(Agent("a", gated=[gate], max_unasked=1), refund_of(1), refund_of(20_000))
    w.start(requester="bob")
    edit = vote(w, ANN, decision="edit", arguments=SMALL)
    assert (refusal(edit), w.call["status"]) == ((409, "quorum_unreachable"), "pending")
