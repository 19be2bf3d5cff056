"""What the rules against loops and repeats remember, from one user message to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from sayso.core.calls.state import CallState
from sayso.core.values import fingerprint, union


@dataclass(frozen=True)
class Exchange:
    start: int = 0
    steps: int = 0
    corrections: int = 0
    unasked_tools: tuple[str, ...] = ()
    """The tool of each gated call that policy approved."""

    imported_tools: tuple[str, ...] = ()
    """Called where the history came from, which does not say who approved or edited what."""

    proposed_hashes: tuple[str, ...] = ()
    rejected_hashes: tuple[str, ...] = ()
    last_turn_hash: str = ""
    streak: int = 0
    """How many turns running made the calls of `last_turn_hash` and got its results."""

    def after_turn(self, calls: Sequence[CallState]) -> Self:
        turn = fingerprint(*sorted(set(map(_with_result, calls))))
        is_repeat = turn == self.last_turn_hash and not all(map(_is_a_look, calls))
        streak = self.streak + 1 if is_repeat else 1
        return replace(self.remembering(calls), last_turn_hash=turn, streak=streak)

    def remembering(self, calls: Sequence[CallState]) -> Self:
        gated = [call for call in calls if call.policy.gated]
        rejected = [call for call in gated if _was_refused(call)]
        return replace(
            self,
            proposed_hashes=union(self.proposed_hashes, _fingerprints(gated)),
            rejected_hashes=union(self.rejected_hashes, _fingerprints(rejected)),
        )


def _was_refused(call: CallState) -> bool:
    """Finding that an interrupted call did not happen is no verdict on trying it again."""
    return call.status == "rejected" and not (call.may_have_run or call.error)


def _is_a_look(call: CallState) -> bool:
    """An `auto` tool that works may be polled. `max_steps` bounds that."""
    return call.status == "succeeded" and not call.policy.gated and call.policy.runner != "agent"


def _fingerprints(calls: Sequence[CallState]) -> list[str]:
    return [mark for call in calls for mark in call.fingerprints]


def _with_result(call: CallState) -> str:
    # A repeat of a rejected call is refused in other words, and is still the same result.
    result = call.result if call.status != "rejected" else None
    files = "".join(file.id for file in result.files) if result else ""
    return f"{call.fingerprints[0]} {call.status} {result and (result.blob or result.text)}{files}"
