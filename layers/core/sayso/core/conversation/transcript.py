"""What the model reads: events written out as chat messages."""

import json
from collections.abc import Iterable

from pydantic import JsonValue
from pydantic_core import from_json

from sayso.core.calls.state import CallState
from sayso.core.conversation.files import content_with
from sayso.core.events import MessageReceived, ModelReplied, Proposal
from sayso.core.values import META, Json, Message


def user_message(received: MessageReceived) -> Message:
    return {"role": "user", "content": content_with(received.text, received.files)}


def correction(text: str) -> Message:
    """Sayso's own words, in the user's role because every provider takes that after a reply."""
    return {"role": "user", "content": text, META: {"is_correction": True}}


def assistant_message(reply: ModelReplied) -> Message:
    details = {
        "model": reply.model,
        "usage": reply.usage.counts,
        "provider": reply.provider,
        "native": reply.native,
    }
    kept = {name: value for name, value in details.items() if value}
    return {"role": "assistant", "content": reply.text, META: kept}


def with_call(message: Message, call: Proposal) -> Message:
    details = message[META]
    if call.arguments.masked is not None:
        masked = details.get("masked", {}) | {call.wire_id: call.arguments.masked}
        details = details | {"masked": masked}
    calls = [*message.get("tool_calls", ()), _tool_call(call)]
    return {**message, "tool_calls": calls, META: details}


def tool_messages(calls: Iterable[CallState]) -> list[Message]:
    """The results of those calls that a model made."""
    return [_tool_message(call) for call in calls if call.proposal.wire_id is not None]


def as_text(value: JsonValue) -> str:
    return json.dumps(value, ensure_ascii=False)


def is_json_object(text: str) -> bool:
    """As a strict server judges it: with no NaN and no lone surrogate."""
    try:
        return isinstance(from_json(text, allow_inf_nan=False), dict)
    except ValueError:
        return False


def _tool_message(call: CallState) -> Message:
    assert call.result is not None
    text = "\n\n".join([call.result.text or "(no output)", *_notes(call)])
    content = content_with(text, call.result.files)
    message: Message = {"role": "tool", "tool_call_id": call.proposal.wire_id, "content": content}
    if call.result.blob:
        message[META] = {"blob": call.result.blob, "excerpt": len(call.result.text)}
    return message


def _tool_call(call: Proposal) -> Json:
    # Some servers refuse every later request once the history holds broken arguments.
    arguments = call.raw if call.raw and is_json_object(call.raw) else "{}"
    return {
        "id": call.wire_id,
        "type": "function",
        "function": {"name": call.tool, "arguments": arguments},
    }


def _notes(call: CallState) -> list[str]:
    notes = []
    if call.arguments != call.proposal.arguments:
        who = "An approver" if call.editor else "A new version of the tool"
        notes.append(f"{who} changed the arguments to: {as_text(call.arguments.shown)}")
    if call.status == "answered" and call.policy.runner != "person":
        how = "after the tool was interrupted" if call.may_have_run else "and the tool did not run"
        notes.append(f"A person gave this result, {how}.")
    if call.status == "failed" and call.may_have_run:
        notes.append("An interrupted attempt at this call may have taken effect.")
    comments = [d.reason for d in call.decisions if d.reason and d.choice != "reject"]
    return notes + [f"Comment from an approver: {comment}" for comment in comments]
