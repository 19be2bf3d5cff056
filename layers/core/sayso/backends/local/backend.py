"""The local back end, kept in one folder."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from sayso.backends.clock import SystemClock
from sayso.backends.local.bus import LocalBus
from sayso.backends.local.database import Database
from sayso.backends.local.outbox import Outbox
from sayso.backends.local.store import SqliteStore
from sayso.deployment import Backend, SecretName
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
