import json
import logging
import re
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import pytest
from pydantic import SecretStr

from sayso import Agent, Gate, ask_human
from sayso.channels.email.channel import Email
from sayso.channels.slack.channel import SlackApp, SlackWebhook
from sayso.dev.gateway import http_event
from sayso.errors import Unavailable
from sayso.script import call
from sayso.steps.ports import DeliveryError
from tests.support.approvers import ANN, FINANCE, Page, Shop, link_in, mailed_link, mails, part
from tests.support.slack_server import CHANNEL, Refusal, event_for, press, send, signed, submit

REFUND = call("refund", order_id="A-1", cents=12_000)


@pytest.fixture
def asked(world, slack):
    """`asked(agent)` is a stack with the Slack app, in which a call waits."""

    def asked(agent, line=REFUND, **settings):
        w = world(agent, line, lambda request: "Done.", environ=slack.app_settings() | settings)
        w.start()
        return w

    return asked


@pytest.mark.parametrize("is_base64", [True, False])
def test_approve_is_stored_at_once_and_the_message_then_shows_the_outcome(asked, slack, is_base64):
    shop = Shop(preview=lambda: "Refund $120.00")
    w = asked(shop.agent)
    (message,) = slack.messages
    assert message.texts[0]["text"] == "Refund $120.00"
    assert list(message.buttons) == ["Approve", "Reject", "Review"]
    payload = press(message, "Approve", "U0ANN")
    event = event_for(w, payload)
    if not is_base64:
        event |= {"body": signed(payload, w.clock.now())[1].decode(), "isBase64Encoded": False}
    assert w.handlers.approve(event)["statusCode"] == 200
    assert (w.call["status"], shop.refunds, slack.methods) == ("approved", [], ["chat.postMessage"])
    send(w, payload)
    assert (len(shop.refunds), message.buttons, slack.whispers) == (1, {}, [])
    assert "Approved and done" in message.words
    assert "<@U0ANN> approved in Slack" in message.words


@pytest.mark.parametrize(
    "spoil",
    [
        lambda w, payload: event_for(w, payload, secret="another"),
        lambda w, payload: event_for(w, payload, now=w.clock.now() - timedelta(minutes=6)),
        lambda w, payload: event_for(w, payload, now=w.clock.now() + timedelta(minutes=6)),
        lambda w, payload: event_for(w, payload) | {"headers": {}},
        lambda w, payload: event_for(w, payload) | {"headers": {"x-slack-request-timestamp": "²"}},
        lambda w, payload: event_for(w, {}) | {"body": event_for(w, payload)["body"]},
    ],
)
def test_a_request_that_slack_did_not_just_sign_is_refused(asked, slack, spoil):
    w = asked(Shop().agent)
    response = w.handlers.approve(spoil(w, press(slack.messages[0], "Approve", "U0ANN")))
    assert (response["statusCode"], w.call["status"]) == (401, "pending")


def test_with_no_signing_secret_nothing_is_accepted(asked, slack):
    w = asked(Shop().agent, SLACK_SIGNING_SECRET="")
    response = w.handlers.approve(event_for(w, press(slack.messages[0], "Approve", "U0ANN")))
    assert response["statusCode"] == 401
    assert "SLACK_SIGNING_SECRET is not set" in response["body"]


@pytest.mark.parametrize("payload", ["ssl_check=1", {"type": "shortcut"}, []])
def test_what_is_not_ours_is_acknowledged(asked, payload):
    assert send(asked(Shop().agent), payload) == ""


@pytest.mark.parametrize("button", ["Approve", "Reject", "Review"])
def test_a_stranger_is_told_so_privately(asked, slack, button):
    w = asked(Shop().agent)
    send(w, press(slack.messages[0], button, "U0EVE"))
    (whisper,) = slack.whispers
    assert (whisper.body["user"], w.call["status"], slack.dialogs) == ("U0EVE", "pending", [])
    assert "not an approver" in whisper.words


def test_everyone_in_the_channel_means_that_channel_alone(asked, slack):
    w = asked(Shop().agent, SAYSO_SLACK_APPROVERS="Channel")
    send(w, press(replace(slack.messages[0], channel="D0ELSEWHERE"), "Approve", "U0EVE"))
    assert w.call["status"] == "pending"
    send(w, press(slack.messages[0], "Review", "U0EVE"))
    Page(w, link_in(slack.whispers[-1].words)).press("Approve")
    assert w.call["status"] == "succeeded"


def test_reject_asks_for_a_reason(asked, slack):
    w = asked(Shop().agent)
    send(w, press(slack.messages[0], "Reject", "U0ANN"))
    assert w.call["status"] == "pending"
    assert send(w, submit(slack.dialogs[0], "Out of <policy>", "U0ANN")) == ""
    assert w.call["result"] == "Rejected by user. Out of <policy>"
    assert "Out of &lt;policy&gt;" in slack.messages[0].words


def test_reject_works_when_the_dialog_cannot_open(asked, slack):
    w = asked(Shop().agent)
    slack.refusals["views.open"] = [Refusal("expired_trigger_id")]
    send(w, press(slack.messages[0], "Reject", "U0ANN"))
    assert w.call["result"] == "Rejected by user."


def test_a_dialog_that_comes_too_late_says_who_decided(asked, slack):
    w = asked(Shop().agent)
    send(w, press(slack.messages[0], "Reject", "U0ANN"))
    w.decide(w.call, by="operator")
    reply = json.loads(send(w, submit(slack.dialogs[0], None, "U0ANN")))
    assert reply["response_action"] == "update"
    assert "too late. operator approved" in reply["view"]["blocks"][0]["text"]["text"]


def test_review_gives_a_private_link_on_the_requests_own_host(asked, slack):
    w = asked(Shop().agent, SAYSO_PUBLIC_URL="")
    send(w, press(slack.messages[0], "Review", "U0ANN"))
    assert "<https://api.example.com/review/" in slack.whispers[0].words
    assert "/review/" not in slack.messages[0].words
    page = Page(w, link_in(slack.whispers[0].words)).press("Approve")
    assert [(d["by"], d["channel"]) for d in w.call["decisions"]] == [("U0ANN", "slack")]
    w.skip(timedelta(days=1))
    assert Page(w, page.target).status == 410


@pytest.mark.parametrize(
    ("end", "words"),
    [
        (lambda w: Page(w, mailed_link(w)).press("Reject"), "ann@example.com rejected by email"),
        (lambda w: w.skip(timedelta(days=4)), "Expired"),
        (lambda w: w.post("cancel"), "Cancelled"),
    ],
)
def test_every_message_loses_its_buttons_however_the_call_ends(asked, slack, end, words):
    w = asked(Shop(remind=timedelta(days=2)).agent, **ANN)
    end(w)
    assert all(words in message.words and not message.buttons for message in slack.messages)
    assert len(slack.messages) == (2 if words == "Expired" else 1)


def test_named_approvers_are_asked_directly_and_see_one_of_two(asked, slack):
    w = asked(Shop(approvers=FINANCE, quorum=2).agent, SAYSO_SLACK_APPROVERS="channel")
    cfo, controller, _ = slack.messages
    assert CHANNEL not in [message.channel for message in slack.messages]
    send(w, press(cfo, "Approve", "U0CFO"))
    Page(w, mailed_link(w, "cfo"), "POST", {"decision": "approve"})
    assert all("1 of 2" in message.words for message in slack.messages)
    send(w, press(controller, "Approve", "U0CONTROLLER"))
    assert w.call["status"] == "succeeded"


@pytest.mark.parametrize("button", ["Approve", "Reject", "Review"])
def test_an_old_button_cannot_decide_changed_arguments(asked, slack, button):
    w = asked(Shop(approvers=FINANCE[:2], quorum=2, preview=lambda cents: f"Pay {cents}").agent)
    old = slack.messages[1]
    stale_press = press(old, button, "U0CONTROLLER")
    Page(w, mailed_link(w, "cfo") + "?view=edit").edit({"cents": "90000"})
    send(w, stale_press)
    assert (w.call["status"], old.buttons) == ("pending", {})
    assert "asked in a newer message" in slack.whispers[0].words
    assert "Replaced by a newer request" in old.words
    assert slack.messages[-1].texts[0]["text"] == "Pay 90000"


@pytest.mark.parametrize("filler", ["x", "&", "🐈", "\u200b"])
def test_large_arguments_are_cut_in_messages_and_whole_on_the_page(asked, slack, filler):
    order = filler * 50_000 + "THE END"
    shop = Shop(preview=lambda order_id: order_id)
    w = asked(shop.agent, call("refund", order_id=order, cents=1), **ANN)
    (message,) = slack.messages
    assert "cut to fit" in message.words
    assert list(message.buttons) == ["Review", "Reject"]
    assert "The arguments are cut here" in part(mails(w)[0])
    send(w, press(message, "Review", "U0ANN"))
    page = Page(w, link_in(slack.whispers[0].words))
    assert order.replace("\u200b", r"\u200b") in page.text
    page.press("Approve", {"Comment (optional)": "&" * 8000})
    assert (shop.refunds, message.buttons) == ([(order, 1)], {})


def test_a_secret_reaches_only_the_tool(asked, slack, caplog):
    caplog.set_level(logging.DEBUG, "sayso")
    used = []

    def log_in(password: SecretStr, note: str) -> str:
        used.append((password.get_secret_value(), note))
        return f"Logged in with {password.get_secret_value()}."

    gate = Gate(log_in, preview=lambda password: f"Use {password.get_secret_value()}")
    line = call("log_in", password="hunter2!", note="Mine")
    w = asked(Agent("a", instructions="", gated=[gate]), line, **ANN)
    w.post("messages", {"message": "Yes, hunter2!"})
    (mail,) = mails(w)
    link = link_in(part(mail))
    seen = [mail["Subject"], part(mail), part(mail, "html"), repr(slack.messages)]
    form = Page(w, link + "?view=edit")
    seen += [Page(w, link).html, form.html]
    seen += [Page(w, link).press("Approve", {"Comment (optional)": "hunter2! is ok"}).html]
    seen += [repr(slack.messages), repr(w.published), caplog.text]
    assert used == [("hunter2!", "Mine")]
    assert [text for text in seen if "hunter2" in text] == []
    assert link.rpartition(".")[2] not in caplog.text + repr(w.published) + repr(w.run)


def test_a_models_text_stays_text_and_nothing_unfurls(asked, slack):
    order = "<!channel> *yes* <https://evil.test|ok> :x:\ncents: 1\u202e"
    asked(Shop(preview=lambda order_id: order_id).agent, call("refund", order_id=order, cents=9))
    (message,) = slack.messages
    holders = [text for text in message.texts if "evil" in text["text"]]
    assert {(text["type"], text["emoji"]) for text in holders} == {("plain_text", False)}
    assert holders[-1]["text"].splitlines() == [
        r'order_id: "&lt;!channel&gt; *yes* &lt;https://evil.test|ok&gt; :x:\ncents: 1\u202e"',
        "cents: 9",
    ]
    assert "<" not in message.body["text"]
    assert "://" not in message.body["text"]
    assert (message.body["unfurl_links"], message.body["unfurl_media"]) == (False, False)


def test_a_question_is_answered_in_a_dialog_or_else_by_link(asked, slack):
    w = asked(Agent("a", instructions="", gated=[ask_human]), call("ask_human", question="Why?"))
    slack.refusals["views.open"] = [Refusal("expired_trigger_id")]
    for _ in range(2):
        send(w, press(slack.messages[0], "Answer", "U0ANN"))
    assert "Send answer" in Page(w, link_in(slack.whispers[0].words)).buttons
    send(w, submit(slack.dialogs[0], "Because.", "U0ANN"))
    assert w.requests[-1].results == ["Because."]


def test_an_unknown_call_gets_a_new_message_that_works_months_later(asked, slack):
    w = asked((shop := Shop(crashes=1)).agent)
    approval = press(slack.messages[0], "Approve", "U0ANN")
    send(w, approval)
    send(w, approval)
    w.skip(timedelta(days=90))
    first, second = slack.messages
    assert (len(shop.refunds), first.buttons) == (1, {})
    send(w, press(second, "Review and settle", "U0ANN"))
    Page(w, link_in(slack.whispers[-1].words)).press("It did not happen")
    assert "confirmed that it did not happen" in second.words


@pytest.mark.parametrize(
    "refusal", [Refusal("ratelimited", 429), Refusal("<html>", 503), Refusal("internal_error")]
)
def test_a_passing_failure_is_retried_and_repeats_no_mail(asked, slack, refusal):
    slack.refusals["chat.postMessage"] = [refusal] * 2
    w = asked(Shop().agent, **ANN)
    assert [d["status"] for d in w.call["deliveries"]] == ["sent", "retrying"]
    w.skip(timedelta(minutes=5))
    assert (len(slack.messages), len(mails(w))) == (1, 1)
    assert [d["status"] for d in w.call["deliveries"]] == ["sent", "sent"]


@pytest.mark.parametrize("method", ["chat.postMessage", "webhook"])
@pytest.mark.parametrize(
    ("seconds", "minutes"), [("600", 10), ("9" * 400, 60)], ids=["10m", "long"]
)
def test_slack_is_left_alone_for_as_long_as_it_asks(world, slack, method, seconds, minutes):
    slack.refusals[method] = [Refusal("ratelimited", 429, {"Retry-After": seconds})]
    settings = slack.webhook_settings() if method == "webhook" else slack.app_settings()
    w = world(Shop().agent, REFUND, environ=settings)
    w.start()
    w.skip(timedelta(minutes=minutes - 1))
    assert slack.methods == [method]
    w.skip(timedelta(minutes=20))
    assert len(slack.messages) == 1


@pytest.mark.parametrize(
    "refusals", [[Refusal("not_in_channel")] * 2, [Refusal("<html>", 503)] * 13], ids=len
)
def test_a_call_that_reached_nobody_is_sent_once_the_fault_is_mended(asked, slack, refusals):
    slack.refusals["chat.postMessage"] = list(refusals)
    w = asked(Shop().agent)
    w.skip(360 * w.handlers.engine.timing.pace)
    assert ([d["status"] for d in w.call["deliveries"]], len(slack.messages)) == (["sent"], 1)


def test_a_lasting_fault_is_not_tried_again_once_somebody_has_been_told(asked, slack):
    slack.refusals["chat.postMessage"] = [Refusal("not_in_channel")]
    w = asked(Shop().agent, **ANN)
    w.skip(360 * w.handlers.engine.timing.pace)
    assert (slack.methods, len(mails(w))) == (["chat.postMessage"], 1)


def test_a_fault_that_is_never_mended_does_not_keep_a_run_busy_for_ever(asked, slack):
    w = asked(Shop(expires=timedelta(days=30)).agent, SLACK_BOT_TOKEN="xoxb-revoked")
    w.skip(timedelta(days=5))
    assert len(slack.methods) == 84
    assert not w.handlers.engine.runs.load(w.run_id).state.is_busy


def test_a_channel_that_hangs_starves_no_other(world):
    class Hanging(SlackApp):
        def recipients(self, call):
            return ["C0SLOW"]

        def send(self, run, call, recipient):
            w.clock.sleep(timedelta(seconds=4))
            raise DeliveryError("Timed out.", retryable=True)

    w = world(Shop().agent, [call("refund", order_id="A", cents=n) for n in range(10)], environ=ANN)
    w.handlers.engine.channels = lambda: [c(w.handlers.deployment) for c in (Hanging, Email)]
    w.start()
    (mail,) = mails(w)
    assert part(mail).count("/review/") == 10


def test_a_slack_secret_that_cannot_be_fetched_holds_up_no_mail(world, slack):
    def secret(name):
        raise Unavailable("aws_error", "Secrets Manager is down.")

    w = world(Shop().agent, REFUND, environ=ANN | slack.app_settings())
    sound = w.handlers.deployment
    broken = replace(sound, backend=replace(sound.backend, secret=secret))
    w.handlers.engine.channels = lambda: [SlackApp(broken), SlackWebhook(broken), Email(sound)]
    w.start()
    deliveries = [(d["status"], d["error"]) for d in w.call["deliveries"]]
    assert deliveries == [("retrying", "Secrets Manager is down."), ("sent", None)]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"SAYSO_SLACK_APPROVERS": ""}, "SAYSO_SLACK_APPROVERS must be"),
        ({"SAYSO_SLACK_APPROVERS": "@ann"}, "SAYSO_SLACK_APPROVERS must be"),
        ({"SAYSO_SLACK_APPROVERS": "channel,U0ANN"}, "SAYSO_SLACK_APPROVERS must be"),
        ({"SAYSO_SLACK_CHANNEL": ""}, "SAYSO_SLACK_CHANNEL is not set"),
        ({"SAYSO_SLACK_CHANNEL": "", "SAYSO_SLACK_APPROVERS": ""}, "CHANNEL is not set"),
        ({"SAYSO_SLACK_CHANNEL": "#approvals"}, "the channel's id"),
        ({"SAYSO_SLACK_CHANNEL": "C0OTHER"}, "channel_not_found. Check the id"),
        ({"SLACK_BOT_TOKEN": ""}, "SLACK_BOT_TOKEN is not set"),
        ({"SLACK_BOT_TOKEN": "xoxb-revoked"}, "invalid_auth"),
    ],
)
def test_a_half_set_app_is_a_failed_delivery_that_names_the_cause(asked, slack, settings, cause):
    (delivery,) = asked(Shop().agent, **settings).call["deliveries"]
    assert (delivery["status"], slack.messages) == ("failed", [])
    assert cause in delivery["error"]


def test_a_webhooks_link_is_recorded_as_shared(world, slack):
    w = world(Shop().agent, REFUND, "Done.", environ=slack.webhook_settings())
    w.start()
    (message,) = slack.messages
    assert (message.buttons, message.body["unfurl_links"]) == ({}, False)
    Page(w, link_in(message.words)).press("Approve")
    assert [decision["channel"] for decision in w.call["decisions"]] == ["slack_webhook"]


@pytest.mark.parametrize("approvers", ["", "U0ANN"])
def test_a_webhook_posts_no_link_unless_the_whole_channel_may_decide(world, slack, approvers):
    w = world(Shop().agent, REFUND, environ=slack.webhook_settings(approvers))
    w.start()
    (delivery,) = w.call["deliveries"]
    assert (delivery["status"], slack.messages) == ("failed", [])
    assert "SAYSO_SLACK_APPROVERS=channel" in delivery["error"]


def test_a_webhooks_link_never_counts_for_named_approvers(world, slack):
    shop = Shop({}, {"when": lambda cents: cents > 50_000, "approvers": FINANCE})
    w = world(shop.agent, REFUND, environ=slack.webhook_settings())
    w.start()
    link = link_in(slack.messages[0].words)
    Page(w, link + "?view=edit").edit({"cents": "90000"})
    Page(w, link, "POST", {"decision": "approve"})
    assert (w.call["status"], len(slack.messages)) == ("pending", 1)


COLD_START = """
import json, os, sys
from datetime import datetime
from sayso.runtime.handlers import Handlers
from sayso.backends.local.backend import local_backend
from sayso.deployment.settings import Settings
from types import SimpleNamespace

event, now = json.load(sys.stdin)
settings = Settings.of(os.environ)
clock = SimpleNamespace(now=lambda: datetime.fromisoformat(now))
response = Handlers(settings, local_backend(settings, os.environ, clock)).approve(event)
print(response["statusCode"], *sys.modules)
"""


@pytest.mark.parametrize("route", ["slack", "decisions"])
def test_a_cold_approval_imports_nothing_heavy(asked, slack, tmp_path, route):
    w = asked(Shop().agent)
    body = json.dumps({"run_id": w.run_id, "call_id": w.call["id"], "decision": "approve"})
    event = {
        "slack": event_for(w, press(slack.messages[0], "Approve", "U0ANN")),
        "decisions": http_event("POST", "/decisions", {}, body.encode(), "operator"),
    }[route]
    status, *modules = subprocess.check_output(
        [sys.executable, "-c", COLD_START],
        input=json.dumps([event, w.clock.now().isoformat()]),
        env=slack.app_settings() | {"SAYSO_STATE": str(tmp_path)},
        text=True,
    ).split()
    assert (status, w.call["status"]) == ("200", "approved")
    assert not {"jinja2", "slack_sdk", "itsdangerous", "openai", "sayso.agent"} & set(modules)
    assert not {"sayso.channels.slack.mentions", "sayso.core.conversation.replies"} & set(modules)


def test_a_message_that_is_no_longer_needed_stops_retrying(asked, slack):
    slack.refusals["chat.postMessage"] = [Refusal("ratelimited", 429)]
    w = asked(Shop(approvers=FINANCE[:2]).agent)
    send(w, press(slack.messages[0], "Approve", "U0CONTROLLER"))
    w.skip(timedelta(minutes=5))
    assert [d["status"] for d in w.call["deliveries"] if d["channel"] == "slack"] == [
        "failed",
        "sent",
    ]


def test_a_calls_only_message_stops_retrying_once_the_call_is_decided(asked, slack):
    slack.refusals["chat.postMessage"] = [Refusal("ratelimited", 429)]
    w = asked(Shop().agent)
    w.decide(w.call)
    assert ([d["status"] for d in w.call["deliveries"]], slack.messages) == (["failed"], [])


@pytest.mark.parametrize("quorum", [1, 2])
@pytest.mark.parametrize("button", ["Approve", "Reject", "Review"])
def test_whoever_was_asked_before_an_edit_hears_what_happened(asked, slack, button, quorum):
    large = {"when": lambda cents: cents > 50_000, "approvers": FINANCE, "quorum": quorum}
    listed = "ann@example.com,cfo@example.com"
    w = asked(Shop({}, large).agent, SAYSO_APPROVER_EMAILS=listed)
    late_press, late_link = press(slack.messages[0], button, "U0ANN"), mailed_link(w, "ann")
    Page(w, mailed_link(w, "cfo") + "?view=edit").edit({"cents": "90000"})
    send(w, late_press)
    assert re.search("changed|too late. cfo approved with changes", slack.whispers[0].words)
    assert "This request has moved on" in Page(w, late_link).text
    assert [decision["decision"] for decision in w.call["decisions"]] == ["edit"]
