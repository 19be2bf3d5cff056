"""Whatever a server replies, the run goes on or ends by name, and its history stays usable."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso import Model
from sayso.core import limits
from sayso.steps.ports import ModelError
from sayso.testing import Raw, Rehearsal, Say, call
from tests.support.damage import damaged
from tests.support.wire import Asker, calling, cashier, chat, chat_call, item_call, item_text, items

both_apis = pytest.mark.parametrize("api", ["chat", "responses"])


def rehearse(*lines, api="chat", **options):
    """A rehearsal also fails if any request is one that a strict provider would refuse."""
    return Rehearsal(cashier(**options), *lines, api=api).send("Refund me")


def sent_calls(run):
    return [c for message in run.requests[-1].messages for c in message.get("tool_calls", ())]


def nested(depth):
    return {"in": nested(depth - 1)} if depth else {}


@both_apis
@pytest.mark.parametrize("window", [None, 1])
@pytest.mark.parametrize(
    ("id", "shape"), [("Bash_0", "[0-9a-z]{9}"), ("functions.refund:0", r"functions\.refund:\d+")]
)
def test_an_id_that_repeats_across_turns_is_replaced(api, window, id, shape):
    lines = [calling(api, {"id": id}), "Done."] * 3
    run = rehearse(*lines, api=api, window=window)
    first = run.approve()
    for _ in range(2):
        run.send("Again").approve(first)
        assert run.status == "waiting"
        run.approve()
    kept, *replaced = [m["tool_call_id"] for m in run.messages if m["role"] == "tool"]
    assert kept == id
    assert len({kept, *replaced}) == 3
    assert all(re.fullmatch(shape, other) for other in replaced)


@both_apis
def test_missing_empty_and_twin_ids_become_nine_alphanumerics(api):
    ids = ["D681PevKs", "D681PevKs", "", None, " ", 7]
    calls = [{"id": id, "arguments": {"cents": n}} for n, id in enumerate(ids)]
    run = rehearse(calling(api, *calls), "Done.", api=api)
    for waiting in run.waiting:
        run.approve(waiting)
    sent = [c["id"] for c in sent_calls(run)]
    assert sent[0] == "D681PevKs"
    assert all(re.fullmatch("[0-9A-Za-z]{9}", id) for id in sent)
    assert run.requests[-1].results == [f"Refunded {n}." for n in range(6)]


@both_apis
@pytest.mark.parametrize(("arguments", "cents"), [(None, 1), ("", 1), (" ", 1), ({"cents": 7}, 7)])
def test_arguments_that_are_empty_or_an_object_become_text(api, arguments, cents):
    run = rehearse(calling(api, {"arguments": arguments}), "Done.", api=api)
    assert run.approve().result == f"Refunded {cents}."
    assert run.status == "done"


@both_apis
@pytest.mark.parametrize(
    "arguments",
    [
        '{"cents": 5',
        "{'cents': 5}",
        '{"cents": 5}{"cents": 5}',
        '{"cents": NaN}',
        {"cents": float("inf")},
        '{"cents": 5, "note": "\\ud800"}',
        '{"cents": 5, "note": "\ud800"}',
        [5],
        5,
        "[" * 5000,
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_broken_arguments_are_never_repaired_and_never_sent_back(api, arguments):
    run = rehearse(calling(api, {"arguments": arguments}), "Sorry.", api=api)
    assert (run.status, run.calls[0].status) == ("done", "failed")
    assert sent_calls(run)[0]["function"]["arguments"] == "{}"
    assert run.requests[-1].results[0].startswith("The call did not run.")


def test_broken_arguments_stay_on_record(world):
    w = world(cashier(), chat(chat_call(arguments="{cents: 12345")), "Sorry.")
    w.start()
    assert b"{cents: 12345" in w.backend.store.get(f"runs/{w.run_id}.json").body


@both_apis
@pytest.mark.parametrize(
    "name", ["functions.refund", "refund ", "退款", "", None, "r" * 65, "\ud800"], ids=ascii
)
def test_a_name_that_servers_refuse_reaches_no_tool_and_no_server(api, name):
    run = rehearse(calling(api, {"name": name}), "Sorry.", api=api)
    assert run.status == "done"
    assert "The tools are: refund." in run.requests[-1].results[0]


@pytest.mark.parametrize("finish", ["stop", None, "function_call", 3])
def test_calls_count_whatever_the_finish_reason(finish):
    assert rehearse(chat(chat_call(), finish=finish)).status == "waiting"


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("chat", chat({"id": "c", "type": "custom", "custom": {"name": "sh", "input": "ls"}})),
        (
            "responses",
            items({"type": "custom_tool_call", "call_id": "c", "name": "sh", "input": "ls"}),
        ),
    ],
)
def test_a_custom_call_gets_a_result(api, reply):
    assert "no tool 'sh'" in rehearse(reply, "Sorry.", api=api).requests[-1].results[0]


@both_apis
@pytest.mark.parametrize(
    ("say", "code"),
    [
        (Say(refusal="I will not."), "model_refused"),
        (Say("Par", (call("refund"),), "content_filter"), "content_filtered"),
        (Say("Par", (call("refund"),), "length"), "reply_truncated"),
        (Say("Half an ans", finish_reason="length"), "reply_truncated"),
    ],
)
def test_a_reply_that_is_not_whole_fails_by_name_and_can_be_resumed(api, say, code):
    run = rehearse(say, "Hello.", api=api)
    assert (run.status, run.error.code, run.calls) == ("failed", code, [])
    assert run.view.usage.total_tokens == 15
    run.resume()
    assert run.answer == "Hello."
    assert run.requests[1].json == run.requests[0].json


EMPTY = pytest.mark.parametrize("empty", [Say(), Say(" \n"), Say("<think>All done.</think>\n")])


@both_apis
@EMPTY
def test_an_empty_reply_is_asked_for_again(api, empty):
    run = rehearse(empty, "Hello.", api=api)
    assert (run.answer, run.view.usage.total_tokens, len(run.messages)) == ("Hello.", 30, 2)


@both_apis
@EMPTY
def test_two_empty_replies_after_a_tool_end_the_run_and_the_conversation_goes_on(api, empty):
    run = rehearse(Say("On it.", (call("refund"),)), empty, empty, "Welcome.", api=api)
    run.approve()
    assert (run.status, run.answer, run.view.usage.total_tokens) == ("done", None, 45)
    assert run.send("Thanks").answer == "Welcome."


@both_apis
def test_two_empty_replies_to_a_person_fail_by_name(api):
    run = rehearse(Say(), Say(), "Hello.", api=api)
    assert (run.error.code, run.view.usage.total_tokens) == ("empty_reply", 30)
    run.resume()
    assert run.answer == "Hello."


@both_apis
@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Hm.\nYes.</think>\n\nHi.", "Hi."),
        ("\n<reasoning>Hm.</reasoning><reasoning>So.</reasoning>Hi.", "Hi."),
        ("<think></think>Close it with </think>.", "Close it with </think>."),
        ("Write <think>this</think>.", "Write <think>this</think>."),
        ("<thin", "<thin"),
        ("  <b>Hi</b>", "  <b>Hi</b>"),
    ],
)
def test_leading_thinking_is_no_part_of_the_answer(api, text, answer):
    run = rehearse(text, "Bye.", api=api)
    assert (run.answer, run.messages[-1]["content"]) == (answer, answer)
    assert run.send("Bye").requests[-1].messages[2]["content"] == text


@pytest.mark.parametrize(
    "malformed",
    [
        Raw({"error": {"code": "tool_use_failed", "type": "invalid_request_error"}}, 400),
        chat(content="print(refund(5))", finish="MALFORMED_FUNCTION_CALL"),
        chat(chat_call(), finish="function_call_filter: MALFORMED_FUNCTION_CALL"),
        Raw({"choices": [{"native_finish_reason": "MALFORMED_FUNCTION_CALL"}]}),
    ],
)
@pytest.mark.parametrize("times", [1, 2])
def test_the_model_tries_again_after_a_call_that_its_server_could_not_read(malformed, times):
    run = rehearse(*[malformed] * times, call("refund", cents=7), "Done.")
    assert (run.approve().result, len(run.calls)) == ("Refunded 7.", 1)
    reminded = ["fit the schema" in request.messages[0]["content"] for request in run.requests]
    assert reminded == [False, True, *[False] * times]


@pytest.mark.parametrize(
    ("usage", "cached", "reasoning"),
    [
        ({"prompt_tokens": 9}, None, None),
        ({"prompt_tokens_details": {"cached_tokens": 0}, "completion_tokens_details": 5}, 0, None),
        (
            {"prompt_cache_hit_tokens": 7, "completion_tokens_details": {"reasoning_tokens": 3}},
            7,
            3,
        ),
        (
            {
                "input_tokens_details": {"cached_tokens": 7},
                "output_tokens_details": {"reasoning_tokens": 3},
            },
            7,
            3,
        ),
    ],
)
def test_cached_and_reasoning_tokens_are_counted(usage, cached, reasoning):
    counted = Asker(chat(content="Hi.", usage=usage)).ask().usage
    assert (counted.cached_tokens, counted.reasoning_tokens) == (cached, reasoning)


@pytest.mark.parametrize(
    ("api", "reply", "code"),
    [
        ("chat", chat(*[{}] * 200_000), "too_many_calls"),
        ("responses", items(*[{"type": "function_call"}] * 50_000), "too_many_calls"),
        ("responses", items(*[{}] * 200_000), "reply_too_large"),
        ("chat", chat(content="Hi.", thought=[[]] * 200_000), "reply_too_large"),
    ],
    ids=range(4),
)
def test_a_reply_of_countless_empty_things_is_refused(api, reply, code):
    with pytest.raises(ModelError) as caught:
        Asker(reply, api=api).ask()
    assert (caught.value.failure.code, caught.value.retryable) == (code, False)


def test_a_call_that_used_up_the_token_cap_is_not_offered():
    reply, model = (
        chat(chat_call(), usage={"completion_tokens": 20}),
        Model(params={"max_tokens": 20}),
    )
    assert rehearse(reply, model=model).error.code == "reply_truncated"
    assert rehearse(reply, model=Model(params={"max_tokens": 21})).status == "waiting"


@pytest.mark.parametrize(
    ("usage", "total"),
    [
        (None, 0),
        ([], 0),
        ({"prompt_tokens": 3, "completion_tokens": 4, "total_tokens": None}, 7),
        ({"prompt_tokens": "3", "completion_tokens": 4.0, "total_tokens": 9}, 9),
        ({"prompt_tokens": -3, "completion_tokens": float("nan"), "total_tokens": 10**30}, 0),
        ({"prompt_tokens": True, "completion_tokens": {}}, 0),
    ],
)
def test_odd_usage_is_read_as_far_as_it_goes(usage, total):
    run = rehearse(chat(content="Hi.", usage=usage))
    assert (run.answer, run.view.usage.total_tokens) == ("Hi.", total)


def test_what_json_cannot_hold_is_replaced():
    reply = chat(content="Hi \ud83d", score=float("nan"), thought={"\ud800": "\udfff"})
    run = rehearse(reply, "Bye.")
    assert run.answer == "Hi ?"
    assert run.send("Bye").requests[-1].messages[2]["thought"] == {"?": "?"}


def test_content_in_parts_gives_its_text_and_goes_back_whole():
    content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Hi."}]
    run = rehearse(chat(content=content), "Bye.")
    assert run.answer == "Hi."
    assert run.send("Bye").requests[-1].messages[2]["content"] == content


@pytest.mark.parametrize("item", [item_text(""), item_text("Hi.", role=None, content=None)])
def test_an_empty_message_beside_a_call_is_not_sent_back(item):
    run = rehearse(items(item, item_call()), "Done.", api="responses")
    run.approve()
    assert run.requests[-1].json["input"][2] == item_call()


def test_commentary_is_no_part_of_the_answer():
    reply = items(
        item_text("Let me see.", phase="commentary"), item_text("Hi.", phase="final_answer")
    )
    assert rehearse(reply, api="responses").answer == "Hi."


@pytest.mark.parametrize(
    "reply",
    [
        chat(content="x" * limits.REPLY_BYTES),
        chat(content="Hi.", thought=nested(limits.NESTING)),
        chat(chat_call(arguments=nested(limits.NESTING))),
    ],
)
def test_a_reply_past_the_limits_fails_by_name(reply):
    assert rehearse(reply).error.code == "reply_too_large"


WHOLE = {
    "chat": chat(
        chat_call(extra={"a": 1}), content="Hi.", thought="Hm.", usage={"total_tokens": 1}
    ),
    "responses": items(
        {"type": "reasoning", "id": "r", "encrypted_content": "x"},
        item_text("Hi.", id="m"),
        item_call(),
        usage={"total_tokens": 1},
    ),
}


@both_apis
@given(data=st.data())
def test_no_damage_to_a_reply_crashes_or_poisons_a_run(api, data):
    body = damaged(WHOLE[api].body, data)
    run = rehearse(Raw(body), lambda request: "Done.", api=api)
    for waiting in run.waiting:
        run.approve(waiting)
    assert run.send("Go on").answer == "Done."
