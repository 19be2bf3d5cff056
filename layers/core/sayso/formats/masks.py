"""Showing arguments that cannot be validated, because an export masked their secrets."""

import inspect
from collections.abc import Mapping
from typing import Any, get_args, get_origin

from pydantic import BaseModel, JsonValue

from sayso.core.values import MASK, Json
from sayso.tools.arguments.writing import SECRET_TYPES
from sayso.tools.python import FunctionTool
from sayso.tools.signature import alternatives, holds, parameters_of
from sayso.tools.tool import Tool


def masked_by_type(tool: Tool, arguments: Json) -> Json:
    """A value is shown only if its type says that it is no secret: some may have been put back."""
    if not isinstance(tool, FunctionTool):
        return arguments  # Only a Python type can mark a secret.
    return _members(arguments, {p.name: p.annotation for p in parameters_of(tool.function)})


def _members(values: Json, hints: Mapping[str, Any]) -> Json:
    return {
        name: _shown(value, hints[name]) if name in hints else MASK
        for name, value in values.items()
    }


def _shown(value: JsonValue, hint: Any) -> JsonValue:
    if value is None or not holds(hint, SECRET_TYPES, set()):
        return value
    match value, [kind for kind in alternatives(hint) if holds(kind, SECRET_TYPES, set())]:
        case dict(members), [model] if inspect.isclass(model) and issubclass(model, BaseModel):
            fields = model.model_fields.items()
            return _members(members, {f.alias or name: f.annotation for name, f in fields})
        case list(items), [kind] if get_origin(kind) is list:
            return [_shown(item, *get_args(kind)) for item in items]
    return MASK
