"""Reading a message of OpenAI's Chat Completions API."""

from sayso.formats.entries import (
    Entry,
    ImportedCall,
    ImportedResult,
    Part,
    file_part,
    image_part,
    result_text,
    role_of,
    text_part,
    usage_in,
)
from sayso.formats.fields import Fields, fold, quoted, refusal


def read(message: Fields) -> Entry:
    role = role_of(message.text("role"), message.place)
    entry = Entry(message.place, role, message.text("name"), message.text("model"))
    if role == "tool":
        id, name = message.text("tool_call_id"), message.text("tool_name") or entry.author
        entry.results.append(ImportedResult(entry.place, id, name, result_in(message, "content")))
    else:
        entry.parts, entry.usage = _content(message), usage_in(message)
        message.take("status", str)  # Whether the text was cut short.
        entry.calls = [_tool_call(call) for call in message.children("tool_calls")]
        if message.holds("function_call", dict):  # The form before `tool_calls`, with no id.
            entry.calls.append(_function(message.child("function_call"), "", message.place))
    message.finish()
    return entry


def result_in(holder: Fields, name: str) -> str:
    """The text of a result, which is given as a list of parts or as any other JSON value."""
    if holder.holds(name, list):
        return Entry(holder.place, "tool", parts=list(map(_part, holder.children(name)))).text
    return result_text(holder.take(name, object))


def _content(message: Fields) -> list[Part]:
    if message.holds("content", list):
        parts = [_part(part) for part in message.children("content")]
    else:
        text = message.take("content", str)
        parts = [] if text is None else [text_part(text)]
    declined = message.text("refusal")
    return [*parts, text_part(declined)] if declined else parts


def _part(part: Fields) -> Part:
    kind = part.text("type")
    match fold(kind):
        case "text" | "inputtext" | "outputtext" | "refusal":
            content = text_part(part.text("text", "refusal"))
        case "inputimage" if part.text("file_id"):
            raise refusal(part.place, "an image given by its `file_id` cannot be carried over.")
        case "imageurl" | "inputimage" if part.holds("image_url", str):
            content = image_part(part.text("image_url"), part.text("detail"), part.place)
        case "imageurl":
            image = part.child("image_url")
            content = image_part(image.text("url"), image.text("detail"), part.place)
            image.finish()
        case "file" | "inputfile":
            file = part.child("file") if part.holds("file") else part
            content = file_part(file.text("file_data"), file.text("filename"), part.place)
            file.finish()
        case _:
            raise refusal(part.place, f"a part of type {quoted(kind)} cannot be carried over.")
    part.finish()
    return content


def _tool_call(call: Fields) -> ImportedCall:
    kind = call.text("type") or "function"
    if fold(kind) != "function":
        raise refusal(call.place, f"a call of type {quoted(kind)} cannot be carried over.")
    read_call = _function(call.child("function"), call.text("id"), call.place)
    call.finish()
    return read_call


def _function(function: Fields, id: str, place: str) -> ImportedCall:
    call = ImportedCall(place, id, function.text("name"), function.take("arguments", object))
    function.finish("parsed_arguments")
    return call
