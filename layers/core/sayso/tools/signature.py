"""Reading a function's parameters as a pydantic model and a JSON schema."""

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from decimal import Decimal
from functools import cache
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    Secret,
    SecretStr,
    TypeAdapter,
    ValidationError,
    create_model,
)
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class Parameters(BaseModel):
    """The base of each tool's own model."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Their annotations are resolved. The return type is not: only a type checker may know it."""
    parameters = inspect.signature(function).parameters.values()
    for parameter in parameters:
        if parameter.kind not in BY_NAME:
            raise TypeError(
                f"parameter {parameter.name} cannot be passed by name. "
                "If it is a decorator's, use functools.wraps."
            )
        if parameter.annotation is parameter.empty:
            raise TypeError(f"parameter {parameter.name} has no type annotation.")
    written = SimpleNamespace(__annotations__={p.name: p.annotation for p in parameters})
    names = getattr(inspect.unwrap(function), "__globals__", {})
    hints = get_type_hints(written, names, include_extras=True)
    return [parameter.replace(annotation=hints[parameter.name]) for parameter in parameters]


def model_of(name: str, parameters: list[inspect.Parameter]) -> type[BaseModel]:
    # Fields go by alias, so that a parameter may be called `json`, `schema` or `copy`.
    fields: dict[str, Any] = {f"field_{n}": _field(p) for n, p in enumerate(parameters)}
    return create_model(name, __base__=Parameters, **fields)


def schema_of(model: type[BaseModel], parameters: list[inspect.Parameter]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_ForModels)
    del schema["title"]
    for parameter in parameters:
        notes = alternatives(parameter.annotation)
        if text := next((note for note in notes if isinstance(note, str)), None):
            schema["properties"][parameter.name].setdefault("description", text)
    return schema


def alternatives(hint: object) -> Iterator[object]:
    """The members of a union, and what `Annotated` says about them."""
    if get_origin(hint) in (Annotated, Union, UnionType):
        for part in get_args(hint):
            yield from alternatives(part)
    else:
        yield hint


def holds(hint: Any, kinds: tuple[type, ...], seen: set[int]) -> bool:
    """Whether a value of this type may have one of `kinds` in it, at any depth."""
    kind = get_origin(hint) or hint
    if inspect.isclass(kind) and issubclass(kind, kinds):
        return True
    parts = list(get_args(hint))
    if id(kind) not in seen:
        seen.add(id(kind))
        parts += _member_types(kind)
    return any(holds(part, kinds, seen) for part in parts)


def _member_types(kind: Any) -> list[Any]:
    if hasattr(kind, "__pydantic_fields__"):
        return [field.annotation for field in kind.__pydantic_fields__.values()]
    if is_dataclass(kind) or (inspect.isclass(kind) and issubclass(kind, dict | tuple)):
        with suppress(NameError):
            return list(get_type_hints(kind).values())
        return [SecretStr]  # It cannot be read, so it may hold a secret.
    aliased = ("__value__", "__supertype__")  # Of a `type` statement, and of a `NewType`.
    return [getattr(kind, name) for name in aliased if hasattr(kind, name)]


def _field(parameter: inspect.Parameter) -> object:
    hint, default, alias = parameter.annotation, parameter.default, Field(alias=parameter.name)
    if default is parameter.empty:
        return Annotated[hint, alias]
    if isinstance(default, FieldInfo):
        return Annotated[hint, default, alias]
    if default is None and type(None) not in alternatives(hint):
        hint = hint | None
    try:
        return Annotated[hint, alias], TypeAdapter(hint).validate_python(default)
    except ValidationError:
        raise TypeError(f"the default of {parameter.name} does not fit its type.") from None


def _is_infinite(default: object) -> bool:
    if isinstance(default, BaseModel) or is_dataclass(default):
        default = getattr(default, "__dict__", None)
    if isinstance(default, dict):
        return any(map(_is_infinite, default.values()))
    if isinstance(default, list | tuple | set | frozenset):
        return any(map(_is_infinite, default))
    return isinstance(default, float | Decimal) and not Decimal(default).is_finite()


@cache
def _secret_serializer() -> object:
    """The only trace that a `Secret` leaves in a core schema."""
    return TypeAdapter(Secret[int]).core_schema["serialization"]["function"]


class _ForModels(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:  # noqa: ARG002
        """A field's title only repeats its name, at the price of tokens in every request."""
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        described = super().default_schema(schema)
        if _is_infinite(schema.get("default")):
            raise TypeError("a default that is not finite has no JSON form. Use None for no limit.")
        if '"writeOnly": true' in json.dumps(described):  # A secret's default is a secret too.
            described.pop("default", None)
        return described

    def json_or_python_schema(self, schema: Any) -> dict[str, Any]:
        """Pydantic marks a `SecretStr` as `writeOnly`, but not a `Secret[int]`."""
        described = super().json_or_python_schema(schema)
        is_secret = schema.get("serialization", {}).get("function") is _secret_serializer()
        return described | {"writeOnly": True} if is_secret else described

    def generator_schema(self, schema: object) -> dict[str, Any]:  # noqa: ARG002
        raise TypeError("an Iterable is validated only as the tool reads it. Use a list.")

    def field_is_present(self, field: Any) -> bool:
        """A dataclass's field is an argument only if `__init__` takes it and stores it."""
        if field.get("init_only"):
            raise TypeError(f"{field['name']} is an InitVar, which is not kept. Make it a field.")
        return field.get("init") is not False and super().field_is_present(field)
