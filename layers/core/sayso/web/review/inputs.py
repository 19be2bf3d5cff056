"""One box of the edit form: which kind suits a value, and what the text typed into it means.

A box that comes back as it was shown keeps its value untouched, so that nothing which a browser
does to text can change what runs.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from functools import cached_property
from typing import Literal

from pydantic import JsonValue
from pydantic_core import from_json

from sayso.core.text import visible, visible_json
from sayso.core.validation import refuse_unseen_rounding
from sayso.core.values import MASK
from sayso.tools.arguments.reading import texts_in
from sayso.web.review.shapes import Shape


class Absent(Enum):
    """A key that the arguments do not have, which is not the same as a null."""

    ABSENT = "absent"


ABSENT = Absent.ABSENT
Value = JsonValue | Absent
Form = Mapping[str, str]
Kind = Literal["text", "number", "decimal", "choice", "date", "time", "date-time", "json"]

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*')
# The spellings that a browser's pickers can hold without loss.
_PICKABLE: dict[Kind, str] = {
    "date": r"\d{4}-\d\d-\d\d",
    "time": r"\d\d:\d\d:\d\d",
    "date-time": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[-+]\d\d:\d\d)?",
}
_OFFSETS = [
    "",
    "Z",
    *(f"-{hour:02}:{minute}" for hour in range(12, 0, -1) for minute in ("30", "00")),
    *(f"+{hour:02}:{minute}" for hour in range(1, 15) for minute in ("00", "30")),
]
_LOCAL_TIME = len("2030-01-31T12:00:00")


@dataclass
class Input:
    name: str
    """In the form."""

    path: tuple[str | int, ...]
    shape: Shape
    value: Value
    is_required: bool
    is_secret: bool
    form: Form

    @cached_property
    def kind(self) -> Kind:
        types, value = self.shape.types, None if self.is_blank else self.value
        if self.shape.options and not self.is_secret:
            return "choice"
        if types <= {"integer", "number"}:
            return "number"
        if types == {"number", "string"} and (value is None or _NUMBER.fullmatch(str(value))):
            return "decimal"
        declared = self.shape.schema.get("format")
        if types == {"string"} and declared in _PICKABLE and not self.is_secret:
            return declared if value is None or _is_pickable(declared, str(value)) else "text"
        if value is None:
            return "text" if types == {"string"} else "json"
        # A text box would drop or hide some characters, which JSON spells out.
        is_plain = isinstance(value, str) and visible(self._text, keep_lines=True) == self._text
        return "text" if is_plain else "json"

    @property
    def is_blank(self) -> bool:
        return self.value in (None, ABSENT) or (self.is_secret and self.value == MASK)

    @cached_property
    def shown(self) -> str:
        if self.is_blank:
            return ""
        if self.kind in ("choice", "json", "number"):
            return visible_json(self.value, indented=self.kind == "json")
        return self._text

    @cached_property
    def typed(self) -> str:
        typed = self.form.get(self.name)
        if typed is None:
            return self.shown
        if self.kind in ("time", "date-time") and typed:
            seconds = ":00" if typed.count(":") == 1 else ""  # A browser leaves out zero seconds.
            return typed + seconds + self.form.get(f"{self.name}-zone", "")
        return typed

    @property
    def is_changed(self) -> bool:
        return self.typed != self.shown

    @property
    def is_withheld(self) -> bool:
        """A typed secret is never sent back in a page, so it has to be typed again."""
        return f"{self.name}-again" in self.form or (self.is_secret and self.is_changed)

    @property
    def echo(self) -> str:
        return self.shown if self.is_withheld else self.typed

    @property
    def entries(self) -> dict[str, str]:
        """What the form sends for this box, as the page has filled it in."""
        if self.kind != "date-time":
            return {self.name: self.echo}
        return {self.name: self.echo[:_LOCAL_TIME], f"{self.name}-zone": self.echo[_LOCAL_TIME:]}

    @property
    def options(self) -> dict[str, str]:
        """For a choice: each value as JSON, and its label."""
        # A deploy may have dropped the current value, and a browser would then pick another.
        values = [*self.shape.options, *([] if self.is_blank else [self.value])]
        labels = {visible_json(v): v if isinstance(v, str) else visible_json(v) for v in values}
        return {"": "Not set"} | labels if self.is_blank or self.may_be_empty else labels

    @property
    def zones(self) -> dict[str, str]:
        """For a date and time: each offset, and its label."""
        offsets = [*_OFFSETS, self.echo[_LOCAL_TIME:]]
        return {each: {"": "No time zone", "Z": "UTC"}.get(each, f"UTC{each}") for each in offsets}

    @property
    def may_be_empty(self) -> bool:
        """Whether an empty box means no value."""
        is_optional = not self.is_required and (self.kind != "text" or self.value is ABSENT)
        return self.shape.is_nullable or is_optional

    def read(self) -> Value:
        """Raises `ValueError` or `BadRequest` with what the approver should do."""
        if self.is_withheld and not self.is_changed:
            raise ValueError("Type the new secret again")
        if not self.is_changed and not (self.value is ABSENT and self.is_required):
            return self.value
        if not self.typed and self.may_be_empty:
            return None if self.shape.is_nullable else ABSENT
        match self.kind:
            case "text":
                return self.typed.replace("\n", "\r\n") if self._has_crlf else self.typed
            case "number" | "decimal":
                return self._number(self.typed.strip())
            case _ if not self.typed:
                raise ValueError("This needs a value")
            case "choice" | "json":
                return self._json()
        return self.typed

    @property
    def _has_crlf(self) -> bool:
        text = self.value if isinstance(self.value, str) else ""
        return 0 < text.count("\r\n") == text.count("\n")

    @property
    def _text(self) -> str:
        return str(self.value).replace("\r\n", "\n") if self._has_crlf else str(self.value)

    def _number(self, literal: str) -> JsonValue:
        if not _NUMBER.fullmatch(literal):
            raise ValueError("Enter a number such as 1200 or 0.5, with no separator or unit")
        _refuse_ambiguous(literal)
        if self.kind == "decimal" and not isinstance(self.value, int | float):
            return literal  # As text it keeps every digit.
        number: JsonValue = from_json(literal)
        return number

    def _json(self) -> JsonValue:
        try:
            value: JsonValue = from_json(self.typed, allow_inf_nan=False)
        except ValueError as error:
            raise ValueError(f"This is not valid JSON: {error}") from None
        if self.kind == "json":
            refuse_unseen_rounding(self.typed)
            quotes = '"' if self.shape.mentions("type", "number") else ""  # A Decimal has them.
            new = set(_JSON_TOKEN.findall(self.typed)) - set(_JSON_TOKEN.findall(self.shown))
            for token in sorted(new):
                _refuse_ambiguous(token.strip(quotes))
        return value


def holds_mask(value: Value) -> bool:
    return value is not ABSENT and MASK in texts_in(value)


def _is_pickable(kind: Kind, text: str) -> bool:
    if re.fullmatch(_PICKABLE[kind], text):
        with suppress(ValueError):  # A picker would show 30 February as empty, and send that.
            return bool(datetime.fromisoformat(f"2000-01-01T{text}" if kind == "time" else text))
    return False


def _refuse_ambiguous(literal: str) -> None:
    """Much of the world writes a point between thousands."""
    if _THOUSANDS.fullmatch(literal):
        raise ValueError(
            "A point before three digits is ambiguous. For thousands, leave out the point. "
            "For a fraction, write fewer or more digits, such as 1.5 or 1.1250"
        )
