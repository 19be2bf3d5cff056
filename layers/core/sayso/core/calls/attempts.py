"""Running a call: the last checks, the claim, and every way that an attempt can end."""

from dataclasses import dataclass

from sayso.core import events as e
from sayso.core.calls.decisions import NO_QUORUM, ask, can_be_approved, unstarted
from sayso.core.calls.policy import Terms
from sayso.core.calls.state import CallState
from sayso.core.state import Events, State
from sayso.core.timing import GRACE, Timing
from sayso.core.values import Failure, Result

MAX_RERUNS = 2

_NOT_IDEMPOTENT = Failure(code="tool_changed", message="The tool is no longer idempotent.")
_SUCCEEDED_LATE = Failure(
    code="late_result",
    message="An earlier attempt has since reported success, so the retry was not started.",
)


@dataclass(frozen=True)
class Findings:
    """What the deployed agent says about a call now, which may be long after it was proposed."""

    terms: Terms
    preview: str | None = None
    preview_changed: bool = False


def is_unmoved(call: CallState, since: int, claim: int | None) -> bool:
    """Whether what a worker found out about the call as of commit `since` still applies."""
    holder = call.preview_claim.seq if call.preview_claim else None
    return call.status in ("proposed", "approved") and call.changed == since and holder == claim


def needs_preview(call: CallState, terms: Terms) -> bool:
    """Whether people will be shown a preview now, or were shown one that has to hold still."""
    if call.status == "proposed" or not is_covered(call, terms, was_gated=call.terms.gated):
        return terms.has_preview
    # A rerun repeats what was approved, and its first attempt may have changed the preview.
    return not call.reruns and call.asking is not None and call.asking.preview is not None


def claim_preview(run: State, call: CallState, timing: Timing) -> Events:
    yield e.PreviewClaimed(call_id=call.id, until=run.now + timing.tool_timeout + GRACE)


def proceed(run: State, call: CallState, findings: Findings, timing: Timing) -> Events:
    """Claim the call if its approval still covers it. Otherwise ask people."""
    was_gated = call.terms.gated
    terms = call.terms_after(findings.terms)
    if not can_be_approved(call, terms):
        yield from stand_down(run, call, "failed", NO_QUORUM)
        return
    if call.reruns and not terms.idempotent:
        yield from stand_down(run, call, "failed", _NOT_IDEMPOTENT)
        return
    if terms != call.terms:
        yield e.CallRevised(call_id=call.id, terms=terms)
    if findings.preview_changed:
        yield from ask(run, call, "preview_changed", findings.preview)
    elif call.status == "proposed":
        yield from ask(run, call, call.held_for, findings.preview)
    elif not is_covered(call, call.terms, was_gated=was_gated):
        yield from ask(run, call, "rules_changed", findings.preview)
    else:
        yield e.CallStarted(call_id=call.id, until=run.now + timing.tool_timeout + GRACE)


def is_covered(call: CallState, terms: Terms, *, was_gated: bool) -> bool:
    """Whether the call's approval, by people or by policy, is enough under `terms`."""
    if not terms.gated:
        return True
    if not call.votes:
        return was_gated and not terms.rules
    return call.panel_under(terms).is_met(call.votes)


def stand_down(run: State, call: CallState, outcome: e.Outcome, why: Failure) -> Events:
    """End a call that will not be started. One that may have run is never said not to have."""
    if call.may_have_run:
        yield e.CallInterrupted(call_id=call.id, error=why)
        yield from _ask_what_happened(run, call)
    else:
        yield unstarted(call, outcome, why)


def finish(run: State, attempt: int, ending: e.CallEnded) -> Events:
    """Record what an attempt returned. It settles the call only if nothing else has moved it."""
    call = run.calls.get(ending.call_id)
    if call and call.status in ("running", "unknown") and _is_attempt(call, attempt):
        yield ending
        return
    yield e.ResultCameLate(call_id=ending.call_id, outcome=ending.outcome, result=ending.result)
    # Whoever chose to retry believed that nothing had happened.
    if call and call.status == "approved" and not call.reruns and ending.outcome == "succeeded":
        yield from stand_down(run, call, "failed", _SUCCEEDED_LATE)


def interrupt(run: State, call_id: str, attempt: int, error: Failure) -> Events:
    """An attempt raised, timed out or died, so nobody knows what it did."""
    call = run.calls.get(call_id)
    if not (call and call.status == "running" and _is_attempt(call, attempt)):
        return
    yield e.CallInterrupted(call_id=call.id, error=error)
    if not call.terms.gated:
        result = Result(text=error.message)
        yield e.CallEnded(call_id=call.id, outcome="failed", result=result, code=error.code)
    elif call.terms.idempotent and call.reruns < MAX_RERUNS and not call.run_was_cancelled:
        yield e.CallApproved(call_id=call.id, by="idempotence")
    else:
        yield from _ask_what_happened(run, call)


def _ask_what_happened(run: State, call: CallState) -> Events:
    yield from ask(run, call, "unknown", call.asking.preview if call.asking else None)


def _is_attempt(call: CallState, attempt: int) -> bool:
    return call.attempt is not None and call.attempt.seq == attempt
