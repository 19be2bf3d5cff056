"""What strict providers refuse, so that a test finds it before production does."""

from collections.abc import Iterator, Sequence

from sayso.core.conversation.transcript import is_json_object
from sayso.core.providers import TOOL_NAME
from sayso.core.values import Message
from sayso.models.script import Request

_MOST_TOOLS = 128
_ONLY_ON_CHAT = {
    "max_tokens": "max_output_tokens",
    "max_completion_tokens": "max_output_tokens",
    "reasoning_effort": "reasoning.effort",
    "response_format": "text.format",
    "verbosity": "text.verbosity",
}
_ONLY_ON_RESPONSES = {"max_output_tokens": "max_completion_tokens", "text": "response_format"}


def objections(request: Request) -> list[str]:
    """Every reason to refuse the request. A good one has none."""
    return [
        *_to_parameters(request),
        *_to_tools(request),
        *_to_messages(request.messages),
        *_to_pairing(request.messages),
        *_to_attachments(request),
    ]


def _to_parameters(request: Request) -> Iterator[str]:
    is_chat = "messages" in request.json
    api = "Chat Completions" if is_chat else "Responses"
    for name, instead in (_ONLY_ON_RESPONSES if is_chat else _ONLY_ON_CHAT).items():
        if name in request.json:
            yield f"{api} has no parameter `{name}`. It takes `{instead}`."
    for name in ("tool_choice", "parallel_tool_calls"):
        if is_chat and name in request.json and "tools" not in request.json:
            yield f"`{name}` is set, and there are no tools."


def _to_tools(request: Request) -> Iterator[str]:
    if len(request.tools) > _MOST_TOOLS:
        yield f"There are {len(request.tools)} tools, over the limit of {_MOST_TOOLS}."
    for tool in request.tools:
        for name, schema in tool.parameters.items():
            if _has_open_array(schema):
                yield f"Parameter {name} of {tool.name} is an array with no `items`."


def _has_open_array(schema: object) -> bool:
    if isinstance(schema, dict):
        is_open = schema.get("type") == "array" and "items" not in schema
        return is_open or any(map(_has_open_array, schema.values()))
    return isinstance(schema, list) and any(map(_has_open_array, schema))


def _to_messages(messages: Sequence[Message]) -> Iterator[str]:
    for n, message in enumerate(messages):
        if message["role"] == "developer" or (message["role"] == "system" and n > 0):
            yield f"Message {n} is a {message['role']} message. Only the first may instruct."
        if not (message.get("content") or message.get("tool_calls")):
            yield f"Message {n} ({message['role']}) is empty."
        for call in message.get("tool_calls", ()):
            name = call["function"]["name"]
            if not TOOL_NAME.fullmatch(name):
                yield f"Message {n} calls {name!r}, which is not a valid name for a tool."
            if not is_json_object(call["function"]["arguments"]):
                yield f"Message {n} calls {name} with arguments that are not a JSON object."
    if messages and messages[-1]["role"] == "assistant" and "tool_calls" not in messages[-1]:
        yield "The last message is the assistant's own, so there is nothing to answer."


def _to_attachments(request: Request) -> Iterator[str]:
    for n, message in enumerate(request.json.get("messages", ())):
        parts = message["content"] if isinstance(message.get("content"), list) else ()
        if message["role"] == "tool" and any(part["type"] != "text" for part in parts):
            yield f"Message {n} is a result with an attachment. Chat Completions takes only text."


def _to_pairing(messages: Sequence[Message]) -> Iterator[str]:
    seen: set[str] = set()
    unanswered: list[str] = []
    for n, message in enumerate([*messages, {"role": "end"}]):
        if message["role"] == "tool":
            if message["tool_call_id"] in unanswered:
                unanswered.remove(message["tool_call_id"])
            else:
                yield f"Message {n} is a result for {message['tool_call_id']!r}, which is not open."
            continue
        yield from (f"Call {id!r} has no result before message {n}." for id in unanswered)
        unanswered = [call["id"] for call in message.get("tool_calls", ())]
        for id in unanswered:
            if not id or id in seen:
                yield f"Message {n} has the call id {id!r}, which is empty or was used before."
            seen.add(id)
