"""Which calls a person may see: those that they are or were asked about, while they have a seat."""

from datetime import timedelta

from sayso.core.calls import decisions
from sayso.core.calls.state import CallState
from sayso.core.identity import Voter, identify
from sayso.errors import NotFound
from sayso.storage.heads import Run
from sayso.web.inbox.visit import Visit
from sayso.web.review.call import Review

_LOOKUP_LASTS = timedelta(hours=1)  # After a call has ended: time enough to see how it went.


def no_such_call() -> NotFound:
    """The same for a call that is hidden, so that nobody learns what exists."""
    return NotFound(
        "no_such_call", "There is no such request, or you are not one of its approvers."
    )


def find_call(visit: Visit, run_id: str, call_id: str) -> tuple[Run, CallState]:
    """A call that people were asked about. Whether the visitor may see it is not yet known."""
    try:
        run = visit.load(run_id)
        call = visit.engine.call(run, call_id)
    except NotFound:
        raise no_such_call() from None
    if not call.requests:
        raise no_such_call()
    return run, call


def review_of(visit: Visit, run: Run, call: CallState, digest: str) -> Review | None:
    """The call before the visitor as an approver, or None if they are not one."""
    voters = [voter for voter in visit.viewer.voters if _has_seat(visit, run, call, voter)]
    if not voters or digest not in (request.digest for request in call.requests):
        return None
    now = visit.engine.clock.now()
    # Of one person's identities, take the one that can do the most.
    voter = max(
        voters, key=lambda v: (len(decisions.choices(call, now, v)), call.approvals.informs(v))
    )
    return Review(visit.request.deployment, run, call, digest, voter)


def may_see(visit: Visit, run: Run, call: CallState) -> bool:
    if visit.viewer.is_operator:
        return True
    review = review_of(visit, run, call, call.requests[-1].digest)
    return review is not None and review.refusal is None


def has_lookup_lapsed(visit: Visit, call: CallState) -> bool:
    """A function that finds approvers runs only in the worker, so the inbox cannot ask it again."""
    is_old = call.has_ended and call.moved_at + _LOOKUP_LASTS <= visit.engine.clock.now()
    return call.policy.has_lookup and is_old


def _has_seat(visit: Visit, run: Run, call: CallState, voter: Voter) -> bool:
    """A call that has ended keeps the approvers that it had, so today's gates are asked too."""
    if not (call.approvals.informs(voter) or decisions.was_asked(call, voter)):
        return False
    engine, asked = visit.engine, [call.approvals, *map(call.approvals_at, call.requests)]
    has_lapsed = has_lookup_lapsed(visit, call)
    if (call.policy.deploy or "") == engine.deploy() and not has_lapsed:
        return True
    if voter.is_listed and any(approvals.asks_deployment for approvals in asked):
        return True
    agent = engine.agents().get(run.origin.agent)
    gates = agent.gates_of(call.tool) if agent else ()
    is_found = call.policy.has_lookup and not has_lapsed
    return any(
        identify(voter, gate.people) or (is_found and callable(gate.approvers)) for gate in gates
    )
