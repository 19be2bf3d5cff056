"""A tool whose arguments are described by a JSON Schema, and not by a Python signature."""

import json
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

from sayso.core.providers import TOOL_NAME
from sayso.core.validation import Path, invalid_arguments, refuse_at
from sayso.core.values import MASK, Arguments, Json, fingerprint, union
from sayso.errors import BadRequest, SetupError, ToolError
from sayso.tools.arguments.reading import LongNumber, read_json, walk
from sayso.tools.schemas import decode_strings
from sayso.tools.tool import Call, Tool

if TYPE_CHECKING:
    from sayso.tools.json_validator import Validator


class JsonSchemaTool(Tool):
    """Validates and binds arguments. A subclass says how the tool runs."""

    def __init__(self, name: str, description: str, schema: dict[str, Any]) -> None:
        self.name, self.description, self.schema = name, description, deepcopy(schema)
        if not TOOL_NAME.fullmatch(name):
            raise self._mistake("a name has 1 to 64 ASCII letters, digits, '_' or '-'.")
        if not isinstance(description, str):
            raise self._mistake("`description` must be text.")
        if not (isinstance(schema, dict) and schema.get("type") == "object"):
            raise self._mistake('`schema` must be a JSON Schema with "type": "object".')

    @property
    def parameter_names(self) -> list[str]:
        if self.schema.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf", "if")):
            return list(self.schema.get("properties", ()))  # Spares a cold start the library.
        return self._validator.parameter_names

    @cached_property
    def takes_secrets(self) -> bool:
        return '"format": "password"' in json.dumps(self.schema)

    def check_schema(self) -> None:
        """Raise `SetupError` now for a schema that no call could be checked against."""
        if problem := self._validator.schema_problem:
            raise self._mistake(problem)

    def validate(self, raw: str) -> Arguments:
        given = read_json(raw)
        try:
            return self._validate(given)
        except BadRequest:
            if self._validator.schema_problem:
                raise
        return self._validate(decode_strings(given, self.schema))

    def _validate(self, given: JsonValue) -> Arguments:
        if not isinstance(given, dict):
            raise invalid_arguments("they must be a JSON object.")
        rounded = (path for path, part in walk(given) if isinstance(part, LongNumber))
        refuse_at(rounded, "A number with so many digits would be rounded")
        value = self._validator.complete(given)
        secrets = self._validator.secrets(value) if self.takes_secrets else {}
        masks = (path for path, secret in secrets.items() if MASK in secret)
        refuse_at(masks, f"Give the secret itself, not {MASK}")
        meaning = fingerprint(_without_zero_fractions(value))
        return Arguments(
            value=value,
            masked=_masked((), value, secrets) if secrets else None,
            secrets=union((), filter(None, secrets.values())),
            meanings=() if meaning == fingerprint(value) else (meaning,),
        )

    def bind(self, arguments: Arguments, call: Call) -> dict[str, Any]:  # noqa: ARG002
        return dict.fromkeys(self.parameter_names) | self.checked(arguments)

    def run(self, arguments: Arguments, call: Call) -> object:  # noqa: ARG002
        raise ToolError(f"{self.name} is only described here, so nothing can run it.")

    def checked(self, arguments: Arguments) -> Json:
        """A copy of a stored value, unless a deploy has changed what the schema makes of it."""
        value = self._validator.complete(arguments.value)
        if value != arguments.value:
            raise invalid_arguments("the tool has gained a default that was not shown.")
        return value

    @cached_property
    def _validator(self) -> "Validator":
        from sayso.tools.json_validator import Validator  # jsonschema is slow to import.

        return Validator(self.schema)

    def _mistake(self, problem: str) -> SetupError:
        return SetupError("bad_tool", f"Tool {self.name}: {problem}")


def _masked(path: Path, value: Any, secrets: dict[Path, str]) -> Any:
    if isinstance(value, dict):
        return {key: _masked((*path, key), item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked((*path, place), item, secrets) for place, item in enumerate(value)]
    return MASK if path in secrets else value


def _without_zero_fractions(value: Json) -> JsonValue:
    """40.0 and 40 are one number in JSON Schema."""

    def read(literal: str) -> float:
        return int(number) if (number := float(literal)).is_integer() else number

    plain: JsonValue = json.loads(json.dumps(value), parse_float=read)
    return plain
