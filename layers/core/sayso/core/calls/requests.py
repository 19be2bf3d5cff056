"""Asking people about a call, and ending one together with whatever rested on it."""

from sayso.core import events as e
from sayso.core.calls import order
from sayso.core.calls.approvals import Approvals
from sayso.core.calls.lifecycle import Outcome
from sayso.core.calls.state import CallState
from sayso.core.identity import names_of
from sayso.core.state import State
from sayso.core.values import Failure, Result, fingerprint


def ask(run: State, call: CallState, reason: e.Reason, preview: str | None) -> None:
    """Each request has a digest of its own, so no answer to an earlier one counts for it."""
    if not call.may_have_run and (why := shortage(call.approvals)):
        abandon(run, call, "failed", why)
        return
    number = len(call.requests)
    asked = e.CallAsked(
        call_id=call.id,
        reason=reason,
        digest=fingerprint(run.origin.incarnation, call.id, number, call.arguments.shown, preview),
        preview=preview,
        expires_at=None if call.may_have_run else run.now + call.policy.expires,
    )
    run.record(asked)


def ask_when_checked(run: State, call: CallState, reason: e.Reason) -> None:
    """Ask now if all is at hand. Otherwise hold the call until a check has found the rest."""
    if call.may_have_run:  # The attempt may have changed the facts, so show what was approved.
        shown = call.request if call.request and call.request.arguments == call.arguments else None
        ask(run, call, reason, shown.preview if shown else None)
    elif not (call.policy.needs_worker or call.policy.is_provisional):
        ask(run, call, reason, preview=None)
    elif (call.status, call.held_for) != ("proposed", reason):
        run.record(e.CallHeld(call_id=call.id, reason=reason))


def shortage(approvals: Approvals) -> Failure | None:
    """Why nobody could ever approve the call, if that is so."""
    for rule in approvals.unreachable:
        names = ", ".join(names_of(rule.approvers + rule.escalate_to))
        causes = []
        if requesters := " and ".join(names_of(approvals.set_aside(rule))):
            causes.append(f"{requesters} asked for this, and so cannot approve it")
        if approvals.editor and rule.quorum == 1 and not rule.edit_alone:
            causes.append("an edit needs a yes from someone other than its author")
        message = f"Too few approvers are left: it needs {rule.quorum} of {names}, but "
        return Failure(code="quorum_unreachable", message=f"{message}{', and '.join(causes)}.")
    return None


def abandon(run: State, call: CallState, outcome: Outcome, why: Failure) -> None:
    """End a call that will not be started. One that may have run is never said not to have."""
    if call.may_have_run:
        run.record(e.CallInterrupted(call_id=call.id, error=why))
        ask_when_checked(run, call, "unknown")
    else:
        result = Result(text=f"{why.message} The call did not run.")
        code = why.code if outcome in ("failed", "rejected") else None
        end(run, e.CallEnded(call_id=call.id, outcome=outcome, result=result, code=code))


def withdraw_unstarted(run: State, why: Failure) -> None:
    for call in reversed(run.turn):  # Last first, so that none is asked about again on the way.
        if call.status in ("proposed", "pending", "approved"):
            abandon(run, call, "cancelled", why)


def end(run: State, ending: e.CallEnded) -> None:
    """If the call did not take effect, no approval of a later one that assumed it would stands."""
    run.record(ending)
    call = run.calls[ending.call_id]
    dependents = order.dependents(run.turn, call)
    for later in [] if call.took_effect else reversed(dependents):
        if later.has_ended:
            continue
        if later.votes:
            ask_when_checked(run, later, "earlier_call")
        elif later.status == "approved":
            cancel_after(run, later, call)
        elif later.status == "pending":
            refresh(run, later)
    for later in dependents[: order.SHOWN]:
        if later.status != "proposed":
            refresh(run, later)


def cancel_after(run: State, call: CallState, earlier: CallState) -> None:
    cause = f"It was to follow {earlier.tool}, which did not take effect ({earlier.status})."
    abandon(run, call, "cancelled", Failure(code="earlier_call", message=cause))


def refresh(run: State, call: CallState) -> None:
    """Have any messages about an open call updated, unless this commit already does."""
    if call.requests and not call.has_ended and call.changed_seq < run.seq:
        run.record(e.CallContextChanged(call_id=call.id))
