"""Checking arguments against a JSON Schema, and writing out the defaults that they leave unsaid."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from fractions import Fraction
from functools import cached_property
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from pydantic_core import to_json
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from sayso.core import limits
from sayso.core.validation import Path, invalid_arguments, refuse_at
from sayso.core.values import Json
from sayso.errors import InvalidFields

Schema = dict[str, Any]

_MOST_FIELDS = 20
_LONGEST_TEXT = 200
_CHOICES = ("anyOf", "oneOf")
_FOR_OTHER_KEYS = ("additionalProperties", "patternProperties", "unevaluatedProperties")
_EXTRA = "Extra inputs are not permitted"
_ANY_VALUE = object()


class Validator:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._root = Resource.from_contents(schema, default_specification=DRAFT202012)
        self._resolver = Registry().resolver_with_root(self._root)
        self._draft = validators.validator_for(schema, default=Draft202012Validator)
        exact = validators.extend(self._draft, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]
        # With no registry of its own, the library would download a remote `$ref`.
        self._library = exact(schema, registry=Registry())

    @cached_property
    def schema_problem(self) -> str | None:
        try:
            self._draft.check_schema(json.loads(json.dumps(self._schema, allow_nan=False)))
            for reference in _references(self._root):
                self._resolver.lookup(reference)
        except SchemaError as error:
            return f"its schema is invalid at {error.json_path}: {error.message}"
        except Unresolvable:
            return f"its schema refers to {reference}, which is not a part of it."
        except (TypeError, ValueError) as error:
            return f"its schema is not JSON: {error}"
        return None

    @cached_property
    def parameter_names(self) -> list[str]:
        return list(_declared(self._applicable([self._schema], _ANY_VALUE)))

    def complete(self, given: Json) -> Json:
        """A copy of valid arguments with their defaults, which completes to itself."""
        if self.schema_problem:
            raise invalid_arguments(f"the tool cannot be called, since {self.schema_problem}")
        self._refuse_invalid(given)
        value, before = deepcopy(given), None
        while value != before:  # A default may bring in a subschema that has more defaults.
            before = deepcopy(value)
            self._add_defaults(value)
            limits.check_nesting("arguments", value)
            limits.check_size("arguments", to_json(value), limits.ARGUMENTS_BYTES)
        if not self._library.is_valid(value):  # Defaults that exclude each other, for example.
            value = deepcopy(given)
        refuse_at(self._undeclared(value), _EXTRA)
        return value

    def secrets(self, value: Json) -> dict[Path, str]:
        """The strings whose format is "password", which is how pydantic describes a `SecretStr`."""
        return {
            path: part
            for path, part, schemas in self._places((), value, [self._schema])
            if isinstance(part, str) and any(s.get("format") == "password" for s in schemas)
        }

    def _refuse_invalid(self, value: Json) -> None:
        faults = (fault for error in self._library.iter_errors(value) for fault in _faults(error))
        fields = {
            ".".join(map(str, path))[:_LONGEST_TEXT] or "arguments": reason
            for path, reason in islice(faults, _MOST_FIELDS)
        }
        if fields:
            raise InvalidFields("invalid_arguments", fields)

    def _add_defaults(self, value: Json) -> None:
        for _, members, schemas in self._objects(value):
            for key in _declared(schemas):
                if key not in members and (default := self._default(schemas, key)) is not None:
                    members[key] = deepcopy(default)

    def _default(self, schemas: list[Schema], key: str) -> Any:
        """A default of null counts as none, since a tool may read a null as "clear this field"."""
        own = _of_member(schemas, key)
        stated = (
            schema["default"] for schema in self._applicable(own, None) if "default" in schema
        )
        default = next(stated, None)
        return default if all(self._fits(default, schema) for schema in own) else None

    def _undeclared(self, value: Json) -> Iterator[Path]:
        """An approver would read a key such as `dry_run`, and the tool would ignore it."""
        for path, members, schemas in self._objects(value):
            declared = _declared(schemas)
            is_open = not declared or any(key in s for s in schemas for key in _FOR_OTHER_KEYS)
            if not (path and is_open):  # Gates take the top level by name, so it is never open.
                yield from ((*path, key) for key in members if key not in declared)

    def _objects(self, value: Json) -> list[tuple[Path, dict[str, Any], list[Schema]]]:
        places = self._places((), value, [self._schema])
        return [place for place in places if isinstance(place[1], dict)]

    def _places(
        self, path: Path, value: Any, schemas: list[Any]
    ) -> Iterator[tuple[Path, Any, list[Schema]]]:
        """Each part of a value, with all the subschemas that describe it."""
        schemas = self._applicable(schemas, value)
        yield path, value, schemas
        if isinstance(value, dict):
            for key, member in value.items():
                yield from self._places((*path, key), member, _of_member(schemas, key))
        elif isinstance(value, list):
            for place, item in enumerate(value):
                yield from self._places((*path, place), item, _of_item(schemas, place))

    def _applicable(self, schemas: list[Any], value: object) -> list[Schema]:
        """These schemas, and those that they refer to, combine or choose for this value."""
        found: dict[int, Schema] = {}
        queue = list(schemas)
        while queue:
            if isinstance(schema := queue.pop(0), dict) and id(schema) not in found:
                found[id(schema)] = schema
                queue += self._parts(schema, value)
        return list(found.values())

    def _parts(self, schema: Schema, value: object) -> Iterator[object]:
        if "$ref" in schema:
            yield self._resolver.lookup(schema["$ref"]).contents
        yield from schema.get("allOf", ())
        branches = [branch for keyword in _CHOICES for branch in schema.get(keyword, ())]
        if value is _ANY_VALUE:
            yield from (*branches, schema.get("then"), schema.get("else"))
            return
        if fitting := [branch for branch in branches if self._fits(value, branch)]:
            yield max(fitting, key=lambda branch: self._keys_known(branch, value))
        if "if" in schema:
            yield schema.get("then" if self._fits(value, schema["if"]) else "else")

    def _keys_known(self, branch: object, value: object) -> int:
        keys = value if isinstance(value, dict) else ()
        return len(_declared(self._applicable([branch], _ANY_VALUE)).keys() & keys)

    def _fits(self, value: object, schema: object) -> bool:
        return bool(self._library.evolve(schema=schema).is_valid(value))


def _references(resource: Resource[Any]) -> Iterator[str]:
    if isinstance(schema := resource.contents, dict):
        yield from (schema[keyword] for keyword in ("$ref", "$dynamicRef") if keyword in schema)
    for part in resource.subresources():
        yield from _references(part)


def _declared(schemas: list[Schema]) -> dict[str, None]:
    return dict.fromkeys(key for schema in schemas for key in schema.get("properties", ()))


def _of_member(schemas: list[Schema], key: str) -> list[Any]:
    found = []
    for schema in schemas:
        patterns = schema.get("patternProperties", {})
        own = [part for pattern, part in patterns.items() if re.search(pattern, key)]
        if key in schema.get("properties", ()):
            own.append(schema["properties"][key])
        found += own or [schema.get("additionalProperties", True)]
    return found


def _of_item(schemas: list[Schema], place: int) -> list[Any]:
    found = []
    for schema in schemas:
        first, rest = schema.get("prefixItems", []), schema.get("items")
        if isinstance(rest, list):  # How drafts before 2020 wrote a tuple.
            first, rest = rest, schema.get("additionalItems")
        found.append(first[place] if place < len(first) else rest)
    return found


def _multiple_of(validator: Any, step: float, value: Any, _: Schema) -> Iterator[ValidationError]:
    """The library divides floats, and so finds that 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("not a multiple")


def _faults(error: Any) -> Iterator[tuple[Path, str]]:
    """The field and what is wrong there. The library's own message would quote the input."""
    path, keyword, demand = tuple(error.absolute_path), error.validator, error.validator_value
    if keyword == "required":
        yield from (((*path, key), "Field required") for key in demand if key not in error.instance)
    elif keyword == "additionalProperties":
        extras = (key for key in error.instance if _of_member([error.schema], key) == [False])
        yield from (((*path, key), _EXTRA) for key in extras)
    elif keyword in _CHOICES and (branch := _only_branch_of_its_type(error)):
        yield from (fault for each in branch for fault in _faults(each))
    elif keyword is None:
        yield path, "The schema allows no value here"
    else:
        rule = json.dumps({keyword: demand}, ensure_ascii=False)
        yield path, f"Input should fit {limits.cut(rule, 5 * _LONGEST_TEXT)}"


def _only_branch_of_its_type(error: Any) -> list[Any]:
    """Of an optional object with one bad field, that field is the fault, and not the choice."""
    ruled_out = {
        each.relative_schema_path[0]
        for each in error.context
        if (each.validator, len(each.relative_path)) in (("type", 0), ("const", 1))
    }
    left = [each for each in error.context if each.relative_schema_path[0] not in ruled_out]
    return left if len({each.relative_schema_path[0] for each in left}) == 1 else []
