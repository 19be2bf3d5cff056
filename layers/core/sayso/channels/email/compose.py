"""One mail about one or more calls, each with its own link."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from sayso.channels.layout import Preview, Shown, lay_out, split_preview
from sayso.channels.rendering import templates
from sayso.channels.summary import Summary
from sayso.core.text import shorten, unlinked, visible
from sayso.deployment import Mail

_LONGEST_SUBJECT = 99  # SNS refuses a longer one.
_LONGEST_VALUE = 600
_MOST_ARGUMENTS = 20
_LONGEST_TITLE = 120
_MOST_BYTES = 100_000  # Gmail clips a longer mail, and SNS refuses one of 256 KiB.
_INVITATIONS = {"pending": "Review and decide", "question": "Answer", "unknown": "Settle it"}


@dataclass(frozen=True)
class Item:
    """One call in a mail."""

    call: Summary
    url: str

    @property
    def status_text(self) -> str:
        text = self.call.status_text
        return f"Reminder: {text.lower()}" if self.call.is_reminder else text

    @property
    def invitation(self) -> str:
        return _INVITATIONS.get(self.call.status, "Review")

    @cached_property
    def preview(self) -> Preview:
        return split_preview(self.call.headline, self.call.tool)

    @property
    def short_title(self) -> str:
        return shorten(visible(unlinked(self.preview.title.replace("\t", " "))), _LONGEST_TITLE)

    @cached_property
    def arguments(self) -> list[tuple[str, Shown]]:
        return [
            (shorten(name, _LONGEST_VALUE), lay_out(value, most=_LONGEST_VALUE))
            for name, value in islice(self.call.arguments.items(), _MOST_ARGUMENTS)
        ]

    @property
    def is_cut(self) -> bool:
        whole = [name for name, shown in self.arguments if not shown.is_cut]
        return whole != list(self.call.arguments)


def compose(items: Sequence[Item], recipient: str) -> Mail:
    first = items[0]
    count = f"{len(items)} calls, starting with " if len(items) > 1 else ""
    # A mail client would decode "=?utf-8?...?=" into any characters at all.
    subject = f"{first.status_text}: {count}{first.short_title}".replace("=?", "= ?")
    bodies = _bodies(items, is_brief=False)
    if len(items) > 1 and max(len(body.encode()) for body in bodies) > _MOST_BYTES:
        bodies = _bodies(items, is_brief=True)
    return Mail(recipient, shorten(subject, _LONGEST_SUBJECT), *bodies)


def _bodies(items: Sequence[Item], *, is_brief: bool) -> list[str]:
    context = {"items": items, "is_brief": is_brief, "inert": unlinked}
    environment = templates("sayso.channels.email")
    return [environment.get_template(name).render(context) for name in ("mail.txt", "mail.html")]
