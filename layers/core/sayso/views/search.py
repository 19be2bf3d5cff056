"""Finding runs and calls through the index. Hints say where to look, and the runs decide.

Nothing here writes, and nothing is masked yet: show what is found through `sayso.views`.
"""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from sayso.core.calls import decisions
from sayso.core.calls.approvals import Vote
from sayso.core.calls.state import CallState
from sayso.core.identity import Identity, Voter
from sayso.core.values import Status
from sayso.errors import NotFound, Unreadable
from sayso.steps.engine import Engine
from sayso.storage import index, keys
from sayso.storage.blobs import keys_under
from sayso.storage.heads import Run
from sayso.storage.index import Hint, past
from sayso.storage.indexer import MOST_LISTED
from sayso.views.audit import Period
from sayso.views.paging import Page, collect, is_scanning, scan
from sayso.views.runs import readable, status_of

_FIRST_LISTING = 200
_POSITION = attrgetter("position")
_FOLDERS = {
    "working": index.OPEN,
    "waiting": index.OPEN,
    "failed": "failed",
    "cancelled": "cancelled",
}


@dataclass(frozen=True)
class RunFilter:
    status: Status | None = None
    agent: str | None = None
    requester: str | None = None
    started: Period = field(default_factory=Period)


@dataclass(frozen=True)
class CallFilter:
    voters: tuple[Voter, ...] | None = None
    """Only the calls that still wait for the decision of one person, who is each of these."""

    agent: str | None = None
    tool: str | None = None
    text: str | None = None


class FoundCall(NamedTuple):
    run: Run
    call: CallState

    @property
    def cursor(self) -> str:
        """Of a waiting call: where a page that ends with it goes on."""
        return index.waiting(self.run.state, self.call).position


class FoundVote(NamedTuple):
    run: Run
    call: CallState
    vote: Vote


def runs(engine: Engine, wanted: RunFilter, cursor: str | None = None) -> Page[Run]:
    """Newest first. Until the index is built they come by id, from the runs themselves."""

    is_match = partial(_is_match, engine, wanted)

    def check(_: Hint, run: Run) -> Run | None:
        return run if is_match(run) else None

    if is_scanning(cursor) if cursor else not _is_built(engine):
        return scan(engine, cursor, is_match)
    tags = _tags(agent=wanted.agent, requester=wanted.requester)
    since, until = wanted.started.since, wanted.started.until
    after = max(past(cursor), index.newest_first(until) if until else "")
    hints = engine.runs.index.listed(_folder(wanted), after, _FIRST_LISTING)
    last = index.newest_first(since) if since else "~"
    in_period = takewhile(lambda hint: hint.place <= last, hints)
    return collect(engine, in_period, lambda hint: hint.has_tags(tags), check)


def waiting_calls(engine: Engine, wanted: CallFilter, cursor: str | None = None) -> Page[FoundCall]:
    """The calls that wait on a person, soonest deadline first. Unknown outcomes have none."""
    first = _FIRST_LISTING if wanted == CallFilter() else MOST_LISTED
    hints = _waiting_hints(engine, past(cursor), first)
    return collect(engine, hints, partial(_may_match, wanted), partial(_waiting, engine, wanted))


def counted_waiting_calls(
    engine: Engine, wanted: CallFilter, cursor: str | None = None
) -> tuple[Page[FoundCall], int]:
    """The same page, and how many calls match on all pages.

    The count of other pages comes from their hints, so for a minute it can include a decided call.
    """
    hints = [h for h in _waiting_hints(engine, "", MOST_LISTED) if _may_match(wanted, h)]
    after = past(cursor)
    rest = (hint for hint in hints if hint.position > after)
    page = collect(engine, rest, lambda _: True, partial(_waiting, engine, wanted))
    end = past(page.next) or "~"
    elsewhere = {(h.run_id, h.call_id) for h in hints if not after < h.position < end}
    return page, len(elsewhere | {(run.origin.id, call.id) for run, call in page.items})


def count_waiting(engine: Engine, deadlines: Sequence[datetime]) -> list[int]:
    """How many calls are due up to the first deadline, between each two, and after the last.

    Only hints are read, so for a minute a count can include a decided call.
    """
    ends = [index.soonest_first(deadline) for deadline in deadlines]
    places = {(h.run_id, h.call_id): h.place for h in _waiting_hints(engine, "", MOST_LISTED)}
    counts = Counter(bisect_left(ends, place) for place in places.values())
    return [counts[n] for n in range(len(ends) + 1)]


def decided_calls(
    engine: Engine, identities: Iterable[Identity], cursor: str | None = None
) -> Page[FoundVote]:
    """One person's decisions, newest first, made through any of these identities."""

    def check(hint: Hint, run: Run) -> FoundVote | None:
        try:
            call = engine.call(run, hint.call_id)
        except (NotFound, Unreadable):
            return None
        for vote in (vote for request in call.requests for vote in request.decisions):
            if (index.decided_by(vote.decision.by), index.newest_first(vote.at)) == hint[:2]:
                return FoundVote(run, call, vote)
        return None

    folders = dict.fromkeys(map(index.decided_by, identities))
    each = [engine.runs.index.listed(folder, past(cursor), _FIRST_LISTING) for folder in folders]
    hints = heapq.merge(*each, key=_POSITION)
    return replace(collect(engine, hints, lambda _: True, check), is_complete=_is_built(engine))


def asked_calls(engine: Engine, within: timedelta, most_runs: int = 300) -> Page[FoundCall]:
    """The calls that staff were asked about lately. Of too many, the latest days' are kept."""
    now = engine.clock.now()
    days = [index.day(now - timedelta(days=n)) for n in range(within.days + 2)]
    days = [day for day in days if day >= index.day(now - within)]
    listings = engine.runs.index.on_days(index.ASKED, days, "", most_runs + 1)
    ids = list(dict.fromkeys(hint.run_id for hints in listings for hint in hints))
    found = engine.in_parallel(partial(_asked_since, engine, now - within), ids[:most_runs])
    is_complete = len(ids) <= most_runs and _is_built(engine)
    return Page([call for calls in found for call in calls], None, is_complete)


def _is_match(engine: Engine, wanted: RunFilter, run: Run) -> bool:
    return (
        _is(wanted.agent, run.origin.agent)
        and _is(wanted.requester, run.origin.requester)
        and wanted.started.holds(run.origin.started_at)
        and (wanted.status is None or wanted.status == status_of(engine, run))
    )


def _folder(wanted: RunFilter) -> str:
    """The smallest folder of the index that holds every match, as far as can be guessed."""
    if wanted.status in _FOLDERS:
        return _FOLDERS[wanted.status]
    if wanted.requester:
        return index.folder_of("requester", wanted.requester)
    return index.folder_of("agent", wanted.agent) if wanted.agent else index.RUNS


def _waiting_hints(engine: Engine, after: str, first: int) -> Iterator[Hint]:
    after = max(after, index.soonest_first(engine.clock.now()))  # Overdue calls wait no more.
    unwritten = [hint for hint in _unwritten_hints(engine) if hint.position > after]
    listed = engine.runs.index.listed(index.WAITING, after, first)
    return heapq.merge(sorted(unwritten, key=_POSITION), listed, key=_POSITION)


def _unwritten_hints(engine: Engine) -> list[Hint]:
    """Until the index is built: the hints of the waiting calls that it may not have yet."""
    after = engine.runs.index.progress()[0].build_after
    if after is None:
        return []
    ahead = [item.key for item in engine.store.list(keys.RUNS, after, _FIRST_LISTING)]
    ids = dict.fromkeys(map(keys.run_id_of, [*keys_under(engine.store, keys.WAITING), *ahead]))
    states = [run.state for run in engine.in_parallel(partial(readable, engine), ids) if run]
    return [index.waiting(run, call) for run in states for call in run.turn if call.awaits_person]


def _may_match(wanted: CallFilter, hint: Hint) -> bool:
    return (
        hint.has_tags(_tags(agent=wanted.agent, tool=wanted.tool))
        and (wanted.voters is None or any(map(hint.may_wait_for, wanted.voters)))
        and hint.may_mention(wanted.text or "")
    )


def _waiting(engine: Engine, wanted: CallFilter, hint: Hint, run: Run) -> FoundCall | None:
    call = run.state.calls.get(hint.call_id)
    if not (call and call.awaits_person) or call.is_overdue(engine.clock.now()):
        return None
    is_match = (
        index.soonest_first(call.requests[-1].expires_at) == hint.place
        and (wanted.voters is None or any(_waits_for(call, voter) for voter in wanted.voters))
        and _is(wanted.agent, run.origin.agent)
        and _is(wanted.tool, call.tool)
        and (not wanted.text or wanted.text.casefold() in index.searchable(call))
    )
    return FoundCall(run, call) if is_match else None


def _waits_for(call: CallState, voter: Voter) -> bool:
    return call.approvals.informs(voter) and not decisions.has_voted(call, voter)


def _asked_since(engine: Engine, since: datetime, run_id: str) -> list[FoundCall]:
    if not (run := readable(engine, run_id)):
        return []
    archive = engine.runs.archive
    try:
        calls = archive.replay(run.head, archive.seq_before(run.head, since)).calls.values()
    except (NotFound, Unreadable):
        return []
    asked = (call for call in calls if call.request and call.request.at >= since)
    return [FoundCall(run, call) for call in asked if _is_for_staff(call)]


def _is_for_staff(call: CallState) -> bool:
    approvals = call.approvals
    return approvals.asks_deployment or any(rule.audience == "named" for rule in approvals.rules)


def _is_built(engine: Engine) -> bool:
    return engine.runs.index.progress()[0].is_built


def _is(wanted: str | None, value: str | None) -> bool:
    return wanted is None or wanted == value


def _tags(**attributes: str | None) -> list[str]:
    return [index.tag(name, value) for name, value in attributes.items() if value]
