"""What an edit changes: each old value beside the new one."""

import difflib
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import JsonValue

from sayso.channels.layout import Shown, lay_out
from sayso.core.text import shorten
from sayso.core.values import Json, fingerprint

Path = tuple[str | int, ...]

_MOST_LINES = 2000  # Comparing takes time by the square of the length.
_LONGEST_IN_A_LINE = 100


class Change(NamedTuple):
    path: Path
    old: Shown | None
    """None, like `new`, for a key that is left out."""

    new: Shown | None
    diff: Shown | None = None

    @property
    def line(self) -> str:
        """In short, for a message."""
        name = shorten(".".join(map(str, self.path)), _LONGEST_IN_A_LINE)
        return f"{name}: {_in_short(self.old)} → {_in_short(self.new)}"


def changes(old: Json, new: Json, path: Path = ()) -> Iterator[Change]:
    for key in old | new:
        before, after, place = old.get(key), new.get(key), (*path, key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from changes(before, after, place)
        elif (key in old) != (key in new) or fingerprint(before) != fingerprint(after):
            yield Change(place, _shown(old, key), _shown(new, key), _diff(before, after))


def _shown(values: Json, key: str) -> Shown | None:
    return lay_out(values[key]) if key in values else None


def _diff(old: JsonValue, new: JsonValue) -> Shown | None:
    if not (isinstance(old, str) and isinstance(new, str) and "\n" in old and "\n" in new):
        return None
    old_lines, new_lines = old.split("\n"), new.split("\n")
    if max(len(old_lines), len(new_lines)) > _MOST_LINES:
        return None
    _, _, *hunks = difflib.unified_diff(old_lines, new_lines, lineterm="")
    return Shown("diff", "\n".join(line.removesuffix("\r") for line in hunks))


def _in_short(shown: Shown | None) -> str:
    return shorten(shown.one_line, _LONGEST_IN_A_LINE) if shown else "not set"
