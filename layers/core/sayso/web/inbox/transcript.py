"""A conversation, a page at a time, with each call and its decisions where the model made it."""

from collections.abc import Sequence
from typing import NamedTuple

from sayso.channels.layout import Shown, lay_out
from sayso.core.calls.state import CallState
from sayso.core.masking import shown_arguments
from sayso.core.text import content_text, shorten
from sayso.core.values import META, Message
from sayso.steps.engine import Engine
from sayso.storage.heads import Run
from sayso.views import sizing
from sayso.views.calls import call_outline
from sayso.web.conversation import count_messages, masked_messages
from sayso.web.inbox.rows import Row

PAGE = 30
_LONGEST = 20_000  # Of one message. A longer one has a page of its own.
_SPEAKERS = {"user": "User", "assistant": "Agent", "tool": "Result"}


class Call(NamedTuple):
    tool: str
    arguments: list[tuple[str, Shown]]
    status: str | None = None
    """None for a call that came with an imported history."""

    asked: Row | None = None
    """Set if people were asked about it."""

    child_id: str | None = None
    result: str | None = None
    """Only of an outside call. Any other's is a later message."""


class Entry(NamedTuple):
    number: int
    speaker: str
    text: str
    calls: list[Call]
    is_cut: bool


class Part(NamedTuple):
    entries: list[Entry]
    outside_calls: list[Call]
    start: int
    stop: int
    total: int

    @property
    def later(self) -> int | None:
        """Where the next part ends, or None if that is the latest."""
        return self.stop + PAGE if self.stop + PAGE < self.total else None


def part_of(engine: Engine, run: Run, until: int | None) -> Part:
    """The messages up to number `until`, or else the latest."""
    total = count_messages(engine, run)
    stop = min(until or total, total)
    start = max(0, stop - PAGE)
    messages = masked_messages(engine, run, start, stop, whole=True)
    calls = engine.runs.archive.calls_of_messages(run.head, run.state, start, stop)
    entries = [
        _entry(engine, run, place + 1, message, calls.get(place, ()))
        for place, message in enumerate(messages, start)
    ]
    outside = [
        _call(engine, run, call, _LONGEST)._replace(
            result=call_outline(engine, run, call, None).result
        )
        for call in run.state.calls.values()
        if call.proposal.wire_id is None
    ]
    return Part(entries, outside, start, stop, total)


def in_full(engine: Engine, run: Run, number: int) -> str | None:
    for message in masked_messages(engine, run, number - 1, number, whole=True):
        calls = (f"{call['name']} {call['arguments']}" for call in _functions(message))
        text = "\n\n".join(filter(None, [content_text(message.get("content")), *calls]))
        return str(sizing.fit_value(text, sizing.ROOM))
    return None


def _entry(
    engine: Engine, run: Run, number: int, message: Message, known: Sequence[CallState]
) -> Entry:
    text, functions = content_text(message.get("content")), _functions(message)
    room = _LONGEST // max(1, len(functions))
    if known:
        calls = [_call(engine, run, call, room) for call in known]
    else:
        calls = [Call(f["name"], [("arguments", lay_out(f["arguments"], room))]) for f in functions]
    is_cut = len(text) > _LONGEST or any(v.is_cut for call in calls for _, v in call.arguments)
    is_saysos = message.get(META, {}).get("is_correction")
    speaker = "Sayso" if is_saysos else _SPEAKERS.get(message["role"], "System")
    return Entry(number, speaker, shorten(text, _LONGEST), calls, is_cut)


def _call(engine: Engine, run: Run, call: CallState, room: int) -> Call:
    arguments = shown_arguments(call, run.state.secrets)
    if sizing.size(arguments) > room:
        shown = [("arguments", lay_out(arguments, room))]
    else:
        shown = [(name, lay_out(value)) for name, value in arguments.items()]
    asked = Row.of(run, call, engine.clock.now()) if call.requests else None
    return Call(call.tool, shown, call.status, asked, call.child_id)


def _functions(message: Message) -> list[Message]:
    return [call["function"] for call in message.get("tool_calls") or ()]
