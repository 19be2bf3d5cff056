"""Files on the wire. Lambda takes and returns 6 MB at most, so large ones travel another way."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, StringConstraints, model_validator
from pydantic_core import PydanticCustomError

from sayso.core import limits
from sayso.core.values import Base64, Frozen

FILE_ID_PATTERN = r"^[0-9a-f]{64}$"

_UploadId = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{16,128}$")]
_MOST_PARTS = -(-limits.HISTORY_BYTES // limits.INLINE_BYTES)


class UploadPart(Frozen):
    id: _UploadId
    """Random, and the same for every part of one upload."""

    part: Annotated[int, Field(ge=0, lt=_MOST_PARTS, strict=True)]
    data: Base64
    """Up to 3 MiB."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        limits.check_size("data", self.data, limits.INLINE_BYTES)
        return self


class Upload(Frozen):
    """What was sent in parts to `POST /uploads`. It serves one request, within an hour."""

    id: _UploadId
    sha256: Annotated[str, StringConstraints(pattern=FILE_ID_PATTERN)]
    """Of the whole, in hex."""


class NewFile(Frozen):
    name: Annotated[str, StringConstraints(max_length=4096)]
    media_type: Annotated[str, StringConstraints(max_length=255)] | None = None
    """Sayso goes by the content, and uses this only to explain a refusal."""

    data: Base64 | None = None
    upload: Upload | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.data is None) == (self.upload is None):
            raise PydanticCustomError("invalid_request", "give either `data` or `upload`")
        return self


class FileView(Frozen):
    """It has one of the two."""

    model_config = ConfigDict(extra="ignore")

    data: Base64 | None = None
    url: str | None = None
    """Where to get a large file within a minute, with no credentials."""
