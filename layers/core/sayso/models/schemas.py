"""JSON Schema in the form that providers take. Arguments are still checked against the original."""

from typing import Any

from pydantic_core import to_json

from sayso.models.loose import Fields

# The keywords that hold schemas. Others, such as `default` and `enum`, hold data.
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_DIRECT = (
    *("items", "prefixItems", "additionalItems", "contains"),
    *("additionalProperties", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
)


def parameters(schema: Fields) -> Fields:
    """OpenAI refuses a tool whose schema has no `properties`, as an MCP server's may not."""
    return {"type": "object", "properties": {}, **sendable(schema)}


def sendable(schema: Any) -> Any:
    """OpenAI refuses the whole request if any array lacks one schema for all of its `items`."""
    if isinstance(schema, list):
        return [sendable(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    schema = dict(schema)
    for keyword, value in schema.items():
        if keyword in _DIRECT:
            schema[keyword] = sendable(value)
        elif keyword in _BY_NAME and isinstance(value, dict):
            schema[keyword] = {name: sendable(each) for name, each in value.items()}
    kind = schema.get("type")
    is_array = kind == "array" or (isinstance(kind, list) and "array" in kind)
    return _as_list(schema) if is_array else schema


def _as_list(array: Fields) -> Fields:
    """A tuple becomes a list of any of its kinds, with their order in the description."""
    places, rest = array.pop("prefixItems", []), array.pop("items", None)
    if isinstance(rest, list):  # How drafts before 2020 write a tuple.
        places, rest = rest, array.pop("additionalItems", None)
    if rest is False:
        array.setdefault("maxItems", len(places))
    by_text = {to_json(kind): kind for kind in (*places, rest) if isinstance(kind, dict)}
    kinds = list(by_text.values())
    if len(kinds) < 2:
        return array | {"items": kinds[0] if kinds else {}}
    order = f"The items, in order: {to_json(places).decode()}"
    description = f"{array.get('description', '')} {order}".lstrip()
    return array | {"items": {"anyOf": kinds}, "description": description}
