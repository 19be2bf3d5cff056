"""What an approver is told about a call: one wording for the page, mail and Slack."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from sayso.core import events as e
from sayso.core.calls import decisions
from sayso.core.calls.policy import Actor
from sayso.core.calls.state import Asking, CallState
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
_OCCASIONS: dict[e.Occasion, str] = {
    "edited": "An approver changed the arguments, so earlier approvals no longer count.",
    "rules_changed": "The rules for this call changed while it waited.",
    "preview_changed": "The facts changed after it was approved, so it has not run.",
    "unknown": "The tool was interrupted, and it may or may not have taken effect.",
}
_VERBS: dict[e.Choice, str] = {
    "approve": "approved",
    "reject": "rejected",
    "edit": "approved with changes",
    "respond": "answered",
    "retry": "asked for a retry",
}
_FINDINGS: dict[e.Choice, str] = {
    "respond": "confirmed that it happened,",
    "reject": "confirmed that it did not happen,",
}
_ROUTES = {
    "api": "through the API",
    "email": "by email",
    "slack": "in Slack",
    "slack_webhook": "with the shared link",
}


class Verdict(NamedTuple):
    """One person's decision."""

    actor: Actor
    who: str
    did: str
    at: datetime
    comment: str | None


@dataclass(frozen=True)
class Summary:
    """Secrets are masked here. Making the text safe to show is left to each medium."""

    status: str
    """The call's, or `replaced` if this is an earlier asking, or `question` for `ask_human`."""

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
    choices: tuple[e.Choice, ...]
    verdicts: list[Verdict]

    @property
    def is_only_a_question(self) -> bool:
        """Whether the headline already shows all the arguments."""
        return self.tool == "ask_human" and self.arguments == {"question": self.headline}


def summarize(run: State, call: CallState, now: datetime, digest: str | None = None) -> Summary:
    """The call as it is now or, if `digest` is an earlier asking's, as it was shown then."""
    asking = asking_with(call, digest)
    status = _status(call, asking, now)
    is_open = status in ("pending", "question", "unknown")
    arguments = asking.arguments if status == "replaced" else call.arguments
    shown = arguments.shown
    # A preview describes the arguments that it was computed for, and not an edit of them.
    preview = asking.preview if arguments == asking.arguments else None
    question = str(shown.get("question", "")) if asking.terms.is_question else None
    headline = preview or shorten(question or "", _LONGEST_QUESTION)
    given, needed = call.panel.progress(call.votes)
    standing, tone = _STANDINGS[status]
    return Summary(
        status=status,
        standing=standing,
        tone=tone,
        headline=headline.strip() or f"Run {call.tool}",
        tool=call.tool,
        description=asking.terms.description,
        arguments=shown,
        agent=run.origin.agent,
        requester=run.origin.requester,
        notes=_notes(run, call, asking, status),
        progress=f"{given} of {needed}" if is_open and needed > 1 else None,
        deadline=asking.expires_at if is_open else None,
        is_reminder=is_open and bool(asking.reminded),
        choices=decisions.choices(call, now) if is_open else (),
        verdicts=_verdicts(run, call.askings[: call.askings.index(asking) + 1]),
    )


def asking_with(call: CallState, digest: str | None) -> Asking:
    return next(asking for asking in reversed(call.askings) if digest in (None, asking.digest))


def name_of(actor: Actor, name: str | None) -> str:
    return name or (f"Slack user {actor.id}" if actor.channel == "slack" else actor.id)


def when(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M} UTC"


def _status(call: CallState, asking: Asking, now: datetime) -> str:
    if asking is not call.asking or call.status == "proposed":
        return "replaced"
    if call.is_overdue(now):
        return "expired"
    return "question" if call.status == "pending" and call.terms.is_question else call.status


def _notes(run: State, call: CallState, asking: Asking, status: str) -> list[str]:
    match status:
        case "replaced":
            occasion = call.held_for if asking is call.asking else call.askings[-1].occasion
            return [_OCCASIONS[occasion]] if occasion in _OCCASIONS else []
        case "expired":
            return ["Nobody approved it in time, so it did not run."]
        case "cancelled":
            return ["The run was cancelled, so it did not run."]
        case "unknown":
            cause = [mask(call.error.message, run.secrets)] if call.error else []
            return [_OCCASIONS["unknown"], *cause]
        case "pending" | "question":
            notes = [_OCCASIONS[asking.occasion]] if asking.occasion in _OCCASIONS else []
            if call.escalated_after:
                notes.append("It was not decided in time, so more approvers are being asked.")
            return notes
    return []


def _verdicts(run: State, askings: list[Asking]) -> list[Verdict]:
    return [
        Verdict(
            actor=decision.by,
            who=name_of(decision.by, decision.name),
            did=f"{_verb(asking, decision.choice)} {_ROUTES[decision.by.channel]}",
            at=at,
            comment=mask(decision.reason, run.secrets),
        )
        for asking in askings
        for at, decision in asking.decisions
    ]


def _verb(asking: Asking, choice: e.Choice) -> str:
    may_have_run = asking.expires_at is None
    return (_VERBS | _FINDINGS if may_have_run else _VERBS)[choice]
