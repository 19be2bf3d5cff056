"""The local back end, kept in one folder."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from email.message import EmailMessage
from email.utils import format_datetime
from pathlib import Path

from sayso.backends.clock import SystemClock
from sayso.backends.local.bus import LocalBus
from sayso.backends.local.database import Database
from sayso.backends.local.store import SqliteStore
from sayso.deployment import Backend, Mail, SecretName
from sayso.deployment.settings import Settings
from sayso.storage.blobs import put_once
from sayso.storage.ports import Clock

_PACE = timedelta(seconds=1)


@dataclass(frozen=True)
class LocalBackend(Backend):
    bus: LocalBus


def local_backend(
    settings: Settings, environ: Mapping[str, str], clock: Clock | None = None
) -> LocalBackend:
    clock = clock or SystemClock()
    database = Database(settings.state)
    store = SqliteStore(database, clock)

    def secret(name: SecretName) -> str | None:
        if name == "SAYSO_LINK_KEY":
            return put_once(store, "link-key", secrets.token_hex(32).encode()).decode()
        return environ.get(name, "").strip() or None

    outbox = Outbox(settings.state / "outbox", settings.sender_email or "sayso@localhost", clock)
    return LocalBackend(store, LocalBus(database, clock), clock, _PACE, secret, lambda: outbox)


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
        draft = self.folder / f"{now:%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}.part"
        draft.write_bytes(message.as_bytes())
        draft.rename(draft.with_suffix(".eml"))  # So that no reader sees half a mail.
