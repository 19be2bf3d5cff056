"""What an app does to a run that exists: send, cancel, resume, delete."""

from contextlib import suppress
from datetime import datetime, timedelta

from sayso.core import inputs
from sayso.core.events import MessageReceived
from sayso.core.state import Events, State
from sayso.core.values import fingerprint
from sayso.errors import Conflict, NotFound
from sayso.schema import SendMessage
from sayso.steps.engine import Engine
from sayso.storage import keys
from sayso.storage.blobs import listed_under, put_once
from sayso.storage.heads import Run

_LONGEST_INVOCATION = timedelta(minutes=16)


def send(engine: Engine, run_id: str, request: SendMessage, caller: str) -> Run:
    run = engine.runs.load(run_id)
    message = MessageReceived(text=request.message, by=caller, id=request.id)
    since = _first_sent_at(engine, run, request.id) if request.id else None

    def receive(state: State) -> Events:
        if since is None or since >= state.seq or not _was_received(engine, run_id, message, since):
            yield from inputs.receive(state, message)

    run, seq = engine.runs.accept(run, receive)
    # A repeat may have found its message in a newer run than this, which could still say `done`.
    return engine.runs.load(run_id) if seq is None else run


def cancel(engine: Engine, run_id: str, caller: str) -> Run:
    return engine.runs.accept(engine.runs.load(run_id), lambda s: inputs.cancel(s, caller)).run


def resume(engine: Engine, run_id: str, caller: str) -> Run:
    return engine.runs.accept(engine.runs.load(run_id), lambda s: inputs.resume(s, caller)).run


def delete(engine: Engine, run_id: str) -> None:
    """Mark the run first, so that the wake-up finishes a deletion that dies half-way."""
    run = engine.runs.load(run_id)
    with suppress(NotFound):  # Its own mark, or another deleter's.
        engine.runs.accept(run, inputs.delete)
    marked = engine.runs.find(run_id)
    if marked and marked.state.deleted:
        purge(engine, marked)


def purge(engine: Engine, run: Run) -> None:
    engine.runs.arm(run.origin.id, engine.clock.now() + _LONGEST_INVOCATION)  # To sweep strays.
    engine.runs.sweep(run.origin)
    engine.store.delete(keys.head(run.origin.id), run.version)


def sweep_strays(engine: Engine, run_id: str, absent_at: datetime) -> None:
    """Remove what a function stored for a run that was deleted under it, and then died."""
    strays = [item for key in keys.folders(run_id) for item in listed_under(engine.store, key)]
    for stray in strays:
        # A younger object may belong to a run that is being started.
        if stray.modified + _LONGEST_INVOCATION < absent_at:
            engine.store.delete(stray.key)
    if any(stray.modified + _LONGEST_INVOCATION >= absent_at for stray in strays):
        engine.runs.arm(run_id, absent_at + _LONGEST_INVOCATION)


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
            return True
    return False
