"""Files on their way into a run, and out to an app or a tool."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

from sayso.core import limits
from sayso.core.conversation.files import check_together, describe, id_of
from sayso.core.lease import LONGEST_INVOCATION
from sayso.core.values import Attachment, Origin, Result
from sayso.errors import BadRequest, NotFound, SaysoError, Unavailable
from sayso.steps.engine import Engine
from sayso.storage import files, keys
from sayso.storage.heads import Run
from sayso.tools.jobs import JobFile, ReturnedFile

if TYPE_CHECKING:
    from sayso.schema import FileView, NewFile, Upload


Checked = tuple[Attachment, bytes]


def take_in(engine: Engine, origin: Origin, given: Sequence["NewFile"]) -> tuple[Attachment, ...]:
    """Store the files of one message, or none if any is refused."""
    checked: list[Checked] = []
    for file in given:
        data = uploaded(engine, file.upload, origin) if file.upload else file.data or b""
        checked.append((describe(file.name, data, file.media_type), data))
        check_together([len(data) for _, data in checked])
    return keep(engine, origin, checked)


def keep(engine: Engine, origin: Origin, checked: Sequence[Checked]) -> tuple[Attachment, ...]:
    if not checked:
        return ()
    # If the run never comes to exist, or is deleted or erased meanwhile, this removes the files.
    engine.runs.arm(origin.id, engine.clock.now() + LONGEST_INVOCATION)
    return tuple(engine.in_parallel(lambda file: files.keep(engine.store, origin, *file), checked))


def uploaded(engine: Engine, upload: "Upload", origin: Origin | None = None) -> bytes:
    """A repeat of a request finds its upload gone, and the file in the run."""
    data = files.join_parts(engine.store, upload.id)
    if id_of(data) == upload.sha256:
        return data
    if kept := origin and files.find(engine.store, origin, upload.sha256):
        return kept
    problem = "lacks a part, or its sha256 is wrong" if data else "was never sent, or is used up"
    raise BadRequest("bad_upload", f"The upload {upload.id} {problem}. Upload it again.")


def clear(engine: Engine, uploads: Iterable["Upload"]) -> None:
    """Once their request is stored, so that erasing the run leaves no copy."""
    with suppress(Unavailable):  # The sweep removes what stays.
        engine.in_parallel(partial(files.remove_upload, engine.store), [u.id for u in uploads])


def for_app(engine: Engine, run: Run, id: str) -> "FileView":
    from sayso.schema import FILE_ID_PATTERN, FileView  # Of the functions, only `api` needs them.

    data = files.find(engine.store, run.origin, id) if re.fullmatch(FILE_ID_PATTERN, id) else None
    if data is None:
        raise NotFound("no_such_file", f"Run {run.origin.id} has no such file.")
    if engine.signed_url and len(data) > limits.INLINE_BYTES:
        key, file = keys.file(run.origin, id), describe("file", data)
        return FileView(url=engine.signed_url(key, file, timedelta(minutes=1)))
    return FileView(data=data)


def for_worker(engine: Engine, run: Run, until: datetime) -> Iterator[JobFile]:
    """A worker in another function has no right to the bucket, so it gets a URL for each file."""
    for file in run.state.files:
        if engine.signed_url:
            key, left = keys.file(run.origin, file.id), until - engine.clock.now()
            yield JobFile(file=file, url=engine.signed_url(key, file, left))
        else:
            yield JobFile(file=file, read=partial(files.read, engine.store, run.origin, file.id))


def added_to(
    result: Result, engine: Engine, origin: Origin, returned: Sequence[ReturnedFile]
) -> Result:
    """The tool has run, so a file that cannot be kept must not cost the call its result."""
    try:
        checked = [(describe(file.name, file.data), file.data) for file in returned]
        kept = tuple(files.keep(engine.store, origin, *file) for file in checked)
    except SaysoError as error:
        text = engine.runs.objects.whole_result(origin, result)
        return Result(text=f"{text}\n[Its files could not be stored: {error.code}.]")
    return result.model_copy(update={"files": kept})
