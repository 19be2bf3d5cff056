"""What a stand-in for the model reads and says. An agents file may import this: it is light."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import ConfigDict, RootModel

from sayso.core.values import Json, Message
from sayso.models.attachments import is_carrier
from sayso.models.loose import Fields, text_of
from sayso.tools.arguments.writing import write

_JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}


class _Given(RootModel[dict[str, Any]]):
    model_config = ConfigDict(ser_json_inf_nan="constants", defer_build=True)


def as_json(arguments: Mapping[str, object]) -> Json:
    """The JSON from which a tool would get these values. A plain dump would mask their secrets."""
    written: Json = write(_Given(dict(arguments)), serialized=True).real
    return written


@dataclass(frozen=True)
class ToolCall:
    tool: str
    arguments: Mapping[str, Any] | str
    id: str | None = None

    @property
    def arguments_text(self) -> str:
        given = self.arguments
        return given if isinstance(given, str) else json.dumps(as_json(given), ensure_ascii=False)


@dataclass(frozen=True)
class Say:
    text: str | None = None
    calls: tuple[ToolCall, ...] = ()
    finish_reason: str | None = None
    """As Chat Completions names it, such as `length` or `content_filter`."""

    refusal: str | None = None


@dataclass(frozen=True)
class Raw:
    """The server's whole HTTP reply, for faults and oddities. The body is JSON, or bytes."""

    body: object = b""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class OfferedTool:
    """A tool as the model sees it."""

    name: str
    description: str
    parameters: Mapping[str, Fields]
    """The JSON schema of each parameter, by name."""

    def taking(self, kind: type | str) -> list[str]:
        """The parameters of a Python type, or of a JSON schema type or format."""
        wanted = kind if isinstance(kind, str) else _JSON_TYPES[kind]
        return [
            name
            for name, schema in self.parameters.items()
            if any(
                wanted in (s.get("type"), s.get("format")) for s in schema.get("anyOf", [schema])
            )
        ]

    def call(self, /, **arguments: object) -> ToolCall:
        return ToolCall(self.name, arguments)


@dataclass(frozen=True)
class Request:
    json: Mapping[str, Any]
    """The body that went on the wire."""

    @cached_property
    def messages(self) -> list[Message]:
        """In chat form, whichever API carried them."""
        if "messages" in self.json:
            return list(self.json["messages"])
        return _as_messages(self.json["input"])

    @property
    def user_text(self) -> str:
        """The last user message."""
        texts = (text_of(m["content"]) for m in reversed(self.messages) if _is_from_user(m))
        return next(texts, "")

    @property
    def results(self) -> list[str]:
        """The results of the calls since the last user message."""
        last = max((n for n, m in enumerate(self.messages) if _is_from_user(m)), default=0)
        return [text_of(m["content"]) for m in self.messages[last:] if m["role"] == "tool"]

    @property
    def tools(self) -> list[OfferedTool]:
        offered = self.json.get("tools", ())
        functions = [tool.get("function", tool) for tool in offered if tool["type"] == "function"]
        return [
            OfferedTool(f["name"], f.get("description", ""), f["parameters"].get("properties", {}))
            for f in functions
        ]

    def tool(
        self, name: str = "", *, about: str = "", takes: type | str | None = None
    ) -> OfferedTool:
        """The one tool with this in its name, this in its description, and such a parameter."""
        found = [
            tool
            for tool in self.tools
            if name.lower() in tool.name.lower()
            and about.lower() in tool.description.lower()
            and (takes is None or tool.taking(takes))
        ]
        found = [tool for tool in found if tool.name == name] or found
        if len(found) != 1:
            offered = ", ".join(tool.name for tool in self.tools) or "none"
            wanted = f"name={name!r}, about={about!r}, takes={takes!r}"
            raise LookupError(f"{len(found)} tools match {wanted}. The tools are: {offered}.")
        return found[0]


Line = str | ToolCall | list[ToolCall] | Say | Raw
Script = Callable[[Request], Line]


def call(tool: str, /, **arguments: object) -> ToolCall:
    return ToolCall(tool, arguments)


def as_say(line: Line) -> Say | Raw:
    if isinstance(line, Say | Raw):
        return line
    if isinstance(line, str):
        return Say(line)
    calls = tuple(line) if isinstance(line, list) else (line,)
    if not all(isinstance(item, ToolCall) for item in calls):
        raise TypeError(f"A script says text, a call, a list of calls, Say or Raw, not {line!r}.")
    return Say(calls=calls)


def _is_from_user(message: Message) -> bool:
    return message["role"] == "user" and not is_carrier(message)


def _as_messages(items: list[Fields]) -> list[Message]:
    messages: list[Message] = []
    for item in items:
        match item:
            case {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}:
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": None})
                function = {"name": name, "arguments": arguments}
                calls = messages[-1].setdefault("tool_calls", [])
                calls.append({"id": id, "type": "function", "function": function})
            case {"type": "function_call_output", "call_id": id, "output": output}:
                messages.append({"role": "tool", "tool_call_id": id, "content": _content(output)})
            case {"role": "assistant", "content": content}:
                messages.append({"role": "assistant", "content": text_of(content)})
            case {"role": role, "content": content}:
                messages.append({"role": role, "content": _content(content)})
    return messages


def _content(content: str | list[Fields]) -> str | list[Fields]:
    return content if isinstance(content, str) else [_part(part) for part in content]


def _part(part: Fields) -> Fields:
    match part:
        case {"type": "input_text", "text": text}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": url, "detail": detail}:
            image = {"url": url} if detail == "auto" else {"url": url, "detail": detail}
            return {"type": "image_url", "image_url": image}
        case {"type": "input_file", **file}:
            return {"type": "file", "file": file}
    return part
