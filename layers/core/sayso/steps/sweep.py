"""The sweep runs each minute, and costs one read while it has nothing to do.

Each of its jobs walks through some folders a page at a time, and the next sweep goes on from where
this one stops.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from sayso.core.calls import checks
from sayso.core.lease import LONGEST_INVOCATION
from sayso.errors import NotFound, Unreadable
from sayso.steps.engine import Engine
from sayso.steps.indexing import index_run
from sayso.steps.manage import delete_if_ended
from sayso.steps.tidy import tidy
from sayso.storage import index, keys
from sayso.storage.index import Hint
from sayso.storage.indexer import Progress
from sayso.storage.ports import Listed

_PAGE = 200
_PATIENCE = timedelta(seconds=40)
_MAY_WAIT = (index.prefix(index.OPEN), index.prefix(index.WAITING), keys.WAITING)

logger = logging.getLogger(__name__)


def sweep(engine: Engine, retention: timedelta | None = None) -> None:
    jobs: list[_Job] = [_follow_deploy, _build, partial(_clear_out, retention)]
    _work(engine, engine.clock.now() + _PATIENCE, jobs)


def build_index(engine: Engine) -> None:
    """Finish the index now, however long it takes. A local folder does this when it is opened."""
    _work(engine, datetime.max.replace(tzinfo=UTC), [_build])


def _work(engine: Engine, stop_at: datetime, jobs: Sequence["_Job"]) -> None:
    stored, version = engine.runs.index.progress()
    progress = stored
    try:
        for job in jobs:
            progress = job(_Walker(engine, stop_at), progress)
    finally:
        if progress != stored:
            engine.store.put(keys.SWEEP, progress.model_dump_json().encode(), version)


@dataclass(frozen=True)
class _Walker:
    engine: Engine
    stop_at: datetime

    def walk(
        self,
        folders: Sequence[str],
        after: str | None,
        job: Callable[[Engine, Sequence[Listed]], None],
    ) -> str | None:
        """Returns the last key that was dealt with, or None once all have been."""
        if after is None:
            return None
        for folder in sorted(f for f in folders if f > after or after.startswith(f)):
            is_full = True
            while is_full:
                if self.engine.clock.now() >= self.stop_at:
                    return after
                page = self.engine.store.list(folder, after, _PAGE)
                job(self.engine, page)
                after, is_full = page[-1].key if page else after, len(page) == _PAGE
        return None


_Job = Callable[[_Walker, Progress], Progress]


def _follow_deploy(walker: _Walker, progress: Progress) -> Progress:
    """Have every waiting call checked against the agents as they are now."""
    deploy = walker.engine.deploy()
    after = progress.deploy_after if progress.deploy == deploy else ""
    after = walker.walk(_MAY_WAIT, after, partial(_each_run, _mark_outdated))
    return progress.model_copy(update={"deploy": deploy, "deploy_after": after})


def _build(walker: _Walker, progress: Progress) -> Progress:
    after = walker.walk([keys.RUNS], progress.build_after, partial(_each_run, index_run))
    return progress.model_copy(update={"build_after": after})


def _clear_out(retention: timedelta | None, walker: _Walker, progress: Progress) -> Progress:
    """Once a day, delete the runs that are past their retention, and tidy up."""
    now, began = walker.engine.clock.now(), progress.tidy_began
    if not progress.is_built:
        return progress
    if progress.tidy_after is None and (began is None or _day_of(now) > _day_of(began)):
        since = began and _day_of(began) - LONGEST_INVOCATION
        fresh = {"tidy_after": "", "tidy_began": now, "tidy_since": since}
        progress = progress.model_copy(update=fresh)

    def clear_out(engine: Engine, page: Sequence[Listed]) -> None:
        tidy(engine, page, progress.tidy_since)
        if retention:
            cutoff = now - retention
            old = [item for item in page if _started_before(item.key, cutoff)]
            _each_run(partial(delete_if_ended, before=cutoff), engine, old)

    folders = [keys.INDEX, keys.LEDGER, keys.SIGN_IN, keys.UPLOADS]
    after = walker.walk(folders, progress.tidy_after, clear_out)
    return progress.model_copy(update={"tidy_after": after})


def _day_of(time: datetime) -> datetime:
    """The latest midnight before which no function can still be writing."""
    return datetime.combine((time - LONGEST_INVOCATION).astimezone(UTC), datetime.min.time(), UTC)


def _started_before(key: str, time: datetime) -> bool:
    hint = Hint.parse(key)
    return bool(hint and hint.folder == index.RUNS and hint.place > index.newest_first(time))


def _each_run(
    step: Callable[[Engine, str], object], engine: Engine, page: Sequence[Listed]
) -> None:
    found = (h.run_id if (h := Hint.parse(key)) else keys.run_id_of(key) for key, _ in page)
    engine.in_parallel(partial(step, engine), dict.fromkeys(found))


def _mark_outdated(engine: Engine, run_id: str) -> None:
    mark = partial(checks.mark_outdated, deploy=engine.deploy())
    try:
        with suppress(NotFound):
            run = engine.runs.load(run_id)
            if engine.clock.now() >= run.frozen_until:  # Otherwise its wake-up does this.
                engine.runs.commit(run, mark)
    except Unreadable as error:
        logger.error("Left out of the sweep: %s", error)
