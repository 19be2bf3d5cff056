"""Mail on one machine: a folder of .eml files."""

import re
import secrets
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import format_datetime
from pathlib import Path

from sayso.deployment import Mail
from sayso.storage.ports import Clock

_DEV_SERVER = re.compile(r"http://127\.0\.0\.1:\d+(?=/review/)")


@dataclass(frozen=True)
class Outbox:
    """Writes each mail to a file instead of sending it."""

    folder: Path
    sender: str
    clock: Clock

    def send(self, mail: Mail) -> None:
        now = self.clock.now()
        message = EmailMessage()
        message["From"], message["To"], message["Subject"] = self.sender, mail.to, mail.subject
        message["Date"] = format_datetime(now)
        message.set_content(mail.text)
        message.add_alternative(mail.html, subtype="html")
        self.folder.mkdir(exist_ok=True)
        _write(self.folder / f"{now:%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}.eml", message)


def move_links(folder: Path, url: str) -> None:
    """Point the review links of every mail at a dev server that now has another port."""
    for file in folder.glob("*.eml"):
        message = message_from_bytes(file.read_bytes(), policy=policy.default)
        for part in message.walk():
            if part.get_content_maintype() == "text":
                text = _DEV_SERVER.sub(url, part.get_content())
                part.set_content(text, subtype=part.get_content_subtype())
        _write(file, message)


def _write(file: Path, message: EmailMessage) -> None:
    draft = file.with_suffix(".part")
    draft.write_bytes(message.as_bytes())
    draft.replace(file)  # So that no reader sees half a mail.
