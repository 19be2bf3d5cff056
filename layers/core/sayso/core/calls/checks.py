"""Putting a call before today's gates and facts.

This happens when it is proposed or edited, after a deploy, and just before it starts. If its
approvals no longer cover it, people are asked again and told why.
"""

from dataclasses import dataclass
from datetime import datetime

from sayso.core import events as e
from sayso.core.calls import order
from sayso.core.calls.policy import Policy
from sayso.core.calls.requests import abandon, ask, ask_when_checked, cancel_after, end, refresh
from sayso.core.calls.state import CallState
from sayso.core.state import State
from sayso.core.values import Arguments, Failure, Result

REJECTED = "Rejected by user."

_NOT_IDEMPOTENT = Failure(code="tool_changed", message="The tool is no longer idempotent.")
_NO_EDITS = Failure(code="wrong_decision", message="A gate on these arguments allows no edit.")


@dataclass(frozen=True)
class Preview:
    """What the worker said of a call."""

    text: str | None
    has_changed: bool = False
    """Whether what people were last shown is no longer true."""


@dataclass(frozen=True)
class Findings:
    """What the deployed agent says about a call now."""

    arguments: Arguments
    policy: Policy
    preview: Preview | None = None
    """None if the worker was not asked."""


def is_due(run: State, call: CallState, now: datetime) -> bool:
    """Whether the `execute` step has anything to do for a call."""
    return call.awaits_check or call in run.ready_to_run(now)


def mark_outdated(run: State, deploy: str | None = None) -> None:
    """Have each waiting call checked again, unless `deploy` has already checked it."""
    for call in run.turn:
        is_waiting = call.awaits_person or call.status == "approved"
        is_current = deploy is not None and (call.policy.deploy or "") == deploy
        if is_waiting and not (is_current or call.is_outdated):
            run.record(e.CallOutdated(call_id=call.id))


def route(run: State, call: CallState, reason: e.Reason, preview: Preview | None = None) -> None:
    """Decide what becomes of arguments that are new, because they were proposed or edited."""
    policy = call.policy
    if why := refusal(policy, is_edit=reason == "edited"):
        abandon(run, call, "rejected", why)
    elif not policy.gated:
        _approve_unasked(run, call, e.CallApproved(call_id=call.id, by="policy"))
    elif reason == "proposed" and call.is_among(run.exchange.rejected_hashes):
        text = f"{REJECTED} This same call was already rejected. Do not repeat it."
        end(run, e.CallEnded(call_id=call.id, outcome="rejected", result=Result(text=text)))
    elif policy.is_provisional:
        ask_when_checked(run, call, reason)
    elif call.approvals.is_met and call.votes:
        run.record(e.CallApproved(call_id=call.id, by="people"))
    elif call.approvals.is_met and call.tool not in run.exchange.imported_tools:
        _approve_unasked(run, call, e.CallApproved(call_id=call.id, by="standing"))
    elif not policy.rules and may_pass_unasked(run, call):
        _approve_unasked(run, call, e.CallApproved(call_id=call.id, by="policy"))
    else:
        _ask(run, call, reason, preview)


def refusal(policy: Policy, *, is_edit: bool) -> Failure | None:
    if policy.denial:
        return Failure(code="denied", message=f"Denied by policy: {policy.denial}")
    return _NO_EDITS if is_edit and not policy.allows("edit") else None


def check(run: State, call: CallState, found: Findings) -> None:
    """Take in what was found. An approved call that is still covered stays approved."""
    before, preview = call.policy, found.preview
    is_redefined = _is_redefined(call, found)
    _revise(run, call, found)
    if call.status != "unknown" and (why := _obstacle(call)):
        abandon(run, call, "rejected" if why.code == "denied" else "failed", why)
    elif call.status == "proposed" and not call.requests:
        route(run, call, "proposed", preview)
    elif is_redefined and call.requests:
        _ask(run, call, "tool_changed", preview)
    elif call.awaits_person and call.policy.asks_the_same(before):
        has_new_roster = call.approvals.asks_deployment and call.policy.roster != before.roster
        if has_new_roster or call.policy.allow != before.allow:
            refresh(run, call)  # This also asks whoever has had no message yet.
    elif preview and preview.has_changed and call.votes and not call.reruns:
        _ask(run, call, "preview_changed", preview)
    elif call.status == "proposed" and call.held_for == "edited":
        route(run, call, "edited", preview)
    elif call.status == "proposed":
        _ask(run, call, call.held_for, preview)
    elif call.awaits_person:  # Even if it now needs less, since no deploy starts a call that waits.
        _ask(run, call, _cause(before, call.policy), preview)
    elif not _is_covered(call):
        if _needs_no_yes(run, call):
            run.record(e.CallApproved(call_id=call.id, by="policy"))
        else:
            _ask(run, call, _cause(before, call.policy), preview)


def lose_tool(run: State, call: CallState, why: Failure, deploy: str) -> None:
    """A deploy has removed the call's agent or tool, or its arguments no longer fit."""
    policy = call.policy.model_copy(update={"deploy": deploy or None})
    run.record(e.CallRevised(call_id=call.id, policy=policy))
    if call.status != "unknown":
        abandon(run, call, "failed", why)


def needs_worker(run: State, call: CallState, found: Findings) -> bool:
    """Whether the check depends on a lookup, or on a preview, which an unasked call never does."""
    policy = found.policy
    if policy.has_lookup or not policy.has_preview:
        return policy.has_lookup
    if call.awaits_person:
        return _is_redefined(call, found) or not policy.asks_the_same(call.policy)
    if call.requests and not call.reruns:
        return True
    trial = run.copy()
    check(trial, trial.calls[call.id], found)
    return trial.calls[call.id].status in ("proposed", "unknown")


def keep_gated(call: CallState, deployed: Policy) -> Policy:
    """A call that was gated stays so, even if a deploy has made its tool `auto`."""
    if deployed.gated or not call.policy.gated:
        return deployed
    kept = {"gated": True, "description": call.policy.description, "expires": call.policy.expires}
    return deployed.model_copy(update=kept)


def _revise(run: State, call: CallState, found: Findings) -> None:
    arguments = None if found.arguments.value == call.arguments.value else found.arguments
    if arguments or call.is_outdated or found.policy != call.policy:
        run.record(e.CallRevised(call_id=call.id, policy=found.policy, arguments=arguments))


def _is_redefined(call: CallState, found: Findings) -> bool:
    is_same_tool = call.policy.definition in (None, found.policy.definition)
    return not (is_same_tool and found.arguments.value == call.arguments.value)


def _obstacle(call: CallState) -> Failure | None:
    if call.reruns and not call.policy.idempotent:
        return _NOT_IDEMPOTENT
    return refusal(call.policy, is_edit=False)


def _is_covered(call: CallState) -> bool:
    """Whether the approval that a call already has is enough under its present policy."""
    policy = call.policy
    if not policy.gated:
        return True
    if call.passed_unasked and not policy.rules:
        return _has_allowance(policy)
    return call.approvals.is_met


def _needs_no_yes(run: State, call: CallState) -> bool:
    """Whether a call whose yes has stopped counting can go on as one of the `max_unasked`."""
    if call.policy.rules or call.may_have_run or not call.votes:
        return False
    return may_pass_unasked(run, call)


def _cause(before: Policy, now: Policy) -> e.Reason:
    rests_on_facts = now.ledger_keys or now.has_lookup
    return "facts_changed" if rests_on_facts and before.deploy == now.deploy else "rules_changed"


def _ask(run: State, call: CallState, reason: e.Reason, preview: Preview | None) -> None:
    if preview:
        ask(run, call, reason, preview.text)
    else:
        ask_when_checked(run, call, reason)


def _approve_unasked(run: State, call: CallState, approval: e.CallApproved) -> None:
    """Only a person can let a call go ahead once one that it was to follow has failed."""
    earlier = None if call.votes else order.setback(run.turn, call)
    if earlier:
        cancel_after(run, call, earlier)
    else:
        run.record(approval)


def may_pass_unasked(run: State, call: CallState) -> bool:
    """Many small calls, or one small call repeated, must not add up unseen to a large one."""
    exchange = run.exchange
    if call.tool in exchange.imported_tools or not _has_allowance(call.policy):
        return False
    if exchange.unasked_tools.count(call.tool) >= call.policy.max_unasked:
        return False
    return not call.is_among(exchange.remembering(order.before(run.turn, call)).proposed_hashes)


def _has_allowance(policy: Policy) -> bool:
    return not (policy.allowance and policy.allowance.is_exceeded)
