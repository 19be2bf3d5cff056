"""The Chat Completions API. The stored history is already in its form."""

from collections.abc import Iterator

from sayso.core.providers import as_author
from sayso.core.values import META, Message
from sayso.models.chat_stream import ChatStream
from sayso.models.loose import Fields, fields, first, listed, objects, string, text_of
from sayso.models.prompt import Prompt
from sayso.models.replies import Draft, DraftCall, Ending
from sayso.models.thinking import without_thinking

PATH = "/chat/completions"
Stream = ChatStream

_MESSAGE_FIELDS = ("role", "content", "tool_calls", "function_call", "refusal", "annotations", META)
_CALL_FIELDS = ("id", "type", "index", "function", "custom")
_ENDINGS: dict[str, Ending] = {
    "length": "truncated",
    "max_tokens": "truncated",
    "model_length": "context_full",
    "model_context_window_exceeded": "context_full",
    "malformed_function_call": "malformed",
    "unexpected_tool_call": "malformed",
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
    # A stream reports usage only if asked to.
    options = {"include_usage": True} if prompt.is_streamed else None
    return prompt.body(
        tools, messages=messages, response_format=response_format, stream_options=options
    )


def calls(reply: Fields) -> list[object]:
    return listed(fields(first(reply.get("choices")).get("message")).get("tool_calls"))


def read(reply: Fields) -> Draft:
    choice = first(reply.get("choices"))
    message = fields(choice.get("message"))
    called, content = objects(calls(reply)), message.get("content")
    text = text_of(content)
    native = _own_fields(message, _MESSAGE_FIELDS)
    # Content may hold reasoning, as parts or in tags, and some models need that back.
    if (isinstance(content, list) and content) or without_thinking(text) != text:
        native["content"] = content
    if any(call_fields := [_own_fields(call, _CALL_FIELDS) for call in called]):
        native["tool_calls"] = call_fields
    return Draft(
        text=text,
        refusal=string(message.get("refusal")),
        calls=[_draft_call(call) for call in called],
        ending=_ending(choice) or ("whole" if message else "broken"),
        native=native or None,
        error=choice.get("error"),
    )


def _ending(choice: Fields) -> Ending | None:
    """Gemini writes a reason as `kind: DETAIL`, and OpenRouter gives the provider's own too."""
    native = string(choice.get("native_finish_reason"))
    kind, _, detail = string(choice.get("finish_reason")).partition(":")
    reasons = (reason.strip().lower() for reason in (native, detail, kind))
    return next((_ENDINGS[reason] for reason in reasons if reason in _ENDINGS), None)


def _messages(prompt: Prompt) -> Iterator[Message]:
    """This runs for every message of every request, so it copies only those that it changes."""
    provider, defaults = prompt.endpoint.provider, prompt.agent.model.call_defaults
    for message in prompt.conversation():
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
    called = [prompt.kept(own) | call for own, call in pairs]
    return prompt.kept(native) | ({"tool_calls": called} if called else {})


def _own_fields(value: Fields, standard: tuple[str, ...]) -> Fields:
    return {name: item for name, item in value.items() if name not in standard and item is not None}


def _draft_call(call: Fields) -> DraftCall:
    function = fields(call.get("function") or call.get("custom"))
    arguments = function.get("arguments", function.get("input"))
    return DraftCall(call.get("id"), function.get("name"), arguments)
