"""What an app does to a run that exists: send, cancel, resume, recheck, delete."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from sayso.core import inputs
from sayso.core.calls import checks
from sayso.core.calls.state import CallState
from sayso.core.conversation import turns
from sayso.core.events import MessageReceived
from sayso.core.lease import LONGEST_INVOCATION
from sayso.core.state import State
from sayso.core.values import Origin, fingerprint, union
from sayso.errors import Conflict, NotFound, Unreadable
from sayso.schema import SendMessage
from sayso.steps import files
from sayso.steps.engine import Engine
from sayso.storage import index, keys
from sayso.storage.blobs import keys_under, listed_under, put_once
from sayso.storage.heads import Run

_TIME_TO_RECHECK = timedelta(seconds=10)


class WaitingParent(NamedTuple):
    run: Run
    call: CallState


def send(engine: Engine, run_id: str, request: SendMessage, caller: str) -> Run:
    run = engine.runs.load(run_id)
    interrupts = request.interrupt or _asks_requester(engine, run) or None
    text, attached = request.message or "", files.take_in(engine, run.origin, request.files or ())
    message = MessageReceived(
        text=text, files=attached, by=caller, id=request.id, interrupts=interrupts
    )
    since = _first_sent_at(engine, run, request.id) if request.id else None

    def receive(state: State) -> None:
        if since is None or since >= state.seq or not _was_received(engine, run_id, message, since):
            inputs.receive(state, message)

    run, seq = engine.runs.accept(run, receive)
    files.clear(engine, request.uploads)
    # A repeat may have found its message in a newer run than this, which could still say `done`.
    return engine.runs.load(run_id) if seq is None else run


def cancel(engine: Engine, run_id: str, caller: str) -> Run:
    return engine.runs.accept(engine.runs.load(run_id), partial(inputs.cancel, by=caller)).run


def resume(engine: Engine, run_id: str, caller: str) -> Run:
    return engine.runs.accept(engine.runs.load(run_id), partial(inputs.resume, by=caller)).run


def recheck(engine: Engine, run_id: str) -> Run:
    """Put a run's waiting calls before today's gates. Any that there is no time for follow soon."""
    from sayso.steps.check import check_in_request

    stop_at = engine.clock.now() + _TIME_TO_RECHECK
    run = engine.runs.accept(engine.runs.load(run_id), checks.mark_outdated).run
    for id in [call.id for call in run.state.turn]:
        call = run.state.calls.get(id)
        if call and call.awaits_check and engine.clock.now() < stop_at:
            run = check_in_request(engine, run, call)
    return run


def delete(engine: Engine, run_id: str) -> None:
    run = engine.runs.load(run_id)
    if parent := waiting_parent(engine, run.origin):
        problem = f"Run {parent.run.origin.id} waits for this one. Cancel it first, or delete that."
        raise Conflict("call_unsettled", problem)
    check_family_deletable(engine, run)
    _delete(engine, run)


def delete_if_ended(engine: Engine, run_id: str, before: datetime) -> None:
    """Delete a run that has rested since then. A sub-agent's run goes only with its parent's."""

    def delete_if_old(run: State) -> None:
        is_at_rest = run.ended and not (run.turn or run.is_busy)
        if is_at_rest and run.seq == found.state.seq:
            inputs.delete(run)

    with suppress(NotFound, Unreadable):
        found = engine.runs.load(run_id)
        if found.state.now < before and not found.origin.parent:
            marked = engine.runs.accept(found, delete_if_old).run
            if marked.state.deleted:
                purge(engine, marked)


def purge(engine: Engine, run: Run) -> None:
    engine.runs.arm(run.origin.id, engine.clock.now() + LONGEST_INVOCATION)  # To sweep strays.
    are_gone = [_delete_child(engine, run, child) for child in children(engine, run.origin)]
    if not all(are_gone):  # The wake-up comes back to them.
        return
    for call in run.state.calls.values():
        never_began = not (call.has_ended or call.may_have_run or call.child_id)
        if never_began or "release" in call.chores:
            engine.runs.ledger.release(run.origin, call)
    with suppress(Unreadable, NotFound):  # An earlier try may have removed the history already.
        engine.runs.index.remove(engine.runs.index.keys_of(run))
    engine.runs.index.remove(union(run.head.hints, index.hints(run.state)))
    engine.runs.remove_data(run.origin)
    engine.store.delete(keys.head(run.origin.id), run.version)


def waiting_parent(engine: Engine, child: Origin) -> WaitingParent | None:
    """The call that started a sub-agent's run, unless it has ended or is deleted."""
    run = child.parent and engine.runs.find(child.parent.run_id)
    call = run.state.calls.get(child.parent.call_id) if run and child.parent else None
    is_waiting = run and call and not (run.state.deleted or call.has_ended)
    return WaitingParent(run, call) if run and call and is_waiting else None


def _delete(engine: Engine, run: Run) -> None:
    """Mark the run first, so that the wake-up finishes a deletion that dies half-way."""
    with suppress(NotFound):  # It is marked already, by this deleter or another.
        if not run.state.deleted:
            engine.runs.accept(run, inputs.delete)
    marked = engine.runs.find(run.origin.id)
    if marked and marked.state.deleted:
        purge(engine, marked)


def _delete_child(engine: Engine, parent: Run, child: Run) -> bool:
    """One that has just started a call has to stay until that is settled, but starts no other."""
    try:
        _delete(engine, child)
    except Conflict:
        with suppress(NotFound):
            cancel(engine, child.origin.id, f"run {parent.origin.id}")
    return engine.runs.find(child.origin.id) is None


def check_family_deletable(engine: Engine, run: Run) -> None:
    """A child of an earlier turn counts too, since it may have been resumed."""
    inputs.check_deletable(run.state)
    for child in children(engine, run.origin):
        check_family_deletable(engine, child)


def children(engine: Engine, origin: Origin) -> Iterator[Run]:
    for key in keys_under(engine.store, keys.RUNS + keys.child_id(origin)):
        child = engine.runs.find(keys.run_id_of(key))
        if child and child.origin.parent and child.origin.parent.incarnation == origin.incarnation:
            yield child


def sweep_strays(engine: Engine, run_id: str, absent_at: datetime) -> None:
    """Remove what a function stored for a run that was deleted under it, and then died."""
    strays = [item for key in keys.folders(run_id) for item in listed_under(engine.store, key)]
    for stray in strays:
        # A younger object may belong to a run that is being started.
        if stray.modified + LONGEST_INVOCATION < absent_at:
            engine.store.delete(stray.key)
    if any(stray.modified + LONGEST_INVOCATION >= absent_at for stray in strays):
        engine.runs.arm(run_id, absent_at + LONGEST_INVOCATION)


def _asks_requester(engine: Engine, run: Run) -> bool:
    """Whether the user is to confirm a call, in this run or in a sub-agent's at any depth."""
    open_children = (c.child_id for c in run.state.turn if c.child_id and not c.has_ended)
    below = filter(None, map(engine.runs.find, open_children))
    return turns.asks_requester(run.state) or any(_asks_requester(engine, c) for c in below)


def _first_sent_at(engine: Engine, run: Run, message_id: str) -> int:
    """How long the history was when an id was first seen: a repeat need look no further back."""
    key = f"{keys.data(run.origin)}message-{fingerprint(message_id)}"
    return int(put_once(engine.store, key, str(run.state.seq).encode()))


def _was_received(engine: Engine, run_id: str, message: MessageReceived, since: int) -> bool:
    commits = engine.runs.archive.commits(engine.runs.load(run_id).head, since)
    for event in (event for commit in commits for event in commit.events):
        if isinstance(event, MessageReceived) and event.id == message.id:
            if event.text != message.text:
                raise Conflict("id_in_use", f"id: message {message.id} was sent with other text.")
            if event.files != message.files:
                raise Conflict("id_in_use", f"id: message {message.id} was sent with other files.")
            return True
    return False
