"""Turning hints into a page of what the runs confirm, with bounded work."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice, pairwise
from typing import Generic, TypeVar

from sayso.schema import ID_PATTERN
from sayso.steps.engine import Engine
from sayso.storage import keys
from sayso.storage.heads import Run
from sayso.storage.index import Hint
from sayso.storage.indexer import MOST_LISTED
from sayso.views.runs import readable

_Item = TypeVar("_Item")

PAGE = 50
# A page that few runs match ends early, with a cursor, after this much work.
_MOST_LOADS = 150
_MOST_HINTS = 3 * MOST_LISTED
_FEWEST_LOADS = 32
_ID = ID_PATTERN.strip("^$")
_HEAD_NAME = re.compile(rf"{_ID}\.json")


@dataclass(frozen=True)
class Page(Generic[_Item]):
    """One that has a `next` can be short, or even empty."""

    items: list[_Item]
    next: str | None
    is_complete: bool = True
    """False if something is left out that no cursor leads to."""


def collect(
    engine: Engine,
    hints: Iterable[Hint],
    may_match: Callable[[Hint], bool],
    check: Callable[[Hint, Run], _Item | None],
) -> Page[_Item]:
    """Load the runs of the likely hints, many at a time, until a page is full."""
    groups = (list(same) for _, same in groupby(hints, key=lambda hint: hint.position))
    found: list[_Item] = []
    loaded: dict[str, Run | None] = {}
    batch: list[Hint] = []

    def check_loaded(hint: Hint) -> _Item | None:
        run = loaded[hint.run_id]
        return check(hint, run) if run and hint.is_of(run.origin) else None

    for seen, (same, is_last) in enumerate(_with_end(groups), 1):
        batch += islice(filter(may_match, same), 1)
        is_at_limit = seen >= _MOST_HINTS
        if not (is_last or is_at_limit or len(batch) >= max(PAGE - len(found), _FEWEST_LOADS)):
            continue
        ids = list(dict.fromkeys(hint.run_id for hint in batch if hint.run_id not in loaded))
        loaded |= zip(ids, engine.in_parallel(partial(readable, engine), ids), strict=True)
        for hint, item in zip(batch, engine.in_parallel(check_loaded, batch), strict=True):
            found += [item] if item else []
            if len(found) == PAGE:
                return Page(found, None if is_last and hint is batch[-1] else hint.position)
        if not is_last and (is_at_limit or len(loaded) >= _MOST_LOADS):
            return Page(found, same[0].position)
        batch = []
    return Page(found, None)


def _with_end(items: Iterable[_Item]) -> Iterator[tuple[_Item, bool]]:
    """Each item, and whether it is the last."""
    return ((item, later is None) for item, later in pairwise(chain(items, [None])) if item)


def scan(engine: Engine, cursor: str | None, is_match: Callable[[Run], bool]) -> Page[Run]:
    listed = engine.store.list(keys.RUNS, keys.RUNS + cursor if cursor else "", PAGE + 1)
    ids = [keys.run_id_of(item.key) for item in listed[:PAGE]]
    loaded = filter(None, engine.in_parallel(partial(readable, engine), ids))
    last = listed[PAGE - 1].key.removeprefix(keys.RUNS) if len(listed) > PAGE else None
    return Page(list(filter(is_match, loaded)), last)


def is_scanning(cursor: str) -> bool:
    return bool(_HEAD_NAME.fullmatch(cursor))
