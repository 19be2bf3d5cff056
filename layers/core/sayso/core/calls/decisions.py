"""What a person's answer to a request does."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sayso.core import events as e
from sayso.core.calls import checks
from sayso.core.calls.approvals import Approvals
from sayso.core.calls.policy import DECISIONS, Choice
from sayso.core.calls.requests import end, shortage
from sayso.core.calls.state import ApprovalRequest, CallState
from sayso.core.identity import APP, Voter
from sayso.core.state import State
from sayso.core.values import Result
from sayso.errors import BadRequest, Conflict, Forbidden

MOVED_ON = "The request has changed, and other approvers decide it as it is now."


@dataclass(frozen=True)
class Ballot:
    """A decision as it arrives, before the run has accepted it."""

    decision: e.Decision
    digest: str | None
    revision: e.CallRevised | None = None
    """For an edit: the new arguments, validated and put through the gates."""


def choices(call: CallState, now: datetime, voter: Voter | None = None) -> tuple[Choice, ...]:
    """The decisions that a call can take now: from this voter, or else from any approver."""
    if not call.awaits_person or call.is_overdue(now):
        return ()
    possible, approvals = _possible(call), call.approvals
    if voter is None:
        return possible
    if not approvals.accepts(voter):
        if not approvals.informs(voter):
            return ()
        return ("respond", "reject") if call.status == "unknown" else ("reject",)
    spent = ("approve", "retry") if has_voted(call, voter) else ()
    return tuple(choice for choice in possible if choice not in spent)


def longest_standing(call: CallState, voter: Voter | None = None) -> timedelta | None:
    """For how long a yes can also cover later calls, if a gate of the voter's offers that."""
    approvals = call.approvals
    if call.status != "pending" or call.editor:
        return None
    rules = (r for r in approvals.rules if voter is None or approvals.seat_at_once(r, voter))
    return max((rule.offer.up_to for rule in rules if rule.offer), default=None)


def has_voted(call: CallState, voter: Voter) -> bool:
    """Whether the call now waits only for other people's yes."""
    approvals = call.approvals
    seats = [(approvals.seat(count.rule, voter), count) for count in approvals.counts]
    is_counted = [name in count.votes for name, count in seats if name]
    return bool(is_counted) and all(is_counted) and not approvals.is_met


def admit(call: CallState, voter: Voter) -> None:
    """Refuse anyone who has no say in the call as it is now."""
    approvals = call.approvals
    if approvals.informs(voter):
        return
    if was_asked(call, voter):
        raise Forbidden("not_an_approver", _outcome(call) if call.has_ended else MOVED_ON)
    if voter.provider == APP:
        problem = "on_behalf_of counts only for a REQUESTER gate, and must be the run's requester."
        raise Forbidden("not_an_approver", problem)
    if approvals.is_proposer(voter) or (approvals.name_of(voter) and approvals.is_requester(voter)):
        raise Forbidden("own_request", "You asked for this, so someone else has to decide it.")
    raise Forbidden("not_an_approver", f"You ({voter.subject}) are not an approver of this call.")


def was_asked(call: CallState, voter: Voter) -> bool:
    """True even if an edit or a deploy has since taken the call out of the voter's hands."""
    return any(call.approvals_at(request).informs(voter) for request in call.requests)


def refuse_strangers(call: CallState, voter: Voter) -> None:
    """Whoever was once asked may still learn what became of the call."""
    if not was_asked(call, voter):
        admit(call, voter)


def decide(run: State, call: CallState, ballot: Ballot) -> None:
    """Record a decision, do nothing for a repeat, or raise why it cannot count."""
    voter, choice = ballot.decision.by, ballot.decision.choice
    refuse_strangers(call, voter)
    if _is_repeated_edit(call, ballot):
        return
    request = _current_request(call, ballot.digest)
    if not call.awaits_person:
        _check_agrees(call, request, ballot)
        return
    admit(call, voter)
    if (
        choice in ("approve", "retry")
        and choice in choices(call, run.now)
        and has_voted(call, voter)
    ):
        return
    _check_possible(call, run.now, ballot)
    if ballot.revision:
        _check_edit(run, voter, ballot.revision)
    decision = ballot.decision.model_copy(update={"name": call.approvals.name_of(voter)})
    run.record(e.CallDecided(call_id=call.id, decision=decision))
    if ballot.revision:
        run.record(ballot.revision)
        checks.route(run, call, "edited")
    elif choice in ("reject", "respond"):
        end(run, _ending(call, decision))
    elif call.approvals.is_met:
        run.record(e.CallApproved(call_id=call.id, by="people"))


def lateness(call: CallState, voter: Voter) -> str | None:
    """What to tell someone whose decision agreed with one that others had already made."""
    approvals, votes = call.approvals, call.request.decisions if call.request else []
    name = approvals.name_of(voter)
    is_theirs = (v.decision.by.is_same(voter) or (name and v.decision.name == name) for v in votes)
    if call.awaits_person or any(is_theirs):
        return None
    return f"Your decision came too late, so it and any comment were not recorded. {_outcome(call)}"


def _possible(call: CallState) -> tuple[Choice, ...]:
    if call.status == "unknown":
        return ("respond", "reject") if call.run_was_cancelled else ("respond", "reject", "retry")
    offered = ("respond", "reject") if call.policy.runner == "person" else DECISIONS
    if call.approvals.is_stuck and not call.approvals.people:
        return ("reject",)
    return tuple(choice for choice in offered if call.policy.allows(choice))


def _ending(call: CallState, decision: e.Decision) -> e.CallEnded:
    if decision.choice == "respond":
        return e.CallEnded(
            call_id=call.id,
            outcome="answered",
            result=Result(text=decision.result or "", blob=decision.blob),
        )
    finding = "The interrupted call did not take effect." if call.may_have_run else None
    text = " ".join(filter(None, [checks.REJECTED, decision.reason, finding]))
    return e.CallEnded(call_id=call.id, outcome="rejected", result=Result(text=text))


def _is_repeated_edit(call: CallState, ballot: Ballot) -> bool:
    """An edit outdates its own digest, and may take the call out of its author's hands."""
    if not (ballot.revision and call.requests and ballot.revision.arguments == call.arguments):
        return False
    digest, sent = ballot.digest or call.requests[0].digest, ballot.decision
    return any(
        vote.decision.by.is_same(sent.by) and _substance(vote.decision) == _substance(sent)
        for request in call.requests
        if request.digest == digest
        for vote in request.decisions
    )


def _current_request(call: CallState, digest: str | None) -> ApprovalRequest:
    if call.status == "proposed":
        raise Conflict("not_asked_yet", "This call is being checked. Look again soon.")
    if call.request is None:
        raise Conflict("not_pending", f"Nobody was asked about this call. {_outcome(call)}")
    if (digest or call.requests[0].digest) != call.request.digest:
        problem = f"This decision is not for the call's current digest. {_outcome(call)}"
        raise Conflict("stale", problem)
    return call.request


def _check_agrees(call: CallState, request: ApprovalRequest, ballot: Ballot) -> None:
    """Whoever comes after the deciding vote is told what it was, unless they say the same."""
    if call.status in ("expired", "cancelled"):
        raise Conflict(call.status, f"It is too late to decide. {_outcome(call)}")
    last = request.decisions[-1].decision if request.decisions else None
    # Two edits can look alike and differ in a secret.
    differs = ballot.revision is not None and ballot.revision.arguments != call.arguments
    if last is None or differs or _substance(last) != _substance(ballot.decision):
        raise Conflict("already_decided", f"It is too late to decide. {_outcome(call)}")


def _check_possible(call: CallState, now: datetime, ballot: Ballot) -> None:
    decision = ballot.decision
    if call.is_overdue(now):
        raise Conflict("expired", "It is too late to decide. The call has expired.")
    if decision.choice not in (possible := choices(call, now, decision.by)):
        problem = f"this call is {call.status} and takes {', '.join(possible)}"
        raise Conflict("wrong_decision", f"decision: {problem}, not {decision.choice}.")
    if decision.standing_for:
        _check_standing(decision.standing_for, longest_standing(call, decision.by))


def _check_standing(wanted: timedelta, longest: timedelta | None) -> None:
    if longest is None:
        raise BadRequest("invalid_request", "standing_for: no standing approval is on offer.")
    if wanted > longest:
        most = f"the gate allows at most {longest.total_seconds():.0f} seconds."
        raise BadRequest("invalid_request", f"standing_for: {most}")


def _check_edit(run: State, editor: Voter, revision: e.CallRevised) -> None:
    """An edit that could only end the call is refused, and leaves the call as it was."""
    trial, policy = run.copy(), revision.policy
    trial.record(revision)
    call = trial.calls[revision.call_id]
    needs_people = policy.rules or not (policy.has_lookup or checks.may_pass_unasked(trial, call))
    approvals = Approvals(policy, call.requesters, call.proposer, editor)
    too_few = shortage(approvals) if needs_people else None
    if why := checks.refusal(policy, is_edit=True) or too_few:
        raise Conflict(why.code, f"The edit was not recorded. {why.message}")


def _substance(decision: e.Decision) -> tuple[object, ...]:
    return (decision.choice, decision.arguments, decision.result, decision.blob)


def _outcome(call: CallState) -> str:
    status = f"The call's status is {call.status}."
    if not call.decisions:
        return status
    last = call.decisions[-1]
    return f"The last decision was {last.choice}, by {last.voter_name}. {status}"
