"""Posting what a run owes its thread: in order, and under a lease so that nothing goes twice."""

from datetime import timedelta
from typing import NamedTuple

from sayso.core import events as e
from sayso.core import lease
from sayso.core.calls.notifications import MOST_TRIES, QUICK_TRIES, SLOW_PAUSE
from sayso.core.state import State
from sayso.core.timing import Timing


class Refusal(NamedTuple):
    """Why a post failed."""

    message: str
    retryable: bool
    wait: timedelta


def claim(run: State, timing: Timing) -> None:
    if run.owes_reply(run.now):
        run.record(e.ReplyClaimed(until=lease.deadline(run.now, timing.delivery_timeout)))


def record(run: State, reply_seq: int, refusal: Refusal | None, timing: Timing) -> None:
    """Store how the first reply has fared, unless a later holder of the lease already has."""
    if not (run.outbox and run.outbox.replies[0].seq == reply_seq):
        return
    failures, retry_at = run.outbox.failures, None
    if refusal and failures + 1 < MOST_TRIES:
        is_quick = refusal.retryable and failures + 1 < QUICK_TRIES
        pause = timing.backoff(failures) if is_quick else SLOW_PAUSE * timing.pace
        retry_at = run.now + max(pause, refusal.wait)
    run.record(e.ReplyPosted(error=refusal.message if refusal else None, retry_at=retry_at))
