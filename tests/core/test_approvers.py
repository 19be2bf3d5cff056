"""Who counts towards a quorum, and what an edit does to the count."""

import json
from datetime import timedelta

import pytest

from sayso import Agent, Approver, Call, Gate
from sayso.errors import Forbidden
from tests.support.desk import (
    ANN,
    BOB,
    CAT,
    FINANCE,
    STRANGER,
    decide_through,
    refund_of,
    refund_tool,
    refusal,
)

ROLE = "arn:aws:iam::1:role/team/Finance"
SSO_ROLE = "arn:aws:iam::1:role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Finance_1"


def session(role, name):
    return f"arn:aws:sts::1:assumed-role/{role.rpartition('/')[2]}/{name}"


@pytest.fixture
def waiting(world):
    """A refund that has been proposed. Over 100 needs any yes, and over 1,000 needs a quorum."""

    def waiting(cents=5000, approvers=FINANCE, quorum=2, **start):
        refund, paid = refund_tool()
        gates = [
            Gate(refund, lambda cents: cents > 100),
            Gate(refund, lambda cents: cents > 1000, approvers=approvers, quorum=quorum),
        ]
        w = world(Agent("a", gated=gates), refund_of(cents), "Done.")
        w.start(**start)
        return w, paid

    return waiting


def edit(w, by, cents, digest=None):
    return w.decide(w.call, "edit", by, arguments={"cents": cents}, digest=digest)


def test_one_person_is_one_vote_through_every_channel(waiting):
    w, paid = waiting()
    w.decide(w.call, by=ANN)
    w.decide(w.call, by=ANN)
    decide_through(w, "slack", "UANN")
    decide_through(w, "email", "Ann@Example.com")
    assert (paid, w.call["approvals"]) == ([], {"given": 1, "needed": 2})
    decide_through(w, "email", "cat@example.com")
    assert [(d["by"], d["channel"]) for d in w.call["decisions"]] == [
        ("ann", "api"),
        ("cat", "email"),
    ]
    assert paid == [5000]


@pytest.mark.parametrize(
    ("channel", "id"),
    [
        ("api", STRANGER),
        ("api", "ann"),
        ("api", "ann@example.com"),
        ("api", "arn:aws:iam::2:user/ann"),
        ("api", session(ROLE, "ann")),
        ("email", "ops@example.com"),
        ("slack", "UOTHER"),
        ("slack_webhook", "UANN"),
    ],
)
def test_a_stranger_decides_nothing_even_if_the_deployment_lists_them(waiting, channel, id):
    w, _ = waiting()
    bodies = {"edit": {"arguments": {"cents": 1}}, "respond": {"result": "Paid."}}
    for decision in ("approve", "reject", "edit", "respond"):
        with pytest.raises(Forbidden):
            decide_through(w, channel, id, decision, listed=True, **bodies.get(decision, {}))
    assert (w.call["status"], w.call["decisions"]) == ("pending", [])


@pytest.mark.parametrize(
    "start",
    [
        {"requester": " Ann "},
        {"requester": "ANN@example.com"},
        {"requester": "UANN"},
        {"requester": ANN},
        {"by": ANN, "requester": "someone else"},
        {"by": session(SSO_ROLE, "ann@example.com")},
        {"requester": "Ann Lee <ann@example.com>"},
        {"requester": '"Ann" <ann.lee@example.org>'},
    ],
)
def test_the_requester_never_counts(waiting, start):
    w, paid = waiting(**start)
    assert refusal(w.decide(w.call, by=ANN)) == (403, "own_request")
    assert refusal(edit(w, ANN, 1)) == (403, "own_request")
    with pytest.raises(Forbidden):
        decide_through(w, "slack", "UANN")
    w.decide(w.call, by=BOB)
    assert paid == []
    w.decide(w.call, by=CAT)
    assert paid == [5000]


def test_a_requester_is_known_however_their_name_is_composed(world):
    zoe = Approver("Zo\u00eb", principal=ANN)
    w = world(Agent("a", gated=[Gate(refund_tool()[0], approvers=[zoe, FINANCE[1]])]), refund_of(1))
    w.start(requester="ZOE\u0308")
    assert refusal(w.decide(w.call, by=ANN)) == (403, "own_request")


def test_whoever_sends_a_later_message_is_a_requester_too(world):
    gate = Gate(refund_tool()[0], approvers=FINANCE)
    w = world(Agent("a", gated=[gate]), "Hello.", refund_of(1))
    w.start()
    w.post("messages", {"message": "Refund me."}, by=ANN)
    assert refusal(w.decide(w.call, by=ANN)) == (403, "own_request")


def test_an_app_may_relay_its_own_users_yes_where_no_approver_is_named(waiting):
    w, paid = waiting(500, by="app")
    w.decide(w.call, by="app")
    assert paid == [500]


def test_a_quorum_that_the_requester_makes_impossible_fails_visibly(waiting):
    w, paid = waiting(quorum=3, requester="ann")
    assert (w.call["error"]["code"], w.run["status"], paid) == ("quorum_unreachable", "done", [])


def test_one_rejection_ends_it(waiting):
    w, paid = waiting()
    w.decide(w.call, by=ANN)
    w.decide(w.call, "reject", BOB, reason="No receipt.")
    late = w.decide(w.call, by=CAT)
    assert refusal(late) == (409, "already_decided")
    assert "reject, by bob" in late.json["error"]["message"]
    assert (w.call["result"], paid) == ("Rejected by user. No receipt.", [])


def test_a_role_is_one_vote_whatever_its_sessions_are_called(waiting):
    w, paid = waiting(approvers=[Approver("desk", principal=ROLE), *FINANCE])
    for name in ("ann", "bob"):
        w.decide(w.call, by=session(ROLE, name))
    assert ([d["by"] for d in w.call["decisions"]], paid) == (["desk"], [])


def test_an_identity_center_session_names_a_person_in_every_permission_set(waiting):
    people = [Approver(f"P-{name}", principal=session(SSO_ROLE, name)) for name in "abc"]
    w, paid = waiting(approvers=people, by=session("AWSReservedSSO_Support_2", "a"))
    codes = [w.decide(w.call, by=session(SSO_ROLE, name)).status for name in "adbc"]
    assert (codes, paid) == ([403, 403, 200, 200], [5000])


def test_a_seat_for_a_whole_role_is_closed_to_the_member_who_asked(waiting):
    w, paid = waiting(
        approvers=[Approver("any", principal=SSO_ROLE)], quorum=1, requester="a@x.org"
    )
    assert refusal(w.decide(w.call, by=session(SSO_ROLE, "a@x.org"))) == (403, "own_request")
    w.decide(w.call, by=session(SSO_ROLE, "b@x.org"))
    assert paid == [5000]


def test_only_named_approvers_are_notified_and_more_on_escalation(world):
    sent = []

    class Post:
        name = "email"

        def recipients(self, call):
            return [person.name for person in call.approvals.people]

        def send(self, run, call, recipient):
            sent.append(recipient)

    day = timedelta(days=1)
    gate = Gate(
        refund_tool()[0], approvers=FINANCE[:2], escalate_after=day, escalate_to=FINANCE[2:]
    )
    w = world(Agent("a", gated=[gate]), refund_of(1))
    w.handlers.engine.channels = lambda: [Post()]
    w.start(requester="ann")
    assert sent == ["bob"]
    w.skip(2 * day)
    assert sent == ["bob", "cat"]


def test_the_tool_learns_only_of_the_votes_that_counted(world):
    def refund(cents: int, call: Call) -> str:
        return " ".join(call.approved_by)

    gates = [Gate(refund), Gate(refund, lambda cents: cents > 9, approvers=FINANCE, quorum=2)]
    w = world(Agent("a", gated=gates), refund_of(1), "Done.")
    w.start()
    edit(w, STRANGER, 10)
    for voter in (ANN, BOB):
        w.decide(w.call, by=voter, digest=w.call["digest"])
    assert w.call["result"] == "ann bob"


def test_the_model_is_told_what_ran_and_both_versions_are_kept(waiting):
    w, paid = waiting(500)
    edit(w, "local", "400")
    assert paid == [400]
    assert w.requests[1].results == [
        'Refunded 400.\n\nAn approver changed the arguments to: {"cents": 400, "order": "A-1"}'
    ]
    assert json.loads(w.messages[1]["tool_calls"][0]["function"]["arguments"]) == {"cents": 500}
    trail = w.pages("/audit", "entries")
    cents = {entry["event"]: entry["arguments"]["cents"] for entry in trail if entry["arguments"]}
    assert cents == {"proposed": 500, "asked": 500, "decided": 400, "started": 400}


@pytest.mark.parametrize(("editor", "given"), [(STRANGER, 0), (ANN, 1), (CAT, 0)])
def test_an_edit_into_a_stricter_gate_meets_that_gate(waiting, editor, given):
    w, paid = waiting(500, requester="cat")
    assert edit(w, editor, 5000).status == 200
    assert edit(w, editor, 5000).status == 200
    assert (paid, w.call["approvals"]) == ([], {"given": given, "needed": 2})
    assert refusal(edit(w, STRANGER, 999, w.call["digest"])) == (403, "not_an_approver")
    for voter in (ANN, BOB):
        w.decide(w.call, by=voter, digest=w.call["digest"])
    assert paid == [5000]


@pytest.mark.parametrize(
    "body",
    [
        {"decision": "edit", "arguments": {"cents": 1}, "tool": "wire_money"},
        {"decision": "edit", "arguments": {"cents": 1, "tool": "wire_money"}},
        {"decision": "edit", "arguments": {"cents": 1, "call": {}}},
        {"decision": "edit", "arguments": {"cents": "all"}},
        {"decision": "edit", "arguments": {}},
        {"decision": "approve", "arguments": {"cents": 1}},
    ],
)
def test_an_edit_cannot_change_the_tool_or_leave_its_schema(waiting, body):
    w, paid = waiting(500)
    before = w.call
    assert w.decide(before, **body).status == 400
    assert (w.call, paid) == (before, [])


def test_each_edit_is_its_authors_vote_and_voids_the_others(waiting):
    w, paid = waiting()
    first = w.call["digest"]
    w.decide(w.call, by=CAT)
    edit(w, ANN, 4000)
    second = w.call["digest"]
    edit(w, BOB, 9000, second)
    edit(w, BOB, 5000, w.call["digest"])
    w.decide(w.call, by=BOB, digest=w.call["digest"])
    for digest in (None, first, second):
        assert refusal(w.decide(w.call, by=ANN, digest=digest)) == (409, "stale")
        assert refusal(edit(w, ANN, 5000, digest)) == (409, "stale")
    assert (paid, w.call["approvals"]) == ([], {"given": 1, "needed": 2})
    w.decide(w.call, by=ANN, digest=w.call["digest"])
    assert paid == [5000]


def test_whoever_was_asked_before_an_edit_is_told_what_happened(waiting):
    w, _ = waiting(500)
    (first,) = w.run["calls"]
    edit(w, ANN, 5000)
    late = w.decide(first, by=STRANGER, digest=first["digest"])
    assert refusal(late) == (409, "stale")
    assert "edit" in late.json["error"]["message"]


def test_a_stranger_learns_nothing_from_an_edits_errors(waiting):
    w, _ = waiting()
    refused = w.decide(w.call, by=STRANGER)
    assert edit(w, STRANGER, "all") == refused
    w.agents.clear()
    assert edit(w, STRANGER, 1) == refused


@pytest.mark.parametrize("deployed", [{"a": Agent("a")}, {"b": Agent("b")}])
def test_a_call_whose_tool_was_removed_cannot_be_edited_but_can_be_rejected(waiting, deployed):
    w, paid = waiting()
    w.agents = deployed
    assert refusal(edit(w, ANN, 1)) == (409, "tool_changed")
    assert (w.decide(w.call, "reject", ANN).json["status"], paid) == ("rejected", [])
