"""The overview: what waits, how long people take, and what they say about each tool."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from statistics import median_low

from sayso.core.calls.state import CallState
from sayso.errors import BadRequest
from sayso.http.app import Reply
from sayso.views import search
from sayso.views.search import FoundCall
from sayso.web.inbox.visit import Visit

OUTCOMES = ("approved", "edited", "rejected", "answered", "expired")

_PERIODS = {"1": "24 hours", "7": "7 days", "30": "30 days"}
_DUE = {
    "Within 1 hour": timedelta(hours=1),
    "1 to 8 hours": timedelta(hours=8),
    "8 to 24 hours": timedelta(days=1),
    "1 to 3 days": timedelta(days=3),
}
_TOOK = {
    "Up to 1 minute": timedelta(minutes=1),
    "1 to 10 minutes": timedelta(minutes=10),
    "10 to 60 minutes": timedelta(hours=1),
    "1 to 8 hours": timedelta(hours=8),
}
_MOST_RUNS = 1000
_ENOUGH_TO_JUDGE = 20
_NEARLY_ALL = 0.98


@dataclass
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    times: list[timedelta] = field(default_factory=list)

    def add(self, outcome: str, took: timedelta | None) -> None:
        self.outcomes[outcome] += 1
        self.times += [] if took is None else [took]

    @property
    def total(self) -> int:
        return self.outcomes.total()

    @property
    def median(self) -> str:
        return _in_short(median_low(self.times)) if self.times else "–"

    def percent(self, outcome: str) -> float:
        return 100 * self.outcomes[outcome] / (self.total or 1)

    @property
    def is_rubber_stamp(self) -> bool:
        decided = len(self.times)
        return decided >= _ENOUGH_TO_JUDGE and self.outcomes["approved"] >= _NEARLY_ALL * decided


def overview_page(visit: Visit) -> Reply:
    visit.require_operator()
    if (days := visit.asked("days") or "7") not in _PERIODS:
        raise BadRequest("invalid_request", f"days: give one of {', '.join(_PERIODS)}.")
    engine, now = visit.engine, visit.engine.clock.now()
    waiting = search.count_waiting(engine, [now + within for within in _DUE.values()])
    asked = search.asked_calls(engine, timedelta(days=int(days)), _MOST_RUNS)
    overall, tools = _tallies(asked.items)
    took = Counter(bisect_left(list(_TOOK.values()), time) for time in overall.times)
    return visit.page(
        "overview",
        days=days,
        periods=_PERIODS,
        waiting=dict(zip([*_DUE, "Later, or never"], waiting, strict=True)),
        took={label: took[n] for n, label in enumerate([*_TOOK, "Over 8 hours"])},
        overall=overall,
        tools=sorted(tools.items(), key=lambda item: (-item[1].total, item[0])),
        outcomes=OUTCOMES,
        is_complete=asked.is_complete,
    )


def _tallies(found: Iterable[FoundCall]) -> tuple[Tally, dict[tuple[str, str], Tally]]:
    """Over all, and by agent and tool. A question is no gate, so it is left out."""
    overall, tools = Tally(), dict[tuple[str, str], Tally]()
    for run, call in found:
        if call.policy.runner != "person" and (outcome := _outcome(call)):
            for tally in (overall, tools.setdefault((run.origin.agent, call.tool), Tally())):
                tally.add(*outcome)
    return overall, tools


def _outcome(call: CallState) -> tuple[str, timedelta | None] | None:
    """What people made of a call and how long they took, or None if that was never settled."""
    # What someone found out after an interruption is no judgement of the call.
    votes = [v for request in call.requests if not request.may_have_run for v in request.decisions]
    choices = [vote.decision.choice for vote in votes]
    took = votes[-1].at - call.requests[0].at if votes else None
    if choices[-1:] in (["reject"], ["respond"]):
        return "rejected" if choices[-1] == "reject" else "answered", took
    if votes and (call.attempts or call.approvals.is_met):
        return "edited" if "edit" in choices else "approved", took
    return ("expired", None) if call.status == "expired" else None


def _in_short(time: timedelta) -> str:
    seconds = time.total_seconds()
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
