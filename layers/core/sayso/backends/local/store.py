"""The store on SQLite."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

from sayso.backends.local.database import Database
from sayso.storage.ports import Clock, Listed, Stored

_LAST_CHARACTER = "\U0010ffff"


class SqliteStore:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._run = database.run
        self._clock = clock

    def get(self, key: str) -> Stored | None:
        rows = self._run("SELECT body, version FROM objects WHERE key = ?", key)
        return Stored(*rows[0]) if rows else None

    def put(self, key: str, body: bytes, version: str | None) -> str | None:
        new = (secrets.token_hex(8), self._clock.now().timestamp(), body, key)
        if version is None:
            rows = self._run(
                "INSERT OR IGNORE INTO objects (version, modified, body, key) VALUES (?, ?, ?, ?)"
                " RETURNING version",
                *new,
            )
        else:
            rows = self._run(
                "UPDATE objects SET version = ?, modified = ?, body = ?"
                " WHERE key = ? AND version = ? RETURNING version",
                *new,
                version,
            )
        return rows[0][0] if rows else None

    def list(self, prefix: str, after: str, limit: int) -> Sequence[Listed]:
        rows = self._run(
            "SELECT key, modified FROM objects WHERE key > ? AND key < ? ORDER BY key LIMIT ?",
            max(prefix, after),
            prefix + _LAST_CHARACTER,
            limit,
        )
        return [Listed(key, datetime.fromtimestamp(modified, UTC)) for key, modified in rows]

    def delete(self, key: str, version: str | None = None) -> None:
        self._run(
            "DELETE FROM objects WHERE key = ? AND version = coalesce(?, version)", key, version
        )
