"""Joining the deltas of a Chat Completions stream into one message."""

from typing import Any

from sayso.models import sizes
from sayso.models.loose import Fields, fields, first, objects, text_of

_ENDING_FIELDS = ("finish_reason", "native_finish_reason", "error")
_GROWING = frozenset(
    {"content", "refusal", "arguments", "input", "text", "summary"}
    | {"thinking", "reasoning", "reasoning_content", "reasoning_text"}
)
"""The fields whose text comes in pieces. Any other field comes whole, and may be repeated."""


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
    if call.get("id"):
        return bool(piece.get("id")) and piece["id"] != call["id"]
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
