"""What an auditor reads: events written out as facts that each make sense alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sayso.core import events as e
from sayso.core.calls.policy import Rule
from sayso.core.calls.state import CallState
from sayso.core.masking import mask, shown_arguments
from sayso.core.state import Events, State
from sayso.core.values import Json, Result

_OCCASIONS: dict[e.Occasion, str] = {
    "proposed": "",
    "edited": "The arguments were edited.",
    "rules_changed": "A deploy changed the rules.",
    "preview_changed": "The preview changed.",
    "unknown": "The call may have run.",
}


@dataclass(frozen=True)
class Fact:
    event: str
    call_id: str | None = None
    tool: str | None = None
    decision: e.Choice | None = None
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

    def watched() -> Events:
        for event in commit.events:
            yield event
            if isinstance(event, e.CallEvent):
                call = run.calls.get(event.call_id)
                tool = call.tool if call else None
                told = [*_of_outcome(run, event), *(_of_approval(run, call, event) if call else ())]
                facts.extend(replace(fact, call_id=event.call_id, tool=tool) for fact in told)
            else:
                facts.extend(_of_run(run, event))

    run.record(watched(), commit.at)
    return facts


def _of_run(run: State, event: e.Event) -> Iterator[Fact]:
    match event:
        case e.RunStarted():
            yield Fact("run_started", by=run.origin.requester, channel="api", address=event.by)
        case e.MessageReceived():
            yield _by_caller("message", event.by)
        case e.RunCancelled():
            yield _by_caller("run_cancelled", event.by)
        case e.RunResumed():
            yield _by_caller("run_resumed", event.by)
        case e.RunDone():
            yield Fact("run_done")
        case e.RunFailed():
            yield Fact("run_failed", detail=mask(event.error.message, run.secrets))
        case e.ModelReplied():
            for call in run.turn:
                shown = shown_arguments(call, run.secrets)
                yield Fact("proposed", call.id, call.tool, by=event.model, arguments=shown)


def _of_approval(run: State, call: CallState, event: e.CallEvent) -> Iterator[Fact]:
    digest = call.asking.digest if call.asking else None
    current = Fact("", digest=digest, arguments=shown_arguments(call, run.secrets))
    match event:
        case e.CallAsked():
            needs = "; and ".join(map(_demand, call.panel.named_rules))
            detail = f"{_OCCASIONS[event.occasion]} Needs {needs or 'one approval'}.".strip()
            yield replace(current, event="asked", preview=event.preview, detail=detail)
        case e.CallReminded():
            yield Fact("reminded", digest=digest)
        case e.CallEscalated():
            names = ", ".join(person.name for person in call.panel.people)
            yield Fact("escalated", digest=digest, detail=f"Now open to {names}.")
        case e.CallDecided(decision=decision):
            yield replace(
                current,
                event="decided",
                decision=decision.choice,
                by=decision.name or decision.by.id,
                channel=decision.by.channel,
                address=decision.by.id,
                arguments=decision.arguments if decision.choice == "edit" else current.arguments,
                detail=mask(decision.reason, run.secrets),
            )
        case e.CallApproved(by="people"):
            yield Fact("approved", by=", ".join(call.approved_by), digest=digest)
        case e.CallApproved():
            yield Fact("approved", by=event.by)
        case e.CallStarted():
            yield replace(current, event="started")


def _of_outcome(run: State, event: e.CallEvent) -> Iterator[Fact]:
    """These need no call, and may come after theirs was archived."""
    match event:
        case e.CallAnnounced():
            for sent in event.deliveries:
                kind = "undelivered" if sent.error else "delivered"
                fact = Fact(kind, channel=sent.channel, address=sent.recipient, digest=sent.digest)
                yield replace(fact, detail=sent.error)
        case e.CallInterrupted():
            yield Fact("interrupted", detail=mask(event.error.message, run.secrets))
        case e.CallEnded():
            detail = "It ran elsewhere, and was imported." if event.imported else event.code
            yield Fact(event.outcome, result=event.result, detail=detail)
        case e.ResultCameLate():
            yield Fact("late_result", result=event.result, detail=f"The attempt {event.outcome}.")


def _by_caller(event: str, caller: str) -> Fact:
    return Fact(event, by=caller, channel="api", address=caller)


def _demand(rule: Rule) -> str:
    return f"{rule.quorum} of {', '.join(person.name for person in rule.approvers)}"
