"""Bringing each channel's messages up to date with a run: its calls, and then its thread."""

import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from sayso.core.calls import notifications
from sayso.core.calls.notifications import Attempt
from sayso.core.calls.state import CallState
from sayso.core.conversation import replies
from sayso.core.conversation.outbox import Reply
from sayso.core.events import Delivery
from sayso.core.lease import is_held
from sayso.core.state import State
from sayso.errors import Unavailable
from sayso.steps.engine import Engine
from sayso.steps.ports import BundlingChannel, Channel, DeliveryError, NotYet, ThreadChannel
from sayso.storage.heads import Run

logger = logging.getLogger(__name__)


class _Message(NamedTuple):
    deliveries: dict[str, Delivery]
    """By the id of each call that it tells of."""

    send: Callable[[], str | None]


def notify(engine: Engine, run_id: str) -> None:
    run = engine.runs.load(run_id)
    stop_at = engine.clock.now() + engine.timing.delivery_timeout
    while engine.clock.now() < stop_at:
        run, seq = engine.runs.commit(run, partial(_claim, engine))
        if seq is None:
            break
        run = _deliver_claimed(engine, run, seq, stop_at)
    while run.state.outbox and engine.clock.now() < stop_at:
        run, seq = engine.runs.commit(run, partial(replies.claim, timing=engine.timing))
        outbox = run.state.outbox
        if not (outbox and is_held(outbox.lease, seq)):
            return
        run = _post(engine, run, outbox.replies[0])


def _post(engine: Engine, run: Run, reply: Reply) -> Run:
    assert run.origin.thread
    name, refusal = run.origin.thread.channel, None
    try:
        channels = {c.name: c for c in engine.channels() if isinstance(c, ThreadChannel)}
        channels[name].reply(run.state, reply)
    except Exception as error:
        failure = _as_delivery_error(name, error)
        refusal = replies.Refusal(failure.message, failure.retryable, failure.retry_after)
        logger.warning("A reply did not reach its thread: %s", failure.message)
    record = partial(replies.record, reply_seq=reply.seq, refusal=refusal, timing=engine.timing)
    return engine.runs.commit(run, record).run


def _claim(engine: Engine, state: State) -> None:
    for call in notifications.to_send(state, state.now):
        if any(any(_messages(channel, state, [call])) for channel in engine.channels()):
            notifications.claim(state, call, engine.timing)
        else:
            notifications.record(state, call, [], engine.timing)


def _deliver_claimed(engine: Engine, run: Run, claim: int, stop_at: datetime) -> Run:
    calls = [call for call in run.state.calls.values() if is_held(call.notify_lease, claim)]
    attempts: dict[str, list[Attempt]] = {call.id: [] for call in calls}
    queues = [queue for c in engine.channels() if (queue := list(_messages(c, run.state, calls)))]
    for done, queue in enumerate(queues):
        # Each channel has a share of the time that is left, so one that hangs starves no other.
        now = engine.clock.now()
        until = now + (stop_at - now) / (len(queues) - done)
        for message in queue:
            for call_id, attempt in _deliver(engine, message, until).items():
                attempts[call_id].append(attempt)

    def record(state: State) -> None:
        for call in calls:
            notifications.record(state, call, attempts[call.id], engine.timing)

    return engine.runs.commit(run, record).run


def _messages(channel: Channel, run: State, calls: Sequence[CallState]) -> Iterator[_Message]:
    asks: dict[str, dict[str, Delivery]] = {}
    for call in calls:
        for earlier in notifications.outdated(call, channel.name):
            updated = earlier.model_copy(update={"shown_seq": call.changed_seq})
            yield _Message({call.id: updated}, partial(channel.update, run, call, earlier))
        for recipient in channel.recipients(call) if call.awaits_person else ():
            if delivery := notifications.owed(call, channel.name, recipient):
                asks.setdefault(recipient, {})[call.id] = delivery
    for recipient, deliveries in asks.items():
        asked = [run.calls[call_id] for call_id in deliveries]
        if isinstance(channel, BundlingChannel):
            yield _Message(deliveries, partial(channel.send_together, run, asked, recipient))
        else:
            for call in asked:
                send = partial(channel.send, run, call, recipient)
                yield _Message({call.id: deliveries[call.id]}, send)


def _deliver(engine: Engine, message: _Message, stop_at: datetime) -> dict[str, Attempt]:
    """No failure escapes, so that one recipient's never blocks or repeats another's message."""
    changes: dict[str, object]
    wait, is_postponed = timedelta(0), False
    try:
        handle = _send_by(engine, message, stop_at)
        changes = {"error": None, "will_retry": False} | ({"handle": handle} if handle else {})
    except NotYet:
        changes, is_postponed = {}, True
    except Exception as error:
        failure = _as_delivery_error(next(iter(message.deliveries.values())).channel, error)
        changes = {"error": failure.message, "will_retry": failure.retryable}
        wait = failure.retry_after
    return {
        call_id: Attempt(delivery.model_copy(update=changes), wait, is_postponed)
        for call_id, delivery in message.deliveries.items()
    }


def _as_delivery_error(channel: str, error: Exception) -> DeliveryError:
    if isinstance(error, DeliveryError):
        return error
    if isinstance(error, Unavailable):
        return DeliveryError(error.message, retryable=True)
    kind = type(error).__name__  # Not its text, which may hold a link.
    logger.error("The %s channel raised %s.", channel, kind)
    return DeliveryError(f"Sending raised {kind}.", retryable=True)


def _send_by(engine: Engine, message: _Message, stop_at: datetime) -> str | None:
    """Wait for the channel to have room, and raise `NotYet` if the time runs out first."""
    while engine.clock.now() < stop_at:
        try:
            return message.send()
        except NotYet as full:
            pause = full.wait * (1 + engine.random.random())  # So that rivals draw apart.
            engine.clock.sleep(max(min(pause, stop_at - engine.clock.now()), timedelta(0)))
    raise NotYet(timedelta(0))
