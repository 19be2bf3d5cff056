"""What time does to a run. One list of timers says both what is due and when to look next."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import NamedTuple

from sayso.core import events as e
from sayso.core.calls import attempts
from sayso.core.calls.requests import abandon
from sayso.core.calls.state import ApprovalRequest, CallState
from sayso.core.conversation import turns
from sayso.core.state import WORKER_DIED, State
from sayso.core.timing import Timing
from sayso.core.values import Failure

MAX_REMINDERS = 10

_MODEL_LAPSED = Failure(code=WORKER_DIED, message="The function that asks the model died.")
TOOL_LAPSED = Failure(code=WORKER_DIED, message="The tool's process died or stopped answering.")
_NO_REPORT = Failure(code="tool_timeout", message="No result was reported by the deadline.")
_EXPIRED = Failure(code="expired", message="Expired: nobody approved it in time.")
_TOO_FEW = Failure(code="expired", message="Expired: too few approved it in time.")
_UNCLAIMED = Failure(code="expired", message="Expired: it was approved, and nobody claimed it.")


class _Timer(NamedTuple):
    due: datetime
    fire: Callable[[], None]


def tick(run: State, timing: Timing) -> None:
    while timer := next((t for t in _timers(run, timing) if t.due <= run.now), None):
        timer.fire()


def next_wake(run: State, now: datetime, timing: Timing) -> datetime | None:
    """When to look at the run again, or None if only outside input can move it."""
    times = [timer.due for timer in _timers(run, timing)]
    if run.retry_at and run.retry_at > now and not run.ended:
        times.append(run.retry_at)
    if run.is_busy:
        times.append(timing.recheck(run.now, now))
    return min(times, default=None)


def _timers(run: State, timing: Timing) -> Iterator[_Timer]:
    if run.lease:
        yield _Timer(run.lease.until, partial(turns.miss, run, _MODEL_LAPSED, timing))
    for call in run.turn:
        if call.status == "running" and (lease := call.lease):
            why = _NO_REPORT if lease.is_detached else TOOL_LAPSED
            yield _Timer(lease.until, partial(attempts.interrupt, run, call.id, lease.seq, why))
        elif call.awaits_person and call.request:
            yield from _waiting_timers(run, call, call.request)
    for call in run.ready(run.now):
        if call.policy.runner == "outside":
            expire = partial(abandon, run, call, "expired", _UNCLAIMED)
            yield _Timer(attempts.claim_deadline(run, call), expire)


def _waiting_timers(run: State, call: CallState, request: ApprovalRequest) -> Iterator[_Timer]:
    if request.expires_at:  # First, so that nobody is reminded of a call that has expired.
        why = _TOO_FEW if call.votes else _EXPIRED
        yield _Timer(request.expires_at, partial(abandon, run, call, "expired", why))
    for rule in call.policy.rules:
        if rule.escalate_after and not call.approvals.is_escalated(rule):
            escalated = e.CallEscalated(call_id=call.id, after=rule.escalate_after)
            yield _Timer(request.at + rule.escalate_after, partial(run.record, escalated))
    if call.policy.remind and len(request.reminded) < MAX_REMINDERS:
        due = max([request.at, *request.reminded]) + call.policy.remind
        yield _Timer(due, partial(run.record, e.CallReminded(call_id=call.id)))
