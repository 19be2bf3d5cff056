"""A state folder belongs to one agents file, so no call runs with another file's tools."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sayso.dev.stack import LocalStack
from sayso.errors import SetupError, Unavailable
from sayso.storage import keys
from sayso.storage.blobs import put_once
from sayso.storage.heads import Run

_OWNER = "owner"
_LAST_FILE_IN_0_1 = "agents-file"


class Owner:
    def __init__(self, stack: LocalStack) -> None:
        self._stack = stack
        self._store = stack.backend.store
        self._folder = stack.settings.state.resolve()

    @property
    def file(self) -> Path | None:
        """None until a command first works on the folder."""
        return self._file_at(_OWNER)

    @property
    def last_file_in_0_1(self) -> Path | None:
        return self._file_at(_LAST_FILE_IN_0_1)

    def claim(self, file: Path) -> None:
        """Give a new folder to the file, and refuse a folder that has another."""
        if self.file is None:
            self._refuse_runs_of_others(file)
            put_once(self._store, _OWNER, self._written(file))
        self.refuse_other(file)

    def refuse_other(self, file: Path) -> None:
        if (own := self.file) and own != file:
            raise SetupError(
                "other_agents_file",
                f"The state folder {self._folder} belongs to {own}, not to {file}. Pass another "
                "--state DIR, or give this one and its runs to that file with `sayso use FILE`.",
            )

    def change(self, file: Path) -> None:
        stored = self._store.get(_OWNER)
        if not self._store.put(_OWNER, self._written(file), stored.version if stored else None):
            raise Unavailable("store_busy", "Another command has just changed the agents file.")

    def file_in_0_1(self, run: Run) -> Path | None:
        """Sayso 0.1 let files share a folder, and noted each run's own."""
        stored = self._store.get(f"{keys.data(run.origin)}home")
        return self._resolved(json.loads(stored.body)[0]) if stored else None

    def _refuse_runs_of_others(self, file: Path) -> None:
        for run, own in self._unfinished_from_0_1():
            if own != file and run.origin.agent in self._stack.engine.agents():
                raise SetupError(
                    "other_agents_file",
                    f"Run {run.origin.id} began with {own}, and would go on with {file}. "
                    "Stop it with `sayso cancel`, or choose the file for every run in "
                    f"{self._folder} with `sayso use FILE`.",
                )

    def _unfinished_from_0_1(self) -> Iterator[tuple[Run, Path]]:
        for run in self._stack.runs():
            if run.state.status not in ("done", "cancelled") and (own := self.file_in_0_1(run)):
                yield run, own

    def _file_at(self, key: str) -> Path | None:
        stored = self._store.get(key)
        return self._resolved(os.fsdecode(stored.body)) if stored else None

    def _resolved(self, path: str) -> Path:
        return (self._folder / path).resolve()

    def _written(self, file: Path) -> bytes:
        """Relative to the folder, so that a whole project can be moved."""
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            return os.fsencode(os.path.relpath(file, self._folder))
        return os.fsencode(file)
