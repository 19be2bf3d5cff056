"""What people have said about a call, and whose yes is still missing."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sayso.channels.audience import provider
from sayso.channels.changes import Change, changes
from sayso.channels.phrases import author, listed, period, some_of
from sayso.core.calls.approvals import Count, Vote
from sayso.core.calls.policy import Choice
from sayso.core.calls.state import ApprovalRequest, CallState
from sayso.core.identity import Identity
from sayso.core.masking import mask

_MOST_CHANGES = 6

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

    identity: Identity
    who: str
    did: str
    at: datetime
    comment: str | None
    changes: list[Change]
    is_void: bool

    @property
    def change_lines(self) -> list[str]:
        """For a message, which has no room for every change in full."""
        lines, rest = [c.line for c in self.changes[:_MOST_CHANGES]], self.changes[_MOST_CHANGES:]
        return [*lines, f"and {len(rest)} more"] if rest else lines

    @property
    def caveat(self) -> str:
        """Follows `did`."""
        return " (void: it no longer counts)" if self.is_void else ""


def verdicts(
    call: CallState, requests: Sequence[ApprovalRequest], secrets: Sequence[str]
) -> list[Verdict]:
    return [
        Verdict(
            identity=vote.decision.by,
            who=author(vote.decision),
            did=_what_they_did(request, vote),
            at=vote.at,
            comment=mask(vote.decision.reason, secrets),
            changes=_edited(request, vote),
            is_void=call.is_void(vote),
        )
        for request in requests
        for vote in request.decisions
    ]


def gates(call: CallState) -> list[str]:
    """A line for each gate, unless one yes from any of the deployment's approvers will do."""
    counts = call.approvals.counts
    if len(counts) > 1:
        return [f"Gate {number}: {_tally(count)}" for number, count in enumerate(counts, 1)]
    return [_tally(c) for c in counts if c.needed > 1 or c.rule.audience != "deployment"]


def _what_they_did(request: ApprovalRequest, vote: Vote) -> str:
    decision = vote.decision
    verb = (_VERBS | _FINDINGS if request.may_have_run else _VERBS)[decision.choice]
    did = f"{verb} {provider(decision.by.channel).route}"
    if decision.standing_for:
        return f"{did}, and said yes for the next {period(decision.standing_for)}"
    return did


def _edited(request: ApprovalRequest, vote: Vote) -> list[Change]:
    edited = vote.decision.arguments
    return [] if edited is None else list(changes(request.arguments.shown, edited))


def _tally(count: Count) -> str:
    score = f"{count.given} of {count.needed}"
    if count.grant:
        return f"{score}, by the standing approval of {listed(count.grant.names)}."
    if count.votes:
        score += f", from {listed([author(vote.decision) for vote in count.votes.values()])}"
    return f"{score}." if count.is_met else f"{score}. {_missing(count)}"


def _missing(count: Count) -> str:
    short, names = count.needed - count.given, count.missing
    if count.rule.audience == "deployment":
        return f"Waiting for {listed(['any of the usual approvers', *names], 'or')}."
    if not names:
        return "Nobody can approve it now."
    return f"Waiting for {some_of(short, names)}."
