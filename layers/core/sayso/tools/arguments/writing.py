"""A validated value as the JSON from which it can be validated again.

Pydantic's dump is for output: it hides or reveals secrets, renames and drops fields, and lists a
set in an order that differs between processes. So at most it supplies the leaves.
"""

import json
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime, time, timedelta
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from math import isfinite
from typing import Any, NamedTuple

from pydantic import AliasChoices, BaseModel, JsonValue, RootModel, Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import PydanticSerializationError, to_jsonable_python

from sayso.core.values import MASK
from sayso.tools.arguments.reading import texts_in
from sayso.tools.signature import Parameters

SECRET_TYPES = (SecretStr, SecretBytes, Secret)
SCALARS = (str, int, bool, type(None))

_NOT_DUMPED: Any = object()
_UNDECLARED = FieldInfo()
_UNROUNDED = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Written(NamedTuple):
    real: Any
    masked: Any
    canonical: Any
    """One form for all spellings, such as 40 and 40.00, by which a repeated call is recognised."""

    secrets: tuple[str, ...] = ()


class Field(NamedTuple):
    value: Any
    dump_key: str
    is_default: bool
    is_unset: bool
    """It is None only because nobody gave it. It stays out, so that `exclude_unset` still works."""


def write(validated: BaseModel, *, serialized: bool, with_unset: bool = False) -> Written:
    """Only with `serialized` are the types' own serializers used."""
    dumped = _NOT_DUMPED
    if serialized:
        with suppress(PydanticSerializationError):  # As for a secret whose default is plain text.
            text = validated.model_dump_json(by_alias=True, round_trip=True, warnings=False)
            dumped = json.loads(text)
    return _write(validated, dumped, with_unset)


def fields_of(value: Any) -> dict[str, Field] | None:
    """What a model or a dataclass holds, under the keys by which validation reads it."""
    if isinstance(value, BaseModel):
        # Iterating the model would also give the values of its cached properties.
        own = {name: getattr(value, name) for name in type(value).model_fields}
        taken = own | (value.model_extra or {})
        held = [(name, item, name not in value.model_fields_set) for name, item in taken.items()]
    elif is_dataclass(value):
        items = [(field, getattr(value, field.name)) for field in fields(value) if field.init]
        held = [(field.name, item, item is field.default) for field, item in items]
    else:
        return None
    declared = getattr(type(value), "__pydantic_fields__", {})
    tracks_unset = isinstance(value, BaseModel) and not isinstance(value, Parameters)
    found = {}
    for name, item, is_default in held:
        info = declared.get(name, _UNDECLARED)
        is_unset = tracks_unset and is_default and item is None and info.default is None
        dump_key = info.serialization_alias or name
        found[_input_key(info) or name] = Field(item, dump_key, is_default, is_unset)
    return found


def _input_key(info: FieldInfo) -> str | None:
    alias = info.validation_alias
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return next((choice for choice in choices if isinstance(choice, str)), None)


def _write(value: Any, dumped: Any, with_unset: bool) -> Written:
    if type(value) in SCALARS and dumped is _NOT_DUMPED:
        return Written(value, value, value)
    if isinstance(value, float) and not isfinite(value):  # A dump would pass it off as null.
        return Written(value, value, value)
    if isinstance(value, SECRET_TYPES):
        revealed = _write(value.get_secret_value(), _NOT_DUMPED, with_unset)
        return revealed._replace(masked=MASK, secrets=tuple(texts_in(revealed.real)))
    if isinstance(value, RootModel):
        return _write(value.root, dumped, with_unset)
    dumps = dumped if isinstance(dumped, dict) else {}
    if isinstance(value, list | tuple | deque | set | frozenset):
        written = _write_items(value, dumped, with_unset)
    elif isinstance(value, Mapping):
        written = _write_mapping(value, dumps, with_unset)
    elif (held := fields_of(value)) is not None:
        if not hasattr(value, "__pydantic_fields__") and len(dumps) == len(held):
            # Only its dump knows the aliases of a standard dataclass.
            aliased = zip(dumps, held.values(), strict=True)
            held = {key: field._replace(dump_key=key) for key, field in aliased}
        written = _write_fields(held, dumps, with_unset)
    else:
        leaf = to_jsonable_python(value) if dumped is _NOT_DUMPED else dumped
        return Written(leaf, leaf, _canonical(value, leaf))
    if written.secrets or dumped is _NOT_DUMPED or type(dumped) is type(written.real):
        return written
    return Written(dumped, dumped, written.canonical)  # A form of its own, such as "12.50 EUR".


def _write_items(items: Collection[Any], dumped: Any, with_unset: bool) -> Written:
    fits = isinstance(dumped, list) and len(dumped) == len(items)
    pairs = zip(items, dumped if fits else [_NOT_DUMPED] * len(items), strict=True)
    parts = [_write(item, dump, with_unset) for item, dump in pairs]
    canonical = [part.canonical for part in parts]
    if isinstance(items, set | frozenset):
        parts.sort(key=lambda part: json.dumps(part.real))
        canonical.sort(key=lambda item: json.dumps(item, sort_keys=True))
    secrets = tuple(secret for part in parts for secret in part.secrets)
    return Written([p.real for p in parts], [p.masked for p in parts], canonical, secrets)


def _write_mapping(mapping: Mapping[Any, Any], dumps: dict[str, Any], with_unset: bool) -> Written:
    keys = dumps if len(dumps) == len(mapping) else to_jsonable_python(dict.fromkeys(mapping))
    values = _write_items(mapping.values(), [*dumps.values()], with_unset)
    canonical_keys = map(str, map(_canonical, mapping, keys))
    return Written(
        dict(zip(keys, values.real, strict=True)),
        dict(zip(keys, values.masked, strict=True)),
        dict(zip(canonical_keys, values.canonical, strict=True)),
        values.secrets,
    )


def _write_fields(held: dict[str, Field], dumps: dict[str, Any], with_unset: bool) -> Written:
    real, masked, canonical = {}, {}, {}
    secrets: list[str] = []
    for key, field in held.items():
        part = _write(field.value, dumps.get(field.dump_key, _NOT_DUMPED), with_unset)
        canonical[key] = part.canonical  # Even if unset, or adding a null would make a new call.
        if with_unset or not field.is_unset:
            real[key], masked[key] = part.real, part.masked
            secrets += part.secrets
    return Written(real, masked, canonical, tuple(secrets))


def _canonical(value: object, as_json: JsonValue) -> JsonValue:
    """Numbers lose their trailing zeros, and times their zone. The rest has only one spelling."""
    if isinstance(value, Decimal):
        if Decimal(repr(float(value))) != value:
            return str(value.normalize(_UNROUNDED))
        value = float(value)
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, datetime) and value.utcoffset() is not None:
        return str(value - _EPOCH)
    if isinstance(value, time) and value.utcoffset() is not None:
        return str((datetime.combine(_EPOCH, value) - _EPOCH) % timedelta(days=1))
    return as_json
