"""Sending and fetching files, in as many requests as their size takes."""

import secrets
from collections.abc import Iterable

from sayso.client.connection import Connection, encode
from sayso.core import limits
from sayso.core.conversation.files import check_history, check_together, describe, id_of
from sayso.schema import NewFile, Upload, UploadPart
from sayso.tools.file import File


def attach(connection: Connection, files: Iterable[File], room: int) -> list[NewFile] | None:
    """The `files` of a request. They go inside it if they fit in `room`, and else ahead of it."""
    files = list(files)
    for file in files:
        if not isinstance(file, File):
            raise TypeError(f"files: expected a File, not {type(file).__name__}. Try File.read.")
        describe(file.name, file.data, file.media_type)
    check_together(sizes := [len(file.data) for file in files])
    if sum(sizes) <= room:
        return [NewFile(name=file.name, data=file.data) for file in files] or None
    return [NewFile(name=file.name, upload=upload(connection, file.data)) for file in files]


def history(connection: Connection, messages: object) -> dict[str, object]:
    """The field of a request that holds a history. Its files can make it too large to go inside."""
    if len(text := encode(messages)) <= limits.INLINE_BYTES:
        return {} if messages is None else {"messages": messages}
    check_history(text)
    return {"messages_upload": upload(connection, text)}


def upload(connection: Connection, data: bytes) -> Upload:
    id, size = secrets.token_hex(16), limits.INLINE_BYTES
    for number, start in enumerate(range(0, len(data), size)):
        part = UploadPart(id=id, part=number, data=data[start : start + size])
        connection.request("POST", "/uploads", part)
    return Upload(id=id, sha256=id_of(data))
