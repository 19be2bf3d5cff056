"""The part of a long history that the model sees."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from sayso.core.values import META, Message


class Window(NamedTuple):
    seen: Sequence[Message]
    left_out: Sequence[Message] = ()


def window(messages: Sequence[Message], size: int | None) -> Window:
    """The last `size` messages or more, after every system message. Without a size, all.

    A window opens on a user message, so it never parts a call from its result. It holds all that
    the model has not read yet, and the question behind any corrections to its answer.
    """
    if size is None:
        return Window(messages)
    talk = [message for message in messages if message["role"] != "system"]
    last_reply = next(_backwards(talk, "assistant", len(talk)), len(talk))
    said = _backwards(talk, "user", len(talk))
    asked = next((n for n in said if "is_correction" not in talk[n].get(META, ())), 0)
    latest_start = min(len(talk) - size, last_reply + 1, asked)
    start = next(_backwards(talk, "user", latest_start + 1), 0)
    # System messages mostly come first, so this seldom reads far.
    instructions = (message for message in messages if message["role"] == "system")
    return Window([*islice(instructions, len(messages) - len(talk)), *talk[start:]], talk[:start])


def _backwards(messages: Sequence[Message], role: str, stop: int) -> Iterator[int]:
    return (n for n in reversed(range(stop)) if messages[n]["role"] == role)
