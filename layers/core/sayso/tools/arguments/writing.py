"""A validated value as JSON.

Pydantic's dump is for output: it hides or reveals secrets, renames and drops fields, and lists a
set in an order that differs between processes. So at most it supplies the leaves.
"""

import json
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from math import isfinite
from typing import Any, NamedTuple

from pydantic import BaseModel, JsonValue, RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import PydanticSerializationError, to_jsonable_python

from sayso.core.values import MASK, Arguments, fingerprint, union
from sayso.tools.arguments.meaning import meaning_of, without_defaults
from sayso.tools.arguments.members import Member, members_of

SECRET_TYPES = (SecretStr, SecretBytes, Secret)
SCALARS = (str, int, bool, type(None))

_NOT_DUMPED: Any = object()


class Written(NamedTuple):
    real: Any
    masked: Any
    meaning: Any
    secrets: tuple[str, ...] = ()

    def as_arguments(self, given: JsonValue) -> Arguments:
        marks = union((), map(fingerprint, (without_defaults(self.meaning, given), self.meaning)))
        return Arguments(
            value=self.real,
            masked=None if self.real == self.masked and not self.secrets else self.masked,
            secrets=self.secrets,
            meanings=() if marks == (fingerprint(self.real),) else marks,
        )


def write(validated: BaseModel, *, serialized: bool, with_unset: bool = False) -> Written:
    """Without `serialized`, the types' own serializers have no say."""
    dumped = _NOT_DUMPED
    if serialized:
        with suppress(PydanticSerializationError):  # As for a secret whose default is plain text.
            text = validated.model_dump_json(by_alias=True, round_trip=True, warnings=False)
            dumped = json.loads(text)
    return _write(validated, dumped, with_unset)


def texts_in(value: JsonValue) -> Iterator[str]:
    """Every string and number in a value, at any depth."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif not isinstance(value, bool | None):
        yield str(value)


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
        written = _of_items(value, dumped, with_unset)
    elif isinstance(value, Mapping):
        written = _of_mapping(value, dumps, with_unset)
    elif (members := members_of(value)) is not None:
        if not hasattr(value, "__pydantic_fields__") and len(dumps) == len(members):
            # Only its dump knows the aliases of a standard dataclass.
            aliased = zip(dumps, members.values(), strict=True)
            members = {key: member._replace(dump_key=key) for key, member in aliased}
        written = _of_members(members, dumps, with_unset)
    else:
        leaf = to_jsonable_python(value) if dumped is _NOT_DUMPED else dumped
        return Written(leaf, leaf, meaning_of(value, leaf))
    if written.secrets or dumped is _NOT_DUMPED or type(dumped) is type(written.real):
        return written
    return Written(dumped, dumped, written.meaning)  # A form of its own, such as "12.50 EUR".


def _of_items(items: Collection[Any], dumped: Any, with_unset: bool) -> Written:
    fits = isinstance(dumped, list) and len(dumped) == len(items)
    pairs = zip(items, dumped if fits else [_NOT_DUMPED] * len(items), strict=True)
    parts = [_write(item, dump, with_unset) for item, dump in pairs]
    meanings = [part.meaning for part in parts]
    if isinstance(items, set | frozenset):
        parts.sort(key=lambda part: json.dumps(part.real))
        meanings.sort(key=lambda meaning: json.dumps(meaning, sort_keys=True))
    secrets = tuple(secret for part in parts for secret in part.secrets)
    return Written([p.real for p in parts], [p.masked for p in parts], meanings, secrets)


def _of_mapping(mapping: Mapping[Any, Any], dumps: dict[str, Any], with_unset: bool) -> Written:
    keys = dumps if len(dumps) == len(mapping) else to_jsonable_python(dict.fromkeys(mapping))
    real, masked, meanings, secrets = _of_items(mapping.values(), [*dumps.values()], with_unset)
    meant_keys = map(str, map(meaning_of, mapping, keys))
    return Written(
        dict(zip(keys, real, strict=True)),
        dict(zip(keys, masked, strict=True)),
        dict(zip(meant_keys, meanings, strict=True)),
        secrets,
    )


def _of_members(members: dict[str, Member], dumps: dict[str, Any], with_unset: bool) -> Written:
    real, masked, meaning = {}, {}, {}
    secrets: list[str] = []
    for key, member in members.items():
        part = _write(member.value, dumps.get(member.dump_key, _NOT_DUMPED), with_unset)
        meaning[key] = part.meaning  # Even if unset, or adding a null would make a new call.
        if with_unset or not member.is_unset:
            real[key], masked[key] = part.real, part.masked
            secrets += part.secrets
    return Written(real, masked, meaning, tuple(secrets))
