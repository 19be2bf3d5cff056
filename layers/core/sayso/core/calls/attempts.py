"""Starting a call under a lease, and each way in which that attempt can end."""

from datetime import datetime, timedelta

from sayso.core import events as e
from sayso.core import lease
from sayso.core.calls import order
from sayso.core.calls.requests import abandon, ask_when_checked, end, refresh
from sayso.core.calls.state import CallState
from sayso.core.identity import owner
from sayso.core.lease import Lease
from sayso.core.state import State
from sayso.core.timing import Timing
from sayso.core.values import Failure, Result
from sayso.errors import Conflict, Forbidden

MAX_RERUNS = 2
MAX_DEFERRALS = 12

CANCELLED = Failure(code="cancelled", message="The run was cancelled.")

_SUCCEEDED_LATE = Failure(
    code="late_result",
    message="An earlier attempt has since reported success, so the retry was not started.",
)


def start(run: State, call: CallState, timing: Timing, nonce: str, holder: str | None) -> None:
    """The only way for a call to start. It follows a check, in the same commit."""
    if call in run.ready(run.now):
        until = lease.deadline(run.now, call.policy.timeout or timing.tool_timeout)
        run.record(e.CallStarted(call_id=call.id, until=until, holder=holder, nonce=nonce))
        if call.policy.runner == "outside":
            run.record(e.CallDetached(call_id=call.id, until=until))
            refresh(run, call)


def check_claimant(call: CallState, caller: str) -> None:
    """An outside call is its proposer's to run, and a model's is its app's."""
    allowed = [call.proposer] if call.proposer else call.requesters
    if owner(caller) not in map(owner, allowed):
        raise Forbidden("not_the_proposer", "Only the caller who proposed a call may claim it.")
    if call.policy.runner != "outside":
        raise Conflict("not_external", f"Sayso runs {call.tool} itself, so it cannot be claimed.")


def claim_of(call: CallState, claim_id: str) -> Lease | None:
    return next((attempt for attempt in call.attempts if attempt.holder == claim_id), None)


def claim_deadline(run: State, call: CallState) -> datetime:
    """An approval that nobody claims expires. The time counts from when it could be claimed."""
    earlier = order.prerequisites(run.turn, call)
    return max(each.moved_at for each in (call, *earlier)) + call.policy.expires


def claim_refusal(call: CallState) -> Conflict:
    if call.attempts and call.status != "approved":
        return Conflict("already_claimed", f"The call was claimed before, and is {call.status}.")
    if call.status == "approved":
        return Conflict("not_ready", "The call waits for an earlier one of its turn.")
    status = "pending" if call.status == "proposed" else call.status
    return Conflict("not_approved", f"The call is {status}, so it cannot be claimed.")


def detach(run: State, call_id: str, attempt: int, timeout: timedelta) -> None:
    """The work goes on elsewhere. Its result may already have arrived."""
    if call := _running(run, call_id, attempt):
        run.record(e.CallDetached(call_id=call.id, until=run.now + timeout))
        refresh(run, call)


def defer(run: State, call_id: str, attempt: int, error: Failure, timing: Timing) -> None:
    """The attempt is known never to have begun, so another is safe."""
    if call := _running(run, call_id, attempt):
        retry_at = run.now + timing.backoff(call.deferrals)
        run.record(e.CallDeferred(call_id=call.id, error=error, retry_at=retry_at))
        if call.run_was_cancelled:
            abandon(run, call, "cancelled", CANCELLED)
        elif call.deferrals >= MAX_DEFERRALS:
            abandon(run, call, "failed", error)


def finish(run: State, ending: e.CallEnded) -> None:
    """Record an attempt's result. It settles the call only if nothing else has moved it."""
    call = run.calls.get(ending.call_id)
    if call and call.has_recorded(ending):
        return
    if call and not call.has_ended and lease.is_held(call.lease, ending.attempt):
        end(run, ending)
        return
    late = e.ResultCameLate(
        call_id=ending.call_id, outcome=ending.outcome, result=ending.result, attempt=ending.attempt
    )
    run.record(late)
    # Whoever chose to retry believed that nothing had happened.
    if call and call.status == "approved" and not call.reruns and ending.outcome == "succeeded":
        abandon(run, call, "failed", _SUCCEEDED_LATE)


def interrupt(run: State, call_id: str, attempt: int, error: Failure) -> None:
    """An attempt raised, timed out or died, so nobody knows what it did."""
    if not (call := _running(run, call_id, attempt)):
        return
    may_rerun = _may_rerun(call)
    run.record(e.CallInterrupted(call_id=call.id, error=error))
    if may_rerun:
        run.record(e.CallApproved(call_id=call.id, by="idempotence"))
    elif call.policy.gated:
        ask_when_checked(run, call, "unknown")
    else:
        result = Result(text=error.message)
        end(run, e.CallEnded(call_id=call.id, outcome="failed", result=result, code=error.code))


def _may_rerun(call: CallState) -> bool:
    if call.run_was_cancelled or not call.is_in_a_function or not call.policy.idempotent:
        return False
    # Every attempt at a sub-agent's call starts or finds the same run.
    return call.policy.runner == "agent" or call.reruns < MAX_RERUNS


def _running(run: State, call_id: str, attempt: int) -> CallState | None:
    call = run.calls.get(call_id)
    return (
        call if call and call.status == "running" and lease.is_held(call.lease, attempt) else None
    )
