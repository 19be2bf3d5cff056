"""Removing what nothing needs: hints for commits that never landed, and what has run out."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from sayso.core.lease import LONGEST_INVOCATION
from sayso.core.state import State
from sayso.errors import NotFound, Unreadable
from sayso.steps.engine import Engine
from sayso.steps.indexing import index_run
from sayso.storage import index, keys
from sayso.storage.index import Hint
from sayso.storage.ports import Listed

_LIVES = {keys.SIGN_IN: timedelta(days=1), keys.UPLOADS: timedelta(hours=1)}
_OF_A_STATUS = (index.OPEN, "failed", "cancelled")
_ALWAYS_CHECKED = (*_OF_A_STATUS, index.WAITING, index.UNREADABLE)


def tidy(engine: Engine, page: Sequence[Listed], checked_until: datetime | None) -> None:
    """A hint that lasts as long as its run is skipped if an earlier tidying has checked it."""
    books, expired, hints = [], [], defaultdict[str, list[Hint]](list)
    for key, modified in page:
        # A younger hint may still be waiting for its commit.
        if modified + LONGEST_INVOCATION > engine.clock.now():
            continue
        is_new = checked_until is None or modified >= checked_until
        if key.startswith(keys.LEDGER):
            books.append(key.removeprefix(keys.LEDGER))
        elif life := _LIVES.get(key[: key.find("/") + 1]):
            expired += [key] if modified + life <= engine.clock.now() else []
        elif (hint := Hint.parse(key)) and (is_new or hint.folder in _ALWAYS_CHECKED):
            hints[hint.run_id].append(hint)
    engine.in_parallel(engine.runs.ledger.remove_if_run_out, books)
    engine.in_parallel(engine.store.delete, expired)
    engine.in_parallel(partial(_remove_orphans, engine), hints.values())


def _remove_orphans(engine: Engine, hints: list[Hint]) -> None:
    with suppress(Unreadable, NotFound):  # A damaged run may yet be restored.
        for hint in _orphans(engine, hints):
            engine.store.delete(hint.key)


def _orphans(engine: Engine, hints: list[Hint]) -> list[Hint]:
    run = engine.runs.find(hints[0].run_id)
    if run is None or run.state.deleted:
        return hints
    needed = {*run.head.hints, *index.hints(run.state)}
    if any(index.is_mark(hint.key) and hint.key not in needed for hint in hints):
        needed.update(engine.runs.index.keys_of(run))

    def is_orphan(hint: Hint) -> bool:
        if hint.folder == index.UNREADABLE:
            return index_run(engine, hint.run_id)
        may_come = hint.is_of(run.origin) and _may_yet_be_needed(
            hint, run.state, engine.clock.now()
        )
        return not (may_come or hint.key in needed)

    return list(filter(is_orphan, hints))


def _may_yet_be_needed(hint: Hint, run: State, now: datetime) -> bool:
    """A commit that finds its hint already there relies on it, so such a one has to stay."""
    if hint.folder in (index.ACTIVE, index.ASKED):
        return hint.place >= index.day(now - LONGEST_INVOCATION)
    if hint.folder == index.WAITING:
        return int(hint.serial) >= run.seq
    if hint.folder in _OF_A_STATUS:
        has_passed = run.ended == "done" or (run.ended and hint.folder == index.OPEN)
        return int(hint.serial) >= run.reopenings + bool(has_passed)
    return False
