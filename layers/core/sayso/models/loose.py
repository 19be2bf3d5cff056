"""Reading JSON from a server that may put anything anywhere."""

import json
from typing import Any

Fields = dict[str, Any]


def parse(body: bytes | str) -> Any:
    """None if it is not JSON. Unlike pydantic's parser, this one takes lone surrogates."""
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def fields(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[Any]:
    """A list, where one value alone counts as a list of it."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def objects(value: object) -> list[Fields]:
    return [fields(item) for item in listed(value)]


def first(value: object) -> Fields:
    return fields(next(iter(listed(value)), None))


def string(value: object) -> str:
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def text_of(content: object) -> str:
    """The text of a message's content, be that text or a list of parts."""
    if isinstance(content, str):
        return string(content)
    kinds = ("text", "input_text", "output_text")
    return "".join(
        string(part.get("text")) for part in objects(content) if part.get("type") in kinds
    )
