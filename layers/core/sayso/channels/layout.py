"""Which form suits a value or a preview: text, code, a diff, a table. Each medium then draws it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from pydantic import JsonValue
from pydantic_core import from_json

from sayso.core.text import shorten, visible_json
from sayso.core.values import Json

Kind = Literal["text", "json", "code", "diff", "list", "record", "table"]

# Past these a value is shown as JSON, whose size is close to the value's own.
_MOST_PARTS = 2000
_DEEPEST = 3
_MOST_COLUMNS = 8
_LONGEST_HEADING = 40

_DIFF_HEADING = re.compile(r"^(?:diff --git |--- .*\n\+\+\+ |@@ .*@@)", re.MULTILINE)
_FENCED = re.compile(r"^```[a-z]{0,10}\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
_ALIGNED = re.compile(r"\t|^ | {3}", re.MULTILINE)
_ROLES = {"+": "added", "-": "removed", "@": "heading"}


class Line(NamedTuple):
    text: str
    role: str
    """In a diff: `added`, `removed` or `heading`. Otherwise empty."""


@dataclass(frozen=True)
class Shown:
    kind: Kind
    text: str = ""
    note: str = ""
    """What the eye would miss, such as a last line break."""

    names: Sequence[str] = ()
    """A record's keys, or a table's columns."""

    items: Sequence["Shown"] = ()
    rows: Sequence[Sequence["Shown | None"]] = ()
    is_cut: bool = False

    @property
    def members(self) -> list[tuple[str, "Shown"]]:
        return list(zip(self.names, self.items, strict=True))

    @property
    def lines(self) -> list[Line]:
        roles = _ROLES if self.kind == "diff" else {}
        return [Line(line, roles.get(line[:1], "")) for line in self.text.split("\n")]

    @property
    def is_wide(self) -> bool:
        """Whether it belongs under its name rather than beside it."""
        return self.kind in ("code", "diff", "table", "record")

    @property
    def quoted(self) -> str:
        return visible_json(self.text) if self.kind == "text" else self.text

    @property
    def one_line(self) -> str:
        return self.quoted if self.kind == "text" else _cell(self)

    @property
    def needs_block(self) -> bool:
        """In plain text: whether one quoted line would need escapes, or be hard to read."""
        has_escapes = self.kind == "text" and self.quoted[1:-1] != self.text
        return has_escapes or self.kind not in ("text", "json") or "\n" in self.text

    @property
    def plain_lines(self) -> list[str]:
        if self.kind == "table":
            return _aligned([self.names, *([_cell(item) for item in row] for row in self.rows)])
        if self.kind == "record":
            return [f"{name}: {_cell(item)}" for name, item in self.members]
        if self.kind == "list":
            return [f"{number}. {_cell(item)}" for number, item in enumerate(self.items, 1)]
        return self.text.split("\n")


class Preview(NamedTuple):
    title: str
    body: list[Shown]


def lay_out(value: JsonValue, most: int | None = None) -> Shown:
    """`most` is the number of characters past which the value is cut."""
    whole = value if isinstance(value, str) else visible_json(value)
    if most and len(whole) > most:
        cut = shorten(whole, most)
        return replace(_text(cut) if isinstance(value, str) else Shown("json", cut), is_cut=True)
    return _lay_out(value, _DEEPEST if count_parts(value) <= _MOST_PARTS else 0)


def split_preview(preview: str, tool: str) -> Preview:
    """The first line is the title, unless a diff or a block of code starts there."""
    preview = preview.replace("\r\n", "\n")
    if _DIFF_HEADING.match(preview) or _FENCED.match(preview):
        title, rest = f"Run {tool}", preview
    else:
        title, _, rest = preview.partition("\n")
    return Preview(title, [part for part in _preview_parts(rest) if part.text])


def count_parts(value: JsonValue) -> int:
    if isinstance(value, dict | list):
        return 1 + sum(map(count_parts, value.values() if isinstance(value, dict) else value))
    return 1


def _lay_out(value: JsonValue, depth: int) -> Shown:
    if isinstance(value, str):
        return _text(value)
    if depth and value and isinstance(value, dict):
        items = [_lay_out(item, depth - 1) for item in value.values()]
        return Shown("record", visible_json(value), names=list(value), items=items)
    if depth and value and isinstance(value, list):
        objects = [item for item in value if isinstance(item, dict)]
        if len(objects) == len(value) and (table := _table(objects, depth)):
            return table
        if any(isinstance(item, str | dict) for item in value):
            items = [_lay_out(item, depth - 1) for item in value]
            return Shown("list", visible_json(value), items=items)
    return Shown("json", visible_json(value, indented=True))


def _table(objects: list[Json], depth: int) -> Shown | None:
    columns = list(dict.fromkeys(key for each in objects for key in each))
    if not 0 < len(columns) <= _MOST_COLUMNS or max(map(len, columns)) > _LONGEST_HEADING:
        return None
    rows = [[_lay_out(o[key], depth - 1) if key in o else None for key in columns] for o in objects]
    return Shown("table", visible_json(objects), names=columns, rows=rows)


def _text(text: str) -> Shown:
    if "\n" in text and text.strip():
        return _code(text)
    return Shown("text", text) if _needs_no_quotes(text) else Shown("json", visible_json(text))


def _code(text: str) -> Shown:
    notes = []
    if text.count("\r\n") == text.count("\n"):
        text = text.replace("\r\n", "\n")
        notes.append("Lines end in CRLF.")
    if text.endswith("\n"):
        notes.append("Ends with a line break.")
    kind: Kind = "diff" if _DIFF_HEADING.match(text) else "code"
    return Shown(kind, text.removesuffix("\n"), " ".join(notes))


def _needs_no_quotes(text: str) -> bool:
    """Without quotes, some text could pass for a number or hide a space at its end."""
    if not text or text != text.strip():
        return False
    try:
        from_json(text)
    except ValueError:
        return True
    return False


def _preview_parts(text: str) -> Iterator[Shown]:
    for place, part in enumerate(_FENCED.split(text)):
        is_fenced = place % 2 == 1
        heading = _DIFF_HEADING.search(part)
        start = heading.start() if heading else len(part)
        words = part[:start].strip("\n")
        if {"+", "-"} <= {line[:1] for line in words.split("\n")}:
            yield Shown("diff", words)
        else:
            yield Shown("code" if is_fenced or _ALIGNED.search(words) else "text", words)
        yield Shown("diff", part[start:].strip("\n"))


def _cell(item: Shown | None) -> str:
    if item is None:
        return ""
    if item.kind in ("code", "diff"):
        return f"{visible_json(item.text)} {item.note}".rstrip()
    return re.sub(r"\n *", " ", item.text)  # Only indented JSON has line breaks here.


def _aligned(rows: list[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
