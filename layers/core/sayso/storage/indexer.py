"""Writing, listing and removing the keys that `index` names."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import ValidationError

from sayso.core.values import Frozen, union
from sayso.storage import index, keys
from sayso.storage.archive import Archive
from sayso.storage.heads import Run
from sayso.storage.index import Hint
from sayso.storage.ports import InParallel, Store

MOST_LISTED = 1000
"""What S3 gives in one request."""

logger = logging.getLogger(__name__)


class Progress(Frozen):
    """How far the sweep is with each of its jobs. A job's cursor is None once it is finished."""

    deploy: str | None = None
    deploy_after: str | None = ""
    build_after: str | None = ""
    tidy_after: str | None = None
    tidy_began: datetime | None = None
    tidy_since: datetime | None = None
    """Hints that were written before this have been checked by an earlier tidying."""

    @property
    def is_built(self) -> bool:
        return self.build_after is None


@dataclass(frozen=True)
class Indexer:
    store: Store
    archive: Archive
    in_parallel: InParallel

    def progress(self) -> tuple[Progress, str | None]:
        """With its version. Every job is safe to repeat, so a damaged record starts them again."""
        stored = self.store.get(keys.SWEEP)
        if stored is None:
            return Progress(), None
        try:
            return Progress.model_validate_json(stored.body), stored.version
        except ValidationError:
            logger.error("%s is damaged, so the sweep starts again.", keys.SWEEP)
            return Progress(), stored.version

    def listed(self, folder: str, after: str = "", first: int = MOST_LISTED) -> Iterator[Hint]:
        """A folder's hints, fetched only as far as they are read, `first` of them to begin with."""
        prefix, limit = index.prefix(folder), first
        after = after and prefix + after
        while True:
            page = self.store.list(prefix, after, limit)
            yield from filter(None, (Hint.parse(item.key) for item in page))
            if len(page) < limit:
                return
            after, limit = page[-1].key, MOST_LISTED

    def on_days(self, folder: str, days: Iterable[str], after: str, limit: int) -> list[list[Hint]]:
        """For each day, the first marks whose keys go on past `after`."""

        def on(day: str) -> list[Hint]:
            prefix = f"{index.prefix(folder)}{day}/"
            page = self.store.list(prefix, after and prefix + after, limit)
            return list(filter(None, (Hint.parse(item.key) for item in page)))

        return self.in_parallel(on, days)

    def write(self, key: str) -> None:
        """A conflict nearly always means that the key exists, but S3 also reports an overlap so.

        The other put may then fail, so a second try makes sure.
        """
        _ = self.store.put(key, b"", None) or self.store.put(key, b"", None)

    def remove(self, hints: Iterable[str]) -> None:
        self.in_parallel(self.store.delete, hints)

    def drop_stale(self, run: Run) -> Run:
        """The run's next write stores the shorter list."""
        stale = set(index.stale(run.head.hints, run.state))
        self.remove(sorted(stale))
        kept = tuple(key for key in run.head.hints if key not in stale)
        return replace(run, head=run.head.model_copy(update={"hints": kept}))

    def keys_of(self, run: Run) -> tuple[str, ...]:
        """Every key that a run calls for. This reads its whole history."""
        commits = self.archive.commits(run.head, since=0)
        marks = (key for commit in commits for key in index.marks(run.origin, commit))
        return union(tuple(index.hints(run.state)), marks)
