"""Giving each call its one result, although ids may be empty or used again."""

from collections.abc import Sequence

from sayso.core import limits
from sayso.formats.entries import Entry, ImportedCall, ImportedResult
from sayso.formats.fields import fold, quoted, refusal


def pair(entries: Sequence[Entry]) -> None:
    """Fill in `ImportedCall.result`. A result belongs to the latest turn that used its id."""
    by_id: dict[str, list[ImportedCall]] = {}
    guesses: list[tuple[ImportedResult, list[ImportedCall]]] = []
    for entry in entries:
        by_id |= _calls_by_id(entry)
        for result in entry.results:
            candidates = _candidates(result, by_id.get(result.call_id, []))
            if candidates:
                candidates[0].result = result.text
            if len(candidates) > 1:
                guesses.append((result, candidates))
    # Taking results in order is safe only if all came. Otherwise an answered call might run again.
    for result, candidates in guesses:
        if any(call.result is None for call in candidates):
            places = ", ".join(call.place for call in candidates)
            raise refusal(result.place, f"this result may be for any of {places}. Give each an id.")


def _calls_by_id(entry: Entry) -> dict[str, list[ImportedCall]]:
    if entry.calls and entry.role != "assistant":
        raise refusal(entry.calls[0].place, "only the assistant can make a call.")
    if len(entry.calls) > limits.CALLS_PER_TURN:
        problem = f"{len(entry.calls)} calls in one turn is over the limit"
        raise refusal(entry.place, f"{problem} of {limits.CALLS_PER_TURN}.")
    by_id: dict[str, list[ImportedCall]] = {}
    for call in entry.calls:
        if not call.name.strip():
            raise refusal(call.place, "the call names no tool.")
        by_id.setdefault(call.id, []).append(call)
    return by_id


def _candidates(result: ImportedResult, calls: list[ImportedCall]) -> list[ImportedCall]:
    """The calls that a result may answer, or none if it only repeats an earlier result."""
    if not calls:
        wanted = f"the id {quoted(result.call_id)}" if result.call_id else "no id"
        raise refusal(result.place, f"this result has {wanted}, which fits no call before it.")
    if len(calls) > 1:
        calls = [call for call in calls if fold(call.name) == fold(result.name)] or calls
    unanswered = [call for call in calls if call.result is None]
    if not unanswered and all(call.result != result.text for call in calls):
        problem = f"the call {quoted(calls[-1].name)} at {calls[-1].place} has another result."
        raise refusal(result.place, problem)
    return unanswered
