"""What surrounds a waiting call: why it is asked about, its totals, its turn, and others' words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sayso.channels.phrases import amount, listed, period
from sayso.core import events as e
from sayso.core.calls import order
from sayso.core.calls.policy import Total
from sayso.core.calls.state import CallState
from sayso.core.conversation.files import content_with
from sayso.core.identity import names_of
from sayso.core.masking import mask
from sayso.core.state import State
from sayso.core.text import content_text, shorten, visible_json

REASONS: dict[e.Reason, str] = {
    "edited": "An approver changed the arguments, so earlier approvals no longer count.",
    "rules_changed": "The rules for this call changed while it waited.",
    "facts_changed": "A total or the list of its approvers changed while it waited.",
    "tool_changed": "The tool changed while the call waited, so earlier approvals no longer count.",
    "preview_changed": "The facts changed after it was approved, so it has not run.",
    "earlier_call": "A call that it was to follow did not take effect, so it needs a new yes.",
    "unknown": "The tool was interrupted, and it may or may not have taken effect.",
}
"""Why a call is asked about again."""

_OUTCOMES = {
    "succeeded": "is done",
    "failed": "failed",
    "rejected": "was rejected",
    "expired": "expired",
    "cancelled": "was cancelled",
    "answered": "was answered by a person, and did not run",
}
_MOST_MESSAGES = 3
_LONGEST_MESSAGE = 4000


class Quote(NamedTuple):
    """Words that are not Sayso's. Every medium sets them apart."""

    source: str
    text: str


def why_asked(run: State, call: CallState) -> Iterator[str]:
    assert call.request
    approvals = call.approvals
    if call.status == "unknown":
        yield REASONS["unknown"]
        yield from [mask(call.error.message, run.secrets)] if call.error else []
    elif call.request.reason in REASONS:
        yield REASONS[call.request.reason]
    for problem in dict.fromkeys(rule.problem for rule in approvals.rules if rule.problem):
        yield f"A gate's approvers could not be found. {mask(problem, run.secrets)}"
    if approvals.is_stuck:
        yield "It cannot run until that is mended and it is checked again. It can be rejected."
    if any(count.needed > count.rule.quorum for count in approvals.counts):
        yield "An edit needs a yes from someone other than its author."
    yield from dict.fromkeys(_escalations(call))


def totals(call: CallState) -> list[str]:
    return list(map(_total, call.policy.totals))


def place_in_turn(run: State, call: CallState) -> list[str]:
    """Its number in the turn, the calls just before it, and the first that did not take effect."""
    ids = [each.id for each in run.turn]
    if len(ids) == 1 or call.id not in ids:
        return []
    place = f"Call {ids.index(call.id) + 1} of {len(ids)} in this turn."
    if call.proposal.order == "independent":
        return [f"{place} It does not wait for the others."]
    earlier, setback = order.prerequisites(run.turn, call), order.setback(run.turn, call)
    shown = [each for each in earlier if each is setback or each in earlier[-order.SHOWN :]]
    return [place, *(f"Call {ids.index(each.id) + 1}, {_how_it_stands(each)}." for each in shown)]


def quotes(run: State, call: CallState, *, is_waiting: bool) -> list[Quote]:
    said = [Quote("The agent says", call.proposal.reason)] if call.proposal.reason else []
    later = _unread(run) if is_waiting else ()
    return [_masked(quote, run.secrets) for quote in [*said, *later]]


def quotes_from_above(parent: State, child: State) -> list[Quote]:
    """The user writes to the run that they started, even while a sub-agent's call waits."""
    return [_masked(quote, (*parent.secrets, *child.secrets)) for quote in _unread(parent)]


def _unread(run: State) -> Iterator[Quote]:
    for number, message in list(enumerate(run.inbox, 1))[-_MOST_MESSAGES:]:
        which = f" ({number} of {len(run.inbox)})" if len(run.inbox) > 1 else ""
        text = content_text(content_with(message.text, message.files))
        yield Quote(f"The user has since written{which}", text)


def _masked(quote: Quote, secrets: Sequence[str]) -> Quote:
    return Quote(quote.source, shorten(mask(quote.text, secrets), _LONGEST_MESSAGE))


def _escalations(call: CallState) -> Iterator[str]:
    approvals = call.approvals
    for rule in approvals.rules:
        if rule in call.escalations:
            yield "It was not decided in time, so more approvers are being asked."
        elif rule.escalate_to and approvals.is_escalated(rule):
            aside = names_of(p for p in approvals.set_aside(rule) if p in rule.approvers)
            cause = f"{listed(aside)} asked for this and cannot approve it"
            too_few = "Its gate has too few approvers"
            yield f"{cause if aside else too_few}, so more approvers are asked at once."


def _total(total: Total) -> str:
    name = f"total for {visible_json(total.scope)}" if total.scope else "total"
    limit = f"The limit is {amount(total.limit)}."
    if total.amount is None:
        return f"This call could not be measured, so it counts as over the limit. {limit}"
    if total.so_far is None:
        return f"The {name} could not be read, so this call counts as over the limit. {limit}"
    after = f"{amount(total.so_far + total.amount)}, {'over' if total.is_exceeded else 'within'}"
    return (
        f"The {name} in the last {period(total.per)} is {amount(total.so_far)} so far. "
        f"This call makes it {after} the limit of {amount(total.limit)}."
    )


def _how_it_stands(call: CallState) -> str:
    # Staff are not told what the app's user is asked to confirm.
    is_private = all(rule.audience == "requester" for rule in call.approvals.rules)
    name = "for the user to confirm" if is_private else call.tool
    outcome = "succeeded" if call.took_effect else call.status
    return f"{name}, {_OUTCOMES.get(outcome, 'goes first and has not finished')}"
