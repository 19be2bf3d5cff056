"""A run's messages, masked for a page, and the last few of them in short."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from sayso.core.masking import mask_message
from sayso.core.text import content_text, shorten
from sayso.core.values import Message
from sayso.steps.engine import Engine
from sayso.storage.heads import Run

_MOST_MESSAGES = 16
_LONGEST_WORDS = 4000
_LONGEST_DATA = 400  # Shorter than a stored excerpt, so that a cut always shows.
_LARGE_SEGMENT = 2**18


class Line(NamedTuple):
    speaker: str
    """`User`, `Agent`, `Call` or `Result`."""

    text: str


class Conversation(NamedTuple):
    lines: list[Line]
    left_out: int


def recent_conversation(engine: Engine, run: Run) -> Conversation:
    archive, state = engine.runs.archive, run.state
    length = archive.length(run.head, state)
    start = max(0, length - _MOST_MESSAGES)
    # A long history is not worth fetching for its last few lines, once the request is at hand.
    is_long = run.head.archive is not None and run.head.archive.bytes > _LARGE_SEGMENT
    if is_long and any(message["role"] == "user" for message in state.transcript):
        start = max(start, length - len(state.transcript))
    messages = masked_messages(engine, run, start, count_messages(engine, run))
    return Conversation([line for message in messages for line in _lines(message)], start)


def count_messages(engine: Engine, run: Run) -> int:
    return engine.runs.archive.length(run.head, run.state) + len(run.state.unfinished_messages())


def masked_messages(
    engine: Engine, run: Run, start: int, stop: int, *, whole: bool = False
) -> list[Message]:
    """A slice of the conversation. Without `whole`, a long result may be only its beginning."""
    archive, state = engine.runs.archive, run.state
    finished = archive.length(run.head, state)
    unfinished = state.unfinished_messages()[max(0, start - finished) : max(0, stop - finished)]
    messages = [*archive.messages(run.head, state, start, stop), *unfinished]
    # A secret may straddle the end of an excerpt, so results are masked whole and cut afterwards.
    if whole or state.secrets:
        messages = engine.in_parallel(partial(archive.with_whole_result, run.origin), messages)
    return [mask_message(message, state.secrets) for message in messages]


def _lines(message: Message) -> Iterator[Line]:
    text = content_text(message.get("content"))
    match message["role"]:
        case "user":
            yield Line("User", shorten(text, _LONGEST_WORDS))
        case "tool":
            yield Line("Result", shorten(text, _LONGEST_DATA))
        case "assistant":
            if text:
                yield Line("Agent", shorten(text, _LONGEST_WORDS))
            for function in (call["function"] for call in message.get("tool_calls") or ()):
                called = f"{function['name']} {function['arguments']}"
                yield Line("Call", shorten(called, _LONGEST_DATA))
