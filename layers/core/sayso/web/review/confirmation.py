"""An edit as it will run, which its author sees beside the old values before it counts."""

import hmac
from dataclasses import dataclass

from sayso.channels.changes import Change, Path, changes
from sayso.channels.layout import Shown, lay_out
from sayso.core.values import MASK, Arguments, Json, fingerprint
from sayso.errors import BadRequest
from sayso.tools.edits import apply_edit
from sayso.tools.tool import Tool
from sayso.web.review.edit_form import EditForm
from sayso.web.review.inputs import ABSENT, Value, holds_mask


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
    found = list(changes(before.shown, after))
    for field in editor.inputs:
        # Only validation reveals some secrets: the schema of `Secret[int]` is that of `int`.
        field.is_secret |= tool.takes_secrets and holds_mask(_at(after, field.path))
        if field.is_withheld:
            has_breaks = field.kind == "text" and "\n" in field.typed
            new = Shown(
                "text", MASK, "A new secret, with a line break." if has_breaks else "A new secret."
            )
            old = None if field.value is ABSENT else lay_out(field.value)
            found = [each for each in found if each.path != field.path or field.kind == "json"]
            found.append(Change(field.path, old, new))
    if not found:
        raise BadRequest(
            "no_change",
            "Nothing is changed. Change a value, or go back to approve the call as it is.",
        )
    return Confirmation(edited, after, found)


def _at(value: Value, path: Path) -> Value:
    for key in path:
        if isinstance(value, dict):
            value = value.get(str(key), ABSENT)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
    return value
