"""Telling approvers about calls, under a lease so that duplicate events send nothing twice."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sayso.core import events as e
from sayso.core import lease
from sayso.core.calls.state import CallState
from sayso.core.state import State
from sayso.core.timing import Timing

QUICK_TRIES = 12
MOST_TRIES = QUICK_TRIES + 72
SLOW_PAUSE = 60  # In paces, so an hour on AWS.
_QUIET_TIME = timedelta(hours=1)
_GATHERING_TIME = timedelta(seconds=10)


class Attempt(NamedTuple):
    """How one message fared."""

    delivery: e.Delivery
    wait: timedelta = timedelta(0)
    """How long its service asked to be left alone."""

    is_postponed: bool = False
    """There was no room or time to try. It stays owed, and is not stored as a failure."""


def is_due(call: CallState, now: datetime) -> bool:
    not_before = call.notify_lease.until if call.notify_lease else call.notify_at
    return call.awaits_notification and (not_before is None or now >= not_before)


def to_send(run: State, now: datetime) -> list[CallState]:
    """A new request waits briefly for the previews of its turn, so that one mail covers all."""
    is_gathering = any(call.status == "proposed" for call in run.turn)

    def is_early(call: CallState) -> bool:
        if not (is_gathering and call.awaits_person and call.request):
            return False
        return call.notified_seq < call.asked_seq and now < call.request.at + _GATHERING_TIME

    return [call for call in run.calls.values() if is_due(call, now) and not is_early(call)]


def outdated(call: CallState, channel: str) -> list[e.Delivery]:
    """The channel's messages that can be updated, and no longer show the call as it is."""
    updatable = (d for d in call.deliveries.values() if d.channel == channel and d.handle)
    return [d for d in updatable if d.shown_seq < call.changed_seq or d.will_retry]


def owed(call: CallState, channel: str, recipient: str) -> e.Delivery | None:
    """The message that is to ask a recipient about a waiting call, if it has yet to go out."""
    assert call.request
    delivery = e.Delivery(
        channel=channel,
        recipient=recipient,
        digest=call.request.digest,
        asked_seq=call.asked_seq,
        shown_seq=call.changed_seq,
    )
    earlier = call.deliveries.get(delivery.key)
    if earlier is None or (earlier.will_retry and not earlier.handle):
        return delivery
    return delivery if _reached_nobody(call, call.deliveries.values()) else None


def claim(run: State, call: CallState, timing: Timing) -> None:
    until = lease.deadline(run.now, timing.delivery_timeout)
    run.record(e.NotificationClaimed(call_id=call.id, until=until))


def record(run: State, shown: CallState, attempts: Sequence[Attempt], timing: Timing) -> None:
    """Store how the messages about `shown`, the call as they showed it, have fared."""
    tries, retry_at = shown.failed_notifications + 1, None
    tried = {a.delivery.key: a.delivery for a in attempts if not a.is_postponed}
    postponed = {a.delivery.key for a in attempts if a.is_postponed}
    # A message that is no longer called for must not go on saying that it will be retried.
    unneeded = (d for key, d in shown.deliveries.items() if not (key in tried or key in postponed))
    deliveries = [*tried.values(), *(_given_up(d) for d in unneeded if d.will_retry)]
    if tries >= QUICK_TRIES:
        deliveries = [_given_up(delivery) for delivery in deliveries]
    is_unheard = bool(tried) and _reached_nobody(shown, (shown.deliveries | tried).values())
    if postponed or any(delivery.will_retry for delivery in deliveries):
        retry_at = run.now + max(timing.backoff(tries - 1), *(a.wait for a in attempts))
    elif is_unheard and tries < MOST_TRIES:
        retry_at = run.now + SLOW_PAUSE * timing.pace  # The setup may be mended by then.
    notified = e.CallNotified(
        call_id=shown.id,
        shown_seq=shown.changed_seq,
        deliveries=tuple(deliveries),
        retry_at=retry_at,
    )
    run.record(notified)


def _reached_nobody(call: CallState, deliveries: Iterable[e.Delivery]) -> bool:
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
