"""Going on from an earlier version of a run, with no way to know what happened after it."""

from sayso.core import events as e
from sayso.core.calls import requests
from sayso.core.calls.attempts import CANCELLED
from sayso.core.calls.state import CallState
from sayso.core.state import State
from sayso.core.values import Failure, Result

RESTORED = Failure(
    code="restored", message="The run was restored from an earlier version. The call may have run."
)


def restore(run: State, by: str) -> None:
    """Cancel the run, so that none of its calls can be retried, even by a person.

    Any open call may have run since this version, and the model would repeat it if asked again.
    """
    run.record(e.RunRestored(by=by))
    if not run.ended:
        run.record(e.RunCancelled(by=by))
    for call in reversed(run.turn):  # Last first, so that none is ended as never having run.
        if not call.has_ended:
            _give_up(run, call)


def _give_up(run: State, call: CallState) -> None:
    if call.policy.runner == "person":  # A question changes nothing.
        requests.abandon(run, call, "cancelled", CANCELLED)
        return
    run.record(e.CallInterrupted(call_id=call.id, error=RESTORED))
    if call.policy.gated:
        requests.ask_when_checked(run, call, "unknown")
        if call.policy.is_provisional:  # Its approvers have yet to be looked up.
            run.record(e.CallOutdated(call_id=call.id))
    else:
        result = Result(text=RESTORED.message)
        ending = e.CallEnded(call_id=call.id, outcome="failed", result=result, code=RESTORED.code)
        requests.end(run, ending)
