"""Measuring a message, and writing it shorter for the model. The stored one stays whole."""

from sayso.core.conversation.fit import Kind
from sayso.core.conversation.window import is_question
from sayso.core.values import META, Message

READ_MORE = "sayso_read_more"

_ATTACHMENT = 4_000  # An image costs about a thousand tokens, whatever its bytes.
_NOTE = 160
_SHORTEST_ARGUMENTS = 100
_NO_ARGUMENTS = '{"[left out]": "These arguments were too long to repeat here."}'
_KINDS: dict[str, Kind] = {"system": "system", "assistant": "reply", "tool": "result"}


def kind_of(message: Message) -> Kind:
    return "question" if is_question(message) else _KINDS.get(message["role"], "correction")


def text_of(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def size_of(message: Message) -> int:
    arguments = sum(len(call["function"]["arguments"]) for call in message.get("tool_calls", ()))
    return len(text_of(message)) + arguments + _ATTACHMENT * _attachments(message)


def ends(text: str, size: int) -> tuple[str, str]:
    """What is kept of a text. Its end has an approver's comment, or a long message's question."""
    kept = size - _NOTE
    tail = kept // 4
    head = text[: kept - tail]
    return head, text[max(len(head), len(text) - tail) :]


def shortened(message: Message, place: int, size: int, head: str, tail: str) -> Message:
    """`head` and `tail` are the `ends` of the message's whole text."""
    short = message.copy()
    if calls := message.get("tool_calls"):
        share = max(size // (len(calls) + 1), _SHORTEST_ARGUMENTS)
        short["tool_calls"] = [_within(call, share) for call in calls]
        if head + tail == text_of(message):
            return short
    lost = "Shortened, and its attachments left out" if _attachments(message) else "Shortened"
    note = f"[{lost}. To read on, call {READ_MORE} with message={place}, offset={len(head)}.]"
    short.pop(META, None)  # A provider's own fields hold a copy of the text.
    return short | {"content": f"{head}\n{note}\n{tail}"}


def _attachments(message: Message) -> int:
    content = message.get("content")
    return sum("text" not in part for part in content) if isinstance(content, list) else 0


def _within(call: Message, size: int) -> Message:
    if len(call["function"]["arguments"]) <= size:
        return call
    return {**call, "function": {**call["function"], "arguments": _NO_ARGUMENTS}}
