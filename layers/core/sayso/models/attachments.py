"""Images and files in a history, put where and how each API takes them."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from sayso.core.values import Message
from sayso.models.loose import Fields, string, text_of

_KINDS = ("image_url", "file")
_HEADING = {"type": "text", "text": "These came with the tool results above, not from the user."}


def well_formed(part: Fields) -> Fields:
    """Providers take an image only as an image, and a file's data only with a name."""
    match part:
        case {"type": "image_url", "image_url": str(url)}:
            return {"type": "image_url", "image_url": {"url": url}}
        case {"type": "file", "file": {"file_data": str(url)}} if url.startswith("data:image/"):
            return {"type": "image_url", "image_url": {"url": url}}
        case {"type": "file", "file": {"file_data": str(url)} as file}:
            ending = ".pdf" if url.startswith("data:application/pdf") else ""
            return part | {"file": {**file, "filename": file.get("filename") or f"file{ending}"}}
    return part


def moved_out_of_results(history: Iterable[Message]) -> Iterator[Message]:
    """Chat Completions takes attachments only in a user message, after all of the results."""
    for role, messages in groupby(history, lambda message: message["role"]):
        group = list(messages)
        yield from _moved(group) if role == "tool" else group


def is_carrier(message: Message) -> bool:
    """Whether this user message is only there to carry the attachments of tool results."""
    return isinstance(content := message.get("content"), list) and content[:1] == [_HEADING]


def _moved(results: Iterable[Message]) -> Iterator[Message]:
    carried: list[Fields] = []
    number = 0
    for result in results:
        if isinstance(parts := result.get("content"), list):
            lines = []
            for part in parts:
                if string(part.get("type")) in _KINDS:
                    number += 1
                    lines.append(f"[Attachment {number} follows the results.]")
                    carried += [{"type": "text", "text": f"Attachment {number}:"}, part]
                else:
                    lines.append(text_of([part]))
            result = {**result, "content": "\n".join(lines)}
        yield result
    if carried:
        yield {"role": "user", "content": [_HEADING, *carried]}
