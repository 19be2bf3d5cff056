"""Finding the agent's tool and parameters behind the names that another program gave them."""

import re
from collections.abc import Collection
from typing import Any

from sayso.formats.entries import ImportedCall, parsed
from sayso.formats.fields import fold, quoted, refusal
from sayso.tools.schemas import Schema, alternatives

# An underscore ends a plugin's name only after a capital: `cancel_refund` is not `refund`.
_QUALIFIED = re.compile(r"([^-.]+)[-.](.+)|([A-Z][^_]*)_(.+)")


def tool_for(call: ImportedCall, tools: Collection[str]) -> str | None:
    """The closest kind of match wins, and two of that kind are an error."""
    name = call.name.strip()
    if name in tools:
        return name
    qualified = _QUALIFIED.fullmatch(name)
    function = qualified and fold(qualified[2] or qualified[4])
    same = [tool for tool in tools if fold(name) in _spellings(tool)]
    # One side may lack a plugin, but two different plugins never match.
    alike = [
        tool
        for tool in tools
        if fold(tool.split("-", 1)[-1]) == fold(name)
        or ("-" not in tool and fold(tool) == function)
    ]
    return _only(same or alike, name, call)


def fit_arguments(call: ImportedCall, arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """The arguments under the tool's own names, and with their types back."""
    properties = schema["properties"]
    fitted = _renamed(arguments, properties, call)
    for name in fitted.keys() & properties.keys():
        if call.is_stringified:
            fitted[name] = _retyped(fitted[name], _alternatives(properties[name], schema))
        fitted[name] = _fit(fitted[name], properties[name], schema, call)
    return fitted


def _fit(value: Any, expected: Schema, root: Schema, call: ImportedCall) -> Any:
    """Rename the fields of nested models too. The keys of a plain dict are data, and stay."""
    if not isinstance(value, dict | list):
        return value
    match value, _alternatives(expected, root):
        case dict(), [{"properties": properties}]:
            fields = _renamed(value, properties, call).items()
            return {key: _fit(item, properties.get(key, {}), root, call) for key, item in fields}
        case list(), [{"items": items}]:
            return [_fit(item, items, root, call) for item in value]
    return value


def _renamed(value: dict[str, Any], names: Collection[str], call: ImportedCall) -> dict[str, Any]:
    renamed = {}
    for key, item in value.items():
        alike = [key] if key in names else [name for name in names if fold(name) == fold(key)]
        name = _only(alike, key, call) or key
        if name in renamed:
            raise refusal(call.place, f"the argument {quoted(name)} is given twice.")
        renamed[name] = item
    return renamed


def _spellings(tool: str) -> tuple[str, str]:
    """A class named `TimePlugin` is often registered as `Time`."""
    return fold(tool), fold(tool.replace("Plugin-", "-"))


def _only(candidates: list[str], name: str, call: ImportedCall) -> str | None:
    if len(candidates) > 1:
        problem = f"the name {quoted(name)} is ambiguous. It may be any of"
        raise refusal(call.place, f"{problem}: {', '.join(sorted(candidates))}.")
    return candidates[0] if candidates else None


def _alternatives(expected: Schema, root: Schema) -> list[Schema]:
    """What a value may be, other than null."""
    return [option for option in alternatives(expected, root) if option.get("type") != "null"]


def _retyped(value: object, alternatives: list[Schema]) -> object:
    may_be_text = any(option.get("type", "string") == "string" for option in alternatives)
    if may_be_text or not isinstance(value, str):
        return value
    return parsed(value.lower() if value in ("True", "False") else value)
