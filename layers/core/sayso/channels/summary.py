"""What an approver is told about a call: one wording for the page, mail and Slack."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from sayso.channels import circumstances
from sayso.channels.circumstances import REASONS, Quote
from sayso.channels.offers import StandingOffer, standing_offer
from sayso.channels.verdicts import Verdict, gates, verdicts
from sayso.core.calls import decisions, order
from sayso.core.calls.policy import Choice
from sayso.core.calls.state import ApprovalRequest, CallState
from sayso.core.identity import Voter
from sayso.core.masking import mask
from sayso.core.state import State
from sayso.core.text import shorten
from sayso.core.values import Json

Tone = Literal["waiting", "good", "bad", "plain"]

_LONGEST_QUESTION = 2000
_ASKED_ANEW = "Those who can decide it are asked in a newer message."
_OPEN = ("pending", "question", "unknown")

_STATUS_TEXTS: dict[str, tuple[str, Tone]] = {
    "pending": ("Approval needed", "waiting"),
    "question": ("Answer needed", "waiting"),
    "unknown": ("Outcome unknown", "bad"),
    "approved": ("Approved, about to run", "good"),
    "queued": ("Approved, waits for an earlier call", "good"),
    "unclaimed": ("Approved, waits to be claimed", "good"),
    "running": ("Approved, running", "good"),
    "detached": ("Approved and started, no result yet", "good"),
    "succeeded": ("Approved and done", "good"),
    "failed": ("Failed", "bad"),
    "rejected": ("Rejected", "bad"),
    "answered": ("Answered", "good"),
    "expired": ("Expired", "plain"),
    "cancelled": ("Cancelled", "plain"),
    "replaced": ("Replaced by a newer request", "plain"),
}
_AFTER_AN_INTERRUPTION: dict[str, tuple[str, Tone]] = {
    "replaced": _STATUS_TEXTS["unknown"],
    "answered": ("It happened", "good"),
    "rejected": ("It did not happen", "plain"),
}


class Placeholder(NamedTuple):
    """Stands in the place of a call, and gives away nothing of its content."""

    title: str
    text: str


@dataclass(frozen=True)
class Summary:
    """Secrets are masked here. Making the text safe to show is left to each medium."""

    status: str
    """A key of `_STATUS_TEXTS`: the call's own status, or a finer one."""

    status_text: str
    tone: Tone
    headline: str
    tool: str
    description: str
    arguments: Json
    agent: str
    requester: str
    notes: list[str]
    """Why it is asked about, or why it ended as it did."""

    gates: list[str]
    totals: list[str]
    turn: list[str]
    quotes: list[Quote]
    progress: str | None
    deadline: datetime | None
    is_reminder: bool
    choices: tuple[Choice, ...]
    offer: StandingOffer | None
    verdicts: list[Verdict]

    @property
    def is_open(self) -> bool:
        return self.status in _OPEN

    @property
    def is_only_a_question(self) -> bool:
        """Whether the headline already shows all the arguments."""
        return self.tool == "ask_human" and self.arguments == {"question": self.headline}

    @property
    def sections(self) -> dict[str, list[str]]:
        """Facts to weigh, by heading."""
        sections = {"Approvals": self.gates, "Limits": self.totals, "Order": self.turn}
        return {heading: lines for heading, lines in sections.items() if lines}


def summarize(
    run: State,
    call: CallState,
    now: datetime,
    digest: str | None = None,
    voter: Voter | None = None,
) -> Summary:
    """The call for someone who was sent the request `digest`, with the choices of `voter`.

    While a newer request waits, this is the call as they were shown it, with no choices.
    """
    request = request_with(call, None if is_decided(call) else digest)
    status = _status(run, call, request, now)
    is_open = status in _OPEN
    arguments = request.arguments if status == "replaced" else call.arguments
    # A preview describes the arguments that it was computed for, and not an edit of them.
    preview = request.preview if arguments == request.arguments else None
    question = arguments.shown.get("question", "") if request.policy.runner == "person" else ""
    headline = preview or shorten(str(question), _LONGEST_QUESTION)
    given, needed = call.approvals.progress
    status_text, tone = _status_text(call, status)
    choices = decisions.choices(call, now, voter) if is_open else ()
    parent = run.origin.parent
    return Summary(
        status=status,
        status_text=status_text,
        tone=tone,
        headline=headline.strip() or f"Run {call.tool}",
        tool=call.tool,
        description=request.policy.description or "",
        arguments=arguments.shown,
        agent=run.origin.agent + (f", a sub-agent of {parent.agent}" if parent else ""),
        requester=run.origin.requester,
        notes=list(circumstances.why_asked(run, call)) if is_open else _notes(run, call, status),
        gates=gates(call) if call.status == "pending" and status != "expired" else [],
        totals=circumstances.totals(call) if status == "pending" else [],
        turn=circumstances.place_in_turn(run, call) if is_open or status == "queued" else [],
        quotes=circumstances.quotes(run, call, is_waiting=is_open),
        progress=f"{given} of {needed}" if is_open and needed > 1 else None,
        deadline=request.expires_at if is_open else None,
        is_reminder=is_open and bool(request.reminded),
        choices=choices,
        offer=standing_offer(call, voter) if "approve" in choices else None,
        verdicts=verdicts(call, call.requests[: call.requests.index(request) + 1], run.secrets),
    )


def withheld(run: State, call: CallState, now: datetime, voter: Voter) -> Placeholder | None:
    """What to show in place of the call, to someone who was asked and may no longer see it.

    Such a person always learns how it ended. They see the call that ran only if it was an edit
    that gave it to other approvers.
    """
    if call.approvals.informs(voter):
        return None
    if call.status == "proposed":
        return Placeholder("This request is being checked", "It has changed, and has not run.")
    if not is_decided(call):
        return Placeholder("This request has moved on", decisions.MOVED_ON)
    for request in reversed(call.requests):
        if call.approvals_at(request).informs(voter):
            return None
        if request.reason != "edited":
            break
    summary = summarize(run, call, now)
    return Placeholder(
        summary.status_text, f"You are no longer one of its approvers. {_deciders(summary)}"
    )


def too_late(summary: Summary) -> str:
    """Why a decision was refused, once the call has moved on without it."""
    if summary.status == "replaced":
        return " ".join(["The request changed first.", *summary.notes])
    return " ".join(
        filter(None, ["It came too late.", _deciders(summary), f"{summary.status_text}."])
    )


def is_decided(call: CallState) -> bool:
    return not (call.awaits_person or call.status == "proposed")


def request_with(call: CallState, digest: str | None) -> ApprovalRequest:
    return next(request for request in reversed(call.requests) if digest in (None, request.digest))


def _status(run: State, call: CallState, request: ApprovalRequest, now: datetime) -> str:
    if call.is_overdue(now):
        return "expired"
    if request is not call.request or call.status == "proposed":
        return "replaced"
    match call.status, call.policy.runner:
        case "pending", "person":
            return "question"
        case "approved", _ if call.id in order.blocked(run.turn):
            return "queued"
        case "approved", "outside":
            return "unclaimed"
        case "running", _ if not call.is_in_a_function:
            return "detached"
    return call.status


def _status_text(call: CallState, status: str) -> tuple[str, Tone]:
    return (_STATUS_TEXTS | _AFTER_AN_INTERRUPTION if call.may_have_run else _STATUS_TEXTS)[status]


def _notes(run: State, call: CallState, status: str) -> list[str]:
    """For a request that no longer waits."""
    approvals = call.approvals
    if status == "replaced":
        state = _ASKED_ANEW if call.may_have_run else f"It has not run. {_ASKED_ANEW}"
        return list(filter(None, [REASONS.get(call.held_for), state]))
    if status == "expired" and not (call.passed_unasked or approvals.is_met):
        given, needed = approvals.progress
        who = f"{given} of {needed} approved" if given else "Nobody approved it"
        return [f"{who} in time, so it did not run."]
    if status == "unclaimed":
        return ["Sayso does not run this tool. It runs when the caller that asked claims it."]
    is_stopped = status in ("expired", "cancelled") or (call.error and not call.attempts)
    if call.result and is_stopped:
        return [mask(call.result.text, run.secrets)]
    asked_for_more = any(vote.decision.standing_for for vote in call.votes)
    if asked_for_more and approvals.is_met and not approvals.grants_given(call.id):
        return ["Later calls are still asked about, since too few said yes to those."]
    return []


def _deciders(summary: Summary) -> str:
    return " ".join(f"{v.who} {v.did}." for v in summary.verdicts if not v.is_void)
