"""An approver's inbox on a stack: what they see, and what they can decide."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest

from sayso import Agent, script
from sayso.dev.gateway import forward
from sayso.errors import Unavailable
from tests.support.approvers import FINANCE, Shop
from tests.support.desk import approver, decide_through
from tests.support.inbox import STAFF, SignedIn, office, path_of

LARGER = {"order_id": "A-1", "cents": 500}


@pytest.fixture
def ann(w):
    return SignedIn(w, "ann")


def ask(w, message, **body):
    return w.start(message, **body)["calls"][0]


def listed(page):
    return re.findall(r"Run (\w+) what (\S+)", page.text)


def test_calls_come_by_deadline_with_their_arguments_and_a_turn_together(w, ann):
    ask(w, "refund A-1", requester="Maya")
    w.skip(timedelta(minutes=1))
    ask(w, "refund <b>, restart web")
    page = ann.get("/inbox")
    assert listed(page) == [("refund", "<b>"), ("restart", "web"), ("refund", "A-1")]
    for words in ("Waiting for you 3", "2 calls of one turn", "asked by Maya", "in 60 minutes"):
        assert words in page.text
    assert listed(ann.get("/inbox?q=a-1")) == [("refund", "A-1")]
    assert listed(ann.get("/inbox?tool=restart&agent=office")) == [("restart", "web")]
    assert "No waiting call matches" in ann.get("/inbox?agent=other").text


def test_pages_give_every_call_once_and_keep_the_search(w, ann):
    for n in range(6):
        ask(w, ", ".join(f"refund {letter}-{n}{m}" for m in range(10) for letter in "AB"))
    first = ann.get("/inbox?q=A-")
    second = ann.get("/inbox" + first.links["Next page"])
    assert "Waiting for you 120" in ann.get("/inbox").text
    assert "Waiting for you up to" in second.text
    assert sorted(what for _, what in listed(first) + listed(second)) == [
        f"A-{n:02}" for n in range(60)
    ]


def test_each_person_sees_and_decides_only_their_own(w, ran):
    calls = {tool: ask(w, f"{tool} it", requester="ops@example.com") for tool in ("refund", "wire")}
    calls["close"] = ask(w, "close it", requester="ann@example.com")
    for name, own in {"ann": ["refund"], "bob": ["wire"], "eve": []}.items():
        visitor = SignedIn(w, name)
        assert [tool for tool, _ in listed(visitor.get("/inbox?whose=all"))] == own
        for call in (call for tool, call in calls.items() if tool not in own):
            assert visitor.get(path_of(call)).text == visitor.get("/inbox/runs/a/calls/b").text
            assert visitor.decide(call).status == 404
    assert not any(call["decisions"] for call in w.pages("/calls", "calls"))
    assert "Approved and done" in SignedIn(w, "ann").decide(calls["refund"]).text
    assert ran == ["refund it"]


def test_an_operator_sees_every_call_and_has_no_vote(w, ran):
    calls, ops = [ask(w, f"{tool} it") for tool in ("refund", "wire", "close")], SignedIn(w, "ops")
    assert listed(ops.get("/inbox")) == []
    assert len(listed(ops.get("/inbox?whose=all"))) == 3
    for call in calls:
        page = ops.get(path_of(call))
        assert (page.status, 'name="decision"' in page.html) == (200, False)
        assert ops.decide(call).status == 404
        chosen = {f"call/{call['run_id']}/{call['id']}": call["digest"]}
        assert "0 of 1" in ops.post("/inbox/bulk/decide", chosen, decision="approve").text
    assert "Only the requester can confirm" in page.text
    assert ran == []


def test_a_vote_moves_a_call_from_waiting_to_decided(w, ran):
    call, bob, cat = ask(w, "wire B-2"), SignedIn(w, "bob"), SignedIn(w, "cat")
    assert "Your approval is recorded" in bob.decide(call, comment="Checked.").text
    assert listed(bob.get("/inbox")) == []
    assert "You approved in the inbox: Checked." in bob.get("/inbox/decided").text
    assert "Approved so far by bob" in cat.get("/inbox").text
    assert listed(cat.get("/inbox/decided")) == []
    cat.decide(call)
    assert ran == ["wire B-2"]


def test_someone_whom_a_deploy_removes_loses_waiting_and_ended_calls(w, ran):
    ended, waiting = ask(w, "wire old"), ask(w, "wire new")
    bob, cat = SignedIn(w, "bob"), SignedIn(w, "cat")
    bob.decide(ended, "reject")
    w.deploy(office(ran, wirers=("cat", "dan")))
    assert listed(bob.get("/inbox")) == listed(bob.get("/inbox/decided")) == []
    w.settle()
    for call in (ended, waiting):
        assert ["wire" in each.get(path_of(call)).text for each in (bob, cat)] == [False, True]
    assert bob.decide(waiting).status == 403


def test_someone_whom_a_function_found_keeps_only_their_decision_of_an_ended_call(world):
    shop = Shop({"approvers": lambda: [approver("bob")]})
    w = world(shop.agent, script.call("refund", **LARGER), "Done.", environ=STAFF)
    call = ask(w, "Go.")
    w.skip(timedelta(hours=2))
    bob = SignedIn(w, "bob")
    assert "Approved and done" in bob.decide(w.call, comment="A-1 is fine.").text
    w.skip(timedelta(hours=1))
    decided = bob.get("/inbox/decided").text
    assert ("You approved" in decided, "A-1" in decided) == (True, False)
    assert [each.get(path_of(call)).status for each in (bob, SignedIn(w, "ops"))] == [404, 200]


def test_someone_who_is_no_longer_listed_loses_their_calls(w, ann):
    ended, waiting = ask(w, "refund old"), ask(w, "refund new")
    ann.decide(ended)
    app = w.handlers._approve
    settings = app.deployment.settings.model_copy(update={"approver_emails": ()})
    w.handlers._approve = replace(app, deployment=replace(app.deployment, settings=settings))
    assert listed(ann.get("/inbox")) == listed(ann.get("/inbox/decided")) == []
    assert [ann.get(path_of(call)).status for call in (ended, waiting)] == [404, 404]


@pytest.mark.parametrize("wrong", [{"digest": ""}, {"digest": "f00"}, {"csrf": "guess"}])
def test_a_form_without_its_digest_or_token_decides_nothing(w, ann, ran, wrong):
    assert ann.decide(ask(w, "refund A-1"), **wrong).status in (403, 404)
    assert ran == []


def test_a_decision_on_a_call_that_has_changed_is_refused(w, ann, ran):
    call = ask(w, "wire A-1")
    w.decide(call, "edit", "arn:aws:iam::1:user/cat", arguments={"what": "A-2"})
    page = SignedIn(w, "bob").decide(call)
    assert (page.status, ran) == (409, [])
    assert page.links["See the request as it is now"] == path_of(call)


def test_a_visitor_is_sent_to_sign_in_and_then_back(w):
    answer = forward(w.handlers, "GET", "/inbox/runs?status=failed", {}, b"")
    assert answer.headers["Location"] == "/inbox/signin?next=%2Finbox%2Fruns%3Fstatus%3Dfailed"


def test_bulk_shows_each_call_whole_and_reports_each_outcome(w, ran):
    long = "x" * 300 + "END"
    calls = [ask(w, f"wire {what}") for what in (long, "edited", "gone", "unticked")]
    bob, cat = SignedIn(w, "bob"), "arn:aws:iam::1:user/cat"
    w.decide(calls[0], by=cat)
    front = bob.get("/inbox")
    shown = bob.post("/inbox/bulk", front.fields, all="yes")
    assert (long in front.text, long in shown.text, ran) == (False, True, [])

    w.decide(calls[1], "edit", cat, arguments={"what": "other"})
    w.decide(calls[2], "reject", cat)
    del shown.fields[f"call/{calls[3]['run_id']}/{calls[3]['id']}"]
    report = bob.post("/inbox/bulk/decide", shown.fields, decision="approve")
    assert "1 of 3 decisions recorded" in report.text
    assert "The request changed first." in report.text
    assert "It came too late. cat rejected" in report.text
    assert ran == [f"wire {long}"]
    assert {what for _, what in listed(bob.get("/inbox"))} == {"other", "unticked"}


def test_what_the_user_has_since_written_stands_beside_a_sub_agent_s_call(world):
    shop = Shop()
    lines = script.call(shop.agent.name, message="Refund."), script.call("refund", **LARGER)
    w = world(Agent("front", auto=[shop.agent]), *lines, environ=STAFF)
    w.start("Go.")
    w.post("messages", {"message": "No, the <other> order."})
    (call,), ann = w.pages("/calls", "calls"), SignedIn(w, "ann")
    in_bulk = ann.post("/inbox/bulk", ann.get("/inbox").fields, all="yes")
    for page in (ann.get(path_of(call)), in_bulk):
        assert "has since writtenNo, the <other> order." in page.text


def test_the_list_s_own_form_cannot_decide(w, ann, ran):
    call = ask(w, "refund A-1")
    ticked = {f"call/{call['run_id']}/{call['id']}": "on"}
    assert "0 of 1" in ann.post("/inbox/bulk/decide", ticked, decision="approve").text
    shown = ann.post("/inbox/bulk", ticked)
    assert ann.post("/inbox/bulk/decide", shown.fields).status == 400
    assert "Tick 1 to 50" in ann.post("/inbox/bulk").text
    assert ran == []


def test_bulk_leaves_out_what_it_has_no_room_to_show(w, ann):
    for letter in "abc":
        ask(w, f"refund {letter * 100_000}")
    shown = ann.post("/inbox/bulk", ann.get("/inbox").fields, all="yes")
    assert "left for your next round: 1 call" in shown.text
    assert sum(name.startswith("call/") for name in shown.fields) == 2


def test_one_fault_of_the_store_does_not_stop_the_other_decisions(w, ann, ran, monkeypatch):
    ask(w, "refund A-1", id="one"), ask(w, "refund A-2", id="two")
    shown, put = ann.post("/inbox/bulk", ann.get("/inbox").fields, all="yes"), w.backend.store.put

    def failing(key, *rest):
        if key == "runs/one.json":
            raise Unavailable("store_down", "The store is down.")
        return put(key, *rest)

    monkeypatch.setattr(w.backend.store, "put", failing)
    report = ann.post("/inbox/bulk/decide", shown.fields, decision="approve")
    assert "May not be recorded" in report.text
    assert ran == ["refund A-2"]


def test_a_standing_approval_is_seen_and_revoked_by_its_giver(w, ann):
    ann.decide(ask(w, "restart web"), "approve for 3600")
    (standing,) = w.pages("/standing", "standing")
    bob = SignedIn(w, "bob")
    assert "Approves up to 10 more calls" in ann.get("/inbox/standing").text
    assert "None in force" in bob.get("/inbox/standing").text
    assert bob.post("/inbox/standing/revoke", id=standing["id"]).status == 404
    assert "Revoked." in ann.post("/inbox/standing/revoke", id=standing["id"]).text
    assert ask(w, "restart db")["status"] == "pending"


def test_an_edit_that_hands_the_call_to_others_hides_it(world):
    shop = Shop({}, {"when": lambda cents: cents > 100, "approvers": FINANCE})
    w = world(shop.agent, script.call("refund", order_id="A-1", cents=5), environ=STAFF)
    asked, ann = ask(w, "Go."), SignedIn(w, "ann")
    decide_through(w, "email", "ann@example.com", "edit", True, arguments=LARGER)
    page = ann.get(path_of(asked))
    assert ("has moved on" in page.text, "A-1" in page.text) == (True, False)
    assert "A-1" not in ann.get("/inbox/decided").text
    assert (ann.decide(w.call).status, shop.refunds) == (403, [])


def test_an_unknown_outcome_is_listed_but_never_decided_in_bulk(world):
    shop = Shop(crashes=1)
    w = world(shop.agent, script.call("refund", **LARGER), "Done.", environ=STAFF)
    ann = SignedIn(w, "ann")
    ann.decide(ask(w, "Go."))
    assert "Outcome unknown" in ann.get("/inbox").text
    chosen = {f"call/{w.run_id}/{w.call['id']}": w.call["digest"]}
    assert "Review 0 calls" in ann.post("/inbox/bulk", chosen).text
    assert "0 of 1" in ann.post("/inbox/bulk/decide", chosen, decision="reject").text
    assert "It happened" in ann.decide(w.call, "respond", result="Paid.").text
