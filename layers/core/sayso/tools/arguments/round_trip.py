"""A function's arguments are stored only as JSON that validates to itself.

Approvers see that JSON, and the tool gets what it validates to, so the two cannot differ.
"""

import json
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, JsonValue
from pydantic_core import PydanticSerializationError

from sayso.core.validation import Path, refuse_at
from sayso.core.values import Arguments, fingerprint, union
from sayso.errors import BadRequest, InvalidFields
from sayso.tools.arguments.reading import LongNumber, quote_long_numbers, walk
from sayso.tools.arguments.writing import SCALARS, SECRET_TYPES, Written, fields_of, write

Parse = Callable[[JsonValue], BaseModel]

_NO_PLAIN_FORM = (PydanticSerializationError, UnicodeDecodeError)
_UNSTABLE = "Validating these values again changes them, so what is shown would not run"
# One pass adds the defaults, the next validates them, and the last must change nothing.
_PASSES = 3


def normalize(given: JsonValue, parse: Parse) -> Arguments:
    """What `given` validates to, with its defaults, as JSON that validates to the same."""
    value = given = _with_all_digits(given, parse)
    validated = parse(value)
    for _ in range(_PASSES):
        try:
            written, validated = _round_trip(value, validated, parse, serialized=False)
        except (BadRequest, *_NO_PLAIN_FORM):
            # Some types, such as base64, can read only what their serializer writes.
            written, validated = _round_trip(value, validated, parse, serialized=True)
        if _is_same(written.real, value):
            return _as_arguments(written, given)
        value = written.real
    raise InvalidFields("invalid_arguments", {"arguments": _UNSTABLE})


def check_stored(value: JsonValue, validated: BaseModel) -> bool:
    """Refuse a stored value that now validates to another. Says whether serializers wrote it."""
    for serialized in (False, True):
        with suppress(*_NO_PLAIN_FORM):
            if write(validated, serialized=serialized).real == value:
                return serialized
    raise InvalidFields("invalid_arguments", {"arguments": _UNSTABLE})


def _with_all_digits(given: JsonValue, parse: Parse) -> JsonValue:
    """Pydantic rounds a JSON number to a float, but reads a string whole.

    So each long number goes as a string, unless a trial shows that it is meant for a float.
    """
    if not any(isinstance(item, LongNumber) for _, item in walk(given)):
        return given
    trial = None
    with suppress(BadRequest):  # Rounding alone can take a number out of its bounds.
        trial = normalize(json.loads(json.dumps(given)), parse).value
    floats = {path for path, item in walk(trial) if isinstance(item, float)}
    return quote_long_numbers(given, but=floats)


def _round_trip(
    value: JsonValue, validated: BaseModel, parse: Parse, *, serialized: bool
) -> tuple[Written, BaseModel]:
    """Write what `value` validated to, read that back, and refuse it if anything was changed."""
    written = write(validated, serialized=serialized)
    if _is_same(written.real, value):
        return written, validated
    again = parse(written.real)
    refuse_at(_changes((), validated, again, serialized), _UNSTABLE)
    return written, again


def _is_same(one: JsonValue, other: JsonValue) -> bool:
    return one == other and fingerprint(one) == fingerprint(other)  # To Python, 1 == True.


def _changes(path: Path, before: Any, after: Any, serialized: bool) -> Iterator[Path]:
    """Where a tool could tell the two apart."""
    if type(before) is not type(after):
        # A NamedTuple's default of 0 for a float is converted only when it is read back.
        yield from [] if type(before) is int and before == after else [path]
    elif type(before) in SCALARS:
        yield from [path] if before != after else []
    elif isinstance(before, SECRET_TYPES):
        if any(_changes((0,), before.get_secret_value(), after.get_secret_value(), serialized)):
            yield path
    elif isinstance(before, list | tuple | deque) and len(before) == len(after):
        for place, (ours, theirs) in enumerate(zip(before, after, strict=True)):
            yield from _changes((*path, place), ours, theirs, serialized)
    elif isinstance(before, Mapping) and before.keys() == after.keys():
        for key in before:
            yield from _changes((*path, key), before[key], after[key], serialized)
    elif (ours := fields_of(before)) and (theirs := fields_of(after)):
        for key, field in ours.items():
            other = theirs[key].value if key in theirs else None
            # Pydantic does not validate a default, so reading one back may rightly convert it.
            # A serializer may still not change it.
            if not field.is_default or (serialized and type(field.value) is type(other)):
                yield from _changes((*path, key), field.value, other, serialized)
    elif _state(before) != _state(after):
        yield path


def _state(value: object) -> object:
    if isinstance(value, Decimal | datetime | time):  # Equal ones may differ in digits or zone.
        return str(value)
    return value.__getstate__() if type(value).__eq__ is object.__eq__ else value


def _as_arguments(written: Written, given: JsonValue) -> Arguments:
    forms = _without_defaults(written.canonical, given), written.canonical
    fingerprints = union((), map(fingerprint, forms))
    return Arguments(
        value=written.real,
        masked=None if written.real == written.masked and not written.secrets else written.masked,
        secrets=written.secrets,
        meanings=() if fingerprints == (fingerprint(written.real),) else fingerprints,
    )


def _without_defaults(whole: JsonValue, given: JsonValue) -> JsonValue:
    """The part of a value that its caller gave, as far as their shapes agree."""
    if isinstance(whole, dict) and isinstance(given, dict) and given.keys() <= whole.keys():
        return {key: _without_defaults(whole[key], part) for key, part in given.items()}
    if isinstance(whole, list) and isinstance(given, list) and len(given) == len(whole):
        return list(map(_without_defaults, whole, given))
    return whole
