"""One form for all the spellings of a value, by which a repeated call is recognised."""

from datetime import UTC, datetime, time, timedelta
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal

from pydantic import JsonValue

_UNROUNDED = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def meaning_of(value: object, written: JsonValue) -> JsonValue:
    """`written` is the value as JSON, which serves for whatever has only one spelling."""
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
    return written


def without_defaults(meaning: JsonValue, given: JsonValue) -> JsonValue:
    """The part of a value's meaning that its caller gave, as far as their shapes agree."""
    if isinstance(meaning, dict) and isinstance(given, dict) and given.keys() <= meaning.keys():
        return {key: without_defaults(meaning[key], part) for key, part in given.items()}
    if isinstance(meaning, list) and isinstance(given, list) and len(given) == len(meaning):
        return list(map(without_defaults, meaning, given))
    return meaning
