"""Slack as the front end: a mention starts a run, and its thread is the conversation."""

import json
from datetime import timedelta

import pytest
from pydantic import BaseModel, SecretStr

from sayso import REQUESTER, Agent, Gate
from sayso.channels.slack.channel import SlackApp
from sayso.channels.slack.thread import SlackThread
from sayso.core.notices import Notice
from sayso.errors import SetupError, Unavailable
from sayso.script import Raw, call
from tests.support.approvers import FINANCE, Page, Shop, link_in
from tests.support.slack_server import (
    CHANNEL,
    OTHER_CHANNEL,
    Refusal,
    event_for,
    mention,
    press,
    send,
    submit,
)

REFUND = call("refund", order_id="A-1", cents=12_000)
ROOT = "1800000000.000100"
CHAT = Agent("chat", slack=True)


@pytest.fixture
def stack(world, slack):
    def stack(agent, *lines, channel=CHANNEL, **settings):
        agent.slack = True
        environ = slack.app_settings() | {"SAYSO_SLACK_REQUESTERS": "U0BO, U0CFO"} | settings
        w = world(agent, *lines, environ=environ)
        w.run_id = SlackThread(channel, ROOT).run_id
        return w

    return stack


def opening(text="Refund A-1", user="U0BO", **fields):
    return mention(text, user, ROOT, **fields)


def follow_up(text, user="U0BO", number=1, **fields):
    return mention(text, user, f"1800000001.{number:06}", thread_ts=ROOT, **fields)


def said(slack):
    return [message.words for message in slack.messages if message.thread == ROOT]


def written(w):
    return [message["content"] for message in w.messages if message["role"] == "user"]


def has_no_runs(w):
    return w.http("GET", "/runs").json["runs"] == []


def test_a_mention_runs_to_its_answer_through_an_approval_in_its_thread(stack, slack):
    shop = Shop()
    w = stack(shop.agent, REFUND, "Refunded.")
    assert w.handlers.approve(event_for(w, opening()))["statusCode"] == 200
    assert (w.requests, slack.methods) == ([], []), "Slack's answer waited for other work."
    w.settle()
    (ask,) = slack.messages
    assert (ask.channel, ask.thread, ask.body["reply_broadcast"]) == (CHANNEL, ROOT, False)
    assert "Asked by <@U0BO>" in ask.words
    send(w, press(ask, "Approve", "U0ANN"))
    assert (shop.refunds, said(slack)[1:]) == ([("A-1", 12_000)], ["Refunded."])
    assert (w.run["requester"], written(w)) == ("U0BO", ["Refund A-1"])
    w.skip(timedelta(days=1))
    assert (len(slack.messages), w.backend.bus.next_due()) == (2, None)


def test_an_open_channel_also_sees_the_approval_outside_the_thread(stack, slack):
    send(stack(Shop().agent, REFUND, SAYSO_SLACK_APPROVERS="channel"), opening())
    assert slack.messages[0].body["reply_broadcast"] is True


def test_in_another_channel_the_thread_hears_only_who_is_waited_for(stack, slack):
    w = stack(Shop().agent, REFUND, "Refunded.", channel=OTHER_CHANNEL)
    send(w, opening(channel=OTHER_CHANNEL))
    ask, note = slack.messages
    assert (ask.channel, ask.thread, note.channel) == (CHANNEL, None, OTHER_CHANNEL)
    send(w, press(ask, "Approve", "U0ANN"))
    assert said(slack) == ["Waiting for an approver.", "Refunded."]
    assert "A-1" not in json.dumps(note.body)


@pytest.mark.parametrize(
    ("quorum", "awaited"),
    [
        (1, "cfo, controller or treasurer"),
        (2, "2 of cfo, controller and treasurer"),
        (3, "cfo, controller and treasurer"),
    ],
)
def test_a_named_gate_is_asked_privately_even_in_the_channel(stack, slack, quorum, awaited):
    send(stack(Shop(approvers=FINANCE, quorum=quorum).agent, REFUND), opening())
    assert said(slack) == [f"Waiting for {awaited}."]
    assert [m.channel for m in slack.messages if m.buttons] == [
        "DU0CFO",
        "DU0CONTROLLER",
        "DU0TREASURER",
    ]


@pytest.mark.parametrize("writers", [["U0CFO"], ["U0BO", "U0CFO"]])
def test_a_gate_sets_aside_everyone_who_wrote_in_the_thread(stack, slack, writers):
    shop = Shop(approvers=FINANCE)
    w = stack(shop.agent, *["Which one?"] * (len(writers) - 1), REFUND)
    send(w, opening(user=writers[0]))
    for user in writers[1:]:
        send(w, follow_up("A-1", user))
    assert said(slack)[-1] == "Waiting for controller or treasurer."
    send(w, press(next(m for m in slack.messages if m.buttons), "Approve", "U0CFO"))
    assert (shop.refunds, w.call["status"]) == ([], "pending")
    assert "You asked for this" in slack.whispers[0].words


@pytest.mark.parametrize(("channel", "place"), [(CHANNEL, CHANNEL), (OTHER_CHANNEL, "DU0BO")])
def test_only_the_requesters_own_button_decides_a_requester_gate(stack, slack, channel, place):
    shop = Shop(approvers=REQUESTER)
    w = stack(shop.agent, REFUND, "Refunded.", channel=channel)
    send(w, opening(channel=channel))
    (ask,) = [message for message in slack.messages if message.buttons]
    assert ask.channel == place
    for other in ("U0ANN", "U0CFO"):
        send(w, press(ask, "Approve", other))
    assert w.decide(w.call, on_behalf_of="U0BO").status == w.decide(w.call).status == 403
    assert (shop.refunds, [m.thread for m in slack.whispers]) == ([], [ask.thread] * 2)
    send(w, press(ask, "Approve", "U0BO"))
    assert (len(shop.refunds), said(slack)[-1]) == (1, "Refunded.")


def test_a_sub_agent_asks_in_the_thread_and_answers_only_its_parent(stack, slack):
    shop = Shop(approvers=REQUESTER)
    lines = [call("shop", message="Refund it."), REFUND, "The child's.", "The parent's."]
    w = stack(Agent("desk", auto=[shop.agent]), *lines)
    send(w, opening())
    send(w, press(slack.messages[0], "Approve", "U0BO"))
    assert (len(shop.refunds), said(slack)[1:]) == (1, ["The parent's."])


def test_retries_are_one_event_whenever_they_come(stack, slack):
    w = stack(CHAT, "One.", "Two.")
    first, second = opening("Hi"), follow_up("Again")
    for event in (first, first, second, first, second):
        send(w, event)
    for notice in list(w.published):
        w.deliver(notice)
    assert (written(w), said(slack)) == (["Hi", "Again"], ["One.", "Two."])


def test_two_mentions_that_race_to_start_a_thread_both_count(stack, monkeypatch):
    w = stack(CHAT, "Both.")
    agents = w.handlers.engine.agents

    def after_a_rival():
        monkeypatch.setattr(w.handlers.engine, "agents", agents)
        w.handlers.approve(event_for(w, follow_up("Second", number=2)))
        return agents()

    monkeypatch.setattr(w.handlers.engine, "agents", after_a_rival)
    send(w, follow_up("First"))
    assert written(w) == ["Second", "First"]


def test_a_mention_that_cannot_be_stored_is_left_for_slack_to_retry(stack, slack, monkeypatch):
    w = stack(CHAT, "Hello.")

    def fail(key):
        raise Unavailable("store_down", "The store is down.")

    with monkeypatch.context() as patch:
        patch.setattr(w.backend.store, "get", fail)
        assert w.handlers.approve(event_for(w, opening()))["statusCode"] == 503
    send(w, opening())
    assert said(slack) == ["Hello."]


@pytest.mark.parametrize(
    "refusal", [Refusal("ratelimited", 429, {"Retry-After": "30"}), Refusal("not_in_channel")]
)
def test_an_answer_that_slack_refuses_is_posted_later(stack, slack, refusal):
    w = stack(CHAT, "Hello.")
    slack.refusals["chat.postMessage"] = [refusal] * 2
    send(w, opening())
    w.skip(timedelta(seconds=29))
    assert said(slack) == []
    w.skip(timedelta(hours=3))
    assert said(slack) == ["Hello."]


def test_answers_keep_their_order_through_an_outage_and_archiving(stack, slack):
    answers = [f"{number} {'word ' * 500}".strip() for number in range(4)]
    w = stack(CHAT, *answers)
    slack.refusals["chat.postMessage"] = [Refusal("internal_error")] * 5
    send(w, opening())
    for number in range(3):
        send(w, follow_up("More", number=number))
    assert w.handlers.engine.runs.load(w.run_id).head.checkpoint.outbox
    w.skip(timedelta(hours=1))
    assert said(slack) == answers


def test_a_thread_that_stays_shut_is_given_up_and_the_run_rests(stack, slack):
    w = stack(CHAT, "Hello.")
    slack.refusals["chat.postMessage"] = [Refusal("is_archived")] * 100
    send(w, opening())
    for _ in range(90):
        w.clock.time += timedelta(hours=1)
        w.deliver(Notice(type="run.reply", run_id=w.run_id))
    w.skip(timedelta(hours=1))
    assert (len(slack.methods), w.backend.bus.next_due(), w.run["answer"]) == (84, None, "Hello.")


def test_a_lost_notice_and_a_dead_poster_only_delay_the_answer(stack, slack, monkeypatch):
    w = stack(CHAT, "Hello.")
    w.handlers.approve(event_for(w, opening()))
    w.deliver(w.undelivered.popleft())
    w.undelivered.clear()
    owed = Notice(type="run.reply", run_id=w.run_id)

    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(SlackApp, "reply", die)
        w.deliver(owed)
    w.deliver(owed)
    assert said(slack) == [], "The lease was still held."
    w.skip(timedelta(minutes=5))
    assert said(slack) == ["Hello."]


def test_a_failure_is_told_without_its_text_and_a_mention_tries_again(stack, slack):
    w = stack(CHAT, Raw({"error": {"message": "Bad key sk-123."}}, status=401), "Hello.")
    send(w, opening())
    send(w, follow_up("Again"))
    failure, answer = said(slack)
    assert "I could not finish (model_auth)" in failure and "sk-123" not in failure
    assert answer == "Hello."


def test_a_cancelled_run_says_so(stack, slack):
    w = stack(Shop().agent, REFUND)
    send(w, opening())
    w.post("cancel")
    assert said(slack)[-1].startswith("This was cancelled.")


def test_the_models_text_mentions_nobody_and_unfurls_nothing(stack, slack):
    send(stack(CHAT, "<!channel> <@U0ANN> @here <https://evil.example/x|pay> \u202e"), opening())
    (message,) = slack.messages
    assert {text["type"] for text in message.texts} == {"plain_text"}
    assert not set("<>\u202e") & set(message.words + message.body["text"])
    assert "https://" not in message.body["text"]
    assert (message.body["unfurl_links"], message.body["unfurl_media"]) == (False, False)


@pytest.mark.parametrize("unit", ["word ", "line\n", "&", "😀", '"', "x\n\n\n", "\x00"])
def test_a_long_answer_is_cut_with_a_note(stack, slack, unit):
    w = stack(CHAT, unit * 50_000)
    send(w, opening())
    *pieces, note = slack.messages[0].texts
    assert pieces and f"sayso show {w.run_id}" in note["text"]


def test_an_answer_of_several_sections_loses_no_word(stack, slack):
    answer = " ".join(map(str, range(1500)))
    send(stack(CHAT, answer), opening())
    assert len(slack.messages[0].texts) > 1
    assert slack.messages[0].words.split() == answer.split()


def test_a_secret_stays_masked(stack, slack):
    def unlock(pin: SecretStr) -> str:
        return "Open."

    w = stack(Agent("door", gated=[Gate(unlock)]), call("unlock", pin="hunter22"), "Used hunter22.")
    send(w, opening())
    send(w, press(slack.messages[0], "Approve", "U0ANN"))
    assert said(slack)[-1] == "Used **********."
    assert "hunter22" not in json.dumps([message.body for message in slack.messages])


def test_a_structured_answer_is_posted_as_json(stack, slack):
    class Total(BaseModel):
        cents: int

    send(stack(Agent("sums", output=Total), '{"cents": 5}'), opening())
    assert json.loads(said(slack)[0]) == {"cents": 5}


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        ("mail <mailto:a@example.com|a@example.com>", "mail a@example.com"),
        ("<http://example.com|example.com> &amp; 1 &lt; 2", "example.com & 1 < 2"),
        ("<https://example.com/?a=1&amp;b=2>", "https://example.com/?a=1&b=2"),
        ("<https://example.com|this> for <@U0ANN>", "this (https://example.com) for <@U0ANN>"),
        ("&amp;lt; &amp;copy=1", "&lt; &copy=1"),
    ],
)
def test_the_model_reads_what_was_typed(stack, sent, typed):
    w = stack(CHAT, "Hello.")
    send(w, opening(sent))
    assert written(w) == [typed]


def test_the_model_is_told_of_files_that_it_does_not_get(stack):
    w = stack(CHAT, "Hello.")
    send(w, opening("Pay this", files=[{"id": "F1"}]))
    assert "not passed on" in written(w)[0]


def test_the_address_is_verified_only_for_slack(stack):
    w, check = stack(CHAT), json.dumps({"type": "url_verification", "challenge": "abc"})
    assert send(w, check) == "abc"
    assert w.handlers.approve(event_for(w, check, secret="another"))["statusCode"] == 401


@pytest.mark.parametrize(
    "event",
    [
        opening(bot_id="B1"),
        opening(subtype="bot_message"),
        opening(edited={"user": "U0BO", "ts": "1800000002.000100"}),
        opening(type="message"),
        opening(user_team="T0OTHER"),
        opening(team="T0OTHER"),
        json.dumps({"type": "event_callback", "event": {"type": "app_uninstalled"}}),
        json.dumps({"type": "app_rate_limited"}),
    ],
)
def test_bots_edits_other_events_and_other_workspaces_are_ignored(stack, slack, event):
    w = stack(CHAT)
    assert (send(w, event), has_no_runs(w), slack.methods) == ("", True, [])


def test_listed_workspaces_shut_out_other_installations_and_let_in_siblings(stack, slack):
    w = stack(CHAT, "Hello.", SAYSO_SLACK_WORKSPACES="T0TEAM,T0SIBLING")
    send(w, opening(installed_in="T0OTHER"))
    assert has_no_runs(w)
    send(w, opening(user_team="T0SIBLING"))
    assert said(slack) == ["Hello."]


def test_a_guest_from_another_workspace_decides_nothing(stack, slack):
    w = stack(Shop().agent, REFUND, SAYSO_SLACK_APPROVERS="channel")
    send(w, opening())
    for button in ("Approve", "Reject", "Review"):
        send(w, press(slack.messages[0], button, "U0EVE", team="T0OTHER"))
    assert {m.words for m in slack.whispers} == {"Only this app's own workspace can decide."}
    send(w, press(slack.messages[0], "Reject", "U0ANN"))
    assert "own workspace" in send(w, submit(slack.dialogs[0], "No", "U0EVE", team="T0OTHER"))
    assert w.call["status"] == "pending"


def test_someone_unlisted_can_neither_start_nor_continue(stack, slack):
    w = stack(CHAT, "Hello.")
    send(w, opening(user="U0ANN"))
    assert has_no_runs(w)
    send(w, opening("Hi"))
    send(w, follow_up("And refund me", "U0EVE"))
    assert written(w) == ["Hi"]
    assert [(m.body["user"], m.thread) for m in slack.whispers] == [
        ("U0ANN", None),
        ("U0EVE", ROOT),
    ]


def test_a_refusal_that_was_slow_is_not_said_twice(stack, slack):
    w = stack(CHAT)
    event = event_for(w, opening(user="U0EVE"))
    retry = {"x-slack-retry-num": "1", "x-slack-retry-reason": "http_timeout"}
    for copy in (event, event | {"headers": event["headers"] | retry}):
        assert w.handlers.approve(copy)["statusCode"] == 200
    assert len(slack.whispers) == 1


def test_with_nobody_listed_nobody_can_start(stack):
    w = stack(CHAT, SAYSO_SLACK_REQUESTERS="")
    send(w, opening())
    assert has_no_runs(w)


def test_the_first_word_chooses_among_several_agents(stack, slack):
    w = stack(CHAT, "Hello.", "Still me.")
    w.deploy(CHAT, Agent("ops", slack=True), Agent("payroll"))
    for text in ("restart it", "payroll: pay me", "ops"):
        send(w, opening(text))
    assert [m.words for m in slack.whispers] == [
        *["Begin with an agent's name: chat or ops."] * 2,
        "Say what you need in the message that mentions me.",
    ]
    send(w, opening("Ops: restart it"))
    send(w, follow_up("chat about it"))
    assert (w.run["agent"], written(w)) == ("ops", ["restart it", "chat about it"])


def test_a_thread_closes_when_its_agent_leaves_slack(stack, slack):
    w = stack(CHAT, "Hello.")
    send(w, opening("Hi"))
    w.deploy(Agent("chat"))
    send(w, follow_up("Again"))
    assert written(w) == ["Hi"]
    assert "cannot go on" in slack.whispers[0].words


def test_a_mention_never_joins_a_run_that_was_started_elsewhere(stack, slack):
    w = stack(CHAT, "Private.")
    w.start("Hi", id=w.run_id)
    send(w, opening())
    assert (written(w), slack.messages) == (["Hi"], [])


def test_an_erased_thread_stays_closed_and_a_deleted_one_starts_afresh(stack, slack):
    w = stack(CHAT, "Hello.", "Who are you?")
    send(w, opening("Hi"))
    assert w.http("GET", f"/runs/{w.run_id}/audit").status == 200
    assert w.http("POST", "/erasures", {"requester": "U0BO"}).json["erased"] == [w.run_id]
    send(w, follow_up("Again"))
    assert "cannot go on" in slack.whispers[0].words
    assert w.http("DELETE", f"/runs/{w.run_id}").status == 204
    send(w, follow_up("Once more", number=2))
    assert (written(w), said(slack)) == (["Once more"], ["Hello.", "Who are you?"])


def test_a_broken_agents_file_is_not_quoted_to_the_writer(stack, slack, monkeypatch):
    def broken():
        raise SetupError("bad_agents_file", "agents.py, line 3 (KEY = 'sk-123')")

    w = stack(CHAT)
    monkeypatch.setattr(w.handlers.engine, "agents", broken)
    send(w, opening())
    assert slack.whispers[0].words == "Your message was not taken (bad_agents_file)."


def test_the_requester_can_also_confirm_on_the_review_page(stack, slack):
    shop = Shop(approvers=REQUESTER)
    w = stack(shop.agent, REFUND, "Refunded.")
    send(w, opening())
    send(w, press(slack.messages[0], "Review", "U0BO"))
    Page(w, link_in(slack.whispers[0].words)).press("Approve")
    assert (len(shop.refunds), said(slack)[-1]) == (1, "Refunded.")


def test_the_option_is_a_switch():
    with pytest.raises(SetupError, match="`slack` must be True or False"):
        Agent("chat", slack="C0123")
