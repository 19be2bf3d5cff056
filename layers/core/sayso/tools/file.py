"""An image or a PDF, as an app sends it and as a tool reads or returns it."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from sayso.core import limits
from sayso.core.conversation import files
from sayso.core.values import Attachment
from sayso.errors import Unavailable

_TRIES = 3
_SECONDS_OF_SILENCE = 10


class File:
    """A PNG, JPEG, GIF, WebP or PDF. Sayso goes by its content, whatever `media_type` says."""

    def __init__(self, name: str, media_type: str, data: bytes) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"A File's data is bytes, not {type(data).__name__}. Try File.read.")
        self.name, self.media_type, self._data = os.fspath(name), media_type, bytes(data)

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "File":
        """Raises if the file is too large, or of a type that Sayso does not take."""
        import mimetypes

        path = Path(path)
        limits.check_bytes(f"The file {path.name!r}", path.stat().st_size, limits.FILE_BYTES)
        data = path.read_bytes()
        described = files.describe(path.name, data, mimetypes.guess_type(path.name)[0])
        return File(described.name, described.media_type, data)

    @property
    def data(self) -> bytes:
        return self._data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and (self.name, self.data) == (other.name, other.data)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"File({self.name!r}, {self.media_type!r})"


class StoredFile(File):
    """One of a run's files. Its data is fetched when it is first read."""

    def __init__(self, attachment: Attachment, fetch: Callable[[], bytes]) -> None:
        super().__init__(attachment.name, attachment.media_type, b"")
        self._fetch = fetch

    @cached_property
    def data(self) -> bytes:
        return self._fetch()


class OutOfReach(Sequence[File]):
    """`call.files` where there are none to hand. As an empty list, it could let a call pass."""

    def __len__(self) -> NoReturn:
        raise TypeError("Only a tool, a preview or an `approvers` function can read call.files.")

    def __getitem__(self, _index: object) -> NoReturn:
        self.__len__()


def download(url: str, id: str) -> bytes:
    """From a signed URL, which is a secret and so stays out of every error and log."""
    from http.client import HTTPException
    from urllib.request import urlopen

    for _ in range(_TRIES):
        try:
            with urlopen(url, timeout=_SECONDS_OF_SILENCE) as reply:
                data: bytes = reply.read(limits.FILE_BYTES + 1)
        except (OSError, HTTPException) as error:
            problem = str(error)
            continue
        if files.id_of(data) == id:
            return data
        problem = "its content is not what was stored"
    raise Unavailable("file_unavailable", f"A file could not be fetched from S3: {problem}.")
