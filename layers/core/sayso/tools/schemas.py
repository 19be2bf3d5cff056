"""Reading a tool's JSON Schema, wherever it came from."""

from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import unquote

from pydantic import JsonValue

from sayso.core import limits
from sayso.errors import SaysoError
from sayso.tools.arguments.reading import read_json

Schema = Mapping[str, Any]

_TYPES_OF = {
    list: {"array"},
    dict: {"object"},
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    type(None): {"null"},
}


def resolve(schema: Schema | bool, root: Schema) -> Schema:
    """Follow `$ref` within `root`. Keywords beside a reference win over those behind it.

    A reference that leads outside `root`, nowhere or in a circle adds nothing.
    """
    resolved = dict(schema) if isinstance(schema, Mapping) else {}
    followed = set()
    while isinstance(reference := resolved.pop("$ref", None), str) and reference not in followed:
        followed.add(reference)
        resolved = {**_target(reference, root), **resolved}
    return resolved


def alternatives(schema: Schema | bool, root: Schema) -> list[Schema]:
    """The members of a union, at any depth and resolved. Any other schema is its only member."""
    found, waiting, seen = [], [schema], set()
    while waiting:
        if id(option := waiting.pop()) in seen:
            continue
        seen.add(id(option))
        resolved = resolve(option, root)
        members = resolved.get("anyOf") or resolved.get("oneOf")
        if not members and len(resolved.get("allOf", ())) == 1:  # How older drafts wrap a `$ref`.
            members = resolved["allOf"]
        if members and "type" not in resolved:
            waiting += reversed(members)
        else:
            found.append(resolved)
    return found


def decode_strings(
    arguments: JsonValue, schema: Schema, kinds: Collection[type] = _TYPES_OF
) -> JsonValue:
    """Read `'["ann"]'` as `["ann"]`, wherever the schema takes that and takes no string.

    Only values of `kinds` are read so. The outcome has still to be validated.
    """

    def decode(value: JsonValue, expected: list[Any], depth: int) -> JsonValue:
        if not isinstance(value, str | list | dict) or depth > limits.NESTING:
            return value
        options = [option for each in expected for option in alternatives(each, schema)]
        if isinstance(value, str) and not _taking(value, options):
            meant = _parsed(value)
            value = meant if type(meant) in kinds and _taking(meant, options) else value
        if not isinstance(value, list | dict):
            return value
        options = _taking(value, options)
        if isinstance(value, list):
            return [decode(v, _of_item(n, options), depth + 1) for n, v in enumerate(value)]
        return {key: decode(v, _of_property(key, options), depth + 1) for key, v in value.items()}

    decoded = decode(arguments, [schema], 0)
    limits.check_nesting("arguments", decoded)
    return decoded


def _target(reference: str, root: Schema) -> Schema:
    """What a JSON Pointer such as `#/$defs/Order` points at."""
    document, *steps = unquote(reference).split("/")
    target: Any = root if document == "#" else {}
    for step in steps:
        if isinstance(target, list):
            target = {str(place): item for place, item in enumerate(target)}
        key = step.replace("~1", "/").replace("~0", "~")
        target = target.get(key) if isinstance(target, Mapping) else None
    return target if isinstance(target, Mapping) else {}


def _parsed(text: str) -> JsonValue:
    try:
        return read_json(text) if text.strip() else text
    except SaysoError:
        return text


def _taking(value: JsonValue, options: list[Schema]) -> list[Schema]:
    """The options that allow a value of this type. One that names no type allows any."""
    types = _TYPES_OF.get(type(value), set())
    named = ((option, option.get("type", types)) for option in options)
    return [o for o, each in named if types.intersection([each] if isinstance(each, str) else each)]


def _of_item(place: int, options: list[Schema]) -> list[Any]:
    return [
        first[place] if place < len(first := o.get("prefixItems", ())) else o.get("items", {})
        for o in options
    ]


def _of_property(key: str, options: list[Schema]) -> list[Any]:
    """An object that lists its properties has no say on another key, unless it invites more."""
    expected = []
    for option in options:
        if key in option.get("properties", ()):
            expected.append(option["properties"][key])
        elif "patternProperties" in option:
            expected.append({})
        elif "properties" not in option or option.get("additionalProperties"):
            expected.append(option.get("additionalProperties", {}))
    return expected
