"""Measuring a message, and writing it shorter for the model. The stored one stays whole."""

from sayso.core.conversation.files import PDF
from sayso.core.conversation.fit import NOTE, Kind
from sayso.core.conversation.window import is_question
from sayso.core.values import META, Message

READ_MORE = "sayso_read_more"

_ATTACHMENT = 4_000  # An image costs about a thousand tokens, whatever its bytes.
_PDF_BYTES_PER_CHARACTER = 10
_LARGEST_PDF = 1_000_000
_SHORTEST_ARGUMENTS = 100
_NO_ARGUMENTS = '{"[left out]": "These arguments were too long to repeat here."}'
_FILES_LEFT_OUT = "[The files that came with this are left out, as the model cannot take them.]"
_KINDS: dict[str, Kind] = {"system": "system", "assistant": "reply", "tool": "result"}


def kind_of(message: Message) -> Kind:
    return "question" if is_question(message) else _KINDS.get(message["role"], "correction")


def text_of(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def size_of(message: Message) -> int:
    size = len(text_of(message)) + size_of_files(message)
    for call in message.get("tool_calls", ()):
        size += len(call["function"]["arguments"])
    return size


def size_of_files(message: Message) -> int:
    """A guess, in characters. It only has to blame the right message when the model refuses."""
    if not isinstance(parts := message.get("content"), list):
        return 0  # This runs for every message of every request, and few have parts.
    return sum(_size_of_file(part) for part in parts if "text" not in part)


def ends(text: str, size: int) -> tuple[str, str]:
    """What is kept of a text. Its end has an approver's comment, or a long message's question."""
    kept = size - NOTE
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
    short.pop(META, None)  # A provider's own fields hold a copy of the text.
    if size_of_files(message) and head + tail == text_of(message):
        return short | {"content": f"{head}{tail}\n{_FILES_LEFT_OUT}".lstrip()}
    lost = "Shortened, and its attachments left out" if size_of_files(message) else "Shortened"
    note = f"[{lost}. To read on, call {READ_MORE} with message={place}, offset={len(head)}.]"
    return short | {"content": f"{head}\n{note}\n{tail}"}


def _size_of_file(part: Message) -> int:
    text = part["size"] // _PDF_BYTES_PER_CHARACTER if part.get("media_type") == PDF else 0
    return max(_ATTACHMENT, min(text, _LARGEST_PDF))


def _within(call: Message, size: int) -> Message:
    if len(call["function"]["arguments"]) <= size:
        return call
    return {**call, "function": {**call["function"], "arguments": _NO_ARGUMENTS}}
