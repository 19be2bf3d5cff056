"""An agents file that can be loaded again, together with the modules beside it that it imports."""

import hashlib
import importlib
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from sayso.agent.agent import Agent
from sayso.agent.catalog import load_agents
from sayso.errors import SetupError


class Loaded(NamedTuple):
    agents: Mapping[str, Agent]
    deploy: str
    """A hash of the files that were loaded. It is the same in every process and folder."""


class AgentsFile:
    def __init__(self, path: Path) -> None:
        """Loads the file, or raises `SetupError`."""
        self.path = path.resolve()
        self.error: SetupError | None = None
        """Why the last change did not load. The agents from before it are still in use."""

        self._folder = self.path.parent
        self._seen = _digests([self.path])
        self.loaded = self._load()

    def has_changed(self) -> bool:
        """Whether any file differs from what the last load, or try at one, found there."""
        # A tool may have imported another module since the load. Watch it from now on.
        self._seen = _digests(set(self._files()) - self._seen.keys()) | self._seen
        is_new = self.error and not self._seen.keys() >= set(self._folder.glob("*.py"))
        return bool(is_new) or _digests(self._seen) != self._seen

    def reload(self) -> None:
        """Load the files as they are now. If they are broken, set `error` and change nothing."""
        self._seen = _digests(self._seen)  # Read first, so a save during the load is noticed.
        for file in self._seen:
            # Python trusts its bytecode if a file has the same size, and the same time in seconds.
            with suppress(OSError):
                Path(cache_from_source(str(file))).unlink()
        importlib.invalidate_caches()
        previous = self._forget_modules()
        try:
            self.loaded, self.error = self._load(), None
        except SetupError as error:
            suspects = [*self._files(), *self._files_at_fault(error), *self._folder.glob("*.py")]
            self._seen = _digests(suspects) | self._seen
            self._forget_modules()
            sys.modules.update(previous)
            self.error = error

    def _load(self) -> Loaded:
        agents = load_agents(self.path)
        files = {self.path, *self._files()}
        self._seen = {file: self._seen.get(file) or _digest(file) for file in files}
        content = "".join(sorted(self._seen.values()))
        return Loaded(agents, hashlib.sha256(content.encode()).hexdigest()[:32])

    def _modules(self) -> dict[str, ModuleType]:
        """Those found in the file's folder. A virtual environment inside it does not count."""
        modules = sys.modules.copy()
        own = {_top(name) for name, module in modules.items() if self._is_own(name, module)}
        # Whole packages, since one without an __init__.py has no file, yet holds its modules.
        return {name: module for name, module in modules.items() if _top(name) in own}

    def _is_own(self, name: str, module: ModuleType) -> bool:
        file, top = _file_of(module), _top(name)
        # Compared as text, because this is asked of thousands of modules twice a second.
        if not (file and file.startswith(str(self._folder))) or top in ("sayso", "__main__"):
            return False
        is_beside = Path(file) in (self.path, self._folder / f"{top}.py")
        return is_beside or Path(file).is_relative_to(self._folder / top)

    def _files(self) -> list[Path]:
        return [Path(file) for module in self._modules().values() if (file := _file_of(module))]

    def _forget_modules(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self._modules()}

    def _files_at_fault(self, error: SetupError) -> Iterator[Path]:
        """A module that failed to load is not in `sys.modules`, but the error names it."""
        cause = error.__cause__ or error
        names = [frame.filename for frame in traceback.extract_tb(cause.__traceback__)]
        if isinstance(cause, SyntaxError) and cause.filename:
            names.append(cause.filename)
        if isinstance(cause, ImportError) and cause.name:
            names.append(f"{self._folder.joinpath(*cause.name.split('.'))}.py")
        return (file for file in map(Path, names) if file.is_relative_to(self._folder))


def _top(module_name: str) -> str:
    return module_name.partition(".")[0]


def _file_of(module: object) -> str | None:
    # Only of plain modules: a lazy one would load itself when asked.
    return vars(module).get("__file__") if type(module) is ModuleType else None


def _digests(files: Iterable[Path]) -> dict[Path, str]:
    return {file: _digest(file) for file in files}


def _digest(file: Path) -> str:
    try:
        return hashlib.sha256(file.read_bytes()).hexdigest()
    except OSError:  # Editors remove a file for a moment while they save it.
        return ""
