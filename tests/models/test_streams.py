"""Streaming passes the answer on as it is written, and changes nothing else about a reply."""

from contextlib import suppress
from datetime import timedelta
from itertools import pairwise

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso import Model
from sayso.core import limits
from sayso.deployment.settings import Settings
from sayso.models.client import OpenAIModels
from sayso.models.scripted import as_stream
from sayso.steps.ports import ModelError
from sayso.testing import Raw, Say, call
from tests.support.damage import damaged
from tests.support.model_server import serve_script
from tests.support.wire import HI, Asker, cashier, chat, chat_call, delta, events, item_text, items

both_apis = pytest.mark.parametrize("api", ["chat", "responses"])

MINUTE = timedelta(minutes=1)
CALL = delta(tool_calls=[chat_call(index=0)])


def fault_of(*lines, api="chat"):
    with pytest.raises(ModelError) as caught:
        Asker(*lines, api=api).stream()
    return caught.value


@both_apis
@pytest.mark.parametrize(
    ("line", "pieces"),
    [
        ("Two words", ["Two", " words"]),
        ("<think>Let me see.</think>\n\n東京 です", ["東京", " です"]),
        (Say("On it.", (call("refund", cents=5), call("refund", cents=6))), ["On", " it."]),
        (call("refund", cents=5), []),
        ("<thin", ["<thin"]),
    ],
)
def test_the_answer_comes_in_pieces_and_the_reply_is_the_same(api, line, pieces):
    asker = Asker(line, line, api=api)
    assert asker.stream() == asker.ask()
    assert asker.pieces == pieces
    assert [request.json.get("stream") for request in asker.requests] == [True, None]


BITS = ["<think>", "</think>", "<reasoning>", "</reasoning>", "<", " ", "\n", "a", "\ud83d\ude00"]


@given(st.lists(st.sampled_from(BITS), max_size=8), st.sets(st.integers(0, 40)))
def test_it_makes_no_difference_where_the_text_is_split(bits, cuts):
    text, ends = "".join(bits), [0, *sorted(cuts), None]
    deltas = [delta(content=text[start:end]) for start, end in pairwise(ends)]
    asker = Asker(events(*deltas, CALL, delta("tool_calls")), chat(chat_call(), content=text))
    reply = asker.stream()
    assert reply == asker.ask()
    assert "".join(asker.pieces) == (reply.text or "")


def test_a_piece_is_passed_on_before_the_next_is_read():
    order = []

    def body():
        for word in ("One", " two"):
            order.append("sent")
            yield events(delta(content=word)).body
        yield events(delta("stop")).body

    stream = httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=body())
    models = OpenAIModels(Settings.of({}), {}.get, httpx2.MockTransport(lambda request: stream))
    models.ask(cashier(), HI, MINUTE, on_text=order.append)
    assert order == ["sent", "One", "sent", " two"]


@both_apis
def test_a_stream_arrives_over_a_socket(api):
    pieces = []
    with serve_script(lambda request: "Two words") as url:
        agent = cashier(model=Model("m", base_url=url, api=api))
        reply = OpenAIModels(Settings.of({}), {}.get).ask(agent, HI, MINUTE, on_text=pieces.append)
    assert (pieces, reply.model, reply.usage.total_tokens) == (["Two", " words"], "served", 15)


def test_a_server_that_does_not_stream_gives_one_piece():
    asker = Asker(chat(content="Two words"))
    assert [asker.stream().text] == asker.pieces == ["Two words"]


def test_a_fault_of_the_reader_is_not_taken_for_the_servers():
    def full_disk(piece):
        raise OSError("No space left.")

    with pytest.raises(OSError, match="No space left"):
        Asker("Hi.").ask(on_text=full_disk)


def test_commentary_is_held_back_and_messages_are_set_apart():
    reply = items(item_text("Hm.", phase="commentary"), item_text("One."), item_text("Two."))
    stream = Raw(b"".join(as_stream(reply.body)), headers=events().headers)
    asker = Asker(stream, api="responses")
    assert (asker.stream().text, asker.pieces) == ("One.\n\nTwo.", ["One.", "\n\nTwo."])


def more(index, arguments, **fields):
    return {"index": index, "function": {"arguments": arguments}, **fields}


@pytest.mark.parametrize(
    "pieces",
    [
        [
            chat_call("a", arguments="", index=0),
            chat_call("b", arguments="[", index=1),
            more(0, "[1", id=""),
            more(1, "2]"),
            more(0, "]"),
        ],
        [chat_call("a", arguments=text, index=0) for text in ("[", "1]")]
        + [chat_call("b", arguments="[2]", index=0)],
        [chat_call("", arguments="[1]"), chat_call("", arguments="[2]")],
    ],
    ids=["interleaved", "one index and repeated names", "no index and no id"],
)
def test_calls_are_put_together_as_each_server_splits_them(pieces):
    stream = events(*(delta(tool_calls=[piece]) for piece in pieces), delta("stop"))
    calls = Asker(stream).stream().calls
    assert [(c.tool, c.arguments) for c in calls] == [("refund", "[1]"), ("refund", "[2]")]


def test_a_providers_own_fields_are_put_together_too():
    def thought(text, **more):
        details = [{"type": "reasoning.text", "index": 0, "text": text, **more}]
        parts = [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]
        return {"reasoning_content": text, "reasoning_details": details, "content": parts}

    signed = chat_call(index=0, extra_content={"google": {"thought_signature": "abc"}})
    stream = events(
        delta(**thought("H"), channel="analysis"),
        delta(**thought("m.", signature="s"), channel="analysis"),
        *(delta(content=text) for text in ("H", "i.")),
        delta("tool_calls", tool_calls=[signed]),
    )
    whole = thought("Hm.", signature="s")
    whole["content"].append({"type": "text", "text": "Hi."})
    asker = Asker(stream, chat(signed, **whole, channel="analysis"))
    assert asker.stream() == asker.ask()
    assert asker.pieces == ["H", "i."]


DONE_CALL = {"type": "response.output_item.done", "item": {"type": "function_call", "name": "f"}}


@pytest.mark.parametrize(
    ("api", "stream"),
    [
        ("chat", events()),
        ("chat", events(CALL)),
        ("chat", events(CALL, "[DONE]")),
        ("chat", events(CALL, '{"choices": [{"del', delta("tool_calls"))),
        ("chat", events(CALL, {"error": {"message": "Overloaded"}})),
        ("chat", events(CALL, delta("error"))),
        ("responses", events(DONE_CALL)),
        ("responses", events(DONE_CALL, {"type": "error", "code": "server_error"})),
        ("responses", events(DONE_CALL, {"type": "response.failed", "response": {}})),
    ],
)
def test_a_broken_stream_gives_no_call_and_may_be_retried(api, stream):
    assert fault_of(stream, api=api).retryable


@both_apis
@pytest.mark.parametrize(
    ("line", "code"),
    [
        (Say("Par", (call("refund"),), "length"), "reply_truncated"),
        (Say(refusal="No."), "model_refused"),
        (events({"type": "error", "code": "context_length_exceeded"}), "context_too_long"),
        (Raw(b"Slow down", 429), "model_rate_limited"),
    ],
)
def test_a_stream_fails_by_the_same_names(api, line, code):
    assert fault_of(line, api=api).failure.code == code


WHOLE = {
    "chat": [
        delta(content=[{"type": "text", "text": "H"}], tool_calls=[chat_call(index=0)]),
        delta(content="i.", tool_calls=[more(0, " ")]),
        delta("stop") | {"usage": {"total_tokens": 1}},
    ],
    "responses": [
        {"type": "response.output_item.added", "item": item_text("")},
        {"type": "response.output_text.delta", "delta": "Hi."},
        {"type": "response.output_item.done", "item": item_text("Hi.")},
        {"type": "response.completed", "response": items(item_text("Hi.")).body},
    ],
}


@both_apis
@given(data=st.data())
def test_no_damage_to_a_stream_raises_anything_but_a_named_fault(api, data):
    stream = events(*damaged(WHOLE[api], data))
    asker = Asker(stream, stream, api=api)
    with suppress(ModelError):
        asker.stream()
    assert all(isinstance(piece, str) and piece.encode() for piece in asker.pieces)


def test_a_second_try_never_follows_text_that_was_passed_on():
    asker = Asker(Say(" \n"), "Hello.")
    assert [asker.stream().text] == asker.pieces == ["Hello."]
    fault = fault_of(Say("print(refund())", finish_reason="MALFORMED_FUNCTION_CALL"))
    assert (fault.failure.code, fault.retryable) == ("malformed_call", True)


def test_the_size_limit_counts_the_reply_and_not_the_framing():
    padded = delta(content="a") | {"obfuscation": "x" * 2**20}
    assert Asker(events(*[padded] * 5, delta("stop"))).stream().text == "aaaaa"


@pytest.mark.parametrize(
    ("api", "event", "times", "code"),
    [
        ("chat", delta(content="x" * 2**20), 5, "reply_too_large"),
        ("chat", delta(content="x" * limits.REPLY_BYTES), 1, "reply_too_large"),
        ("chat", delta(tool_calls=[chat_call("")]), 200, "too_many_calls"),
        (
            "responses",
            {"type": "response.output_text.delta", "delta": "x" * 2**20},
            5,
            "reply_too_large",
        ),
    ],
    ids=range(4),
)
def test_a_stream_is_given_up_as_soon_as_it_is_past_a_limit(api, event, times, code):
    assert fault_of(events(*[event] * times), api=api).failure.code == code
