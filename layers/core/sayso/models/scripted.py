"""A script in the place of the model's server, so that the whole request path still runs."""

import json
import logging
import re
from collections.abc import Iterator

import httpx2

from sayso.errors import SetupError
from sayso.models.endpoint import SCRIPTED
from sayso.models.loose import Fields, text_of
from sayso.models.script import Line, Raw, Request, Say, Script, ToolCall, as_say

_TOKENS_READ, _TOKENS_WRITTEN = 10, 5
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}

logger = logging.getLogger(__name__)


def stand_in(script: Script) -> httpx2.BaseTransport:
    """An agent's own script. Its faults fail the run, where a test's script fails the test."""

    def guarded(request: Request) -> Line:
        try:
            return as_say(script(request))
        except Exception as error:
            logger.exception("The script that stands in for the model failed.")
            problem = f"The script that stands in for the model raised {type(error).__name__}."
            raise SetupError("script_failed", f"{problem} Mend it, or set SAYSO_MODEL.") from error

    return scripted_transport(guarded)


def scripted_transport(script: Script) -> httpx2.BaseTransport:
    """It answers on whichever API it is asked. What the script raises reaches the caller."""

    def answer(sent: httpx2.Request) -> httpx2.Response:
        request = Request(json.loads(sent.content))
        line = as_say(script(request))
        if isinstance(line, Say):
            reply = (completion if "messages" in request.json else response)(line, request)
            if request.json.get("stream"):
                headers = {"content-type": "text/event-stream"}
                return httpx2.Response(200, headers=headers, content=as_stream(reply))
            line = Raw(reply)
        if isinstance(line.body, bytes):
            return httpx2.Response(line.status, headers=line.headers, content=line.body)
        headers = {"content-type": "application/json", **line.headers}
        return httpx2.Response(line.status, headers=headers, content=json.dumps(line.body))

    return httpx2.MockTransport(answer)


def completion(say: Say, request: Request) -> Fields:
    """A reply of the Chat Completions API."""
    message: Fields = {"role": "assistant", "content": say.text, "refusal": say.refusal}
    if say.calls:
        message["tool_calls"] = [
            {
                "id": id,
                "type": "function",
                "function": {"name": call.tool, "arguments": call.arguments_text},
            }
            for id, call in _with_ids(say, request)
        ]
    reason = say.finish_reason or ("tool_calls" if say.calls else "stop")
    return {
        "model": SCRIPTED,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": _usage("prompt_tokens", "completion_tokens"),
    }


def response(say: Say, request: Request) -> Fields:
    """A reply of the Responses API."""
    parts: list[Fields] = []
    if say.text is not None:
        parts.append({"type": "output_text", "text": say.text, "annotations": []})
    if say.refusal is not None:
        parts.append({"type": "refusal", "refusal": say.refusal})
    output = [{"type": "message", "role": "assistant", "content": parts}] if parts else []
    output += [
        {"type": "function_call", "call_id": id, "name": c.tool, "arguments": c.arguments_text}
        for id, c in _with_ids(say, request)
    ]
    reason = _INCOMPLETE.get(say.finish_reason or "")
    return {
        "model": SCRIPTED,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": [
            {"id": f"item_{len(request.messages)}_{n}", "status": "completed", **item}
            for n, item in enumerate(output)
        ],
        "usage": _usage("input_tokens", "output_tokens"),
    }


def as_stream(reply: Fields) -> Iterator[bytes]:
    """A reply of either API as server-sent events, a word at a time."""
    for event in _chunks(reply) if "choices" in reply else _response_events(reply):
        yield f"data: {json.dumps(event)}\n\n".encode()
    if "choices" in reply:
        yield b"data: [DONE]\n\n"


def _chunks(reply: Fields) -> Iterator[Fields]:
    (choice,) = reply["choices"]
    for delta in _deltas(choice["message"]):
        yield {"model": reply["model"], "choices": [{"index": 0, "delta": delta}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield {"choices": [], "usage": reply["usage"]}


def _deltas(message: Fields) -> Iterator[Fields]:
    yield {"role": "assistant", "refusal": message["refusal"]}
    yield from ({"content": word} for word in _words(message["content"] or ""))
    for index, call in enumerate(message.get("tool_calls", ())):
        opening = call | {"function": call["function"] | {"arguments": ""}}
        rest = ({"function": {"arguments": word}} for word in _words(call["function"]["arguments"]))
        yield from ({"tool_calls": [{"index": index, **piece}]} for piece in (opening, *rest))


def _response_events(reply: Fields) -> Iterator[Fields]:
    for item in reply["output"]:
        yield {"type": "response.output_item.added", "item": item}
        for word in _words(text_of(item.get("content"))):
            yield {"type": "response.output_text.delta", "delta": word}
        for word in _words(item.get("arguments", "")):
            yield {"type": "response.function_call_arguments.delta", "delta": word}
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": f"response.{reply['status']}", "response": reply}


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)


def _with_ids(say: Say, request: Request) -> Iterator[tuple[str, ToolCall]]:
    for n, call in enumerate(say.calls):
        yield f"call_{len(request.messages)}_{n}" if call.id is None else call.id, call


def _usage(read: str, written: str) -> Fields:
    total = _TOKENS_READ + _TOKENS_WRITTEN
    return {read: _TOKENS_READ, written: _TOKENS_WRITTEN, "total_tokens": total}
