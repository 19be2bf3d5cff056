"""Telling approvers about calls, under a lease so that duplicate events send nothing twice."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from sayso.core import events as e
from sayso.core import lease
from sayso.core.calls.state import CallState
from sayso.core.state import State
from sayso.core.timing import Timing

_QUICK_TRIES = 12
_MOST_TRIES = _QUICK_TRIES + 72
_SLOW_PAUSE = 60  # In paces, so an hour on AWS.
_QUIET_TIME = timedelta(hours=1)


def is_due(call: CallState, now: datetime) -> bool:
    not_before = call.notify_lease.until if call.notify_lease else call.notify_at
    return call.awaits_notification and (not_before is None or now >= not_before)


def claim(run: State, call: CallState, timing: Timing) -> None:
    until = lease.deadline(run.now, timing.delivery_timeout)
    run.record(e.NotificationClaimed(call_id=call.id, until=until))


def record(
    run: State,
    shown: CallState,
    deliveries: Sequence[e.Delivery],
    timing: Timing,
    wait: timedelta = timedelta(0),
) -> None:
    """Store how the messages about `shown`, the call as they showed it, have fared.

    `wait` is how long a service asked to be left alone.
    """
    tries, retry_at = shown.failed_notifications + 1, None
    tried = {(d.channel, d.recipient, d.asked_seq): d for d in deliveries}
    # A message that is no longer called for must not go on saying that it will be retried.
    dropped = [d for key, d in shown.deliveries.items() if d.will_retry and key not in tried]
    deliveries = [*deliveries, *map(_given_up, dropped)]
    if tries >= _QUICK_TRIES:
        deliveries = [_given_up(delivery) for delivery in deliveries]
    if any(delivery.will_retry for delivery in deliveries):
        retry_at = run.now + max(wait, timing.backoff(tries - 1))
    elif tries < _MOST_TRIES and reached_nobody(shown, (shown.deliveries | tried).values()):
        retry_at = run.now + _SLOW_PAUSE * timing.pace  # The setup may be mended by then.
    notified = e.CallNotified(
        call_id=shown.id,
        shown_seq=shown.changed_seq,
        deliveries=tuple(deliveries),
        retry_at=retry_at,
    )
    run.record(notified)


def reached_nobody(call: CallState, deliveries: Iterable[e.Delivery]) -> bool:
    """Whether the call waits, and every message that was to ask about it has failed."""
    asks = [delivery for delivery in deliveries if delivery.asked_seq == call.asked_seq]
    return call.awaits_person and bool(asks) and all(d.error and not d.handle for d in asks)


def ask_again(run: State, call_id: str) -> None:
    """Send new messages about a call that has outlived its links, unless some just went out."""
    call = run.calls.get(call_id)
    if call and call.awaits_person and call.request:
        last = max([call.request.at, *call.request.reminded])
        if run.now - last >= _QUIET_TIME:
            run.record(e.CallReminded(call_id=call.id))


def _given_up(delivery: e.Delivery) -> e.Delivery:
    return delivery.model_copy(update={"will_retry": False})
