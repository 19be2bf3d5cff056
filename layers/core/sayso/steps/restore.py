"""Bringing a damaged run back from the versions that the store keeps."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from sayso.core import restoration
from sayso.core.conversation.files import id_of
from sayso.core.events import Commit
from sayso.core.values import Frozen, Origin, blob_name
from sayso.errors import Conflict, NotFound, Unreadable, no_such_run
from sayso.steps import manage, subagents
from sayso.steps.engine import Engine
from sayso.storage import keys
from sayso.storage.heads import Run
from sayso.storage.ports import Stored, Versions


class Restored(Frozen):
    status: str
    objects: int
    """How many objects of its history were put back. That loses nothing."""

    went_back: bool
    """Whether the run now goes on from an earlier version."""

    may_have_run: tuple[str, ...] = ()


def restore(engine: Engine, versions: Versions, run_id: str, by: str) -> Restored:
    run, later_writes = _last_readable(engine, versions, run_id)
    if run.state.deleted and run.version is None:  # 0.1 deletes a run and leaves its versions.
        raise no_such_run(run_id)
    objects = _mend_objects(engine, versions, run.origin)
    if later_writes is not None:
        run = _go_back(engine, run, later_writes, by)
    elif not objects:
        raise Conflict("not_damaged", f"Run {run_id} has nothing that a version could restore.")
    return Restored(
        status=run.state.status,
        objects=objects,
        went_back=later_writes is not None,
        may_have_run=tuple(
            f"{call.id} ({call.tool})"
            for call in run.state.calls.values()
            if call.error == restoration.RESTORED
        ),
    )


def _last_readable(engine: Engine, versions: Versions, run_id: str) -> tuple[Run, int | None]:
    """The newest version that reads, and how many came after it. None if it is the current one."""
    current = engine.store.get(keys.head(run_id))
    if current and (run := _read(engine, run_id, current)):
        return run, None
    for later_writes, body in enumerate(versions.versions(keys.head(run_id))):
        if run := _read(engine, run_id, Stored(body, version="")):
            return replace(run, version=current and current.version), later_writes
    raise NotFound("no_version", f"No readable version of run {run_id} is kept.")


def _read(engine: Engine, run_id: str, stored: Stored) -> Run | None:
    try:
        return engine.runs.heads.read(run_id, stored)
    except Unreadable as error:
        if error.code == "newer_format":  # It is whole, and this code is too old.
            raise
        return None


def _mend_objects(engine: Engine, versions: Versions, origin: Origin) -> int:
    """An object is named by its content, so its name tells which version is the true one."""
    mended = 0
    for key in sorted({*versions.replaced(keys.data(origin))} - {keys.draft(origin)}):
        current, past = engine.store.get(key), versions.versions(key)
        true = next((body for body in past if key in _keys_for(origin, body)), None)
        if true is not None and not (current and current.body == true):
            mended += bool(engine.store.put(key, true, current and current.version))
    return mended


def _keys_for(origin: Origin, body: bytes) -> tuple[str, str]:
    return keys.data(origin) + blob_name(body), keys.file(origin, id_of(body))


def _go_back(engine: Engine, run: Run, later_writes: int, by: str) -> Run:
    # This includes the sub-agents that only the lost versions knew of.
    for child in manage.children(engine, run.origin):
        with suppress(NotFound):
            manage.cancel(engine, child.origin.id, subagents.caller(run.origin.id))
    for hint in run.head.hints:  # A wake-up may have removed it since.
        engine.runs.index.write(hint)
    # Leases and the ids of calls count commits. An empty commit takes the place of each that may
    # be lost, so that no new call gets a lost one's idempotency key, links or result.
    blank = partial(Commit, at=run.state.now, events=())
    blanks = (blank(id=engine.runs.token(12)) for _ in range(later_writes))
    head = run.head.changed(commits=(*run.head.commits, *blanks), watched_until=None)
    padded = replace(run, head=head, state=head.fold())
    return engine.runs.accept(padded, partial(restoration.restore, by=by)).run
