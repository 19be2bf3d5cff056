"""The Chat Completions API. The stored history is already in its form."""

from collections.abc import Iterator

from sayso.core.providers import as_author
from sayso.core.values import META, Message
from sayso.models.loose import Fields, fields, objects, string, text_of
from sayso.models.prompt import Prompt
from sayso.models.replies import Draft, DraftCall, Ending

PATH = "/chat/completions"

_MESSAGE_FIELDS = ("role", "content", "tool_calls", "function_call", "refusal", "annotations", META)
_CALL_FIELDS = ("id", "type", "index", "function", "custom")
_ENDINGS: dict[str, Ending] = {
    "length": "truncated",
    "model_length": "truncated",
    "max_tokens": "truncated",
    "content_filter": "filtered",
    "error": "broken",
    "abort": "broken",
    "insufficient_system_resource": "broken",
}


def write(prompt: Prompt) -> Fields:
    messages = [*prompt.opening(), *_messages(prompt)]
    tools = [{"type": "function", "function": function} for function in prompt.functions()]
    output = prompt.output()
    response_format = output and {"type": "json_schema", "json_schema": output}
    return prompt.body(tools, messages=messages, response_format=response_format)


def read(reply: Fields) -> Draft:
    choice = next(iter(objects(reply.get("choices"))), {})
    message = fields(choice.get("message"))
    calls, content = objects(message.get("tool_calls")), message.get("content")
    native = _own_fields(message, _MESSAGE_FIELDS)
    if isinstance(content, list) and content:  # Its other parts may be reasoning.
        native["content"] = content
    if any(call_fields := [_own_fields(call, _CALL_FIELDS) for call in calls]):
        native["tool_calls"] = call_fields
    reason = string(choice.get("finish_reason")).partition(":")[0].lower()
    return Draft(
        text=text_of(content),
        refusal=string(message.get("refusal")),
        calls=[_draft_call(call) for call in calls],
        ending=_ENDINGS.get(reason, "whole" if message else "broken"),
        native=native or None,
        error=choice.get("error"),
    )


def _messages(prompt: Prompt) -> Iterator[Message]:
    """This runs for every message of every request, so it copies only those that it changes."""
    provider, defaults = prompt.endpoint.provider, prompt.agent.model.call_defaults
    for message in prompt.history:
        if message["role"] == "system":
            continue
        is_own = False
        if META in message:
            message = message.copy()
            details = message.pop(META)
            is_own = details.get("provider") == provider
            if is_own and "native" in details:
                message |= _restored(details["native"], message, prompt)
        if defaults and not is_own and "tool_calls" in message:
            message = message | {"tool_calls": [{**defaults, **c} for c in message["tool_calls"]]}
        if "name" in message:
            message = message | {"name": as_author(message["name"])}
        yield message


def _restored(native: Fields, message: Message, prompt: Prompt) -> Fields:
    pairs = zip(native.get("tool_calls", ()), message.get("tool_calls", ()), strict=False)
    calls = [prompt.kept(own) | call for own, call in pairs]
    return prompt.kept(native) | ({"tool_calls": calls} if calls else {})


def _own_fields(value: Fields, standard: tuple[str, ...]) -> Fields:
    return {name: item for name, item in value.items() if name not in standard and item is not None}


def _draft_call(call: Fields) -> DraftCall:
    function = fields(call.get("function") or call.get("custom"))
    arguments = function.get("arguments", function.get("input"))
    return DraftCall(call.get("id"), function.get("name"), arguments)
