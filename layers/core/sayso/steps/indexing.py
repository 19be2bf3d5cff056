"""Putting a run into the index after the fact: one that 0.1 stored, or any during a rebuild."""

import logging
from dataclasses import replace

from sayso.core.values import union
from sayso.errors import NotFound, Unreadable
from sayso.steps.engine import Engine
from sayso.storage import index
from sayso.storage.heads import Run
from sayso.storage.index import Hint

logger = logging.getLogger(__name__)


def index_if_missing(engine: Engine, run: Run) -> Run:
    """During a deploy, a function of 0.1 can still write to a run that the sweep has passed."""
    if set(index.hints(run.state)) <= set(run.head.hints):
        return run
    _write_keys(engine, run)
    return _note_hints(engine, run)


def index_run(engine: Engine, run_id: str) -> bool:
    """False if the run is damaged, and so cannot be indexed whole."""
    try:
        run = engine.runs.load(run_id)
        is_whole = _write_keys(engine, run)
    except NotFound:
        return True
    except Unreadable as error:
        _note_unreadable(engine, run_id, error)
        return False
    _note_hints(engine, run)
    return is_whole


def _write_keys(engine: Engine, run: Run) -> bool:
    try:
        needed, is_whole = engine.runs.index.keys_of(run), True
    except Unreadable as error:
        _note_unreadable(engine, run.origin.id, error)
        needed, is_whole = tuple(index.hints(run.state)), False
    for key in needed:
        engine.runs.index.write(key)
    return is_whole


def _note_hints(engine: Engine, run: Run) -> Run:
    """List the hints in the head, so that they are removed when they go stale."""
    listed = union(run.head.hints, index.hints(run.state))
    # Those of a run that is done never do, so its head can stay as 0.1 wrote it.
    if run.state.ended == "done" or listed == run.head.hints:
        return run
    # After a conflict, the other writer has listed what the run now needs.
    return engine.runs.heads.put(replace(run, head=run.head.changed(hints=listed))) or run


def _note_unreadable(engine: Engine, run_id: str, error: Unreadable) -> None:
    """Nobody knows when such a run was active, so every period of the audit trail includes it."""
    logger.error("Left out of the index: %s", error)
    engine.runs.index.write(Hint(index.UNREADABLE, "-", run_id).key)
