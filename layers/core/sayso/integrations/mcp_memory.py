"""Which calls `sayso mcp` has proposed, so that one that is sent again is the same call.

It is on disk because a client may start the server anew at any time, or run several.
"""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sayso.schema import new_run_id

# `key` stands for the tool and its arguments, and is null once the result is collected.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS calls (id TEXT PRIMARY KEY, key TEXT UNIQUE, collected TEXT);
CREATE INDEX IF NOT EXISTS by_time ON calls (collected);
DELETE FROM calls WHERE collected < datetime('now', '-7 days');
"""


class Memory:
    def __init__(self, file: Path) -> None:
        self._file = file
        file.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction() as db:
            db.executescript(_SCHEMA)

    def id_for(self, key: str) -> tuple[str, bool]:
        """The id to propose a call under, and whether it is new."""
        fresh = new_run_id(datetime.now(UTC), secrets.token_hex(6))
        with self._transaction() as db:
            db.execute("INSERT OR IGNORE INTO calls (id, key) VALUES (?, ?)", (fresh, key))
            (id,) = db.execute("SELECT id FROM calls WHERE key = ?", (key,)).fetchone()
        return id, id == fresh

    def knows(self, id: str) -> bool:
        with self._transaction() as db:
            return db.execute("SELECT 1 FROM calls WHERE id = ?", (id,)).fetchone() is not None

    def collect(self, id: str) -> None:
        with self._transaction() as db:
            db.execute("UPDATE calls SET key = NULL, collected = datetime() WHERE id = ?", (id,))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._file, timeout=30)) as db, db:
            yield db
