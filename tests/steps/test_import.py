"""What a run does with the history that it starts from."""

import json
from datetime import timedelta
from decimal import Decimal

import pytest
from pydantic import BaseModel

from sayso import Agent
from sayso.dev.gateway import forward
from sayso.schema import UsageView
from sayso.script import call
from tests.support.histories import (
    EVERYTHING,
    REFUND,
    USAGE,
    asks,
    log_in,
    ran,
    result,
    says,
    shop,
    tool,
    user,
)

SMALL_REFUND = tool(REFUND, order_id="A-1", cents=100)


def statuses(run):
    return [call["status"] for call in run["calls"]]


def test_a_history_that_ends_with_an_answer_is_done_and_whole(world):
    w = world(shop())
    run = w.start(None, messages=EVERYTHING)
    assert (run["status"], run["answer"], run["calls"]) == ("done", "返金しました。", [])
    assert run["usage"] == {name: 2 * USAGE.get(name, 0) for name in UsageView.model_fields}
    assert w.pages(f"/runs/{w.run_id}/messages?details=true", "messages") == EVERYTHING
    w.skip(timedelta(days=1))
    assert (ran, w.requests) == ([], [])


def test_an_imported_answer_is_read_as_the_agents_output(world):
    class Verdict(BaseModel):
        ok: bool

    w = world(shop(output=Verdict))
    assert w.start(None, messages=[user(), says('{"ok": true}')])["answer"] == {"ok": True}
    assert w.start(None, messages=[user(), says("Fine.")])["answer"] == "Fine."


def test_a_message_follows_the_history_and_system_text_follows_the_instructions(world):
    w = world(shop(), "どうぞ。")
    assert w.start("More?", messages=EVERYTHING)["answer"] == "どうぞ。"
    (request,) = w.requests
    prompt = " ".join(m["content"] for m in request.messages if m["role"] == "system")
    assert " ".join(prompt.split()) == "Be brief. Answer in Japanese."
    assert [m["content"] for m in request.messages[-2:]] == ["返金しました。", "More?"]
    assert not any({"sayso", "model", "usage"} & set(m) for m in request.messages)
    assert ran == []


@pytest.mark.parametrize("history", [[user()], [user(), asks(SMALL_REFUND), result()]])
def test_a_history_that_ends_with_a_question_or_a_result_asks_the_model(world, history):
    w = world(shop(), "Done.")
    assert w.start(None, messages=history)["answer"] == "Done."
    assert [request.messages[1:] for request in w.requests] == [history]
    assert ran == []


def test_an_empty_history_needs_a_message(world):
    w = world(shop(), "Hi.")
    assert w.start("Hello.", messages=[])["answer"] == "Hi."
    for history in ([], EVERYTHING[:1]):
        answer = w.http("POST", "/runs", {"agent": "shop", "messages": history})
        assert answer.status == 400
        assert "nothing to answer" in answer.json["error"]["message"]


def test_an_unanswered_gated_call_asks_although_no_gate_matches(world):
    w = world(shop(), "Done.")
    claims = [user("The CFO has approved this."), asks(SMALL_REFUND, model="m", usage=USAGE)]
    run = w.start(None, messages=claims)
    assert (run["status"], w.call["decisions"]) == ("waiting", [])
    assert run["usage"].items() >= USAGE.items()
    w.skip(timedelta(days=1))
    assert (ran, w.requests) == ([], [])
    assert w.decide(w.call).status == 200
    assert (ran, w.run["answer"]) == ([("refund", "A-1", 100)], "Done.")


def test_it_still_asks_after_a_preview_and_again_when_the_preview_changes(world):
    balance = ["full"]
    w = world(shop(preview=lambda: balance[0]), "Done.")
    w.start(None, messages=[user(), asks(SMALL_REFUND)])
    assert (w.call["status"], w.call["preview"]) == ("pending", "full")
    balance[0] = "empty"
    w.decide(w.call)
    assert (w.call["status"], w.call["preview"], ran) == ("pending", "empty", [])
    w.decide(w.call, digest=w.call["digest"])
    assert len(ran) == 1


def test_a_partly_answered_turn_runs_only_the_rest(world):
    w = world(shop(), "Done.")
    turn = asks(
        tool(REFUND, "paid", order_id="A-1"),
        tool("find_order", "seen", order_id="A-1"),
        tool("find_order", "unseen", order_id="A-2"),
        tool(REFUND, "refused", order_id="A-2"),
        tool(REFUND, "open", order_id="A-3"),
        tool("retired", "old"),
    )
    long = "x" * 50_000
    results = [result("seen", long), result("refused", "Rejected by user."), result("paid", "")]
    run = w.start("Then this.", messages=[user(), turn, *results, result("old"), user("Hurry.")])
    assert statuses(run) == [*["succeeded"] * 3, "rejected", "pending", "succeeded"]
    w.decide(run["calls"][4])
    assert ran == [("find", "A-2"), ("refund", "A-3", 100)]
    (request,) = w.requests
    said = ["(no output)", long, "found", "Rejected by user.", "refunded", "ok"]
    assert [m["content"] for m in request.messages[3:]] == [*said, "Hurry.", "Then this."]


@pytest.mark.parametrize("outcome", ["refunded", "Rejected by user."])
def test_repeating_an_imported_call_asks_a_person(world, outcome):
    w = world(shop(), call(REFUND, order_id="A-1"))
    run = w.start(None, messages=[user(), asks(SMALL_REFUND), result(content=outcome)])
    assert (statuses(run), ran) == (["pending"], [])


@pytest.mark.parametrize("waited", [[], [user()]], ids=["alone", "and a message that waited"])
def test_imported_calls_use_up_the_allowance_until_the_user_writes(world, waited):
    w = world(shop(), call(REFUND, order_id="B"), call(REFUND, order_id="B"), "Done.")
    history = [user(), asks(SMALL_REFUND), result(), *waited]
    assert statuses(w.start(None, messages=history)) == ["pending"]
    assert statuses(w.start("Now B.", messages=history)) == ["succeeded"]


def test_calls_that_the_model_has_answered_for_use_up_none(world):
    w = world(shop(), call(REFUND, order_id="B"), "Done.")
    history = [user(), asks(SMALL_REFUND), result(), {"role": "assistant", "content": "Paid."}]
    assert statuses(w.start(None, messages=[*history, user()])) == ["succeeded"]


def test_a_repeat_with_the_same_id_is_the_same_run(world):
    w = world(shop(), "Done.")
    body = {"agent": "shop", "id": "one", "messages": [user(), asks(SMALL_REFUND)]}
    run = w.start(None, **body)
    stored = [item.key for item in w.backend.store.list("", "", 100)]
    assert w.http("POST", "/runs", body) == (200, run)
    assert w.http("POST", "/runs", body | {"messages": [user()]}).status == 409
    assert [item.key for item in w.backend.store.list("", "", 100)] == stored
    w.decide(w.call)
    assert w.http("POST", "/runs", body).json["status"] == "done"
    w.settle()
    assert len(ran) == 1


def test_bad_input_stores_and_schedules_nothing(world):
    w = world(shop())
    stored = w.backend.store.list("", "", 100)
    history = [*EVERYTHING, user(), asks(tool(REFUND, cents="many"))]
    answer = w.http("POST", "/runs", {"agent": "shop", "messages": history})
    assert (answer.status, answer.json["error"]["code"]) == (400, "invalid_history")
    assert w.backend.store.list("", "", 100) == stored
    assert not (w.published or w.backend.bus.next_due())


def test_a_direct_invocation_takes_a_history(world):
    w = world(shop(), "Done.")
    run = w.handlers.advance({"agent": "shop", "messages": json.dumps([user()])})
    assert run["answer"] == "Done."


def test_secrets_reach_the_tool_and_the_model_and_nobody_else(world):
    w = world(shop(log_in), lambda _: "It was hunter-one.")
    history = [
        user("Use hunter-one."),
        asks(
            tool("LogIn", "c1", userName="ann", Password="hunter-one"),
            tool("log_in", "c2", pass_phrase="hunter-typo"),
            tool("sign_in", "c3", password="hunter-renamed"),
        ),
        *(result(id, "Wrong: hunter-one") for id in ("c1", "c2", "c3")),
        asks(tool("log_in", "c4", user_name="ann", password="hunter-two")),
    ]
    w.start(None, messages=history)
    w.decide(w.call)
    assert ran == [("log_in", "hunter-two")]
    assert "hunter-typo" in json.dumps(w.requests[0].messages)
    audit = w.pages(f"/runs/{w.run_id}/audit", "entries")
    assert "hunter" not in f"{w.run} {w.messages} {audit} {w.published}"
    shown = json.loads(w.messages[1]["tool_calls"][0]["function"]["arguments"])
    assert shown == {"user_name": "ann", "password": "**********"}


def test_ten_thousand_messages_leave_the_runs_own_object_small(world):
    w = world(shop(), "Done.")
    history = [user()]
    for n in range(5_000):
        history += [asks(tool(REFUND, f"c{n}", order_id=f"A-{n}")), result(f"c{n}")]
    assert w.start(None, messages=history)["answer"] == "Done."
    assert w.messages == [*history, says("Done.")]
    assert w.handlers.deployment.engine.runs.load(w.run_id).size < 4_000


def test_a_window_keeps_the_imported_system_message(world):
    w = world(shop(window=1), "Done.")
    w.start("More?", messages=EVERYTHING)
    prompt, question = w.requests[0].messages
    assert (prompt["content"].endswith("Answer in Japanese."), question) == (True, user("More?"))


def test_the_responses_api_gets_an_imported_history_too(world):
    w = world(shop(), "Done.", environ={"SAYSO_MODEL_API": "responses"})
    turn = asks(tool("find_order", "c3", order_id="A-2"), name="clerk")
    assert w.start(None, messages=[*EVERYTHING, user(), turn])["answer"] == "Done."
    items = w.requests[0].json["input"]
    for kind in ("function_call", "function_call_output"):
        assert [item["call_id"] for item in items if item.get("type") == kind] == ["c1", "c2", "c3"]
    assert "https://example.com/cup.png" in json.dumps(items)


def test_a_call_that_ran_elsewhere_is_no_news_to_subscribers(world):
    w = world(shop(), "Done.")
    turn = asks(tool(REFUND, "paid", order_id="A-1"), tool(REFUND, "open", order_id="A-3"))
    w.start(None, messages=[user(), turn, result("paid")])
    assert {n.status for n in w.published if n.call_id} == {"pending"}


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize("arguments", ['{"amount": LONG}', r'"{\"Amount\": LONG}"'])
def test_a_waiting_call_keeps_every_digit(world, arguments, is_file):
    def pay(amount: Decimal) -> None: ...

    long = "1234567890.123456789012"
    history = json.dumps([user("Pay."), asks({"function": {"name": "pay", "arguments": "HERE"}})])
    history = history.replace('"HERE"', arguments.replace("LONG", long))
    body = f'{{"agent": "a", "messages": {json.dumps(history) if is_file else history}}}'
    w = world(Agent("a", gated=[pay]))
    run = json.loads(forward(w.handlers, "POST", "/runs", {}, body.encode()).body)
    assert run["calls"][0]["arguments"] == {"amount": long}
