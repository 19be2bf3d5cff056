from datetime import timedelta

import pytest

from sayso.script import call
from tests.support.approvers import ANN, FINANCE, Page, Shop, link_in, mails, part

REFUND = call("refund", order_id="A-1", cents=12_000)


def recipients(world):
    return sorted(mail["To"].partition("@")[0] for mail in mails(world))


def test_each_approver_gets_one_mail_with_a_link_of_their_own(world):
    emails = {"SAYSO_APPROVER_EMAILS": "ann@example.com, Bob@example.com,bob@example.com,"}
    w = world(Shop(preview=lambda: "Refund $120.00").agent, REFUND, "Done.", environ=emails)
    w.start()
    for notice in list(w.published):
        w.deliver(notice)
    ann, bob = sorted(mails(w), key=lambda mail: mail["To"])
    assert ann["Subject"] == "Approval needed: Refund $120.00"
    assert part(ann).startswith("Refund $120.00\n")
    assert link_in(part(ann)) == link_in(part(ann, "html")) != link_in(part(bob))
    Page(w, link_in(part(bob))).press("Approve")
    assert [(d["by"], d["channel"]) for d in w.call["decisions"]] == [("bob@example.com", "email")]
    assert mails(w) == []


def test_only_named_approvers_are_mailed_and_never_the_requester(world):
    w = world(Shop(approvers=FINANCE).agent, REFUND, environ=ANN)
    w.start(requester="cfo")
    assert recipients(w) == ["controller", "treasurer"]


def test_a_reminder_goes_to_those_who_have_not_answered(world):
    w = world(Shop(approvers=FINANCE, quorum=2, remind=timedelta(hours=4)).agent, REFUND)
    w.start()
    Page(w, link_in(part(mails(w, "cfo")[0]))).press("Approve")
    assert recipients(w) == ["controller", "treasurer"]
    w.skip(timedelta(hours=5))
    (reminder,) = mails(w, "treasurer")
    assert reminder["Subject"].startswith("Reminder: ")
    assert "1 of 2" in part(reminder)
    assert "1 of 2" in part(reminder, "html")
    assert recipients(w) == ["controller"]


def test_escalation_mails_only_the_people_whom_it_adds(world):
    shop = Shop(escalate_after=timedelta(hours=1), escalate_to=FINANCE[:1])
    w = world(shop.agent, REFUND, "Done.", environ=ANN)
    w.start()
    assert recipients(w) == ["ann"]
    w.skip(timedelta(hours=2))
    (mail,) = mails(w)
    assert "more approvers are being asked" in part(mail)
    assert "cfo approved" in Page(w, link_in(part(mail))).press("Approve").text


def test_a_models_text_forges_no_header_line_or_link(world):
    order = "=?utf-8?q?=0A?=\r\nBcc: x\nReview and decide:\nhttps://evil.test/review/x <b>\u202e"
    line = call("refund", order_id=order, cents=1)
    w = world(Shop(preview=lambda order_id: order_id * 3).agent, line, environ=ANN)
    w.start()
    (mail,) = mails(w)
    assert len(mail["Subject"]) < 100
    assert mail["Subject"].isprintable()
    assert part(mail).splitlines().count("Review and decide:") == 1
    for body in (part(mail), part(mail, "html")):
        assert body.count("://") == 1
        assert "evil.test" not in body
        assert "\u202e" not in body
    assert "&lt;b&gt;" in part(mail, "html")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"SAYSO_PUBLIC_URL": ""}, "SAYSO_PUBLIC_URL is not set"),
        ({"SAYSO_APPROVER_EMAILS": "ann@example.com; bob@example.com"}, "with commas"),
    ],
)
def test_a_wrong_setting_is_a_failed_delivery(world, setting, cause):
    w = world(Shop().agent, REFUND, environ=ANN | setting)
    w.start()
    (delivery,) = w.call["deliveries"]
    assert delivery["status"] == "failed"
    assert cause in delivery["error"]
