"""Reading a message of Semantic Kernel's `ChatHistory`.

The .NET and the Python SDK differ mostly in case style, which `Fields` ignores.
"""

from sayso.formats.entries import (
    Entry,
    ImportedCall,
    ImportedResult,
    Part,
    file_part,
    image_part,
    parsed,
    result_text,
    role_of,
    text_part,
    usage_in,
)
from sayso.formats.fields import Fields, fold, quoted, refusal

IMAGE_DETAIL = "ChatImageDetailLevel"

_ORIGINAL_CALLS = "ChatResponseMessage.FunctionToolCalls"
_ANSWERED_CALL = "ChatCompletionsToolCall.Id"
_BOOKKEEPING = ("encoding", "MimeType", "choice_index")


def wrote(message: Fields) -> bool:
    return message.holds("items") or message.holds("role", dict)


def read(message: Fields) -> Entry:
    is_dotnet = message.holds("role", dict)
    label = message.child("role").text("label") if is_dotnet else message.text("role")
    metadata = message.child("metadata")
    entry = Entry(
        message.place,
        role_of(label, message.place),
        author=message.text("AuthorName", "name"),
        model=message.text("ModelId", "ai_model_id"),
        usage=usage_in(metadata),
    )
    for item in message.children("items"):
        _read_item(item, entry, is_dotnet=is_dotnet)
    # Early .NET versions wrote the text here, with or without an item for it.
    if (content := message.text("content")) and text_part(content) not in entry.parts:
        entry.parts.insert(0, text_part(content))
    _prefer_original_calls(entry, metadata)
    if entry.role == "tool":
        _take_text_as_result(entry, metadata.text(_ANSWERED_CALL))
    message.finish(*_BOOKKEEPING, "content_type", "$type", "status")
    return entry


def _read_item(item: Fields, entry: Entry, *, is_dotnet: bool) -> None:
    kind = item.text("$type", "content_type")
    model = item.text("ModelId", "ai_model_id")
    entry.model = entry.model or model
    match fold(kind).removesuffix("content"):
        case "text":
            entry.parts.append(text_part(item.text("text")))
        case "image":
            entry.parts.append(_image(item))
        case "binary":
            entry.parts.append(file_part(item.text("data", "data_uri", "uri"), "", item.place))
        case "functioncall":
            id, arguments = item.text("id", "call_id"), item.take("arguments", object)
            entry.calls.append(ImportedCall(item.place, id, _name(item), arguments, is_dotnet))
        case "functionresult":
            id, text = item.text("id", "call_id"), result_text(item.take("result", object))
            entry.results.append(ImportedResult(item.place, id, _name(item), text))
        case _:
            raise refusal(item.place, f"an item of type {quoted(kind)} cannot be carried over.")
    item.finish(*_BOOKKEEPING)


def _name(item: Fields) -> str:
    whole, plugin, function = map(item.text, ("name", "plugin_name", "function_name"))
    return f"{plugin}-{function}" if plugin and function else whole or function


def _image(item: Fields) -> Part:
    url, data = item.text("data_uri", "uri"), item.text("data")
    if data:
        url = f"data:{item.text('MimeType')};base64,{data}"
    return image_part(url, item.child("metadata").text(IMAGE_DETAIL), item.place)


def _prefer_original_calls(entry: Entry, metadata: Fields) -> None:
    """The metadata has the arguments with their types, and is what .NET sends to a model."""
    originals = metadata.children(_ORIGINAL_CALLS)
    items: dict[str, list[ImportedCall]] = {}
    for call in reversed(entry.calls if originals else ()):
        items.setdefault(call.id, []).append(call)
    for original in originals:
        id, name = original.text("id"), original.text("name")
        arguments = original.take("arguments", object)
        if not items.get(id):
            entry.calls.append(ImportedCall(original.place, id, name, arguments))
            continue
        call = items[id].pop()
        if isinstance(arguments, str):
            call.arguments, call.is_stringified = arguments, False


def _take_text_as_result(entry: Entry, call_id: str) -> None:
    """.NET writes a result as text, as an item of its own, or as both."""
    text, entry.parts = entry.text, []
    if entry.results and not text:
        return
    value = parsed(text)
    if not any(result.text == text or parsed(result.text) == value for result in entry.results):
        entry.results.append(ImportedResult(entry.place, call_id, "", text))
