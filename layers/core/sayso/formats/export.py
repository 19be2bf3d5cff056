"""Writing out a run's messages, as `GET /runs/{id}/messages?details=true` gives them."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sayso.core.conversation.files import PDF
from sayso.core.values import Message
from sayso.errors import BadRequest
from sayso.formats.entries import DATA_URL, Part, text_part
from sayso.formats.semantic_kernel import IMAGE_DETAIL

Item = dict[str, Any]


def first_turns(messages: Sequence[Message], turns: int) -> list[Message]:
    """All that the model had seen when it began the turn after these. No call loses its result."""
    starts = [n for n, message in enumerate(messages) if message["role"] == "assistant"]
    if turns > len(starts):
        raise BadRequest("no_such_turn", f"turn: the run's last turn is number {len(starts)}.")
    return list(messages[: [*starts, len(messages)][turns]])


def unanswered(messages: Sequence[Message]) -> list[str]:
    """The ids of the last turn's calls that have no result, in the order that they were made."""
    answered = set()
    for message in reversed(messages):
        if message["role"] == "assistant":
            return [c["id"] for c in message.get("tool_calls", ()) if c["id"] not in answered]
        answered.add(message.get("tool_call_id"))
    return []


def with_outcome_unknown(messages: Sequence[Message], call_ids: Sequence[str]) -> list[Message]:
    """Give a result to calls that may have run, so that an import does not run them again."""
    text = "The outcome of this call was not known when it was exported. It may have taken effect."
    notes = [{"role": "tool", "tool_call_id": id, "content": text} for id in call_ids]
    end = len(messages)
    while end and messages[end - 1]["role"] == "user":  # Results go before waiting messages.
        end -= 1
    return [*messages[:end], *notes, *messages[end:]]


def as_dotnet(messages: Sequence[Message]) -> object:
    return [
        _present(
            Role={"Label": message["role"]},
            Items=[_dotnet_item(kind, item) for kind, item in items],
            AuthorName=message.get("name"),
            ModelId=message.get("model"),
            Metadata={"Usage": _dotnet_usage(message["usage"])} if "usage" in message else None,
        )
        for message, items in _with_items(messages)
    ]


def as_python(messages: Sequence[Message]) -> object:
    written = [
        _present(
            content_type="message",
            role=message["role"],
            items=[_python_item(kind, item) for kind, item in items],
            name=message.get("name"),
            ai_model_id=message.get("model"),
            metadata=_present(usage=message.get("usage")),
        )
        for message, items in _with_items(messages)
    ]
    return {"messages": written}


WRITERS: dict[str, Callable[[Sequence[Message]], object]] = {
    "openai": list,
    "sk-dotnet": as_dotnet,
    "sk-python": as_python,
}


def _with_items(messages: Sequence[Message]) -> Iterator[tuple[Message, list[tuple[str, Item]]]]:
    """Each message, with the kind and the facts of each item that Semantic Kernel makes of it."""
    calls: dict[str, Item] = {}
    for message in messages:
        if message["role"] == "tool":
            result = {**calls[message["tool_call_id"]], "result": message["content"]}
            yield message, [("result", result)]
            continue
        made = [_call(call) for call in message.get("tool_calls", ())]
        calls |= {call["id"]: call for call in made}
        parts = [(part["type"], part) for part in _parts(message["content"])]
        yield message, parts + [("call", call) for call in made]


def _parts(content: str | list[Part] | None) -> list[Part]:
    return [text_part(content)] if isinstance(content, str) else content or []


def _call(call: Item) -> Item:
    plugin, _, function = call["function"]["name"].partition("-")
    if not (plugin and function):
        plugin, function = None, call["function"]["name"]
    return {**call["function"], "id": call["id"], "plugin": plugin, "function": function}


def _dotnet_item(kind: str, item: Item) -> Item:
    # System.Text.Json wants `$type` first.
    if kind == "text":
        return {"$type": "TextContent", "Text": item["text"]}
    if kind == "image_url":
        return {"$type": "ImageContent", **_dotnet_image(**item["image_url"])}
    if kind == "file":
        data = item["file"]["file_data"].partition(",")[2]
        return {"$type": "BinaryContent", "MimeType": PDF, "Data": data}
    names = _present(PluginName=item["plugin"], FunctionName=item["function"])
    if kind == "call":
        arguments = _arguments(item["arguments"])
        return {"$type": "FunctionCallContent", "Id": item["id"], **names, "Arguments": arguments}
    answer = {"CallId": item["id"], **names, "Result": item["result"]}
    return {"$type": "FunctionResultContent", **answer}


def _arguments(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:  # Masking a secret that is also a number's digits breaks the JSON.
        return {"unparsed_arguments": text}


def _dotnet_image(url: str, detail: str | None = None) -> Item:
    inline = DATA_URL.match(url)
    source = {"MimeType": inline[1], "Data": url[inline.end() :]} if inline else {"Uri": url}
    return _present(**source, Metadata={IMAGE_DETAIL: detail} if detail else None)


def _dotnet_usage(usage: Item) -> Item:
    return {
        "InputTokenCount": usage["prompt_tokens"],
        "OutputTokenCount": usage["completion_tokens"],
        "TotalTokenCount": usage["total_tokens"],
    }


def _python_item(kind: str, item: Item) -> Item:
    if kind == "text":
        return {"content_type": "text", "text": item["text"]}
    if kind == "image_url":
        url = item["image_url"]["url"]
        return {"content_type": "image", "data_uri" if DATA_URL.match(url) else "uri": url}
    if kind == "file":
        return {"content_type": "binary", "data_uri": item["file"]["file_data"]}
    names = _present(
        id=item["id"], name=item["name"], plugin_name=item["plugin"], function_name=item["function"]
    )
    if kind == "call":
        return {"content_type": "function_call", **names, "arguments": item["arguments"]}
    return {"content_type": "function_result", **names, "result": item["result"]}


def _present(**fields: object) -> Item:
    return {name: value for name, value in fields.items() if value is not None}
