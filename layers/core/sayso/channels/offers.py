"""Offering a standing approval: its buttons, and what a press of one means."""

from datetime import timedelta
from typing import NamedTuple

from sayso.channels.phrases import listed, period
from sayso.core.calls import decisions
from sayso.core.calls.state import CallState
from sayso.core.identity import Voter
from sayso.core.text import visible_json

_HOUR = timedelta(hours=1)


class StandingOffer(NamedTuple):
    """A yes that also covers later calls."""

    labels: dict[str, str]
    """Of the buttons, by their values, which `choice_of` reads."""

    explanation: str
    """What such a yes covers."""

    invitation: str
    """For a message that has a link and no buttons."""


def standing_offer(call: CallState, voter: Voter | None) -> StandingOffer | None:
    longest = decisions.longest_standing(call, voter)
    if longest is None:
        return None
    approvals, lengths = call.approvals, (min(_HOUR, longest), longest)
    rules = [rule for rule in approvals.rules if voter is None or approvals.seat(rule, voter)]
    covered = [
        f"up to {offer.times} later calls"
        + (f" for {visible_json(offer.scope)}" if offer.scope else "")
        + (f", if {rule.quorum} approvers give it" if rule.quorum > 1 else "")
        for rule in rules
        if (offer := rule.offer)
    ]
    return StandingOffer(
        labels={
            f"approve for {int(t.total_seconds())}": f"Yes, and for the next {period(t)}"
            for t in lengths
        },
        explanation=f"A yes for longer also approves, from the same requester, {listed(covered)}.",
        invitation=f"On the review page you can also say yes for the next {period(longest)}.",
    )


def choice_of(button: str) -> dict[str, object]:
    """The part of a decision that a button's value stands for: `reject`, or `approve for 3600`."""
    choice, _, seconds = button.partition(" for ")
    if seconds.isdecimal():
        return {"decision": choice, "standing_for": float(seconds)}
    return {"decision": button}
