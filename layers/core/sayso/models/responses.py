"""The Responses API, used without state: each request holds the whole history, as items."""

from collections.abc import Iterator

from sayso.core.values import META, Message
from sayso.models.loose import Fields, fields, listed, objects, string, text_of
from sayso.models.prompt import Prompt
from sayso.models.replies import Draft, DraftCall, Ending
from sayso.models.responses_stream import ResponsesStream

PATH = "/responses"
Stream = ResponsesStream

_CALL = "function_call"


def write(prompt: Prompt) -> Fields:
    items, provider = prompt.opening(), prompt.endpoint.provider
    for message in prompt.conversation():
        role, content = message["role"], message.get("content")
        if role == "assistant":
            details = message.get(META)
            native = details and details.get("provider") == provider and details.get("native")
            items += _replayed(native, message, prompt) if native else _rebuilt(message)
        elif role == "tool":
            call_id, output = message["tool_call_id"], _input(content)
            items.append({"type": "function_call_output", "call_id": call_id, "output": output})
        else:
            items.append({"role": role, "content": _input(content)})
    # `strict` is on by default here, and would make every optional parameter required.
    tools = [{"type": "function", **function, "strict": False} for function in prompt.functions()]
    body = prompt.body(tools, input=items, store=False)
    is_taken_out = prompt.agent.model.params.get("text", {}) is None
    if (schema := prompt.output()) and not is_taken_out:
        body["text"] = {"format": {"type": "json_schema", **schema}, **body.get("text", {})}
    return body


def calls(reply: Fields) -> list[Fields]:
    return [item for item in listed(reply.get("output")) if _is_call(fields(item))]


def read(reply: Fields) -> Draft:
    items = objects(reply.get("output"))
    messages = [item for item in items if item.get("type") == "message"]
    parts = [part for message in messages for part in objects(message.get("content"))]
    # Remarks made on the way are no part of an answer, least of all of a structured one.
    said = [message for message in messages if message.get("phase") != "commentary"] or messages
    return Draft(
        text="\n\n".join(filter(None, (text_of(message.get("content")) for message in said))),
        refusal="".join(string(part.get("refusal")) for part in parts),
        calls=[
            DraftCall(
                item.get("call_id"), item.get("name"), item.get("arguments", item.get("input"))
            )
            for item in calls(reply)
        ],
        ending=_ending(reply, items),
        native=_native(items),
    )


def _ending(reply: Fields, items: list[Fields]) -> Ending:
    statuses = [reply.get("status"), *(item.get("status") for item in items)]
    if fields(reply.get("incomplete_details")).get("reason") == "content_filter":
        return "filtered"
    if "incomplete" in statuses:
        return "truncated"
    is_finished = reply.get("status") in (None, "completed") and reply.get("output") is not None
    return "whole" if is_finished else "broken"


def _native(items: list[Fields]) -> list[Fields]:
    """The items in order. A call keeps only its place and extras: the history holds the rest."""
    native = []
    for item in items:
        if item.get("type") == _CALL:
            native.append(_without(item, "call_id", "name", "arguments"))
        elif _is_call(item):
            native.append({"type": _CALL})
        elif item.get("type") == "message":
            if text_of(item.get("content")):  # Servers refuse an empty one.
                native.append(item | {"role": "assistant"})
        elif _stands_alone(item):
            native.append(item)
    return _untied(native, items)


def _is_call(item: Fields) -> bool:
    return item.get("type") in (_CALL, "custom_tool_call")


def _stands_alone(item: Fields) -> bool:
    """Whether the item can go back: it needs no output from us, and nothing the server stored."""
    if item.get("type") == "reasoning":
        return bool(item.get("encrypted_content") or item.get("content"))
    return bool(string(item.get("type"))) and not {"call_id", "role"} & item.keys()


def _untied(kept: list[Fields], every: list[Fields]) -> list[Fields]:
    """An id ties an item to the reasoning before it, and is refused once any of that is gone."""
    if len(kept) == len(every):
        return kept
    return [_without(item, "id") if item["type"] in (_CALL, "message") else item for item in kept]


def _without(item: Fields, *names: str) -> Fields:
    return {name: value for name, value in item.items() if name not in names}


def _replayed(native: list[Fields], message: Message, prompt: Prompt) -> list[Fields]:
    if drop := prompt.agent.model.drop:
        wanted = [item for item in native if item["type"] == _CALL or item["type"] not in drop]
        native = [prompt.kept(item) | {"type": item["type"]} for item in _untied(wanted, native)]
    if "tool_calls" not in message:
        return native
    called = map(_call, message["tool_calls"])
    return [item | next(called) if item["type"] == _CALL else item for item in native]


def _rebuilt(message: Message) -> Iterator[Fields]:
    if content := message.get("content"):
        text = content if isinstance(content, str) else text_of(content)
        yield {"role": "assistant", "content": text}
    yield from map(_call, message.get("tool_calls") or ())


def _call(call: Fields) -> Fields:
    return {"type": _CALL, "call_id": call["id"], **call["function"]}


def _input(content: str | list[Fields] | None) -> str | list[Fields]:
    return [_part(part) for part in content] if isinstance(content, list) else content or ""


def _part(part: Fields) -> Fields:
    match part:
        case {"type": "text", "text": text}:
            return {"type": "input_text", "text": text}
        case {"type": "image_url", "image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
    return part
