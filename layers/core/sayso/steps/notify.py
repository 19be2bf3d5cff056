"""Bringing each channel's messages up to date with the calls of a run."""

import logging
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial

from sayso.core.calls import notifications
from sayso.core.calls.state import CallState
from sayso.core.events import Delivery
from sayso.core.lease import is_held
from sayso.core.state import State
from sayso.errors import Unavailable
from sayso.steps.engine import Engine
from sayso.steps.ports import Channel, DeliveryError
from sayso.storage.heads import Run

_BATCH = 10

logger = logging.getLogger(__name__)

_Outgoing = tuple[Delivery, Callable[[], str | None]]
_Report = tuple[Delivery, timedelta]
"""How a message fared, and how long to wait before another try."""


def notify(engine: Engine, run_id: str) -> None:
    run = engine.runs.load(run_id)
    stop_at = engine.clock.now() + engine.timing.delivery_timeout
    while engine.clock.now() < stop_at:
        run, seq = engine.runs.commit(run, partial(_claim_batch, engine))
        if seq is None:
            return
        run = _deliver_batch(engine, run, seq, stop_at)


def _claim_batch(engine: Engine, state: State) -> None:
    due = [call for call in state.calls.values() if notifications.is_due(call, state.now)]
    for call in due[:_BATCH]:
        if any(any(_outgoing(channel, state, call)) for channel in engine.channels()):
            notifications.claim(state, call, engine.timing)
        else:
            notifications.record(state, call, [], engine.timing)


def _deliver_batch(engine: Engine, run: Run, claim: int, stop_at: datetime) -> Run:
    calls = [call for call in run.state.calls.values() if is_held(call.notify_lease, claim)]
    reports: dict[str, list[_Report]] = {call.id: [] for call in calls}
    channels = engine.channels()
    for done, channel in enumerate(channels):
        # Each has a share of the time that is left, so that one that hangs starves no other.
        now = engine.clock.now()
        until = now + (stop_at - now) / (len(channels) - done)
        for call in calls:
            messages = _outgoing(channel, run.state, call)
            reports[call.id] += [_deliver(engine, message, until) for message in messages]

    def record(state: State) -> None:
        for call in calls:
            deliveries = [delivery for delivery, _ in reports[call.id]]
            wait = max((wait for _, wait in reports[call.id]), default=timedelta(0))
            notifications.record(state, call, deliveries, engine.timing, wait)

    return engine.runs.commit(run, record).run


def _outgoing(channel: Channel, run: State, call: CallState) -> Iterator[_Outgoing]:
    for earlier in call.deliveries.values():
        is_outdated = earlier.shown_seq < call.changed_seq or earlier.will_retry
        if earlier.channel == channel.name and earlier.handle and is_outdated:
            updated = earlier.model_copy(update={"shown_seq": call.changed_seq})
            yield updated, partial(channel.update, run, call, earlier)
    yield from _new_messages(channel, run, call)


def _new_messages(channel: Channel, run: State, call: CallState) -> Iterator[_Outgoing]:
    if not (call.awaits_person and call.request):
        return
    is_unheard = notifications.reached_nobody(call, call.deliveries.values())
    for recipient in channel.recipients(call):
        earlier = call.deliveries.get((channel.name, recipient, call.asked_seq))
        if earlier is None or is_unheard or (earlier.will_retry and not earlier.handle):
            delivery = Delivery(
                channel=channel.name,
                recipient=recipient,
                digest=call.request.digest,
                asked_seq=call.asked_seq,
                shown_seq=call.changed_seq,
            )
            yield delivery, partial(channel.send, run, call, recipient)


def _deliver(engine: Engine, message: _Outgoing, stop_at: datetime) -> _Report:
    """No failure escapes, so that one recipient's never blocks or repeats another's message."""
    delivery, send = message
    changes: dict[str, object]
    wait = timedelta(0)
    try:
        if engine.clock.now() >= stop_at:
            raise DeliveryError("There was no time left to send it.", retryable=True)
        changes = {"handle": send() or delivery.handle, "error": None, "will_retry": False}
    except DeliveryError as error:
        changes = {"error": error.message, "will_retry": error.retryable}
        wait = error.retry_after
    except Unavailable as error:
        changes = {"error": error.message, "will_retry": True}
    except Exception as error:
        # Not its text, which may hold a link.
        logger.error("The %s channel raised %s.", delivery.channel, type(error).__name__)
        changes = {"error": f"Sending raised {type(error).__name__}.", "will_retry": True}
    return delivery.model_copy(update=changes), wait
