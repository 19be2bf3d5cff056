"""What time does to a run. One list of timers says both what is due and when to look next."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sayso.core import events as e
from sayso.core.calls import attempts
from sayso.core.calls.state import Asking, CallState
from sayso.core.conversation import turns
from sayso.core.state import WORKER_DIED, Events, State
from sayso.core.timing import Timing
from sayso.core.values import Failure

MAX_REMINDERS = 10

_MODEL_LAPSED = Failure(code=WORKER_DIED, message="The function that asks the model died.")
_TOOL_LAPSED = Failure(code=WORKER_DIED, message="The tool's process died or stopped answering.")
_EXPIRED = Failure(code="expired", message="Expired: nobody approved it in time.")


class _Timer(NamedTuple):
    due: datetime
    events: Events
    """Not yet begun: a generator runs only if its timer fires."""


def tick(run: State, timing: Timing) -> Events:
    while timer := next((t for t in _timers(run, timing) if t.due <= run.now), None):
        yield from timer.events


def next_wake(run: State, now: datetime, timing: Timing) -> datetime | None:
    """When to look at the run again, or None if only outside input can move it."""
    times = [timer.due for timer in _timers(run, timing)]
    if run.retry_at and run.retry_at > now and not run.ended:
        times.append(run.retry_at)
    if run.is_busy:
        times.append(timing.recheck(run.now, now))
    return min(times, default=None)


def _timers(run: State, timing: Timing) -> Iterator[_Timer]:
    if run.claim:
        yield _Timer(run.claim.until, turns.miss(run, _MODEL_LAPSED, timing))
    for call in run.turn:
        if call.status == "running" and call.attempt:
            lapse = attempts.interrupt(run, call.id, call.attempt.seq, _TOOL_LAPSED)
            yield _Timer(call.attempt.until, lapse)
        elif call.preview_claim:
            yield _Timer(call.preview_claim.until, iter([e.PreviewLapsed(call_id=call.id)]))
        elif call.awaits_person and call.asking:
            yield from _waiting_timers(run, call, call.asking)


def _waiting_timers(run: State, call: CallState, asking: Asking) -> Iterator[_Timer]:
    if asking.expires_at:  # First, so that nobody is reminded of a call that has expired.
        yield _Timer(asking.expires_at, attempts.stand_down(run, call, "expired", _EXPIRED))
    for after in (rule.escalate_after for rule in call.terms.rules):
        if after and after > call.escalated_after:
            yield _Timer(asking.at + after, iter([e.CallEscalated(call_id=call.id, after=after)]))
    if call.terms.remind and len(asking.reminded) < MAX_REMINDERS:
        last = max([asking.at, *asking.reminded])
        yield _Timer(last + call.terms.remind, iter([e.CallReminded(call_id=call.id)]))
