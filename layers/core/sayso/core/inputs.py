"""What the app can do to a run."""

from sayso.core import events as e
from sayso.core import limits
from sayso.core.calls.attempts import stand_down
from sayso.core.conversation import turns
from sayso.core.state import Events, State
from sayso.core.values import Failure
from sayso.errors import Conflict, TooLarge

_CANCELLED = Failure(code="cancelled", message="The run was cancelled.")


def receive(run: State, message: e.MessageReceived) -> Events:
    if len(run.inbox) >= limits.WAITING_MESSAGES:
        raise TooLarge(
            "too_many_messages",
            f"{len(run.inbox)} messages already wait for this run's turn to end.",
        )
    yield message


def cancel(run: State, by: str) -> Events:
    """Stop all that has not started. A running call ends as it will, and `unknown` stays so."""
    if run.ended in ("done", "cancelled"):
        return
    yield e.RunCancelled(by=by)
    for call in run.turn:
        if call.status in ("proposed", "pending", "approved"):
            yield from stand_down(run, call, "cancelled", _CANCELLED)


def resume(run: State, by: str) -> Events:
    if run.ended == "cancelled":
        raise Conflict("cancelled", "The run was cancelled. Send it a message to continue it.")
    if run.ended == "failed" and (error := run.error):
        yield e.RunResumed(by=by)
        if error.code == turns.INVALID_OUTPUT:  # Or the model would be sent its own last word.
            yield turns.correct(error.message)


def delete(run: State) -> Events:
    for call in run.turn:
        if call.status == "running" or (call.may_have_run and not call.is_settled):
            raise Conflict(
                "call_unsettled",
                f"Call {call.id} is {call.status}. Deleting the run would lose its outcome.",
            )
    yield e.RunDeleted()
