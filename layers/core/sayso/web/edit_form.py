"""A form for a call's arguments, built from its tool's schema.

A field that comes back as it was shown keeps its value untouched, so that nothing which a browser
does to text can change what runs.
"""

import copy
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import JsonValue
from pydantic_core import from_json

from sayso.core.text import visible, visible_json
from sayso.core.validation import refuse_unseen_rounding
from sayso.core.values import Json, fingerprint
from sayso.errors import BadRequest, InvalidFields

Schema = Mapping[str, Any]
Kind = Literal["line", "text", "number", "choice", "secret", "json"]

_LONGEST_LINE = 80
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")


@dataclass(frozen=True)
class Field:
    path: tuple[str, ...]
    kind: Kind
    shown: str
    description: str
    is_nullable: bool
    options: dict[str, str] = field(default_factory=dict)
    """For a choice: each value as JSON, and its label."""

    @property
    def label(self) -> str:
        return ".".join(self.path)

    def read(self, typed: str) -> JsonValue:
        if self.is_nullable and not typed:
            return None
        if self.kind in ("line", "text", "secret"):
            return typed
        if self.kind == "number" and not _NUMBER.fullmatch(typed.strip()):
            raise ValueError("Enter a number such as 1200 or 0.5, with no separator or unit")
        try:
            value: JsonValue = from_json(typed, allow_inf_nan=False)
        except ValueError as error:
            raise ValueError(f"This is not valid JSON: {error}") from None
        if self.kind == "json":
            refuse_unseen_rounding(typed)
        return value


class EditForm:
    def __init__(self, schema: Schema, arguments: Json) -> None:
        """`arguments` are as shown. The engine puts back the secret behind each mask."""
        self._definitions = schema.get("$defs", {})
        self._arguments = arguments
        fields = self._fields((), schema, arguments)
        self.fields = {f"field-{number}": field for number, field in enumerate(fields)}

    def read(self, form: Mapping[str, str]) -> Json | None:
        """All the arguments, with what was typed in its place. None if nothing was changed."""
        arguments, problems = copy.deepcopy(self._arguments), {}
        for name, entry in self.fields.items():
            typed = form.get(name, entry.shown)
            if typed == entry.shown:
                continue
            parent: Any = arguments
            for key in entry.path[:-1]:
                parent = parent[key]
            try:
                parent[entry.path[-1]] = entry.read(typed)
            except (ValueError, BadRequest) as error:
                problems[entry.label] = str(error)
        if problems:
            raise InvalidFields("invalid_arguments", problems)
        return None if fingerprint(arguments) == fingerprint(self._arguments) else arguments

    def place(self, problems: Mapping[str, str]) -> dict[str, list[str]]:
        """Problems by the name of the field that each is about, or under "" if there is none."""
        placed: dict[str, list[str]] = {}
        for path, problem in problems.items():
            owners = (n for n, f in self.fields.items() if f"{path}.".startswith(f"{f.label}."))
            name = next(owners, "")
            is_exact = name and self.fields[name].label == path
            placed.setdefault(name, []).append(problem if is_exact else f"{path}: {problem}")
        return placed

    def _fields(self, path: tuple[str, ...], schema: Schema, values: Json) -> Iterator[Field]:
        properties = schema.get("properties", {})
        # A field that the call left unset is offered empty, and stays unset unless it is filled.
        unset = {name: None for name in properties if name not in values}
        for name, value in (values | unset).items():
            declared = properties.get(name, {})
            variants = [self._resolve(variant) for variant in declared.get("anyOf", [declared])]
            solid = [variant for variant in variants if variant.get("type") != "null"]
            only = solid[0] if len(solid) == 1 else {}
            if isinstance(value, dict) and len(variants) == 1 and only.get("properties"):
                yield from self._fields((*path, name), only, value)
                continue
            is_nullable = len(solid) < len(variants)
            kind = _kind(only, value)
            yield Field(
                path=(*path, name),
                kind=kind,
                shown=_shown(kind, value),
                description=declared.get("description", ""),
                is_nullable=is_nullable,
                options=_options(only, value, is_nullable=is_nullable) if kind == "choice" else {},
            )

    def _resolve(self, schema: Schema) -> Schema:
        return {**self._definitions.get(schema.get("$ref", "").rpartition("/")[2], {}), **schema}


def _kind(schema: Schema, value: JsonValue) -> Kind:
    declared = schema.get("type")
    if schema.get("writeOnly") and declared == "string":
        return "secret"
    if "enum" in schema or declared == "boolean":
        return "choice"
    if declared in ("integer", "number"):
        return "number"
    if value is None and declared == "string":
        return "line"
    # A text box would drop or hide other characters, which JSON spells out.
    if (
        isinstance(value, str)
        and visible(plain := value.replace("\t", ""), keep_lines=True) == plain
    ):
        return "text" if "\n" in value or len(value) > _LONGEST_LINE else "line"
    return "json"


def _shown(kind: Kind, value: JsonValue) -> str:
    if kind == "secret" or (value is None and kind in ("line", "number")):
        return ""
    if kind in ("line", "text"):
        return str(value)
    return visible_json(value, indented=kind == "json")


def _options(schema: Schema, current: JsonValue, *, is_nullable: bool) -> dict[str, str]:
    # A deploy may have dropped the current value, and a browser would then pick another.
    values = [*schema.get("enum", [True, False]), *([None] if is_nullable else []), current]
    return {visible_json(v): v if isinstance(v, str) else visible_json(v) for v in values}
