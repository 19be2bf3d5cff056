"""From a caller's JSON to the one JSON value that is stored, shown and run."""

import json
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, JsonValue
from pydantic_core import PydanticSerializationError, from_json

from sayso.core import limits
from sayso.core.validation import Path, invalid_arguments, refuse_at
from sayso.core.values import Arguments, fingerprint
from sayso.errors import BadRequest
from sayso.tools.arguments.members import members_of
from sayso.tools.arguments.writing import SCALARS, SECRET_TYPES, Written, write

Parse = Callable[[JsonValue], BaseModel]

_NO_PLAIN_FORM = (PydanticSerializationError, UnicodeDecodeError)
_UNSTABLE = "Validating these values again changes them, so what is shown would not run"


def read_json(raw: str) -> JsonValue:
    """Raw arguments, if they are JSON that can be stored."""
    try:
        limits.check_size("arguments", raw, limits.ARGUMENTS_BYTES)
        given: JsonValue = from_json(raw.strip() or "{}")
        limits.check_nesting("arguments", given)
        json.dumps(given, allow_nan=False)  # NaN, or a number too large to be finite.
    except ValueError as error:
        raise invalid_arguments(f"not valid JSON: {error}") from None
    return given


def settle(given: JsonValue, parse: Parse) -> Arguments:
    """What `given` validates to, with its defaults, as JSON that validates to the same."""
    meant = parse(given)
    try:
        written = _round_trip(given, meant, parse, serialized=False)
    except (BadRequest, *_NO_PLAIN_FORM):
        # Some types, such as base64, can read only what their serializer writes.
        written = _round_trip(given, meant, parse, serialized=True)
    return written.as_arguments(given)


def check_settled(value: JsonValue, validated: BaseModel) -> None:
    """Refuse a stored value, unless it still says what it validates to."""
    if not _is_plain(value, validated) and write(validated, serialized=True).real != value:
        refuse_at([()], _UNSTABLE)


def spelled_out(value: JsonValue, validated: BaseModel) -> JsonValue:
    whole = write(validated, serialized=not _is_plain(value, validated), with_unset=True)
    real: JsonValue = whole.real
    return real


def _is_plain(value: JsonValue, validated: BaseModel) -> bool:
    try:
        return bool(write(validated, serialized=False).real == value)
    except _NO_PLAIN_FORM:
        return False


def _round_trip(given: JsonValue, meant: BaseModel, parse: Parse, *, serialized: bool) -> Written:
    first = write(meant, serialized=serialized)
    if first.real == given and fingerprint(first.real) == fingerprint(given):  # As 1 == True.
        return first
    again = parse(first.real)
    refuse_at(_changes((), meant, again, serialized), _UNSTABLE)
    second = write(again, serialized=serialized)
    # A default has now been validated for the first time, and has to stay as it is from here on.
    if second != first and write(parse(second.real), serialized=serialized) != second:
        refuse_at([()], _UNSTABLE)
    return second


def _changes(path: Path, meant: Any, again: Any, serialized: bool) -> Iterator[Path]:
    """Where a tool could tell the two apart."""
    if type(meant) is not type(again):
        # A NamedTuple's default of 0 for a float is converted only when it is read back.
        yield from [] if type(meant) is int and meant == again else [path]
    elif type(meant) in SCALARS:
        yield from [path] if meant != again else []
    elif isinstance(meant, SECRET_TYPES):
        if any(_changes((0,), meant.get_secret_value(), again.get_secret_value(), serialized)):
            yield path
    elif isinstance(meant, list | tuple | deque) and len(meant) == len(again):
        for place, (ours, theirs) in enumerate(zip(meant, again, strict=True)):
            yield from _changes((*path, place), ours, theirs, serialized)
    elif isinstance(meant, Mapping) and meant.keys() == again.keys():
        for key in meant:
            yield from _changes((*path, key), meant[key], again[key], serialized)
    elif (ours := members_of(meant)) and (theirs := members_of(again)):
        for key, member in ours.items():
            other = theirs[key].value if key in theirs else None
            # Pydantic does not validate a default, so reading one back may rightly convert it.
            # Only a serializer's change to one is a loss.
            if not member.is_default or (serialized and type(member.value) is type(other)):
                yield from _changes((*path, key), member.value, other, serialized)
    elif _state(meant) != _state(again):
        yield path


def _state(value: object) -> object:
    if isinstance(value, Decimal | datetime | time):  # Equal ones may differ in digits or zone.
        return str(value)
    return value.__getstate__() if type(value).__eq__ is object.__eq__ else value
