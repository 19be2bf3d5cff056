"""Keeping a reply within the 6 MiB that Lambda can return. Whatever is shortened says so."""

from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import JsonValue
from pydantic_core import to_json

from sayso.core import limits
from sayso.core.conversation.transcript import as_text
from sayso.core.values import Message
from sayso.schema import CallView

_Item = TypeVar("_Item")

ROOM = 6 * 2**20 - 2**16
"""For a reply's contents, as `size` counts. The rest is for its headers and small fields."""

_LONG_EXCERPT, _SHORT_EXCERPT = 2**16, 500
_ARGUMENTS_LEFT_OUT = {"[cut]": "Too large for this reply. A waiting call is whole in GET /calls."}


def size(value: object) -> int:
    """A reply's JSON is a string inside Lambda's own, and so is escaped twice."""
    return len(to_json(to_json(value).decode()))


def take(items: Iterable[_Item], room: int, most: int | None = None) -> tuple[list[_Item], bool]:
    """As many as fit, and whether there are more."""
    taken: list[_Item] = []
    for item in items:
        room -= size(item)
        if room < 0 or len(taken) == most:
            return taken, True
        taken.append(item)
    return taken, False


def fit_value(value: JsonValue, room: int) -> JsonValue:
    if size(value) <= room:
        return value
    return limits.cut(value if isinstance(value, str) else as_text(value), _LONG_EXCERPT)


def fit_message(message: Message) -> Message:
    """Whole, unless it would overflow a page of its own."""
    if size(message) <= ROOM:
        return message
    short: Message = {name: fit_value(value, ROOM // 8) for name, value in message.items()}
    if calls := message.get("tool_calls"):
        share = ROOM // 2 // len(calls)
        short["tool_calls"] = [c if size(c) <= share else _cut_tool_call(c) for c in calls]
    return short


def fit_call(call: CallView, room: int) -> CallView:
    """Shorten fields until the call fits, and last those that a decision rests on."""
    if size(call) <= room:
        return call
    error = call.error and call.error.model_copy(update={"message": _excerpt(call.error.message)})
    last_decision = [
        d.model_copy(update={"arguments": None, "previous_arguments": None})
        for d in call.decisions[-1:]
    ]
    shorter: dict[str, Any] = {
        "result": call.result and _excerpt(call.result),
        "error": error,
        "deliveries": [],
        "reason": call.reason and _excerpt(call.reason),
        "decisions": last_decision,
        "preview": call.preview and _excerpt(call.preview),
        "arguments": _ARGUMENTS_LEFT_OUT,
    }
    for name, value in shorter.items():
        if size(call) > room and size(value) < size(getattr(call, name)):
            call = call.model_copy(update={name: value, "cut": sorted({*call.cut, name})})
    if call.is_partial:  # Nobody may be offered a decision on what they cannot see.
        return call.model_copy(update={"digest": None, "choices": []})
    return call


def _cut_tool_call(call: Message) -> Message:
    function = {name: _excerpt(text) for name, text in call["function"].items()}
    return {**call, "id": _excerpt(call["id"]), "function": function}


def _excerpt(text: str) -> str:
    return limits.cut(text, _SHORT_EXCERPT)
