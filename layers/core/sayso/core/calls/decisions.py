"""Asking people about a call, and what their answers do."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sayso.core import events as e
from sayso.core.calls.policy import Actor, Panel, Person, Terms, bearer
from sayso.core.calls.state import Asking, CallState
from sayso.core.state import Events, State
from sayso.core.values import Failure, Result, fingerprint
from sayso.errors import Conflict, Forbidden

REJECTED = "Rejected by user."
MOVED_ON = "The request has changed, and other approvers decide it as it is now."
NO_QUORUM = Failure(
    code="quorum_unreachable",
    message="Too few approvers are left once the requester is set aside.",
)


@dataclass(frozen=True)
class Ballot:
    """A decision as it arrives, before the run has accepted it."""

    decision: e.Decision
    digest: str | None
    listed: bool
    """Whether the sender is one of the deployment's own approvers."""

    revision: e.CallRevised | None = None
    """For an edit: the new arguments, validated and put through the gates."""


def can_be_approved(call: CallState, terms: Terms) -> bool:
    return Panel(terms, call.requesters, waited=timedelta.max).can_be_met


def ask_or_hold(run: State, call: CallState, occasion: e.Occasion) -> Events:
    if call.terms.has_preview:
        yield e.CallHeld(call_id=call.id, occasion=occasion)
    else:
        yield from ask(run, call, occasion, preview=None)


def ask(run: State, call: CallState, occasion: e.Occasion, preview: str | None) -> Events:
    if not (call.may_have_run or can_be_approved(call, call.terms)):
        yield unstarted(call, "failed", NO_QUORUM)
        return
    number = len(call.askings)
    yield e.CallAsked(
        call_id=call.id,
        occasion=occasion,
        digest=fingerprint(run.origin.incarnation, call.id, number, call.arguments.shown, preview),
        preview=preview,
        expires_at=None if call.may_have_run else run.now + call.terms.expires,
    )


def unstarted(call: CallState, outcome: e.Outcome, why: Failure) -> e.CallEnded:
    assert not call.may_have_run
    result = Result(text=f"{why.message} The call did not run.")
    code = why.code if outcome == "failed" else None
    return e.CallEnded(call_id=call.id, outcome=outcome, result=result, code=code)


def choices(call: CallState, now: datetime) -> tuple[e.Choice, ...]:
    """The decisions that a call can take now."""
    if call.status == "unknown":
        return ("respond", "reject") if call.run_was_cancelled else ("respond", "reject", "retry")
    if call.status != "pending" or call.is_overdue(now):
        return ()
    if call.terms.is_question:
        return ("respond", "reject")
    return ("approve", "reject", "edit", "respond")


def admit(call: CallState, actor: Actor, *, listed: bool) -> Person | None:
    """Refuse anyone who may not decide this call, and name those whom a gate names."""
    person = call.panel.identify(actor)
    if _is_seated(call, call.terms, actor, listed=listed):
        return person
    if was_asked(call, actor, listed=listed):
        raise Forbidden("not_an_approver", f"{MOVED_ON} {_standing(call)}")
    if person:
        raise Forbidden("own_request", "You asked for this, so someone else has to decide it.")
    raise Forbidden("not_an_approver", f"You ({actor.id}) are not an approver of this call.")


def was_asked(call: CallState, actor: Actor, *, listed: bool) -> bool:
    """True even if an edit or a deploy has since taken the call out of the actor's hands."""
    return any(_is_seated(call, asking.terms, actor, listed=listed) for asking in call.askings)


def refuse_strangers(call: CallState, actor: Actor, *, listed: bool) -> None:
    """Whoever was once asked may still learn what became of the call."""
    if not was_asked(call, actor, listed=listed):
        admit(call, actor, listed=listed)


def decide(run: State, call: CallState, ballot: Ballot) -> Events:
    """Accept a decision, yield nothing for a repeat, or raise why it cannot count."""
    actor = ballot.decision.by
    refuse_strangers(call, actor, listed=ballot.listed)
    if _is_repeated_edit(call, ballot):
        return
    asking = _current_asking(call, ballot.digest)
    if not call.awaits_person:
        _check_agrees(call, asking, ballot)
        return
    person = admit(call, actor, listed=ballot.listed)
    decision = ballot.decision.model_copy(update={"name": person and person.name})
    _check_possible(run, call, decision.choice)
    if decision.choice in ("approve", "retry") and _has_voted(call, person):
        return
    yield e.CallDecided(call_id=call.id, decision=decision)
    yield from _carry_out(run, call, decision, ballot.revision)


def _is_seated(call: CallState, terms: Terms, actor: Actor, *, listed: bool) -> bool:
    panel = call.panel_under(terms)
    if listed and panel.admits_deployment:
        return True
    # A seat that a whole role holds is still closed to the one member who asked.
    is_requester = bearer(actor.id) in map(bearer, call.requesters)
    return panel.identify(actor) in panel.people and not is_requester


def _carry_out(
    run: State, call: CallState, decision: e.Decision, revision: e.CallRevised | None
) -> Events:
    if decision.choice == "reject":
        finding = "The interrupted call did not take effect." if call.may_have_run else None
        text = " ".join(filter(None, [REJECTED, decision.reason, finding]))
        yield e.CallEnded(call_id=call.id, outcome="rejected", result=Result(text=text))
    elif decision.choice == "respond":
        answer = Result(text=decision.result or "")
        yield e.CallEnded(call_id=call.id, outcome="answered", result=answer)
    else:
        if revision:
            yield revision
        if call.panel.is_met(call.votes):
            yield e.CallApproved(call_id=call.id, by="people")
        elif revision:
            yield from ask_or_hold(run, call, "edited")


def _is_repeated_edit(call: CallState, ballot: Ballot) -> bool:
    """An edit outdates its own digest, and may take the call out of its author's hands."""
    if not (ballot.revision and call.askings and ballot.revision.arguments == call.arguments):
        return False
    digest = ballot.digest or call.askings[0].digest
    return any(
        earlier.by == ballot.decision.by and _substance(earlier) == _substance(ballot.decision)
        for asking in call.askings
        if asking.digest == digest
        for _, earlier in asking.decisions
    )


def _current_asking(call: CallState, digest: str | None) -> Asking:
    if call.status == "proposed":
        raise Conflict("not_asked_yet", "This call's preview is being computed. Look again soon.")
    if call.asking is None:
        raise Conflict("not_pending", f"Nobody was asked about this call. {_standing(call)}")
    if (digest or call.askings[0].digest) != call.asking.digest:
        raise Conflict(
            "stale",
            f"This decision is not for the call's current digest. {_standing(call)}",
        )
    return call.asking


def _check_agrees(call: CallState, asking: Asking, ballot: Ballot) -> None:
    """Whoever comes after the deciding vote is told what it was, unless they say the same."""
    if call.status in ("expired", "cancelled"):
        raise Conflict(call.status, f"It is too late to decide. {_standing(call)}")
    last = asking.decisions[-1][1] if asking.decisions else None
    # Two edits can look alike and differ in a secret.
    differs = ballot.revision is not None and ballot.revision.arguments != call.arguments
    if last is None or differs or _substance(last) != _substance(ballot.decision):
        raise Conflict("already_decided", _standing(call))


def _check_possible(run: State, call: CallState, choice: e.Choice) -> None:
    if call.is_overdue(run.now):
        raise Conflict("expired", "It is too late to decide. The call has expired.")
    possible = choices(call, run.now)
    if choice not in possible:
        raise Conflict(
            "wrong_decision",
            f"decision: this call is {call.status} and takes {', '.join(possible)}, not {choice}.",
        )


def _has_voted(call: CallState, person: Person | None) -> bool:
    is_counted = person is not None and person.name in call.approved_by
    return is_counted and not call.panel.is_met(call.votes)


def _substance(decision: e.Decision) -> tuple[object, ...]:
    return (decision.choice, decision.arguments, decision.result)


def _standing(call: CallState) -> str:
    status = f"The call's status is {call.status}."
    if not call.decisions:
        return status
    last = call.decisions[-1]
    return f"The last decision was {last.choice}, by {last.name or last.by.id}. {status}"
