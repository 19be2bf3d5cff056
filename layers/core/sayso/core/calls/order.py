"""Calls start in the order that the model wrote them, since a later one may rest on an earlier."""

from collections.abc import Sequence
from itertools import takewhile

from sayso.core.calls.state import CallState

SHOWN = 3
"""Approvers are told what became of this many of the calls just before theirs."""


def waits_for(later: CallState, earlier: CallState) -> bool:
    orders = {later.proposal.order, earlier.proposal.order}
    return "independent" not in orders and orders != {"auto"}


def before(turn: Sequence[CallState], call: CallState) -> list[CallState]:
    return list(takewhile(lambda other: other.id != call.id, turn))


def prerequisites(turn: Sequence[CallState], call: CallState) -> list[CallState]:
    return [earlier for earlier in before(turn, call) if waits_for(call, earlier)]


def dependents(turn: Sequence[CallState], call: CallState) -> list[CallState]:
    return [later for later in turn[len(before(turn, call)) + 1 :] if waits_for(later, call)]


def setback(turn: Sequence[CallState], call: CallState) -> CallState | None:
    """The first call that this one waited for, and that did not take effect."""
    return next((c for c in prerequisites(turn, call) if c.has_ended and not c.took_effect), None)


def blocked(turn: Sequence[CallState]) -> set[str]:
    """The ids of the calls that wait for one that has not ended."""
    ids: set[str] = set()
    first_open: dict[str, CallState] = {}  # One of each order is enough, which keeps this linear.
    for call in turn:
        if not call.has_ended:
            if any(waits_for(call, earlier) for earlier in first_open.values()):
                ids.add(call.id)
            first_open.setdefault(call.proposal.order, call)
    return ids
