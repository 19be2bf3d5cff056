"""Images and PDFs in a conversation. A message holds only an `attachment` part that names each."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import quote

from sayso.core import limits
from sayso.core.text import shorten, visible
from sayso.core.values import Attachment, Message
from sayso.errors import BadRequest, TooLarge

PART = "attachment"
PDF = "application/pdf"

ENDINGS = {
    "image/png": (".png",),
    "image/jpeg": (".jpg", ".jpeg"),
    "image/gif": (".gif",),
    "image/webp": (".webp",),
    PDF: (".pdf",),
}
"""The types that a file may have. None of them can run a script on the site that serves it."""

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    PDF: rb"(\xef\xbb\xbf)?\s*%PDF-",
}
_REFUSED = {
    "empty": rb"\Z",
    "HTML": rb"(?i).*<(!doctype html|html|body)\b",
    "SVG": rb"(?i).*<svg\b",
    "HEIC": rb"....ftyp(hei|mif1)",
    "AVIF": rb"....ftypavi",
    "TIFF": rb"II\*\x00|MM\x00\*",
    "a ZIP archive or an Office document": rb"PK\x03\x04",
}
# In a data URL, or in .NET's field for it. JSON may have escaped any character.
_ENCODED_FILE = rb'(?i)(;base64,|"data\\?":\s*\\?")[a-z0-9+/=\\]+'
_OPENING_BYTES = 1024
_LONGEST_NAME = 200
_MOST_SENT = 50


def type_of(data: bytes) -> str | None:
    """By the content alone, since a name or a stated type can say anything."""
    return _recognised(data, _SIGNATURES)


def id_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def describe(name: str, data: bytes, stated_type: str | None = None) -> Attachment:
    """What a run keeps of a file. Raises if Sayso does not take it."""
    name = shorten(re.split(r"[/\\]", name)[-1].strip(), _LONGEST_NAME) or "file"
    limits.check_size(f"The file {name!r}", data, limits.FILE_BYTES)
    if media_type := type_of(data):
        return Attachment(id=id_of(data), name=name, media_type=media_type, size=len(data))
    if kind := _recognised(data, _REFUSED):
        problem = f"is {kind}"
    elif stated_type in ENDINGS:
        problem = f"is said to be {stated_type}, and its content is not"
    else:
        problem = f"is {shorten(stated_type, 80) if stated_type else 'of an unknown type'}"
    takes = "Sayso takes PNG, JPEG, GIF, WebP and PDF."
    raise BadRequest("unsupported_file", f"The file {name!r} {problem}. {takes}")


def check_together(sizes: Sequence[int]) -> None:
    """For the files of one message."""
    if len(sizes) > limits.FILES_PER_MESSAGE:
        problem = f"{len(sizes)} is over the limit of {limits.FILES_PER_MESSAGE} for one message."
        raise TooLarge("too_many_files", f"files: {problem}")
    if sum(sizes) > limits.MESSAGE_FILES_BYTES:
        problem = f"together they are over the limit of {limits.MESSAGE_FILES_BYTES:,} bytes."
        raise TooLarge("too_large", f"files: {problem}")


def disposition(file: Attachment) -> str:
    """The header that names a served file. A PDF saved as `.html` could be run as a page."""
    endings = ENDINGS[file.media_type]
    name = file.name if file.name.lower().endswith(endings) else file.name + endings[0]
    return f"inline; filename*=UTF-8''{quote(visible(name), safe='')}"


def content_with(text: str, files: Sequence[Attachment]) -> str | list[Message]:
    if not files:
        return text
    words = [{"type": "text", "text": text}] if text else []
    return [*words, *map(part_for, files)]


def part_for(file: Attachment) -> Message:
    return {"type": PART, **file.model_dump()}


def attachment_in(part: Message) -> Attachment:
    return Attachment(**{name: part[name] for name in Attachment.model_fields})


def attached_to(message: Message) -> list[Attachment]:
    content = message.get("content")
    parts = content if isinstance(content, list) else ()
    return [attachment_in(part) for part in parts if part["type"] == PART]


def latest(known: Iterable[Attachment], more: Iterable[Attachment]) -> tuple[Attachment, ...]:
    """The newest files, oldest first. One that is sent again counts as new."""
    newest_first = list(dict.fromkeys(reversed([*known, *more])))
    return tuple(reversed(newest_first[: limits.FILES_OF_A_CALL]))


def with_parts(message: Message, change: Callable[[Message], list[Message]]) -> Message:
    if not isinstance(parts := message.get("content"), list):
        return message
    return {**message, "content": [new for part in parts for new in change(part)]}


def inline(part: Message, data: bytes) -> list[Message]:
    """An `attachment` in OpenAI's form, after the name by which a model can refer to it."""
    label = {"type": "text", "text": f"[File: {part['name']}]"}
    url = f"data:{part['media_type']};base64,{base64.b64encode(data).decode()}"
    if part["media_type"] == PDF:
        return [label, {"type": "file", "file": {"filename": part["name"], "file_data": url}}]
    detail = {"detail": part["detail"]} if "detail" in part else {}
    return [label, {"type": "image_url", "image_url": {"url": url, **detail}}]


def labelled(text: str) -> str | None:
    """The name in a label that `inline` wrote."""
    return label[1] if (label := re.fullmatch(r"\[File: (.+)\]", text)) else None


def for_model(messages: Sequence[Message], read: Callable[[str], bytes]) -> list[Message]:
    """Put in the data of as many files as one request can hold, from the newest back."""
    room, count = limits.MESSAGE_FILES_BYTES, 0

    def sent(part: Message) -> list[Message]:
        nonlocal room, count
        if part["type"] != PART:
            return [part]
        room, count = room - part["size"], count + 1
        if room < 0 or count > _MOST_SENT:
            return [{"type": "text", "text": f"[File: {part['name']}. Left out for lack of room.]"}]
        return inline(part, read(part["id"]))

    return [with_parts(message, sent) for message in reversed(messages)][::-1]


def check_history(text: bytes) -> None:
    """Only its files may take a history past the size of a request."""
    limits.check_size("messages", text, limits.HISTORY_BYTES)
    encoded = sum(match.end() - match.start() for match in re.finditer(_ENCODED_FILE, text))
    limits.check_bytes("messages, without files", len(text) - encoded, limits.REQUEST_BYTES)


def _recognised(data: bytes, patterns: dict[str, bytes]) -> str | None:
    opening = data[:_OPENING_BYTES]
    return next((kind for kind, start in patterns.items() if re.match(start, opening, re.S)), None)
