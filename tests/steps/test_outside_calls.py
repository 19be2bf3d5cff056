"""Calls that another agent proposes, with no model request by Sayso."""

from datetime import timedelta
from itertools import count

import pytest

from sayso import REQUESTER, Agent, External, Gate
from tests.support.desk import ANN, refund_of, refund_tool, refusal, then_done, vote

BOT = "arn:aws:iam::1:user/bot"
_ids = count()


@pytest.fixture
def desk(world):
    def make(external=True, **gate):
        refund, paid = refund_tool()
        tool = External(refund) if external else refund
        w = world(Agent("a", gated=[Gate(tool, **gate)]), then_done(refund_of(5)))
        w.paid = paid
        return w

    return make


def propose(w, cents=5, by=BOT, **body):
    body = {"agent": "a", "tool": "refund", "id": f"c{next(_ids)}", **body}
    answer = w.http("POST", "/calls", {"arguments": {"cents": cents}, **body}, by)
    w.settle()
    w.run_id = answer.json.get("run_id", w.run_id)
    return answer


def claim(w, id="first", by=BOT):
    return w.http("POST", "/claims", {"run_id": w.run_id, "call_id": w.call["id"], "id": id}, by)


def test_sayso_runs_a_tool_that_it_has(desk):
    w = desk(external=False)
    assert propose(w, reason="It arrived broken.").json["reason"] == "It arrived broken."
    assert refusal(claim(w)) == (409, "not_external")
    vote(w, ANN)
    assert (w.paid, w.run["status"], w.messages, w.requests) == ([5], "done", [], [])
    assert refusal(w.post("messages", {"message": "Hi."})) == (409, "no_conversation")


def test_the_same_id_is_the_same_call(desk):
    w = desk()
    first, again = propose(w, id="x"), propose(w, id="x")
    assert (first.status, again.status, again.json["id"]) == (202, 200, first.json["id"])
    assert (
        refusal(propose(w, 6, id="x")) == refusal(propose(w, by=ANN, id="x")) == (409, "id_in_use")
    )


@pytest.mark.parametrize(
    "body", [{"tool": "nothing"}, {"arguments": {"cents": "x"}}, {"agent": "b"}]
)
def test_a_bad_proposal_is_refused_and_stores_nothing(desk, body):
    w = desk()
    assert (propose(w, **body).status, w.pages("/runs", "runs")) == (400, [])


def test_the_proposer_cannot_approve_whoever_it_says_is_asking(desk):
    w = desk()
    assert propose(w, requester="ann").json["choices"] == []
    assert refusal(vote(w, BOT)) == (403, "own_request")


def test_one_claim_gets_the_edited_arguments_and_reports(desk):
    w = desk()
    propose(w)
    assert refusal(claim(w)) == (409, "not_approved")
    vote(w, ANN, "edit", arguments={"cents": 3, "order": "A-1"})
    assert (w.run["status"], refusal(claim(w, by=ANN))) == ("waiting", (403, "not_the_proposer"))
    held = claim(w)
    assert (held.json["arguments"]["cents"], claim(w)) == (3, held)
    assert refusal(claim(w, "second")) == (409, "already_claimed")
    w.http("POST", "/results", {"token": held.json["token"], "result": "Refunded."}, BOT)
    assert (w.call["result"], w.run["status"], w.paid) == ("Refunded.", "done", [])


def test_a_claim_with_no_report_is_unknown_and_is_not_handed_out_again(desk):
    w = desk(idempotent=True)
    propose(w)
    vote(w, ANN)
    claim(w)
    w.skip(timedelta(minutes=2))
    assert (w.call["status"], refusal(claim(w, "second"))) == ("unknown", (409, "already_claimed"))


def test_an_approval_that_nobody_claims_expires(desk):
    w = desk(expires=timedelta(hours=1))
    propose(w)
    vote(w, ANN)
    w.clock.time += timedelta(hours=1)
    assert refusal(claim(w)) == (409, "expired")
    w.skip(timedelta(minutes=1))
    assert w.call["status"] == "expired"


def test_a_claim_checks_the_preview_again(desk):
    balance = [10]
    w = desk(preview=lambda: f"{balance[0]} left")
    propose(w)
    vote(w, ANN)
    balance[0] = 0
    assert (refusal(claim(w)), w.call["preview"]) == ((409, "not_approved"), "0 left")


def test_small_calls_do_not_add_up_within_an_hour(desk):
    w = desk(external=False, when=lambda: False)
    for cents in range(5):
        propose(w, cents)
    propose(w, 5, requester="someone else")
    w.skip(timedelta(minutes=61))
    propose(w, 6)
    assert w.paid == [0, 1, 2, 5, 6]


def test_the_app_claims_its_models_call(desk):
    w = desk()
    w.start(by="app")
    vote(w, ANN)
    assert refusal(claim(w, by=BOT)) == (403, "not_the_proposer")
    w.http("POST", "/results", {"token": claim(w, by="app").json["token"], "result": "Refunded."})
    w.settle()
    assert w.requests[1].results == ["Refunded."]


def test_the_apps_user_confirms_and_no_staff_hears_of_it(world):
    refund, paid = refund_tool()
    agent = Agent("a", gated=[Gate(refund, approvers=REQUESTER)])
    w = world(agent, then_done(refund_of(5)), environ={"SAYSO_APPROVER_EMAILS": "ann@example.com"})
    w.start(by="app", requester="customer-7")
    assert (w.call["deliveries"], w.call["choices"]) == ([], [])
    assert "approve" in w.http("GET", f"/runs/{w.run_id}", by="app").json["calls"][0]["choices"]
    assert [vote(w, "app", **who).status for who in ({}, {"on_behalf_of": "other"})] == [403, 403]
    vote(w, "app", on_behalf_of="customer-7")
    (decided,) = [e for e in w.pages("/audit", "entries") if e["event"] == "decided"]
    assert (paid, decided["by"], decided["address"]) == ([5], "customer-7", "app")


def test_staff_settle_an_unknown_outcome_that_the_apps_user_could_not(world):
    def refund(cents: int) -> str:
        raise ConnectionError

    agent = Agent("a", gated=[Gate(refund, approvers=REQUESTER)])
    w = world(agent, then_done(refund_of(5)), environ={"SAYSO_APPROVER_EMAILS": "ann@example.com"})
    w.start(by="app", requester="customer-7")
    vote(w, "app", on_behalf_of="customer-7")
    (listed,) = w.http("GET", "/calls?mine=true", by=ANN).json["calls"]
    assert (listed["choices"], len(listed["deliveries"])) == (["respond", "reject"], 1)
    assert refusal(vote(w, ANN, "retry")) == (409, "wrong_decision")
    vote(w, ANN, "respond", result="It was refunded.")
    assert w.run["status"] == "done"


def test_a_proposer_can_relay_its_user_only_at_a_requester_gate(desk):
    w = desk(approvers=REQUESTER)
    propose(w, requester="customer-7")
    assert vote(w, BOT, on_behalf_of="customer-7").json["status"] == "approved"
    w = desk()
    propose(w, requester="customer-7")
    assert refusal(vote(w, BOT, on_behalf_of="customer-7")) == (403, "not_an_approver")


def test_a_message_from_a_user_who_was_asked_withdraws_the_call(desk):
    w = desk(approvers=REQUESTER)
    (asked,) = w.start(requester="customer-7")["calls"]
    w.post("messages", {"message": "No, the other order."})
    assert refusal(w.decide(asked, on_behalf_of="customer-7")) == (409, "cancelled")
