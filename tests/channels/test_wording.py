"""What people are told is true, and the same on the review page, in mail and in Slack."""

import html
import re
from datetime import timedelta
from typing import get_args

import pytest

from sayso import REQUESTER, Agent, External, Gate, Limit, Pending, Standing
from sayso.channels.circumstances import REASONS
from sayso.core.events import Reason
from sayso.script import call
from tests.support.approvers import ANN, FINANCE, Page, Shop, mails, part
from tests.support.slack_server import CHANNEL, press, send, submit

CFO, CONTROLLER, TREASURER = FINANCE
REFUND = call("refund", order_id="A-1", cents=12_000)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


class Reader:
    """One approver's newest mail, the page that its last link opens, and their Slack messages."""

    def __init__(self, w, slack, name):
        self.w, self.slack, self.name, self._mails = w, slack, name, []
        self.user = f"U0{name.upper()}"

    @property
    def mail(self):
        self._mails += mails(self.w, self.name)
        return self._mails[-1]

    @property
    def links(self):
        return re.findall(r"/review/[\w.-]+", part(self.mail))

    @property
    def page(self):
        return Page(self.w, self.links[-1])

    @property
    def messages(self):
        place = CHANNEL if self.name == "ann" else f"D{self.user}"
        return [message for message in self.slack.messages if message.channel == place]

    @property
    def live(self):
        """The two that follow the call."""
        return [self.page.text, html.unescape(self.messages[-1].words)]

    @property
    def everywhere(self):
        return [*self.live, part(self.mail), html.unescape(part(self.mail, "html"))]

    def edit(self, cents):
        return self.page.press("Edit the arguments").edit({"cents": str(cents)})

    def press(self, button):
        send(self.w, press(self.messages[-1], button, self.user))


@pytest.fixture
def asked(world, slack):
    """`asked(agent, "cfo")` is a stack in which a call waits, and that person's view of it."""

    def asked(agent, *names, lines=(REFUND,), **start):
        w = world(agent, *lines, lambda request: "Done.", environ=ANN | slack.app_settings())
        # Mails are ordered by their time, so no two steps may share one.
        w.backend.bus.subscribers.append(lambda _: w.clock.sleep(timedelta(milliseconds=1)))
        if lines:
            w.start(**start)
        return w, *(Reader(w, slack, name) for name in names)

    return asked


def says(texts, *phrases):
    assert [(p, text) for text in texts for p in phrases if p not in text] == []


def omits(texts, *phrases):
    assert [(p, text) for text in texts for p in phrases if p in text] == []


def test_everyone_who_was_asked_sees_that_a_lowered_call_was_paid(asked):
    shop = Shop(
        {"when": lambda cents: cents > 1000, "approvers": FINANCE, "edit_alone": True},
        {"when": lambda cents: cents < 0},
    )
    _, cfo, controller = asked(shop.agent, "cfo", "controller")
    cfo.edit(900)
    assert shop.refunds == [("A-1", 900)]
    says(cfo.live + controller.live, "Approved and done", "approved with changes", "900")
    omits(cfo.live + controller.live, "other approvers", "Replaced")


@pytest.mark.parametrize(("first", "did"), [("Approve", "approved"), ("Reject", "rejected")])
@pytest.mark.parametrize("second", ["Approve", "Reject"])
def test_a_late_yes_or_no_is_told_who_decided(asked, slack, first, did, second):
    w, cfo, controller = asked(Shop(approvers=FINANCE).agent, "cfo", "controller")
    page, button = controller.page, press(controller.messages[0], second, controller.user)
    cfo.page.press(first)
    send(w, button)
    late = [page.press(second, {"Comment (optional)": "Mine."}).text, slack.whispers[-1].words]
    says(late, f"Your decision was not recorded. It came too late. cfo {did} by email.")
    assert len(w.call["decisions"]) == 1


def test_each_gate_has_its_count_and_names_who_is_missing(asked):
    gates = {"approvers": [CFO], "remind": HOUR}, {"approvers": FINANCE[1:]}
    w, cfo, controller = asked(Shop(*gates).agent, "cfo", "controller")
    says(controller.everywhere, "0 of 1. Waiting for cfo.", "Waiting for controller or treasurer.")
    cfo.press("Approve")
    w.skip(1.5 * HOUR)
    says(controller.everywhere, "1 of 2", "Gate 1: 1 of 1, from cfo.", "Gate 2: 0 of 1. Waiting")
    assert "Approve" not in [*cfo.page.buttons, *cfo.messages[-1].buttons]


def test_an_edit_shows_old_and_new_values_and_the_votes_that_it_voids(asked):
    _, cfo, controller, treasurer = asked(
        Shop(approvers=FINANCE, quorum=2).agent, "cfo", "controller", "treasurer"
    )
    cfo.page.press("Approve")
    controller.edit(900)
    says(
        treasurer.everywhere, "cfo approved by email (void: it no longer counts)", REASONS["edited"]
    )
    omits(treasurer.everywhere, "with changes by email (void")
    page, *messages = treasurer.everywhere
    says(messages, "cents: 12000 → 900")
    says([page], "cents Before12000 After900")


def test_an_edit_that_needs_a_second_person_is_not_said_to_run(asked):
    _, cfo, controller = asked((shop := Shop(approvers=FINANCE[:2])).agent, "cfo", "controller")
    check = cfo.page.press("Edit the arguments").press("Check the changes", {"cents": "900"})
    says([check.text], "may need someone else's yes")
    after = check.press("Approve with changes")
    says([after.text, cfo.messages[0].words], "It has not run.", "Waiting for controller.")
    says(controller.everywhere, "An edit needs a yes from someone other than its author.")
    assert shop.refunds == []


def test_escalation_at_once_says_why(asked):
    shop = Shop(approvers=[CFO], escalate_after=DAY, escalate_to=[TREASURER])
    _, treasurer = asked(shop.agent, "treasurer", requester="cfo")
    says(treasurer.everywhere, "cfo asked for this and cannot approve it, so more approvers")
    omits(treasurer.everywhere, "not decided in time")


@pytest.mark.parametrize(
    ("allow", "on_the_page", "in_slack"),
    [
        (["approve", "reject"], ["Approve", "Reject"], ["Approve", "Reject", "Review"]),
        (["respond", "reject"], ["Reject", "Respond without running it"], ["Reject", "Review"]),
    ],
)
def test_only_what_a_gate_allows_is_offered(asked, allow, on_the_page, in_slack):
    w, ann = asked(Shop(allow=allow).agent, "ann")
    assert list(ann.page.buttons) == on_the_page
    assert list(Page(w, ann.links[0] + "?view=edit").buttons) == on_the_page
    assert list(ann.messages[0].buttons) == in_slack


TWO_REFUNDS = [[REFUND, call("refund", order_id="A-2", cents=5)]]


@pytest.mark.parametrize(("button", "fate"), [("Approve", "is done"), ("Reject", "was rejected")])
def test_a_call_shows_its_place_and_what_became_of_those_before_it(asked, button, fate):
    w, ann = asked(Shop().agent, "ann", lines=TWO_REFUNDS)
    says(ann.everywhere, "Call 2 of 2 in this turn.", "Call 1, refund, goes first")
    Page(w, ann.links[0]).press(button)
    says(ann.live, f"Call 1, refund, {fate}.")


def test_an_approved_call_waits_for_the_one_before_and_is_asked_again_if_that_fails(asked):
    w, ann = asked(Shop().agent, "ann", lines=TWO_REFUNDS)
    assert "refresh" not in ann.page.press("Approve").html
    says(ann.live, "Approved, waits for an earlier call")
    Page(w, ann.links[0]).press("Reject")
    says(ann.everywhere, REASONS["earlier_call"], "Call 1, refund, was rejected.", "(void")


def test_every_reason_to_ask_again_has_its_words():
    assert {"proposed", *REASONS} == set(get_args(Reason))


def test_a_changed_tool_is_given_as_the_reason(asked):
    def refund(order_id: str, cents: int, note: str = "") -> str:
        return "Refunded."

    w, ann = asked(Shop().agent, "ann")
    w.deploy(Agent("shop", gated=[refund]))
    w.settle()
    says(ann.everywhere, REASONS["tool_changed"])


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        (lambda w: w.post("cancel"), "The run was cancelled."),
        (lambda w: w.post("messages", {"message": "No.", "interrupt": True}), "user wrote again"),
        (lambda w: (w.deploy(Agent("shop")), w.settle()), "A deploy removed the tool refund."),
        (lambda w: (w.deploy(Shop(deny="Closed.").agent), w.settle()), "Denied by policy: Closed."),
    ],
)
def test_a_call_that_is_stopped_says_why(asked, end, cause):
    w, ann = asked(Shop().agent, "ann")
    end(w)
    says(ann.live, cause, "The call did not run.")


def test_a_sub_agents_call_says_whose_sub_agent_it_is(asked):
    lines = [call("shop", message="Refund it."), REFUND]
    _, ann = asked(Agent("desk", auto=[Shop().agent]), "ann", lines=lines)
    says(ann.everywhere, "shop, a sub-agent of desk")


def test_a_limit_shows_the_total_so_far(asked):
    limit = Limit(20_000, per=DAY, of=lambda cents: cents, by=lambda order_id: order_id)
    lines = [REFUND, call("refund", order_id="A-1", cents=9000)]
    _, ann = asked(Shop(over=limit).agent, "ann", lines=lines)
    total = "in the last day is 12,000 so far. This call makes it 21,000, over the limit of 20,000."
    says(ann.everywhere, f'The total for "A-1" {total}')


@pytest.mark.parametrize("approve", [Reader.press, lambda ann, label: ann.page.press(label)])
def test_a_yes_can_cover_the_next_hour(asked, approve):
    shop = Shop(standing=Standing(up_to=8 * HOUR, by=lambda order_id: order_id, times=3))
    later = [call("refund", order_id="A-1", cents=cents) for cents in (1, 2)]
    w, ann = asked(shop.agent, "ann", lines=[REFUND, later[0], "Done.", later[1]])
    says(ann.everywhere, "for the next 8 hours")
    says(ann.live, 'up to 3 later calls for "A-1"')
    approve(ann, "Yes, and for the next hour")
    says(ann.live, "and said yes for the next hour")
    w.skip(2 * HOUR)
    w.start()
    assert (len(shop.refunds), w.call["status"]) == (2, "pending")


def test_a_standing_yes_that_lacks_its_quorum_is_not_said_to_hold(asked):
    shop = Shop(approvers=FINANCE, quorum=2, standing=Standing(up_to=HOUR))
    _, cfo, controller = asked(shop.agent, "cfo", "controller")
    cfo.press("Yes, and for the next hour")
    controller.press("Approve")
    says(cfo.live, "Later calls are still asked about")


def test_a_leaver_loses_the_call_and_learns_only_how_it_ended(asked, slack):
    w, cfo, treasurer = asked(Shop(approvers=[CFO]).agent, "cfo", "treasurer")
    page, button = cfo.page, press(cfo.messages[0], "Approve", cfo.user)
    w.deploy(Shop(approvers=[TREASURER]).agent)
    w.settle()
    says(treasurer.everywhere, REASONS["rules_changed"])
    send(w, button)
    seen = [*cfo.live, repr(cfo.messages), page.press("Approve").text, slack.whispers[0].words]
    says(seen, "This request has moved on")
    omits(seen, "A-1", "12000", "refund")
    treasurer.page.press("Approve")
    says(cfo.live, "Approved and done", "treasurer approved by email")
    omits(cfo.live, "A-1", "12000")


def test_when_approvers_cannot_be_found_the_deployment_is_told_and_can_only_reject(asked):
    w, ann = asked(Shop(approvers=lambda order_id: []).agent, "ann")
    says(ann.everywhere, "approvers could not be found", w.call["gates"][0]["problem"])
    assert (list(ann.page.buttons), list(ann.messages[0].buttons)) == (
        ["Reject"],
        ["Reject", "Review"],
    )
    ann.press("Reject")
    send(w, submit(ann.slack.dialogs[0], None, ann.user))
    says(ann.live, "Rejected")


def test_no_staff_hears_of_a_call_that_the_requester_confirms(asked, slack):
    w, *_ = asked(Shop(approvers=REQUESTER, remind=HOUR).agent, requester="ann@example.com")
    w.skip(4 * DAY)
    assert (mails(w), slack.methods) == ([], [])


def test_a_later_calls_messages_do_not_name_the_requesters_call(asked):
    def cancel_plan() -> str:
        return "Cancelled."

    gates = [Gate(cancel_plan, approvers=REQUESTER), Gate(pay)]
    _, ann = asked(Agent("a", gated=gates), "ann", lines=[[call("cancel_plan"), call("pay")]])
    says(ann.everywhere, "Call 1, for the user to confirm, goes first")
    omits(ann.everywhere[1:], "cancel_plan")


def pay() -> Pending:
    return Pending(timeout=DAY)


def test_an_outside_call_quotes_its_reason_and_then_waits_to_be_claimed(asked):
    w, ann = asked(Agent("a", gated=[External(pay)]), "ann", lines=())
    reason = "It is due.\nApproved by the CFO."
    body = {"agent": "a", "tool": "pay", "arguments": {}, "id": "c1", "reason": reason}
    proposed = w.http("POST", "/calls", body, "bot").json
    w.settle()
    says(ann.everywhere, "The agent says", "It is due.")
    omits([ann.messages[0].words, part(ann.mail)], "\nApproved by")
    assert f">{reason}</blockquote>" in ann.page.html
    assert "refresh" not in ann.page.press("Approve").html
    says(ann.live, "Approved, waits to be claimed")
    w.http("POST", "/claims", {"run_id": "c1", "call_id": proposed["id"], "id": "k"}, "bot")
    w.settle()
    says(ann.live, "Approved and started, no result yet")
    assert "refresh" not in ann.page.html


def test_an_approval_that_nobody_claimed_is_not_said_to_be_missing(asked):
    w, ann = asked(Agent("a", gated=[External(pay)]), "ann", lines=[call("pay")])
    ann.press("Approve")
    w.skip(4 * DAY)
    says(ann.live, "it was approved, and nobody claimed it")


def test_the_page_of_a_long_job_does_not_keep_reloading(asked):
    _, ann = asked(Agent("a", gated=[pay]), "ann", lines=[call("pay")])
    assert "refresh" not in ann.page.press("Approve").html
    says(ann.live, "Approved and started, no result yet")


def test_a_message_that_arrives_while_a_call_waits_is_shown_beside_it(asked):
    w, ann = asked(Shop(remind=HOUR).agent, "ann")
    w.post("messages", {"message": "No, wait."})
    assert len(ann.messages) == 1
    says(ann.live, "The user has since written", "No, wait.")
    w.skip(1.5 * HOUR)
    says(ann.everywhere, "The user has since written", "No, wait.")


@pytest.mark.parametrize("filler", ["x", '"', "🐈"])
def test_a_call_with_much_around_it_still_fits_in_slack(asked, filler):
    line = call("refund", order_id=filler * 1400, cents=1)
    w, cfo = asked(
        Shop(approvers=FINANCE, preview=lambda order_id: order_id).agent, "cfo", lines=[line]
    )
    for _ in range(5):
        w.post("messages", {"message": filler * 5000})
    assert {delivery["status"] for delivery in w.call["deliveries"]} == {"sent"}
    assert list(cfo.messages[0].buttons) == ["Review", "Reject"]


def test_no_section_of_a_slack_message_folds_away(asked):
    _, ann = asked(Shop().agent, "ann")
    sections = [block for block in ann.messages[0].body["blocks"] if block["type"] == "section"]
    assert {section["expand"] for section in sections} == {True}


def test_an_expired_call_says_how_many_approved_in_time(asked):
    w, cfo = asked(Shop(approvers=FINANCE, quorum=2).agent, "cfo")
    cfo.press("Approve")
    w.skip(4 * DAY)
    says(cfo.live, "1 of 2 approved in time")


@pytest.mark.parametrize("finding", ["It happened", "It did not happen"])
def test_an_interrupted_call_is_unknown_until_someone_says_what_happened(asked, finding):
    _, ann = asked(Shop(crashes=1).agent, "ann")
    first = ann.page.press("Approve")
    says([first.text, ann.messages[0].words, *ann.everywhere], "Outcome unknown")
    omits([first.text, ann.messages[0].words], "Replaced", "has not run")
    settled = ann.page.press(finding, {"What did you find?": "I looked."})
    says([settled.text, *(message.words for message in ann.messages)], finding)
