"""An edit as it will run, which its author sees beside the old values before it counts."""

import difflib
import hmac
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sayso.channels.layout import Shown, lay_out
from sayso.core.values import MASK, Arguments, Json, fingerprint
from sayso.errors import BadRequest
from sayso.tools.edits import apply_edit
from sayso.tools.tool import Tool
from sayso.web.review.edit_form import EditForm, Path
from sayso.web.review.inputs import ABSENT, Value, holds_mask

_MOST_LINES = 2000  # Comparing takes time by the square of the length.


class Change(NamedTuple):
    path: Path
    old: Shown | None
    """None, like `new`, for a key that is left out."""

    new: Shown | None
    diff: Shown | None = None


@dataclass(frozen=True)
class Confirmation:
    edited: Json
    """As typed, for the decision. It may hold secrets, so it is never shown."""

    arguments: Json
    """As they will run, with their secrets masked."""

    changes: list[Change]

    def seal(self, key: str) -> str:
        """Ties the approval to this page. The key stops anyone guessing a secret from the seal."""
        message = f"sayso.edit.1 {fingerprint(self.edited, self.arguments)}"
        return hmac.new(key.encode(), message.encode(), "sha256").hexdigest()


def confirm(tool: Tool, before: Arguments, editor: EditForm) -> Confirmation:
    edited = editor.read()
    after = apply_edit(tool, before, edited).shown
    changes = list(_changes((), before.shown, after))
    for field in editor.inputs:
        # Only validation reveals some secrets: the schema of `Secret[int]` is that of `int`.
        field.is_secret |= tool.takes_secrets and holds_mask(_at(after, field.path))
        if field.is_withheld:
            has_breaks = field.kind == "text" and "\n" in field.typed
            new = Shown(
                "text", MASK, "A new secret, with a line break." if has_breaks else "A new secret."
            )
            changes = [
                change for change in changes if change.path != field.path or field.kind == "json"
            ]
            changes.append(Change(field.path, _shown(field.value), new))
    if not changes:
        raise BadRequest(
            "no_change",
            "Nothing is changed. Change a value, or go back to approve the call as it is.",
        )
    return Confirmation(edited, after, changes)


def _changes(path: Path, old: Value, new: Value) -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes((*path, key), old.get(key, ABSENT), new.get(key, ABSENT))
    elif old is ABSENT or new is ABSENT or fingerprint(old) != fingerprint(new):
        yield Change(path, _shown(old), _shown(new), _diff(old, new))


def _shown(value: Value) -> Shown | None:
    return None if value is ABSENT else lay_out(value)


def _diff(old: Value, new: Value) -> Shown | None:
    if not (isinstance(old, str) and isinstance(new, str) and "\n" in old and "\n" in new):
        return None
    old_lines, new_lines = old.split("\n"), new.split("\n")
    if max(len(old_lines), len(new_lines)) > _MOST_LINES:
        return None
    _, _, *hunks = difflib.unified_diff(old_lines, new_lines, lineterm="")
    return Shown("diff", "\n".join(line.removesuffix("\r") for line in hunks))


def _at(value: Value, path: Path) -> Value:
    for key in path:
        if isinstance(value, dict):
            value = value.get(str(key), ABSENT)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
    return value
