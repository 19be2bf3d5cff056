"""Errors that name the field at fault and leave out the input."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from itertools import islice
from math import isfinite

from pydantic import ValidationError

from sayso.errors import BadRequest, InvalidFields

Path = tuple[str | int, ...]

_MOST_FIELDS = 20
_LONGEST_PATH = 200
_LONGEST_REASON = 1000
_MAY_QUOTE = ("value_error", "assertion_error", "union_tag_invalid")


def invalid_fields(
    code: str, whole: str, error: ValidationError, hide: Callable[[str], str] = str
) -> InvalidFields:
    """`whole` names a fault that belongs to no one field. `hide` cleans what may quote input."""
    fields: dict[str, str] = {}
    for problem in error.errors(include_input=False)[:_MOST_FIELDS]:
        path = _dotted(problem["loc"])
        may_quote = problem["type"] in _MAY_QUOTE or "url" not in problem  # Not pydantic's own.
        reason = hide(problem["msg"]) if may_quote else problem["msg"]
        fields.setdefault(path or whole, reason[:_LONGEST_REASON])
    return InvalidFields(code, fields)


def invalid_arguments(problem: str) -> BadRequest:
    return BadRequest("invalid_arguments", f"arguments: {problem}")


def refuse_at(paths: Iterable[Path], reason: str) -> None:
    """Refuse a call's arguments, unless there are no `paths`."""
    if fields := {_dotted(path) or "arguments": reason for path in islice(paths, _MOST_FIELDS)}:
        raise InvalidFields("invalid_arguments", fields)


def is_rounded(literal: str) -> bool:
    """Whether reading a JSON number as a float would change it."""
    try:
        return Decimal(repr(float(literal))) != Decimal(literal)
    except InvalidOperation:  # The exponent is too large even for a Decimal.
        return True


def unrounded(literal: str) -> float | str:
    """A `parse_float` that loses nothing: a number that a float would round stays text."""
    number = float(literal)
    return literal if isfinite(number) and is_rounded(literal) else number


def refuse_unseen_rounding(text: str | bytes) -> None:
    """For JSON that is parsed before its tool is known: 1.000000000000000001 would arrive as 1."""
    literals: list[str] = []
    with suppress(ValueError, RecursionError):  # Whoever parses it for use says what is wrong.
        json.loads(text, parse_float=literals.append)
    if any(map(is_rounded, literals)):
        problem = "A JSON number with so many digits gets rounded. Put it in quotes"
        raise BadRequest("invalid_arguments", problem)


def _dotted(path: Path) -> str:
    return ".".join(map(str, path))[:_LONGEST_PATH]
