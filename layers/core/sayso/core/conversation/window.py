"""The recent part of a history, for an agent that has a `window`."""

from collections.abc import Iterator, Sequence

from sayso.core.values import META, Message


def window_start(messages: Sequence[Message], size: int) -> int:
    """Where the last `size` messages or more begin. System messages do not count.

    A window opens on a user message, so it never parts a call from its result. It holds all that
    the model has not read yet, and the question behind any corrections to its answer.
    """
    places = [n for n, message in enumerate(messages) if message["role"] != "system"]
    talk = [messages[n] for n in places]
    last_reply = next(_backwards(talk, "assistant", len(talk)), len(talk))
    asked = next((n for n in _backwards(talk, "user", len(talk)) if is_question(talk[n])), 0)
    latest_start = min(len(talk) - size, last_reply + 1, asked)
    return next((places[n] for n in _backwards(talk, "user", latest_start + 1)), 0)


def is_question(message: Message) -> bool:
    """Whether a user wrote it. Sayso's corrections have the user's role too."""
    return message["role"] == "user" and "is_correction" not in message.get(META, ())


def _backwards(messages: Sequence[Message], role: str, stop: int) -> Iterator[int]:
    return (n for n in reversed(range(stop)) if messages[n]["role"] == role)
