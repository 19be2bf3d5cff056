"""Taking the files out of an imported history, and putting them back into an exported one."""

import base64
from collections.abc import Callable, Iterable, Iterator

from sayso.core.conversation import files
from sayso.core.values import Attachment, Message
from sayso.errors import BadRequest
from sayso.formats.entries import Part
from sayso.formats.fields import refusal


class Extractor:
    def __init__(self) -> None:
        self.found: dict[Attachment, bytes] = {}

    def parts(self, parts: Iterable[Part], place: str) -> list[Part]:
        """A user's parts, with an `attachment` in the place of each file's data."""
        kept: list[Part] = []
        for part in parts:
            # An image has no field for its name, so an export writes that in the part before it.
            name = files.labelled(kept[-1].get("text", "")) if kept else None
            if not (attachment := self._extracted(part, name, place)):
                kept.append(part)
            elif name == attachment["name"]:
                kept[-1] = attachment
            else:
                kept.append(attachment)
        return kept

    def _extracted(self, part: Part, name: str | None, place: str) -> Part | None:
        """An image of another type stays in its message, since some models may take it."""
        match part:
            case {"image_url": dict(image)} if files.type_of(data := _data_in(image["url"])):
                detail = {"detail": image["detail"]} if "detail" in image else {}
                return self._keep(name, data, place) | detail
            case {"file": {"file_data": url, "filename": filename}}:
                return self._keep(filename or name, _data_in(url), place)
        return None

    def _keep(self, name: str | None, data: bytes, place: str) -> Part:
        ending, *_ = files.ENDINGS.get(files.type_of(data) or "", [""])
        try:
            file = files.describe(name or f"file-{len(self.found) + 1}{ending}", data)
        except BadRequest as error:
            raise refusal(place, error.message) from None
        self.found[file] = data
        return files.part_for(file)


def with_data(messages: Iterable[Message], read: Callable[[Part], bytes]) -> Iterator[Message]:
    def filled(part: Part) -> list[Part]:
        return files.inline(part, read(part)) if part["type"] == files.PART else [part]

    return (files.with_parts(message, filled) for message in messages)


def _data_in(url: str) -> bytes:
    """Nothing, for a link or for broken base64. A file's data may come without `data:`."""
    if url[:4].lower() == "http":
        return b""
    try:
        return base64.b64decode(url.rpartition(",")[2])
    except ValueError:
        return b""
