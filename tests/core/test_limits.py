"""Each limit: all up to it is taken, and past it comes a refusal that names it."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest

from sayso import Agent, Gate
from sayso.core import limits
from sayso.dev.gateway import forward
from sayso.script import Say, ToolCall, call


def keep(value: Any) -> str:
    return "Kept."


def nested(levels):
    return {"value": nested(levels - 1)} if levels else 0


def sized(size):
    """An object whose JSON has that many bytes."""
    return {"value": "x" * (size - len('{"value":""}'))}


@pytest.fixture
def w(world):
    w = world(Agent("a", gated=[keep]), lambda r: "Done." if r.results else call("keep", value=1))
    w.start()
    return w


def start(w, **body):
    return w.http("POST", "/runs", {"agent": "a", "message": "Go.", **body})


def respond(w, result):
    return w.decide(w.call, "respond", result=result)


REQUESTS = {
    "first message": (limits.MESSAGE_BYTES, lambda w, n: start(w, message="x" * n)),
    "message": (limits.MESSAGE_BYTES, lambda w, n: w.post("messages", {"message": "x" * n})),
    "context": (limits.CONTEXT_BYTES, lambda w, n: start(w, context=sized(n))),
    "context nesting": (limits.NESTING, lambda w, n: start(w, context=nested(n))),
    "reason": (limits.REASON_BYTES, lambda w, n: w.decide(w.call, reason="x" * n)),
    "edit nesting": (limits.NESTING, lambda w, n: w.decide(w.call, "edit", arguments=nested(n))),
    "result": (limits.MESSAGE_BYTES, lambda w, n: respond(w, sized(n))),
    "result nesting": (limits.NESTING, lambda w, n: respond(w, nested(n))),
}


@pytest.mark.parametrize(("limit", "request_of"), REQUESTS.values(), ids=REQUESTS)
def test_a_field_is_taken_up_to_its_limit_and_no_further(w, limit, request_of):
    before = w.run
    refusal = request_of(w, limit + 1)
    assert refusal.status == 413
    assert f"the limit of {limit:,}" in refusal.json["error"]["message"]
    assert w.run == before
    assert request_of(w, limit).status in (200, 202)


def test_sizes_count_bytes_and_not_characters(w):
    assert start(w, message="é" * (limits.MESSAGE_BYTES // 2 + 1)).status == 413


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b'{"agent":"a","message":"Go."}'.ljust(limits.REQUEST_BYTES), 202),
        (b'{"agent":"a","message":"Go."}'.ljust(limits.REQUEST_BYTES + 1), 413),
        (b"[" * 1_000_000, 400),
    ],
    ids=["at the limit", "over it", "endless nesting"],
)
def test_a_request_body_has_limits(w, body, status):
    assert forward(w.handlers, "POST", "/runs", {}, body).status == status


def test_only_so_many_messages_wait_for_a_turn_and_none_is_lost(w):
    sent = [w.post("messages", {"message": f"m{n}"}) for n in range(limits.WAITING_MESSAGES + 1)]
    assert {answer.status for answer in sent[:-1]} == {202}
    assert (sent[-1].status, sent[-1].json["error"]["code"]) == (413, "too_many_messages")
    w.decide(w.call)
    heard = [message["content"] for message in w.requests[-1].messages[3:]]
    assert heard == [f"m{n}" for n in range(limits.WAITING_MESSAGES)]


@pytest.mark.parametrize(
    ("limit", "arguments_of", "code"),
    [
        (limits.ARGUMENTS_BYTES, lambda n: '{"value":1}'.ljust(n), "too_large"),
        (limits.NESTING, nested, "too_deep"),
    ],
    ids=["size", "nesting"],
)
def test_arguments_past_a_limit_go_back_to_the_model(world, limit, arguments_of, code):
    calls = [ToolCall("keep", arguments_of(n)) for n in (limit, limit + 1)]
    within, past = world(Agent("a", gated=[keep]), calls).start()["calls"]
    assert (within["status"], past["status"], past["error"]["code"]) == ("pending", "failed", code)
    assert f"the limit of {limit:,}" in past["result"]


def test_a_turn_of_too_many_calls_fails_the_run_and_runs_none(world):
    calls = [call("keep", value=n) for n in range(limits.CALLS_PER_TURN + 1)]
    w = world(Agent("a", auto=[keep]), calls, calls[1:], "Done.")
    assert (w.start()["error"]["code"], w.run["calls"]) == ("too_many_calls", [])
    w.post("resume")
    assert w.requests[-1].results == ["Kept."] * limits.CALLS_PER_TURN


def test_a_reply_past_the_limit_fails_the_run(world):
    run = world(Agent("a"), Say("x" * limits.REPLY_BYTES)).start()
    assert run["status"] == "failed"
    assert f"the limit of {limits.REPLY_BYTES:,}" in run["error"]["message"]


def test_an_oversized_result_is_cut_between_characters_with_a_marker(world):
    def dump() -> str:
        return "東" * limits.RESULT_BYTES

    w = world(Agent("a", auto=[dump]), call("dump"), "Done.")
    assert w.start()["calls"][0]["status"] == "succeeded"
    kept, marker = w.requests[-1].results[0].split("\n")
    assert kept == "東" * (limits.RESULT_BYTES // 3)
    assert marker == "[cut: only the first 1,048,576 of 3,145,728 bytes are kept]"


def test_an_oversized_preview_is_cut_with_a_marker(world):
    gate = Gate(keep, preview=lambda: "x" * 10_000)
    (pending,) = world(Agent("a", gated=[gate]), call("keep", value=1)).start()["calls"]
    assert pending["preview"].startswith("x" * limits.PREVIEW_BYTES + "\n[cut: ")


def test_the_page_on_limits_gives_each_value():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text().splitlines()
    for name, value in vars(limits).items():
        if isinstance(value, timedelta):
            shown = f"{value.days} days" if value.days else f"{value.seconds // 60} minutes"
            assert any(f"`{name}`" in row and f"| {shown} " in row for row in page), name
        elif name.isupper():
            unit, size = ("MiB", 2**20) if value >= 2**20 else ("KiB", 2**10)
            shown = f"{value // size} {unit}" if name.endswith("_BYTES") else str(value)
            assert any(f"`{name}`" in row and f"| {shown} " in row for row in page), name
