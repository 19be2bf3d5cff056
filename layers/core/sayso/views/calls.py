"""One call, as the API shows it."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from sayso.core import limits
from sayso.core.calls import decisions, order
from sayso.core.calls.approvals import Count
from sayso.core.calls.policy import Total
from sayso.core.calls.state import CallState
from sayso.core.identity import API, APP, Voter, owner
from sayso.core.masking import mask, shown_arguments
from sayso.core.values import CUT_MARK, Failure
from sayso.schema import (
    Approvals,
    CallView,
    DecisionView,
    DeliveryView,
    FailureView,
    GateView,
    TotalView,
)
from sayso.steps.engine import Engine
from sayso.storage.heads import Run
from sayso.views import sizing

ROOM_FOR_OUTLINES = 2**20
ROOM_FOR_WHOLES = sizing.ROOM - ROOM_FOR_OUTLINES

_ROOM_FOR_AN_OUTLINE = 2**11
_MOST_EARLIER = 10
_ERROR_BYTES = 2**13


def call_view(engine: Engine, run: Run, call: CallState, caller: str | None = None) -> CallView:
    """With an IAM `caller`, the choices are theirs."""
    result = engine.runs.objects.whole_result(run.origin, call.result) if call.result else None
    return sizing.fit_call(_view(engine, run, call, caller, result), ROOM_FOR_WHOLES)


def call_outline(engine: Engine, run: Run, call: CallState, caller: str | None) -> CallView:
    """A short view, for which a result that is stored apart is not fetched."""
    result, cut = call.result.text if call.result else None, []
    if call.result and call.result.blob:
        result, cut = (
            f"{result}{CUT_MARK}the run's messages hold the whole result]",
            ["result"],
        )
    view = _view(engine, run, call, caller, result).model_copy(update={"cut": cut})
    return sizing.fit_call(view, _ROOM_FOR_AN_OUTLINE)


def failure_view(failure: Failure | None, secrets: Sequence[str]) -> FailureView | None:
    if failure is None:
        return None
    message = limits.cut(mask(failure.message, secrets), _ERROR_BYTES)
    return FailureView(code=failure.code, message=message)


def _view(
    engine: Engine, run: Run, call: CallState, caller: str | None, result: str | None
) -> CallView:
    request = call.request if call.status != "proposed" else None
    secrets, voter = run.state.secrets, _voter(run, call, caller)
    choices = decisions.choices(call, engine.clock.now(), voter)
    standing = decisions.longest_standing(call, voter) if "approve" in choices else None
    earlier = [] if call.has_ended else order.prerequisites(run.state.turn, call)
    return CallView(
        id=call.id,
        run_id=run.origin.id,
        agent=run.origin.agent,
        tool=call.tool,
        arguments=shown_arguments(call, secrets),
        digest=request.digest if request else None,
        status="pending" if call.status == "proposed" else call.status,
        result=mask(result, secrets),
        error=failure_view(call.error, secrets),
        preview=request.preview if request else None,
        expires_at=request.expires_at if request else None,
        approvals=_approvals(call) if request else None,
        choices=list(choices),
        decisions=list(_decisions(call, secrets)),
        deliveries=list(_deliveries(call)),
        gates=list(map(_gate, call.approvals.counts)) if request else [],
        requester=run.origin.requester,
        reason=mask(call.proposal.reason, secrets),
        asked_because=request.reason if request else None,
        totals=[_total(total) for total in call.policy.totals],
        standing_up_to=_seconds(standing),
        waits_for=[other.id for other in earlier if not other.has_ended][-_MOST_EARLIER:],
        is_external=call.policy.runner == "outside",
        child_run_id=call.child_id,
        result_due_at=_result_due_at(call),
    )


def _result_due_at(call: CallState) -> datetime | None:
    is_elsewhere = call.status == "running" and not (call.is_in_a_function or call.child_id)
    return call.lease.until if call.lease and is_elsewhere else None


def _voter(run: Run, call: CallState, caller: str | None) -> Voter | None:
    """At a REQUESTER gate, the app that holds the conversation is shown its user's choices."""
    if caller is None or not call.awaits_person:
        return None
    user = Voter(provider=APP, subject=run.origin.requester)
    if call.approvals.accepts(user) and owner(caller) in map(owner, call.requesters):
        return user
    return Voter(provider=API, subject=caller, is_listed=True)


def _approvals(call: CallState) -> Approvals:
    given, needed = call.approvals.progress
    return Approvals(given=given, needed=needed)


def _gate(count: Count) -> GateView:
    return GateView(
        audience=count.rule.audience,
        given=count.given,
        needed=count.needed,
        approved_by=list(count.grant.names if count.grant else count.votes),
        missing=count.missing,
        standing_id=count.grant.id if count.grant else None,
        problem=count.rule.problem,
    )


def _total(total: Total) -> TotalView:
    return TotalView(
        scope=total.scope,
        limit=total.limit,
        per_seconds=total.per.total_seconds(),
        so_far=total.so_far,
        amount=total.amount,
    )


def _decisions(call: CallState, secrets: Sequence[str]) -> Iterator[DecisionView]:
    for request in call.requests:
        for vote in request.decisions:
            decision = vote.decision
            yield DecisionView(
                decision=decision.choice,
                by=decision.voter_name,
                channel=decision.by.channel,
                at=vote.at,
                digest=request.digest,
                reason=mask(decision.reason, secrets),
                arguments=decision.arguments,
                previous_arguments=request.arguments.shown if decision.choice == "edit" else None,
                is_void=call.is_void(vote),
                relayed_by=decision.by.relayed_by,
                standing_for=_seconds(decision.standing_for),
            )


def _deliveries(call: CallState) -> Iterator[DeliveryView]:
    for sent in call.deliveries.values():
        yield DeliveryView(
            channel=sent.channel,
            recipient=sent.recipient,
            status="retrying" if sent.will_retry else "failed" if sent.error else "sent",
            error=sent.error,
        )


def _seconds(time: timedelta | None) -> float | None:
    return time.total_seconds() if time else None
