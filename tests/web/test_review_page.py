import re
from datetime import timedelta

import pytest

from sayso import Agent, Call, ask_human
from sayso.channels.rendering import templates
from sayso.core.identity import Voter
from sayso.script import call
from sayso.web.review.call import Review
from tests.support.approvers import ANN, FINANCE, Page, Shop, link_in, mailed_link, mails, part

REFUND = call("refund", order_id="A-1", cents=12_000)
COMMENT = "Comment (optional)"


@pytest.fixture
def asked(world):
    """`asked(shop)` is a stack in which a refund waits."""

    def asked(shop, line=REFUND):
        w = world(shop.agent, line, lambda request: "Done.", environ=ANN)
        w.start("Please refund my order.", requester="dana")
        return w

    return asked


def test_the_page_shows_all_that_the_decision_needs(asked):
    w = asked(Shop(preview=lambda cents: f"Refund ${cents / 100:.2f}"))
    page = Page(w, mailed_link(w))
    assert ">Refund $120.00</h1>" in page.html
    for fact in ("Refund part or all", "A-1", "12000", "dana", "Please refund my order."):
        assert fact in page.text
    assert "in 3 days 4 Jan 2030, 00:00 UTC" in page.text
    assert page.decisions == ["Approve", "Reject"]
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert page.headers["Referrer-Policy"] == "no-referrer"
    assert page.headers["Cache-Control"] == "no-store"


def test_a_comment_on_a_yes_reaches_the_model(asked):
    w = asked(shop := Shop())
    page = Page(w, mailed_link(w)).press("Approve", {COMMENT: "Last time.\nSay so."})
    assert shop.refunds == [("A-1", 12_000)]
    assert w.requests[-1].results[0].endswith("Comment from an approver: Last time.\nSay so.")
    assert "ann@example.com approved by email" in page.text
    assert "Approved and done" in page.text
    assert "Refunded 12000 cents." in page.text
    assert not page.buttons


def test_a_later_decision_is_told_of_the_first(asked):
    w = asked(shop := Shop())
    open_page = Page(w, mailed_link(w))
    open_page.press("Reject", {COMMENT: "Too old."})
    late = open_page.press("Approve")
    assert (late.status, shop.refunds) == (409, [])
    assert "Your decision was not recorded. It came too late. ann@example.com rejected" in late.text
    assert w.call["result"] == "Rejected by user. Too old."


def test_a_scanner_decides_nothing_and_the_link_still_works(asked):
    w = asked(shop := Shop())
    link = mailed_link(w)
    before = w.backend.store.get(f"runs/{w.run_id}.json")
    for query in ("", "?view=edit", "?view=respond", "?decision=approve"):
        page = Page(w, link + query)
        assert "script" not in page.tags
        assert Page(w, link + query, "POST", page.fields).status == 400
        head = Page(w, link + query, "HEAD")
        assert (head.status, head.html) == (200, "")
    w.settle()
    assert w.backend.store.get(f"runs/{w.run_id}.json") == before
    Page(w, link).press("Approve")
    assert len(shop.refunds) == 1


def test_an_old_page_cannot_approve_changed_arguments(asked):
    w = asked(shop := Shop(approvers=FINANCE, quorum=2))
    old = Page(w, mailed_link(w, "controller"))
    form = Page(w, mailed_link(w, "cfo") + "?view=edit")
    confirmation = form.press("Check the changes", {"cents": "90000"})
    for _ in range(2):  # A double tap is one edit.
        edited = confirmation.press("Approve with changes")
        assert "Your decision on this version was recorded" in edited.text
    for page in (old.press("Approve"), Page(w, old.target)):
        assert (page.status, page.buttons, shop.refunds) == (409, {}, [])
        assert "An approver changed the arguments" in page.text
    new = Page(w, mailed_link(w, "controller"))
    assert "1 of 2 approvals" in new.text
    new.press("Approve")
    assert shop.refunds == [("A-1", 90_000)]
    assert "cents90000" in Page(w, old.target).text


def test_an_edit_into_a_stricter_gate_leaves_the_editors_hands(asked):
    w = asked(shop := Shop({}, {"when": lambda cents: cents > 50_000, "approvers": FINANCE}))
    form = Page(w, mailed_link(w) + "?view=edit")
    page = form.edit({"cents": "90000"})
    assert "Your decision was recorded" in page.text
    assert (shop.refunds, len(mails(w))) == ([], 3)


def test_a_preview_of_other_arguments_does_not_head_an_edited_call(asked):
    w = asked(Shop(preview=lambda cents: f"Give back {cents}"))
    page = Page(w, mailed_link(w) + "?view=edit").edit({"cents": "5"})
    assert "Refunded 5 cents." in page.text
    assert "Give back 12000" not in page.text


def test_one_of_two_is_shown_and_the_voter_may_still_reject(asked):
    w = asked(Shop(approvers=FINANCE, quorum=2))
    page = Page(w, mailed_link(w, "cfo")).press("Approve")
    assert "1 of 2 approvals" in page.text
    assert "Your approval is recorded" in page.text
    assert page.decisions == ["Reject"]


def test_respond_gives_a_result_without_running_the_tool(asked):
    w = asked(shop := Shop())
    form = Page(w, mailed_link(w) + "?view=respond")
    assert "Write what" in form.press("Send this result").beside("Result for the agent")
    form.press("Send this result", {"Result for the agent": "Done by hand."})
    assert (w.call["status"], w.call["result"], shop.refunds) == ("answered", "Done by hand.", [])


def test_a_question_is_answered(world):
    agent = Agent("a", instructions="", gated=[ask_human])
    w = world(agent, call("ask_human", question="Which card?"), "Done.", environ=ANN)
    w.start()
    page = Page(w, mailed_link(w))
    assert ">Which card?</h1>" in page.html
    assert page.decisions == ["Send answer", "Decline"]
    page.press("Send answer", {"Your answer": "The Visa."})
    assert w.requests[-1].results == ["The Visa."]


@pytest.mark.parametrize(
    ("button", "status", "runs"),
    [
        ("It happened", "answered", 1),
        ("It did not happen", "rejected", 1),
        ("Run it again", "succeeded", 2),
    ],
)
def test_an_unknown_call_is_settled_only_from_its_own_link(asked, button, status, runs):
    w = asked(shop := Shop(crashes=1))
    first = Page(w, mailed_link(w))
    assert "may or may not have taken effect" in first.press("Approve").text
    assert first.press("Reject").status == 409
    page = Page(w, mailed_link(w))
    assert "Outcome unknown" in page.text
    page.press(button, {"What did you find?": "Refund 77."})
    assert (w.call["status"], len(shop.refunds)) == (status, runs)


def test_an_unknown_call_can_be_settled_after_its_link_has_expired(asked):
    w = asked(Shop(crashes=1))
    w.decide(w.call)
    link = next(Page(w, link) for link in _links(w) if Page(w, link).buttons)
    w.skip(timedelta(days=45))
    expired = link.press("It did not happen")
    assert (expired.status, w.call["status"]) == (410, "unknown")
    assert "A-1" not in expired.text
    for _ in range(3):
        expired.press("Send a new link")
        w.settle()
    Page(w, mailed_link(w)).press("It did not happen")
    assert w.call["status"] == "rejected"


def _links(w):
    return [link_in(part(mail)) for mail in mails(w)]


def test_a_call_past_its_deadline_says_so_even_before_the_wake_up(asked):
    w = asked(shop := Shop())
    page = Page(w, mailed_link(w))
    w.clock.time += timedelta(days=3)
    late = page.press("Approve")
    assert "It came too late. Expired" in late.text
    assert (late.buttons, shop.refunds) == ({}, [])


def test_a_decided_link_shows_the_outcome_for_a_month_and_no_later_conversation(asked):
    w = asked(Shop())
    link = Page(w, mailed_link(w)).press("Approve").target
    for _ in range(8):
        w.post("messages", {"message": "A private matter. " * 100})
    w.skip(timedelta(days=29))
    assert "Approved and done" in Page(w, link).text
    assert "private matter" not in Page(w, link).text
    w.skip(timedelta(days=1))
    assert (Page(w, link).status, Page(w, link).buttons) == (410, {})


@pytest.mark.parametrize(
    "damage", [lambda t: t[:-9], lambda t: t[:20] + "xx" + t[20:], lambda t: "/review/é"]
)
def test_a_damaged_link_says_so(asked, damage):
    w = asked(Shop())
    page = Page(w, damage(mailed_link(w)), "POST", {"decision": "approve"})
    assert (page.status, w.call["status"]) == (404, "pending")
    assert "This link is not valid" in page.text


def test_a_link_does_not_outlive_its_run(world):
    w = world(Shop().agent, REFUND, REFUND, environ=ANN)
    w.start(id="ticket-1")
    link = mailed_link(w)
    w.http("DELETE", "/runs/ticket-1")
    w.start(id="ticket-1")
    assert "no longer exists" in Page(w, link, "POST", {"decision": "approve"}).text
    assert w.call["status"] == "pending"


def test_a_link_stops_working_when_its_holder_is_taken_off_the_list(asked, world):
    link = mailed_link(asked(shop := Shop()))
    redeployed = world(shop.agent, environ={"SAYSO_APPROVER_EMAILS": "bob@example.com"})
    for page in (Page(redeployed, link), Page(redeployed, link, "POST", {"decision": "approve"})):
        assert (page.status, shop.refunds) == (403, [])
        assert "A-1" not in page.text


def test_a_models_text_stays_text(asked):
    order = '<script>x</script><a href="//e">\u202e\x1b[2J\nApproved'
    w = asked(Shop(preview=lambda order_id: order_id), call("refund", order_id=order, cents=1))
    link = mailed_link(w)
    for page in (Page(w, link), Page(w, link + "?view=edit")):
        assert "script" not in page.tags
        assert r"<mark>\u202e\x1b</mark>" in page.html
        assert not {"\u202e", "\x1b"} & set(page.html)


@pytest.mark.parametrize(("text", "shown"), [("12", '"12"'), ("", '""'), ("A-1 ", '"A-1 "')])
def test_text_that_could_pass_for_something_else_is_quoted(asked, text, shown):
    w = asked(Shop(), call("refund", order_id=text, cents=1))
    assert f"order_id{shown} " in Page(w, mailed_link(w)).text


def test_a_long_history_is_not_loaded(world):
    w = world(Shop().agent, REFUND, environ=ANN)
    past = [{"role": ("user", "assistant")[n % 2], "content": f"Line {n}"} for n in range(10_000)]
    w.start("Refund it.", messages=past)
    cold = world(Shop().agent, environ=ANN)
    for item in cold.backend.store.list("data/", "", 100):
        cold.backend.store.delete(item.key)  # So that reading any of it would fail.
    assert "not shown: 10,000. UserRefund it." in Page(cold, mailed_link(w)).text


def test_an_unknown_call_shows_the_key_that_its_tool_was_given(world):
    keys = []

    def pay(call: Call) -> str:
        keys.append(call.idempotency_key)
        raise TimeoutError

    w = world(Agent("a", instructions="", gated=[pay]), call("pay"), environ=ANN)
    w.start()
    Page(w, mailed_link(w)).press("Approve")
    assert keys[0] in Page(w, mailed_link(w)).text


def test_the_largest_arguments_fit_in_a_reply_from_lambda(world):
    def load(rows: list) -> str:
        return "Loaded."

    rows = [0] * 80_000
    for _ in range(28):
        rows = [rows]
    w = world(Agent("a", instructions="", gated=[load]), call("load", rows=rows), environ=ANN)
    w.start()
    link = mailed_link(w)
    for page in (Page(w, link), Page(w, link + "?view=edit")):
        assert 80_000 < len(page.html) < 2**20


def test_what_was_typed_goes_along_to_the_other_forms_and_back(asked):
    w = asked(Shop())
    page = Page(w, mailed_link(w)).press("Respond without running it", {COMMENT: "Once.\nOnly."})
    page = page.press("Go back", {"Result for the agent": "A draft."})
    page = page.press("Edit the arguments").press("Check the changes", {"cents": "5"})
    page = page.press("Keep editing")
    assert (page.value("cents"), page.value(COMMENT)) == ("5", "Once.\nOnly.")
    page = page.press("Discard the changes")
    assert page.press("Respond without running it").value("Result for the agent") == "A draft."
    page.press("Reject")
    assert w.call["result"] == "Rejected by user. Once.\nOnly."


def test_declining_a_question_keeps_the_typed_text_as_the_reason(world):
    agent = Agent("a", gated=[ask_human])
    w = world(agent, call("ask_human", question="Which card?"), "Done.", environ=ANN)
    w.start()
    page = Page(w, mailed_link(w) + "?view=edit")
    assert list(page.buttons) == ["Send answer", "Decline"]
    page.press("Decline", {"Your answer": "Ask billing."})
    assert w.call["result"] == "Rejected by user. Ask billing."


def test_saying_that_it_did_not_happen_keeps_both_texts(asked):
    w = asked(Shop(crashes=1))
    Page(w, mailed_link(w)).press("Approve")
    typed = {"What did you find?": "No refund at the bank.", COMMENT: "Try tomorrow."}
    Page(w, mailed_link(w)).press("It did not happen", typed)
    assert "No refund at the bank.\n\nTry tomorrow." in w.call["result"]


def review_of(w):
    deployment = w.handlers.deployment
    run = deployment.engine.runs.load(w.run_id)
    waiting = deployment.engine.call(run, w.call["id"])
    ann = Voter(provider="email", subject="ann@example.com", is_listed=True)
    return Review(deployment, run, waiting, w.call["digest"], ann)


def draw(cards):
    source = """{% import "call.html" as calls %}{% import "decision.html" as decision %}
    {% for card in cards %}{% call calls.in_full(card, level=2) %}
    {{ decision.form(card, "/decide") }}{% endcall %}{% endfor %}"""
    return templates("sayso.web").from_string(source).render(cards=cards)


def test_several_calls_share_a_page_and_are_decided_without_a_link(world):
    w = world((shop := Shop()).agent, REFUND, REFUND, "Done.", environ=ANN)
    reviews = []
    for _ in range(2):
        w.start()
        reviews.append(review_of(w))
    ids = re.findall(r' id="([^"]+)"', draw([review.card("edit") for review in reviews]))
    assert len(ids) == len(set(ids)) > 8
    assert reviews[0].submit({"decision": "approve"}) is None
    w.settle()
    assert len(shop.refunds) == 1
