import re
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest

from sayso.backends.aws.backend import aws_backend
from sayso.channels.email.channel import Email
from sayso.core.notices import WAKE, Notice
from sayso.deployment.settings import Settings
from sayso.script import call
from sayso.storage import keys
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


def refunds(count, order="A"):
    return [call("refund", order_id=order, cents=n + 1) for n in range(count)]


def links(mail, kind="plain"):
    return re.findall(r"/review/[\w.-]+", part(mail, kind))


def test_a_turn_is_one_mail_in_which_each_call_has_its_own_link(world):
    w = world((shop := Shop(independent=True)).agent, refunds(20), environ=ANN)
    w.start()
    (mail,) = mails(w)
    assert mail["Subject"] == "Approval needed: 20 calls, starting with Run refund"
    assert links(mail) == links(mail, "html")
    assert len(set(links(mail))) == 20
    Page(w, links(mail)[6]).press("Approve")
    assert (shop.refunds, mails(w)) == ([("A", 7)], [])


def with_previews(world, count):
    """A turn whose calls all wait for their previews, and the notices that would compute them."""
    w = world(Shop(preview=lambda cents: f"Pay {cents}").agent, refunds(count), environ=ANN)
    w.http("POST", "/runs", {"agent": "shop", "message": "Go."})
    w.deliver(w.undelivered.popleft())
    checks = list(w.undelivered)
    w.undelivered.clear()
    return w, checks


def test_previews_that_end_at_different_times_still_give_one_mail(world):
    w, checks = with_previews(world, 3)
    for check in checks:
        w.clock.sleep(timedelta(seconds=2))
        w.deliver(check)
        w.settle()
    assert [len(links(mail)) for mail in mails(w)] == [3]


def test_a_slow_preview_does_not_hold_up_the_rest_of_its_turn_for_long(world):
    w, checks = with_previews(world, 2)
    w.deliver(checks[0])
    w.clock.sleep(timedelta(seconds=10))
    w.deliver(Notice(type=WAKE, run_id=checks[0].run_id))
    w.deliver(next(notice for notice in w.undelivered if notice.type == "run.notify"))
    assert [mail["Subject"] for mail in mails(w)] == ["Approval needed: Pay 1"]


def test_the_longest_turn_fits_in_one_mail_through_sns(world):
    w = world(Shop().agent, refunds(128, order="🐈" * 600), environ=ANN)
    w.start()
    (mail,) = mails(w)
    assert len(set(links(mail))) == len(set(links(mail, "html"))) == 128
    assert len(part(mail).encode()) < 2**18


def paced(w, per_second):
    """Give the stack's mail a rate, and return the times at which mails go out."""
    times, deployment = [], w.handlers.deployment
    mailer = SimpleNamespace(send=lambda mail: times.append(w.clock.now()))
    backend = replace(deployment.backend, mails_per_second=per_second, mailer=lambda: mailer)
    w.handlers.engine.channels = lambda: [Email(replace(deployment, backend=backend))]
    return times


def test_the_mails_of_many_runs_keep_under_the_rate(world):
    w = world(Shop().agent, *[REFUND] * 15, environ=ANN)
    times = paced(w, per_second=4)
    for _ in range(15):
        w.start()
    assert len(times) == 15
    assert all(b - a >= timedelta(seconds=1) for a, b in zip(times, times[4:], strict=False))


def test_a_mail_that_has_to_wait_uses_no_try_and_is_no_failure(world):
    everyone = ",".join(f"p{n}@example.com" for n in range(400))
    w = world(Shop().agent, REFUND, environ={"SAYSO_APPROVER_EMAILS": everyone})
    times = paced(w, per_second=1)
    w.start()
    assert 0 < len(times) < 400 / 12  # So it takes more rounds than a failing mail has tries.
    (waiting,) = w.handlers.engine.runs.load(w.run_id).state.turn
    assert waiting.failed_notifications == 0
    w.skip(timedelta(hours=1))
    assert len(times) == 400
    assert {(d["status"], d["error"]) for d in w.call["deliveries"]} == {("sent", None)}
    assert "undelivered" not in str(w.http("GET", f"/runs/{w.run_id}/audit").json)


def test_a_damaged_record_of_the_rate_stops_no_mail(world):
    w = world(Shop().agent, REFUND, environ=ANN)
    times = paced(w, per_second=4)
    w.backend.store.put(keys.MAIL_RATE, b"{", None)
    w.start()
    assert len(times) == 1


@pytest.mark.parametrize(("sender", "rate"), [("", 4), ("sayso@example.com", None)])
def test_only_mail_through_sns_has_a_rate(sender, rate):
    names = (
        "TOPIC_ARN",
        "SCHEDULE_GROUP",
        "WAKE_QUEUE_ARN",
        "SCHEDULER_ROLE_ARN",
        "BUCKET",
        "WAKE_QUEUE_URL",
    )
    environ = {f"SAYSO_{name}": "x" for name in names} | {"SAYSO_SENDER_EMAIL": sender}
    assert aws_backend(Settings.of(environ), environ).mails_per_second == rate
