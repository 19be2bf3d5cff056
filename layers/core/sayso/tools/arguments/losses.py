"""What a caller wrote, and validation would drop or round without a word."""

import json
from collections.abc import Iterator

from pydantic import BaseModel, JsonValue, ValidationError

from sayso.core.validation import TOO_MANY_DIGITS, Path, fits_a_float, refuse_at

_AMBIGUOUS = "A point in a whole number is ambiguous: 6.000 can mean six or six thousand"
_EXTRA = ("extra_forbidden", "unexpected_keyword_argument")


def refuse_dropped_keys(model: type[BaseModel], raw: str, kept: JsonValue) -> None:
    """A nested model ignores a misspelt key, and then runs on the default of the right one."""
    try:
        model.model_validate_json(raw, extra="forbid")
    except ValidationError as error:
        # Only suspects: a model may allow extras, and each member of a union names the others'.
        extras = {each["loc"][-1] for each in error.errors() if each["type"] in _EXTRA}
        places = dict(_places((), kept))
        missing = (path for path, _ in _places((), json.loads(raw)) if path not in places)
        refuse_at(
            (path for path in missing if path[-1] in extras), "Extra inputs are not permitted"
        )


def refuse_rounding(raw: str, kept: JsonValue) -> None:
    """Pydantic reads a number with a point as a float first, which only a float may put up with."""
    long = []

    def keep_if_long(literal: str) -> float | None:
        if fits_a_float(literal):
            return None
        long.append(literal)
        return float(literal)

    given = json.loads(raw, parse_float=keep_if_long)
    if long:
        floats = {path for path, value in _places((), kept) if isinstance(value, float)}
        suspects = (path for path, value in _places((), given) if isinstance(value, float))
        refuse_at((path for path in suspects if path not in floats), TOO_MANY_DIGITS)


def refuse_dropped_points(typed: JsonValue, kept: JsonValue) -> None:
    """For what a person typed. Much of the world writes a point between thousands."""
    whole = {path for path, value in _places((), kept) if type(value) is int}
    pointed = (p for p, v in _places((), typed) if isinstance(v, float | str) and "." in str(v))
    refuse_at((path for path in pointed if path in whole), _AMBIGUOUS)


def _places(path: Path, value: JsonValue) -> Iterator[tuple[Path, JsonValue]]:
    yield path, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _places((*path, key), item)
