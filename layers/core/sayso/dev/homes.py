"""Which process may carry a run on. All share one folder, but not their agents or their model."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sayso.core.values import Origin
from sayso.deployment.settings import Settings
from sayso.errors import Conflict
from sayso.steps.engine import Engine
from sayso.storage import keys
from sayso.storage.heads import Run
from sayso.storage.ports import Store

_MODEL_SETTINGS = ("SAYSO_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY")


class _Home(NamedTuple):
    agents_file: str
    model_settings: list[str] | None
    """The names of those that were set, never their values. None for a script."""


class Homes:
    """A run keeps the agents file that it began with, and needs the model settings that it had."""

    def __init__(self, engine: Engine, settings: Settings, environ: Mapping[str, str]) -> None:
        self.agents_file: Path | None = None
        """This process's. Without one it takes any run, and leaves no mark on it."""

        self._engine = engine
        self._settings = settings
        self._given = [name for name in _MODEL_SETTINGS if environ.get(name, "").strip()]

    def file_of(self, run: Run) -> Path | None:
        home = self._read(run.origin)
        return home and path_from(self._settings.state, home.agents_file)

    def is_scripted(self, agent: str) -> bool:
        from sayso.models.endpoint import is_scripted

        agents = self._engine.agents()
        return agent in agents and is_scripted(agents[agent], self._settings)

    def objection(self, run: Run) -> Conflict | None:
        """Why this process must not take input for the run."""
        if not (self.agents_file and (home := self._read(run.origin))):
            return None
        file = path_from(self._settings.state, home.agents_file)
        began = f"Run {run.origin.id} began with"
        if file != self.agents_file.resolve():
            remedy = "Use the command line, or `sayso dev` with that file."
            return Conflict("other_agents_file", f"{began} {file}, not this file. {remedy}")
        if home.model_settings is None or _failed_unanswered(run):
            return None
        if missing := [name for name in home.model_settings if name not in self._given]:
            problem = f"{began} model settings that are not set here: {', '.join(missing)}."
            return Conflict(
                "other_model", f"{problem} Set them, or use a `sayso dev` that has them."
            )
        if self.is_scripted(run.origin.agent):
            problem = f"{began} a real model, and here a script would answer. Set SAYSO_MODEL."
            return Conflict("other_model", problem)
        return None

    def is_here(self, run: Run) -> bool:
        """Whether this process may ask the run's model and run its tools."""
        home = self.agents_file and self._read(run.origin)
        if not home:
            return True
        is_alike = self.is_scripted(run.origin.agent) == (home.model_settings is None)
        return is_alike and not self.objection(run)

    def admit(self, run: Run) -> None:
        """Before input is stored. A run that has had no real model takes this process's."""
        if objection := self.objection(run):
            raise objection
        home = self._read(run.origin)
        if home is None or home.model_settings is None or _failed_unanswered(run):
            self.adopt(run.origin)

    def adopt(self, origin: Origin) -> None:
        if self.agents_file:
            self._write(origin, None if self.is_scripted(origin.agent) else self._given)

    def move_here(self, run: Run) -> None:
        """Give the run this process's agents file, and leave it its model."""
        if home := self._read(run.origin):
            self._write(run.origin, home.model_settings)

    def _read(self, origin: Origin) -> _Home | None:
        stored = self._engine.store.get(_key(origin))
        return _Home(*json.loads(stored.body)) if stored else None

    def _write(self, origin: Origin, model_settings: list[str] | None) -> None:
        assert self.agents_file
        home = _Home(path_to(self._settings.state, self.agents_file), model_settings)
        overwrite(self._engine.store, _key(origin), json.dumps(home).encode())


def path_to(folder: Path, file: Path) -> str:
    path = str(file.resolve())
    with suppress(ValueError):  # Relative where it can be, so that a project may be moved.
        path = os.path.relpath(path, folder.resolve())
    return path


def path_from(folder: Path, path: str) -> Path:
    return (folder / path).resolve()


def overwrite(store: Store, key: str, body: bytes) -> None:
    stored = store.get(key)
    store.put(key, body, stored.version if stored else None)


def _key(origin: Origin) -> str:
    return f"{keys.data(origin)}home"


def _failed_unanswered(run: Run) -> bool:
    """Its settings may be just what is wrong."""
    return run.state.status == "failed" and not run.state.turns
