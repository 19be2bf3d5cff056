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
    is_indexed = set(index.hints(run.state)) <= set(run.head.hints)
    return run if is_indexed else _index(engine, run)


def index_run(engine: Engine, run_id: str) -> None:
    try:
        _index(engine, engine.runs.load(run_id))
    except NotFound:
        pass
    except Unreadable as error:
        _note_unreadable(engine, run_id, error)


def _index(engine: Engine, run: Run) -> Run:
    indexer, needed = engine.runs.index, index.hints(run.state)
    try:
        written = indexer.keys_of(run)
    except Unreadable as error:
        _note_unreadable(engine, run.origin.id, error)
        written = tuple(needed)
    for key in written:
        indexer.write(key)
    # The hints of a run that is done never go stale, so its head can stay as 0.1 wrote it.
    if run.state.ended == "done" or set(needed) <= set(run.head.hints):
        return run
    noted = replace(run, head=run.head.changed(hints=union(run.head.hints, needed)))
    return engine.runs.heads.put(noted) or run  # Whoever wrote first has listed their own.


def _note_unreadable(engine: Engine, run_id: str, error: Unreadable) -> None:
    """Nobody knows when such a run was active, so every period of the audit trail includes it."""
    logger.error("Left out of the index: %s", error)
    engine.runs.index.write(Hint(index.UNREADABLE, "-", run_id).key)
