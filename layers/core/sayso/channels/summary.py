"""What an approver is told about a call: one wording for the page, mail and Slack."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from sayso.channels.audience import provider
from sayso.core import events as e
from sayso.core.calls import decisions
from sayso.core.calls.policy import Choice
from sayso.core.calls.state import ApprovalRequest, CallState
from sayso.core.identity import Identity
from sayso.core.masking import mask
from sayso.core.state import State
from sayso.core.text import shorten
from sayso.core.values import Json

Tone = Literal["waiting", "good", "bad", "plain"]

_LONGEST_QUESTION = 2000

_STANDINGS: dict[str, tuple[str, Tone]] = {
    "pending": ("Approval needed", "waiting"),
    "question": ("Answer needed", "waiting"),
    "unknown": ("Outcome unknown", "bad"),
    "approved": ("Approved, about to run", "good"),
    "running": ("Approved, running", "good"),
    "succeeded": ("Approved and done", "good"),
    "failed": ("Failed", "bad"),
    "rejected": ("Rejected", "bad"),
    "answered": ("Answered", "good"),
    "expired": ("Expired", "plain"),
    "cancelled": ("Cancelled", "plain"),
    "replaced": ("Replaced by a newer request", "plain"),
}
_REASONS: dict[e.Reason, str] = {
    "edited": "An approver changed the arguments, so earlier approvals no longer count.",
    "rules_changed": "The rules for this call changed while it waited.",
    "preview_changed": "The facts changed after it was approved, so it has not run.",
    "unknown": "The tool was interrupted, and it may or may not have taken effect.",
}
_VERBS: dict[Choice, str] = {
    "approve": "approved",
    "reject": "rejected",
    "edit": "approved with changes",
    "respond": "answered",
    "retry": "asked for a retry",
}
_FINDINGS: dict[Choice, str] = {
    "respond": "confirmed that it happened,",
    "reject": "confirmed that it did not happen,",
}


class Verdict(NamedTuple):
    """One person's decision."""

    actor: Identity
    who: str
    did: str
    at: datetime
    comment: str | None


@dataclass(frozen=True)
class Summary:
    """Secrets are masked here. Making the text safe to show is left to each medium."""

    status: str
    """The call's, or `replaced` if this is an earlier request, or `question` for `ask_human`."""

    standing: str
    tone: Tone
    headline: str
    tool: str
    description: str
    arguments: Json
    agent: str
    requester: str
    notes: list[str]
    progress: str | None
    deadline: datetime | None
    is_reminder: bool
    choices: tuple[Choice, ...]
    verdicts: list[Verdict]

    @property
    def is_only_a_question(self) -> bool:
        """Whether the headline already shows all the arguments."""
        return self.tool == "ask_human" and self.arguments == {"question": self.headline}


def summarize(run: State, call: CallState, now: datetime, digest: str | None = None) -> Summary:
    """The call as it is now or, if `digest` is an earlier request's, as it was shown then."""
    request = request_with(call, digest)
    status = _status(call, request, now)
    is_open = status in ("pending", "question", "unknown")
    arguments = request.arguments if status == "replaced" else call.arguments
    shown = arguments.shown
    # A preview describes the arguments that it was computed for, and not an edit of them.
    preview = request.preview if arguments == request.arguments else None
    question = str(shown.get("question", "")) if request.policy.runner == "person" else None
    headline = preview or shorten(question or "", _LONGEST_QUESTION)
    given, needed = call.approvals.progress
    standing, tone = _STANDINGS[status]
    return Summary(
        status=status,
        standing=standing,
        tone=tone,
        headline=headline.strip() or f"Run {call.tool}",
        tool=call.tool,
        description=request.policy.description or "",
        arguments=shown,
        agent=run.origin.agent,
        requester=run.origin.requester,
        notes=_notes(run, call, request, status),
        progress=f"{given} of {needed}" if is_open and needed > 1 else None,
        deadline=request.expires_at if is_open else None,
        is_reminder=is_open and bool(request.reminded),
        choices=decisions.choices(call, now) if is_open else (),
        verdicts=_verdicts(run, call.requests[: call.requests.index(request) + 1]),
    )


def request_with(call: CallState, digest: str | None) -> ApprovalRequest:
    return next(request for request in reversed(call.requests) if digest in (None, request.digest))


def name_of(actor: Identity, name: str | None) -> str:
    return name or provider(actor.provider).label.format(actor.subject)


def when(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M} UTC"


def _status(call: CallState, request: ApprovalRequest, now: datetime) -> str:
    if request is not call.request or call.status == "proposed":
        return "replaced"
    if call.is_overdue(now):
        return "expired"
    return (
        "question" if call.status == "pending" and call.policy.runner == "person" else call.status
    )


def _notes(run: State, call: CallState, request: ApprovalRequest, status: str) -> list[str]:
    match status:
        case "replaced":
            occasion = call.held_for if request is call.request else call.requests[-1].reason
            return [_REASONS[occasion]] if occasion in _REASONS else []
        case "expired":
            return ["Nobody approved it in time, so it did not run."]
        case "cancelled":
            return ["The run was cancelled, so it did not run."]
        case "unknown":
            cause = [mask(call.error.message, run.secrets)] if call.error else []
            return [_REASONS["unknown"], *cause]
        case "pending" | "question":
            notes = [_REASONS[request.reason]] if request.reason in _REASONS else []
            if call.escalations:
                notes.append("It was not decided in time, so more approvers are being asked.")
            return notes
    return []


def _verdicts(run: State, requests: list[ApprovalRequest]) -> list[Verdict]:
    return [
        Verdict(
            actor=decision.by,
            who=name_of(decision.by, decision.name),
            did=f"{_verb(request, decision.choice)} {provider(decision.by.provider).route}",
            at=at,
            comment=mask(decision.reason, run.secrets),
        )
        for request in requests
        for _, at, decision in request.decisions
    ]


def _verb(request: ApprovalRequest, choice: Choice) -> str:
    return (_VERBS | _FINDINGS if request.may_have_run else _VERBS)[choice]
