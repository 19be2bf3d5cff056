"""What an app can do to a run."""

from sayso.core import events as e
from sayso.core import limits
from sayso.core.calls import checks, requests
from sayso.core.calls.attempts import CANCELLED
from sayso.core.conversation import turns
from sayso.core.state import State
from sayso.errors import Conflict, TooLarge


def propose(run: State, proposal: e.Proposal, by: str) -> None:
    """Open a run that has one call and no conversation."""
    run.record(e.RunStarted(by=by))
    run.record(e.CallProposed(call=proposal))
    checks.route(run, run.calls[proposal.id], "proposed")


def receive(run: State, message: e.MessageReceived) -> None:
    if run.origin.proposer:
        raise Conflict("no_conversation", "This run is one outside call, and takes no messages.")
    if len(run.inbox) >= limits.WAITING_MESSAGES:
        problem = f"{len(run.inbox)} messages already wait for this run's turn to end."
        raise TooLarge("too_many_messages", problem)
    run.record(message)
    turns.heed_inbox(run)
    for call in run.turn:
        if call.awaits_person:  # Its approvers see the message beside it.
            requests.refresh(run, call)


def cancel(run: State, by: str) -> None:
    """Stop all that has not started. A running call ends as it will, and `unknown` stays so."""
    if run.ended not in ("done", "cancelled"):
        run.record(e.RunCancelled(by=by))
        requests.withdraw_unstarted(run, CANCELLED)


def resume(run: State, by: str) -> None:
    if run.ended == "cancelled":
        raise Conflict("cancelled", "The run was cancelled. Send it a message to continue it.")
    if run.ended == "failed" and (error := run.error):
        run.record(e.RunResumed(by=by))
        if error.code == turns.INVALID_OUTPUT:  # Or the history would end with its own reply.
            turns.correct(run, error.message)


def delete(run: State) -> None:
    check_deletable(run)
    run.record(e.RunDeleted())


def check_deletable(run: State) -> None:
    """A sub-agent's call is no obstacle in itself, since its run is deleted too."""
    for call in run.turn:
        is_open = call.status == "running" or (call.may_have_run and not call.has_ended)
        if is_open and (call.is_in_a_function or not call.child_id):
            problem = f"Call {call.id} is {call.status}. Removing the run would lose its outcome."
            raise Conflict("call_unsettled", problem)
