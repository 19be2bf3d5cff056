"""A caller's JSON, read so that nothing in it is lost without a word."""

import json
from collections.abc import Collection, Iterator

from pydantic import JsonValue
from pydantic_core import from_json

from sayso.core import limits
from sayso.core.validation import Path, invalid_arguments, is_rounded


class LongNumber(float):
    """A JSON number with more digits than a float holds."""

    literal: str


def read_json(raw: str) -> JsonValue:
    """Raw arguments, if they are JSON that can be stored."""
    text = raw.strip() or "{}"
    try:
        limits.check_size("arguments", raw, limits.ARGUMENTS_BYTES)
        # This parser is the stricter of the two, but only the other shows a number's digits.
        limits.check_nesting("arguments", from_json(text))
        given: JsonValue = json.loads(text, parse_float=_number)
        json.dumps(given, allow_nan=False)  # NaN, or a number too large to be finite.
    except ValueError as error:
        raise invalid_arguments(f"not valid JSON: {error}") from None
    return given


def walk(value: JsonValue, path: Path = ()) -> Iterator[tuple[Path, JsonValue]]:
    """A value and all that it holds, each with its path."""
    yield path, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(item, (*path, key))


def texts_in(value: JsonValue) -> Iterator[str]:
    """Every string and number in a value, at any depth."""
    return (str(item) for _, item in walk(value) if not isinstance(item, dict | list | bool | None))


def quote_long_numbers(value: JsonValue, but: Collection[Path], path: Path = ()) -> JsonValue:
    if isinstance(value, dict):
        return {key: quote_long_numbers(item, but, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [quote_long_numbers(item, but, (*path, n)) for n, item in enumerate(value)]
    return value.literal if isinstance(value, LongNumber) and path not in but else value


def _number(literal: str) -> float:
    if not is_rounded(literal):
        return float(literal)
    number = LongNumber(literal)
    number.literal = literal
    return number
