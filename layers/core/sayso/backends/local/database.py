"""The SQLite file that every local process shares."""

import sqlite3
import weakref
from pathlib import Path
from threading import Lock
from typing import Any

from sayso.errors import Unavailable

SCHEMA = """
CREATE TABLE IF NOT EXISTS objects (
    key TEXT PRIMARY KEY, version TEXT NOT NULL, modified REAL NOT NULL, body BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS wakeups (
    run_id TEXT NOT NULL, due REAL NOT NULL, visible_at REAL, tries INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run_id, due)
);
CREATE INDEX IF NOT EXISTS wakeups_by_time ON wakeups (visible_at);
"""


class Database:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = Lock()
        self._connection = sqlite3.connect(
            folder / "sayso.db", timeout=10, isolation_level=None, check_same_thread=False
        )
        # Not at exit, when a daemon thread may still be using it.
        weakref.finalize(self, self._connection.close).atexit = False
        self._connection.executescript("PRAGMA journal_mode = WAL;" + SCHEMA)

    def run(self, statement: str, *parameters: object) -> list[Any]:
        """One statement, as a transaction of its own."""
        try:
            with self._lock:
                return self._connection.execute(statement, parameters).fetchall()
        except sqlite3.OperationalError as error:
            raise Unavailable("store_error", f"SQLite: {error}.") from error
