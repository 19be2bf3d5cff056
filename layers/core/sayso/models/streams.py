"""Putting a streamed reply together, into the body that the server would have sent whole.

That body is then read like any other, so streaming changes nothing about which calls are taken.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from httpx2 import ServerSentEvent

from sayso.models import sizes
from sayso.models.faults import fault
from sayso.models.loose import Fields, fields, first, objects, parse, string, text_of
from sayso.models.thinking import ThinkingFilter

_MEASURE_EVERY = 2**20  # Characters of events. Most of them are framing, which is not kept.
_ENDING_FIELDS = ("finish_reason", "native_finish_reason", "error")
_GROWING = frozenset(
    {"content", "refusal", "arguments", "input", "text", "summary"}
    | {"thinking", "reasoning", "reasoning_content", "reasoning_text"}
)
"""The fields whose text comes in pieces. Any other field comes whole, and may be repeated."""


class Stream(Protocol):
    is_over: bool
    """Whether nothing more need be read."""

    is_whole: bool
    """Whether the server has said that the reply is finished."""

    def add(self, event: Fields) -> str:
        """Take in one event, and return the text that it adds."""

    def reply(self) -> Fields: ...


class Reader:
    """Whoever gets the answer's text as it is written. The pieces add up to the reply's text."""

    def __init__(self, on_text: Callable[[str], None] | None) -> None:
        self._on_text = on_text
        self._thinking = ThinkingFilter()
        self._half_character = ""
        self.pieces: list[str] = []

    def add(self, piece: str) -> None:
        piece, self._half_character = self._half_character + piece, ""
        if "\ud800" <= piece[-1:] <= "\udbff":  # JSON's escapes let a server split an emoji.
            piece, self._half_character = piece[:-1], piece[-1]
        joined = piece.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        self._pass_on(self._thinking.feed(string(joined)))

    def finish(self, text: str) -> None:
        """Pass on the rest, which is all of it if the server did not stream."""
        so_far = "".join(self.pieces)
        if text.startswith(so_far):
            self._pass_on(text.removeprefix(so_far))

    def _pass_on(self, text: str) -> None:
        if text and self._on_text:
            self.pieces.append(text)
            self._on_text(text)


def assemble(events: Iterable[ServerSentEvent], stream: Stream, reader: Reader) -> bytes:
    unmeasured = 0
    for event in events:
        if event.data == "[DONE]":
            break
        if not event.data or event.event == "ping":
            continue
        data = first(parse(event.data))
        if event.event == "error" or data.get("error") or data.get("type") == "error":
            return _body({"error": data.get("error") or data or event.data})
        if not data:  # To skip it could drop a digit from the middle of an amount.
            raise fault("model_bad_reply", "The stream held an unreadable event.", retryable=True)
        sizes.check_values(data)
        text = stream.add(data)
        if (unmeasured := unmeasured + len(event.data)) > _MEASURE_EVERY:
            unmeasured = 0
            _body(stream.reply())
        reader.add(text)
        if stream.is_over:
            break
    if not stream.is_whole:
        raise fault("model_unavailable", "The stream ended before the reply did.", retryable=True)
    return _body(stream.reply())


def _body(reply: Fields) -> bytes:
    sizes.check_values(reply)
    text = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
    return sizes.checked_bytes(text.encode(errors="backslashreplace"))


class ResponsesStream:
    """The last event holds the whole reply, so the others matter only for their text."""

    def __init__(self) -> None:
        self.is_over = self.is_whole = False
        self._reply: Fields = {"output": []}
        self._is_commentary = False
        self._gap = ""
        self._length = 0

    def add(self, event: Fields) -> str:
        match event:
            case {"type": "response.output_item.added", "item": dict(item)}:
                self._is_commentary = item.get("phase") == "commentary"
                self._gap = "\n\n" if self._length else ""
            case {"type": "response.output_text.delta", "delta": str(text)} if text:
                return "" if self._is_commentary else self._counted(text)
            case {"type": "response.output_item.done", "item": item}:
                self._reply["output"].append(item)
            case {"type": "response.completed" | "response.incomplete" | "response.failed" as kind}:
                last = fields(event.get("response"))
                output = last.get("output") or self._reply["output"]  # Some do not repeat it.
                self._reply = {"status": kind.removeprefix("response."), **last, "output": output}
                self.is_over = self.is_whole = True
        return ""

    def reply(self) -> Fields:
        return self._reply

    def _counted(self, text: str) -> str:
        text, self._gap = self._gap + text, ""
        self._length += len(text)
        sizes.check_length(self._length)
        return text


class ChatStream:
    """Each event holds a delta of the message. Usage comes last, after the finish reason."""

    def __init__(self) -> None:
        self.is_over = self.is_whole = False
        self._reply: Fields = {}
        self._choice: Fields = {}
        self._message: Fields = {"role": "assistant"}
        self._calls: list[Fields] = []

    def add(self, event: Fields) -> str:
        choice = next((c for c in objects(event.get("choices")) if not c.get("index")), {})
        usage = event.get("usage") or choice.get("usage") or first(event.get("x_groq")).get("usage")
        self._reply |= _given(model=event.get("model"), usage=usage)
        self._choice |= _given(**{name: choice.get(name) for name in _ENDING_FIELDS})
        self.is_whole = bool(self._choice)
        delta = dict(fields(choice.get("delta")))
        sizes.check_nesting(delta)
        for piece in objects(delta.pop("tool_calls", None)):
            self._add_to_call(piece)
        content = delta.get("content")
        text = content if isinstance(content, str) else text_of(content)
        _merge(self._message, delta)
        return text

    def reply(self) -> Fields:
        message = self._message | _given(tool_calls=self._calls)
        return self._reply | {"choices": [self._choice | {"message": message}]}

    def _add_to_call(self, piece: Fields) -> None:
        call = next(
            (c for c in reversed(self._calls) if c.get("index") == piece.get("index")), None
        )
        if call is None or _begins_another(call, piece):
            self._calls.append(call := {})
            sizes.check_calls(self._calls)
        _merge(call, piece)


def _begins_another(call: Fields, piece: Fields) -> bool:
    """Gemini gives every call the same index, or none, and may give it no id."""
    if not fields(piece.get("function")).get("name"):
        return False
    if piece.get("id") and call.get("id"):
        return bool(piece["id"] != call["id"])
    return piece.get("index") is None


def _given(**values: object) -> Fields:
    return {name: value for name, value in values.items() if value}


def _merge(whole: Fields, delta: Fields) -> None:
    for name, new in delta.items():
        old = whole.get(name)
        if old is None or (new and not old):
            whole[name] = new
        elif new:
            whole[name] = _merged(name, old, new)


def _merged(name: str, old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        _merge(old, new)
        return old
    if isinstance(old, list) or isinstance(new, list):
        return _extended(_as_parts(old), _as_parts(new))
    is_growing = name in _GROWING or (name == "name" and new != old)
    if is_growing and isinstance(old, str) and isinstance(new, str):
        return old + new
    return old if name == "id" else new


def _as_parts(value: object) -> list[Any]:
    """Mistral sends its thinking as a list of parts, and then its answer as plain text."""
    return value if isinstance(value, list) else [{"type": "text", "text": value}]


def _extended(parts: list[Any], more: list[Any]) -> list[Any]:
    for part in more:
        last, new = fields(parts[-1]), fields(part)
        is_same_part = all(last.get(key) == new.get(key) for key in ("type", "index"))
        if is_same_part and _GROWING & last.keys():
            _merge(last, new)
        else:
            parts.append(part)
    return parts
