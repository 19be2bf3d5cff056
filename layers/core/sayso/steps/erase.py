"""Erasing a person's runs: each is replaced by one that holds only who decided what, and when.

The replacement is a new incarnation, so every link, token and late write of the old run finds
nothing, just as after a deletion. It is built from a list of what may stay, so nothing that a later
version adds to a run can survive by oversight.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from sayso.core import events as e
from sayso.core import inputs
from sayso.core.checkpoint import Checkpoint
from sayso.core.lease import LONGEST_INVOCATION
from sayso.core.state import State
from sayso.core.values import Origin, union
from sayso.errors import Conflict, NotFound, Unreadable
from sayso.schema import Erase, ErasurePage, SkippedRun
from sayso.steps import manage
from sayso.steps.engine import Engine
from sayso.steps.standing import erase_standing
from sayso.storage import index, keys
from sayso.storage.blobs import keys_under
from sayso.storage.head import Head
from sayso.storage.heads import Run

ERASED = "(erased)"
"""The requester of an erased run."""

_RUNS_PER_PAGE = 25
_MOST_COMMITS_IN_A_HEAD = 20

KeptTrail = Callable[[Run], Sequence[e.Commit]]
"""Gives the part of a run's audit trail that stays."""


def erase_requester(engine: Engine, request: Erase, by: str, kept: KeptTrail) -> ErasurePage:
    indexer = engine.runs.index
    if not indexer.progress()[0].is_built:
        problem = "The index is being built, so some runs could be missed. Try again later."
        raise Conflict("not_indexed", problem)
    folder = index.folder_of("requester", request.requester)
    listed = indexer.listed(folder, index.past(request.cursor), _RUNS_PER_PAGE)
    hints = list(islice(listed, _RUNS_PER_PAGE))

    def attempt(run_id: str) -> Sequence[str | SkippedRun]:
        try:
            run = engine.runs.load(run_id)
            # A sub-agent that is still at work goes with its parent, which is listed after it.
            if run.origin.requester != request.requester or manage.waiting_parent(
                engine, run.origin
            ):
                return []
            return _erase(engine, run, by, kept)
        except NotFound:
            return []
        except (Conflict, Unreadable) as error:
            return [SkippedRun(run_id=run_id, code=error.code, message=error.message)]

    each = engine.in_parallel(attempt, dict.fromkeys(hint.run_id for hint in hints))
    outcomes = [outcome for some in each for outcome in some]
    is_last = len(hints) < _RUNS_PER_PAGE
    if is_last:  # Only now, since a run that was still open could have given one.
        erase_standing(engine, request.requester, by)
    return ErasurePage(
        erased=list(dict.fromkeys(id for id in outcomes if isinstance(id, str))),
        skipped=[run for run in outcomes if isinstance(run, SkippedRun)],
        next=None if is_last else hints[-1].position,
    )


def remove_remains(engine: Engine, run: Run) -> None:
    """Remove all of the run that an erased one replaced. Its wake-up repeats this."""
    run_id, own = run.origin.id, keys.data(run.origin)
    stored = [key for folder in keys.folders(run_id) for key in keys_under(engine.store, folder)]
    if engine.runs.load(run_id).continues(run.origin):  # Or they may be a newer run's.
        engine.in_parallel(engine.store.delete, [key for key in stored if not key.startswith(own)])
    if engine.versions:
        engine.versions.forget(keys.head(run_id))
    last_write = run.state.now + LONGEST_INVOCATION
    if engine.clock.now() < last_write:  # A function that was at work may yet store something.
        engine.runs.arm(run_id, last_write)


def _erase(engine: Engine, run: Run, by: str, kept: KeptTrail) -> list[str]:
    """Returns the ids of the run and of its sub-agents' runs."""
    erased, origin = [], _anonymous(engine, run.origin)
    for is_retry in engine.runs.tries():
        run = engine.runs.load(run.origin.id) if is_retry else run
        if run.state.erased:
            break
        manage.check_family_deletable(engine, run)
        run = engine.runs.accept(run, partial(_stop, by=by)).run
        for child in manage.children(engine, run.origin):
            with suppress(NotFound):
                erased += [] if child.state.deleted else _erase(engine, child, by, kept)
        if stored := _replace(engine, run, _replacement(engine, run, origin, by, kept(run))):
            run = stored
            break
    remove_remains(engine, engine.runs.index.drop_stale(run))
    return [*erased, run.origin.id]


def _stop(run: State, by: str) -> None:
    inputs.check_deletable(run)
    if not run.ended:
        inputs.cancel(run, by)


def _anonymous(engine: Engine, old: Origin) -> Origin:
    return Origin(
        id=old.id,
        incarnation=engine.runs.token(20),
        agent=old.agent,
        requester=ERASED,
        context={},
        request=ERASED,  # No request has this fingerprint, so none can start the run again.
        started_at=old.started_at,
    )


def _replacement(
    engine: Engine, old: Run, origin: Origin, by: str, trail: Sequence[e.Commit]
) -> Run:
    assert old.state.ended
    erasure = e.RunErased(by=by, status=old.state.ended)
    last = e.Commit(id=engine.runs.token(12), at=engine.clock.now(), events=(erasure,))
    head = Head(
        origin=origin,
        revision=old.head.revision + 1,
        published=len(trail) + 1,
        checkpoint=Checkpoint(usage=old.state.usage),
        commits=(*trail, last),
    )
    if len(trail) > _MOST_COMMITS_IN_A_HEAD:
        head = engine.runs.archive.move(head, len(trail))
    return replace(old, head=head, state=head.fold())


def _replace(engine: Engine, old: Run, new: Run) -> Run | None:
    """The new head lists the old run's keys, so that its wake-up can finish the job."""
    indexer = engine.runs.index
    engine.runs.arm(new.origin.id, engine.clock.now() + engine.timing.pace)
    engine.in_parallel(indexer.write, indexer.keys_of(new))
    hints = union(old.head.hints, [*indexer.keys_of(old), *index.hints(new.state)])
    return engine.runs.heads.put(replace(new, head=new.head.changed(hints=hints)))
