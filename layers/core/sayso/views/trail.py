"""What an auditor reads: events written out as facts that each make sense alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sayso.core import events as e
from sayso.core.calls.approvals import Count
from sayso.core.calls.policy import Choice
from sayso.core.calls.state import CallState
from sayso.core.identity import API, names_of
from sayso.core.masking import mask, shown_arguments
from sayso.core.state import State
from sayso.core.values import Json, Result

REASONS: dict[e.Reason, str] = {
    "proposed": "",
    "edited": "The arguments were edited.",
    "rules_changed": "A deploy changed the rules.",
    "facts_changed": "A total, a standing approval or the approvers changed.",
    "tool_changed": "A deploy changed the tool.",
    "preview_changed": "The preview changed.",
    "earlier_call": "An earlier call did not take effect.",
    "unknown": "The call may have run.",
}


@dataclass(frozen=True)
class Fact:
    event: str
    call_id: str | None = None
    tool: str | None = None
    decision: Choice | None = None
    by: str | None = None
    channel: str | None = None
    address: str | None = None
    digest: str | None = None
    arguments: Json | None = None
    preview: str | None = None
    result: Result | None = None
    detail: str | None = None


def retell(run: State, commit: e.Commit) -> list[Fact]:
    """Apply a commit to `run`, and describe each event as things stood just after it.

    `run.secrets` are masked in all but results, which may have to be fetched first.
    """
    facts: list[Fact] = []
    run.now, proposer = commit.at, run.origin.proposer
    for event in commit.events:
        run.record(event)
        if isinstance(event, e.ModelReplied):
            proposer = event.model
        elif isinstance(event, e.CallProposed):
            facts.append(_proposed(run, run.calls[event.call.id], proposer))
        elif isinstance(event, e.CallEvent):
            call = run.calls.get(event.call_id)
            tool = call.tool if call else None
            told = [*_of_outcome(run, event), *(_of_approval(run, call, event) if call else ())]
            facts += [replace(f, call_id=event.call_id, tool=tool) for f in told]
        else:
            facts += _of_run(run, event)
    run.close_commit()
    return facts


def _proposed(run: State, call: CallState, by: str | None) -> Fact:
    shown, reason = shown_arguments(call, run.secrets), mask(call.proposal.reason, run.secrets)
    return Fact("proposed", call.id, call.tool, by=by, arguments=shown, detail=reason)


def _of_run(run: State, event: e.Event) -> Iterator[Fact]:
    match event:
        case e.RunStarted():
            origin = run.origin
            detail = f"For call {origin.parent.call_id} of {event.by}." if origin.parent else None
            yield Fact(
                "run_started", by=origin.requester, channel=API, address=event.by, detail=detail
            )
        case e.MessageReceived():
            yield _by_caller("message", event.by)
        case e.RunCancelled():
            yield _by_caller("run_cancelled", event.by)
        case e.RunResumed():
            yield _by_caller("run_resumed", event.by)
        case e.RunRestored():
            yield _by_caller("run_restored", event.by)
        case e.EntryKept():
            yield Fact(**event.model_dump(exclude={"type"}))
        case e.RunErased():
            yield _by_caller("run_erased", event.by)
        case e.RunDone():
            yield Fact("run_done")
        case e.RunFailed():
            yield Fact("run_failed", detail=mask(event.error.message, run.secrets))


def _of_approval(run: State, call: CallState, event: e.CallEvent) -> Iterator[Fact]:
    digest = call.request.digest if call.request else None
    current = Fact("", digest=digest, arguments=shown_arguments(call, run.secrets))
    match event:
        case e.CallAsked():
            approvals = call.approvals
            named = (count for count in approvals.counts if count.rule.audience != "deployment")
            needs = "; and ".join(map(_demand, named))
            detail = f"{REASONS[event.reason]} Needs {needs or 'one approval'}.".strip()
            yield replace(current, event="asked", preview=event.preview, detail=detail)
            if any(r.escalate_to and approvals.is_escalated(r, seq=0) for r in approvals.rules):
                yield _escalated(call, digest)
        case e.CallReminded():
            yield Fact("reminded", digest=digest)
        case e.CallEscalated():
            yield _escalated(call, digest)
        case e.CallDecided(decision=decision):
            yield replace(
                current,
                event="decided",
                decision=decision.choice,
                by=decision.voter_name,
                channel=decision.by.channel,
                address=decision.by.relayed_by or decision.by.subject,
                arguments=decision.arguments if decision.choice == "edit" else current.arguments,
                detail=mask(decision.reason, run.secrets),
            )
        case e.CallApproved(by="people" | "standing"):
            names = call.approved_by or [v.decision.voter_name for v in call.votes]
            yield Fact("approved", by=", ".join(names), digest=digest, detail=_standing(call))
        case e.CallApproved():
            yield Fact("approved", by=event.by)
        case e.CallStarted():
            child = call.child_id and f"As run {call.child_id}."
            notes = " ".join(filter(None, [child, _standing(call)]))
            yield replace(current, event="started", detail=notes or None)


def _of_outcome(run: State, event: e.CallEvent) -> Iterator[Fact]:
    """These need no call, and may come after theirs was archived."""
    match event:
        case e.CallNotified():
            for sent in event.deliveries:
                kind = "undelivered" if sent.error else "delivered"
                fact = Fact(kind, channel=sent.channel, address=sent.recipient, digest=sent.digest)
                yield replace(fact, detail=sent.error)
        case e.CallDeferred():
            yield Fact("deferred", detail=event.error.message)
        case e.CallInterrupted():
            yield Fact("interrupted", detail=mask(event.error.message, run.secrets))
        case e.CallEnded():
            detail = "It ran elsewhere, and was imported." if event.imported else event.code
            yield Fact(event.outcome, result=event.result, detail=detail)
        case e.ResultCameLate():
            yield Fact("late_result", result=event.result, detail=f"The attempt {event.outcome}.")


def _by_caller(event: str, caller: str) -> Fact:
    return Fact(event, by=caller, channel=API, address=caller)


def _escalated(call: CallState, digest: str | None) -> Fact:
    names = ", ".join(names_of(call.approvals.people))
    return Fact("escalated", digest=digest, detail=f"Now open to {names}.")


def _standing(call: CallState) -> str | None:
    used = (f"{g.id}, given by {', '.join(g.names)}" for g in call.approvals.grants_used)
    return " ".join(f"Under the standing approval {each}." for each in used) or None


def _demand(count: Count) -> str:
    if count.rule.problem:
        return f"approvers who were not found ({count.rule.problem})"
    return f"{count.needed} of {', '.join(names_of(count.rule.approvers))}"
