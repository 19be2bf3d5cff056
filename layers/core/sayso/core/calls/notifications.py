"""Telling approvers about calls, under a claim so that duplicate events send nothing twice."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from sayso.core import events as e
from sayso.core.calls.state import CallState
from sayso.core.state import Events, State
from sayso.core.timing import GRACE, Timing

_QUICK_TRIES = 12
_MOST_TRIES = _QUICK_TRIES + 72
_SLOW_PAUSE = 60  # In paces, so an hour on AWS.
_QUIET_TIME = timedelta(hours=1)


def is_due(call: CallState, now: datetime) -> bool:
    held_until = call.announcement_claim.until if call.announcement_claim else call.announce_at
    return call.awaits_announcement and (held_until is None or now >= held_until)


def claim(run: State, call: CallState, timing: Timing) -> Events:
    yield e.AnnouncementClaimed(call_id=call.id, until=run.now + timing.delivery_timeout + GRACE)


def record(
    run: State,
    told: CallState,
    deliveries: Sequence[e.Delivery],
    timing: Timing,
    wait: timedelta = timedelta(0),
) -> Events:
    """Store how the messages about `told`, the call as it was shown, have fared.

    `wait` is how long a service asked to be left alone.
    """
    tries, retry_at = told.failed_announcements + 1, None
    tried = {(d.channel, d.recipient, d.asked_seq): d for d in deliveries}
    # A message that is no longer called for must not go on saying that it will be retried.
    dropped = [d for key, d in told.deliveries.items() if d.will_retry and key not in tried]
    deliveries = [*deliveries, *map(_given_up, dropped)]
    if tries >= _QUICK_TRIES:
        deliveries = [_given_up(delivery) for delivery in deliveries]
    if any(delivery.will_retry for delivery in deliveries):
        retry_at = run.now + max(wait, timing.backoff(tries - 1))
    elif tries < _MOST_TRIES and reached_nobody(told, (told.deliveries | tried).values()):
        retry_at = run.now + _SLOW_PAUSE * timing.pace  # The setup may be mended by then.
    yield e.CallAnnounced(
        call_id=told.id, shown_seq=told.changed, deliveries=tuple(deliveries), retry_at=retry_at
    )


def reached_nobody(call: CallState, deliveries: Iterable[e.Delivery]) -> bool:
    """Whether the call waits, and every message that was to ask about it has failed."""
    asks = [delivery for delivery in deliveries if delivery.asked_seq == call.summoned]
    return call.awaits_person and bool(asks) and all(d.error and not d.handle for d in asks)


def ask_again(run: State, call_id: str) -> Events:
    """Send new messages about a call that has outlived its links, unless some just went out."""
    call = run.calls.get(call_id)
    if call and call.awaits_person and call.asking:
        last = max([call.asking.at, *call.asking.reminded])
        if run.now - last >= _QUIET_TIME:
            yield e.CallReminded(call_id=call.id)


def _given_up(delivery: e.Delivery) -> e.Delivery:
    return delivery.model_copy(update={"will_retry": False})
