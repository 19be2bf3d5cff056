"""The audit trail: the commits themselves, retold a bounded page at a time. Nothing here writes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sayso.core import limits
from sayso.core.checkpoint import Checkpoint
from sayso.core.events import Commit
from sayso.core.masking import mask
from sayso.core.state import State
from sayso.errors import Unreadable, bad_cursor, no_such_run
from sayso.schema import AuditEntry, AuditPage
from sayso.steps.engine import Engine
from sayso.storage import index, keys
from sayso.storage.heads import Run
from sayso.views.trail import Fact, retell

_ENTRIES_PER_PAGE = 500
_BYTES_PER_PAGE = 2**20
_RESULT_BYTES = 16 * 2**10
_KEYS_PER_LISTING = 1000
_HINTS_PER_LISTING = 200
_LOADS_AT_ONCE = 32
_MOST_DAYS = 370
# The unit of work is folding one commit. A request to the store costs `_REQUEST` units.
_WORK_PER_PAGE = 10_000
_REQUEST = 50
# How far a writer's clock can be from the store's. Beyond this, S3 refuses the request.
_CLOCK_SKEW = timedelta(minutes=15)
_CURSOR = re.compile(r"(?:([0-9]{1,9})\.([0-9]{1,9})|past)\.(.{1,1000})")


@dataclass(frozen=True)
class Period:
    """From `since`, up to but not including `until`."""

    since: datetime | None = None
    until: datetime | None = None

    def holds(self, time: datetime) -> bool:
        return (self.since or time) <= time and not (self.until and self.until <= time)


class _Place(NamedTuple):
    """In one run's trail: a commit, and how many of its entries have been given."""

    seq: int = 0
    given: int = 0


class _Listing(NamedTuple):
    run_ids: list[str]
    end: str | None
    """The id that the next listing goes on from, if there is one."""


class _Step(NamedTuple):
    """An entry or some work done, and the cursor that goes on from there."""

    cursor: str
    work: int
    entry: AuditEntry | None = None


def run_trail(engine: Engine, run_id: str, period: Period, cursor: str | None) -> AuditPage:
    name, place = _read_cursor(cursor) if cursor else (_name(run_id), _Place())
    if name != _name(run_id) or place is None:
        raise bad_cursor()
    try:
        run = engine.runs.find(run_id)
    except Unreadable as error:
        return AuditPage(entries=[_unreadable(run_id, engine.clock.now(), error)], next=None)
    if run is None or run.state.deleted:
        raise no_such_run(run_id)
    return _page(_steps(engine, run, period, place))


def whole_trail(engine: Engine, period: Period, cursor: str | None) -> AuditPage:
    """Run by run, in the order of their ids."""
    return _page(_steps_of_all(engine, period, *(_read_cursor(cursor) if cursor else ("", None))))


def _page(steps: Iterator[_Step]) -> AuditPage:
    entries, size, work = [], 0, 0
    for step in steps:
        work += step.work
        if step.entry:
            entries.append(step.entry)
            size += len(step.entry.model_dump_json().encode())
        if len(entries) >= _ENTRIES_PER_PAGE or size >= _BYTES_PER_PAGE or work >= _WORK_PER_PAGE:
            return AuditPage(entries=entries, next=step.cursor)
    return AuditPage(entries=entries, next=None)


def _steps_of_all(
    engine: Engine, period: Period, name: str, place: _Place | None
) -> Iterator[_Step]:
    last = name.removesuffix(".json")
    if place:
        yield from _steps_in(engine, [last], period, place)
    days = _days_to_list(engine, period)
    listings = _stored(engine, period, last) if days is None else _active(engine, days, last)
    for run_ids, end in listings:
        for n in range(0, len(run_ids), _LOADS_AT_ONCE):
            yield from _steps_in(engine, run_ids[n : n + _LOADS_AT_ONCE], period, _Place())
        if end:
            yield _Step(f"past.{_name(end)}", 10 * _REQUEST)


def _days_to_list(engine: Engine, period: Period) -> list[str] | None:
    """None if the index cannot answer yet, or listing the runs themselves is as good."""
    if period == Period() or not engine.runs.index.progress()[0].is_built:
        return None
    oldest = next(engine.runs.index.listed(index.ACTIVE, first=1), None)
    if oldest is None:
        return []
    began = datetime.fromisoformat(oldest.place).replace(tzinfo=UTC)
    since = max(period.since or began, began)
    until = period.until or max(engine.clock.now(), began) + _CLOCK_SKEW
    if since >= until:
        return []
    first, last = (time.astimezone(UTC).date() for time in (since, until - timedelta.resolution))
    count = (last - first).days + 1
    return [str(first + timedelta(days=n)) for n in range(count)] if count <= _MOST_DAYS else None


def _active(engine: Engine, days: list[str], last: str) -> Iterator[_Listing]:
    """The runs that were written to on those days, and the unreadable ones, which may have been."""
    indexer = engine.runs.index
    unreadable = {hint.run_id for hint in indexer.listed(index.UNREADABLE)}
    while True:
        listings = indexer.on_days(index.ACTIVE, days, last and f"{last}/~", _HINTS_PER_LISTING)
        # A full listing says nothing of the ids after its last.
        ends = (hints[-1].run_id for hints in listings if len(hints) == _HINTS_PER_LISTING)
        end = min(ends, key=_index_order, default=None)
        ids = unreadable.union(hint.run_id for hints in listings for hint in hints)
        low, high = _index_order(last), _index_order(end or "~")
        ids = {id for id in ids if low < _index_order(id) <= high}
        yield _Listing(sorted(ids, key=_index_order), end)
        if end is None:
            return
        last = end


def _index_order(run_id: str) -> str:
    """Ids sort in the index with the slash that follows them."""
    return f"{run_id}/"


def _stored(engine: Engine, period: Period, last: str) -> Iterator[_Listing]:
    while True:
        listed = engine.store.list(keys.RUNS, last and keys.head(last), _KEYS_PER_LISTING)
        end = keys.run_id_of(listed[-1].key) if len(listed) == _KEYS_PER_LISTING else None
        recent = (key for key, at in listed if at + _CLOCK_SKEW >= (period.since or at))
        yield _Listing(list(map(keys.run_id_of, recent)), end)
        if end is None:
            return
        last = end


def _steps_in(engine: Engine, run_ids: list[str], period: Period, place: _Place) -> Iterator[_Step]:
    def load(run_id: str) -> Run | Unreadable | None:
        try:
            return engine.runs.find(run_id)
        except Unreadable as error:
            return error

    for run_id, run in zip(run_ids, engine.in_parallel(load, run_ids), strict=True):
        gap = _unreadable(run_id, engine.clock.now(), run) if isinstance(run, Unreadable) else None
        if isinstance(run, Run) and not run.state.deleted:
            yield from _steps(engine, run, period, place)
        yield _Step(f"past.{_name(run_id)}", _REQUEST, gap)


def _steps(engine: Engine, run: Run, period: Period, place: _Place) -> Iterator[_Step]:
    if period.since and place == _Place():
        with suppress(Unreadable):  # The gap is reported below.
            place = _Place(engine.runs.archive.seq_before(run.head, period.since))
    while place.seq < run.state.seq:
        try:
            start, commits = engine.runs.archive.stretch(run.head, place.seq)
        except Unreadable as error:
            place = _Place(run.head.checkpoint.seq)
            gap = _unreadable(run.origin.id, run.state.now, error)
            yield _Step(_cursor(run, place), _REQUEST, gap)
            continue
        for after, at, fact in _facts(run, start, commits):
            if after > place and period.holds(at):
                work = _REQUEST if fact.result and fact.result.blob else 0
                yield _Step(_cursor(run, after), work, _entry(engine, run, at, fact))
        place = _Place(start.seq + len(commits))
        if place.seq < run.state.seq:
            yield _Step(_cursor(run, place), 2 * _REQUEST + len(commits))


def _facts(
    run: Run, start: Checkpoint, commits: Sequence[Commit]
) -> Iterator[tuple[_Place, datetime, Fact]]:
    state = State.fold(run.origin, replace(start, secrets=run.state.secrets), ())
    for seq, commit in enumerate(commits, start.seq):
        for given, fact in enumerate(retell(state, commit), 1):
            yield _Place(seq, given), commit.at, fact


def _entry(engine: Engine, run: Run, at: datetime, fact: Fact) -> AuditEntry:
    try:
        result = fact.result and engine.runs.objects.whole_result(run.origin, fact.result)
    except Unreadable as error:
        result = f"[{error.message}]"
    shown = {"result": result and limits.cut(mask(result, run.state.secrets), _RESULT_BYTES)}
    place = {"at": at, "run_id": run.origin.id, "agent": run.origin.agent}
    return AuditEntry.model_validate(vars(fact) | place | shown)


def _unreadable(run_id: str, at: datetime, error: Unreadable) -> AuditEntry:
    detail = f"{error.message} Entries of this run are missing here."
    return AuditEntry(at=at, run_id=run_id, event="unreadable", detail=detail)


def _name(run_id: str) -> str:
    return keys.head(run_id).removeprefix(keys.RUNS)


def _cursor(run: Run, place: _Place) -> str:
    return f"{place.seq}.{place.given}.{_name(run.origin.id)}"


def _read_cursor(cursor: str) -> tuple[str, _Place | None]:
    """The name of a run's object, and the place to go on from unless that run is finished with."""
    if not (match := _CURSOR.fullmatch(cursor)):
        raise bad_cursor()
    return match[3], _Place(int(match[1]), int(match[2])) if match[1] else None
