"""Reading the items of OpenAI's Responses API, which the OpenAI Agents SDK also saves.

An item of type `message` is so like a Chat Completions message that `openai_chat` reads it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from sayso.formats.entries import Entry, ImportedCall, ImportedResult
from sayso.formats.fields import Fields, fold, quoted, refusal
from sayso.formats.openai_chat import result_in


def wrote(item: Fields) -> bool:
    return item.holds("type", str) and not item.holds("role", str)


def read(item: Fields) -> Entry | None:
    """None for a reasoning item, which is of use only to the model that wrote it."""
    kind = item.text("type")
    match fold(kind):
        case "reasoning":
            return None
        case "functioncall":
            id, arguments = item.text("call_id"), item.take("arguments", object)
            call = ImportedCall(item.place, id, _name(item), arguments)
            entry = Entry(item.place, "assistant", calls=[call], is_call_item=True)
        case "functioncalloutput":
            id, text = item.text("call_id"), result_in(item, "output")
            result = ImportedResult(item.place, id, _name(item), text)
            entry = Entry(item.place, "tool", results=[result])
        case "message":
            raise refusal(item.place, "the message has no role.")
        case _:
            raise refusal(item.place, f"an item of type {quoted(kind)} cannot be carried over.")
    item.finish()
    return entry


def as_turns(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Join the items of one reply: this API lists its text and each of its calls apart."""
    runs = [list(run) for _, run in groupby(entries, lambda entry: entry.role)]
    for run, following in pairwise([*runs, []]):
        # Text after a call that has no result may be a later reply, and the call may have run.
        is_one_reply = run[-1].is_call_item or bool(following and following[0].results)
        if is_one_reply and any(entry.is_call_item for entry in run):
            parts = [part for entry in run for part in entry.parts]
            calls = [call for entry in run for call in entry.calls]
            yield replace(run[0], parts=parts, calls=calls)
        else:
            yield from run


def _name(item: Fields) -> str:
    return "-".join(filter(None, [item.text("namespace"), item.text("name")]))
