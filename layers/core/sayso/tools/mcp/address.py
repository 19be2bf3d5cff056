"""How to reach an MCP server, and what its process or its requests are given."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeGuard

from sayso.errors import ToolError, log_fault
from sayso.tools.python import invoke

Settings = Mapping[str, str] | Callable[[], object]

# The SDK adds HOME, LOGNAME, PATH, SHELL, TERM and USER. No other variable reaches a server.
_INHERITED = ("LANG", "LC_ALL", "LD_LIBRARY_PATH", "TMPDIR", "TZ")
_RUN_SCRIPT = "import pkgutil, sys; sys.argv[0] = {!r}; sys.exit(pkgutil.resolve_name({!r})())"


@dataclass(frozen=True)
class Address:
    name: str
    folder: Path
    """Where the command runs."""

    command: tuple[str, ...]
    url: str = field(repr=False)
    settings: Settings = field(repr=False)
    """The command's environment, or the requests' headers."""

    def read_settings(self) -> dict[str, str]:
        culprit = f"The `{'headers' if self.url else 'env'}` function of MCP server {self.name}"
        try:
            settings = invoke(self.settings, {}) if callable(self.settings) else self.settings
        except ToolError:
            raise
        except Exception as error:
            log_fault(culprit, error)
            raise ToolError(f"{culprit} raised {type(error).__name__}.") from None
        if not _is_text(settings):
            raise ToolError(f"{culprit} must return a dict of text.")
        return dict(settings)

    def process(self) -> tuple[list[str], dict[str, str]]:
        """The words to run, and the variables that they need whatever the user adds."""
        environ = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        program, *arguments = self.command
        if python := _as_python(program):
            return [*python, *arguments], environ | {"PYTHONPATH": _layers()}
        return list(self.command), environ


def _as_python(program: str) -> list[str] | None:
    """A layer has no console scripts, since their first line names the Python that built it."""
    from importlib.metadata import entry_points  # Slow to import.

    if program in ("python", "python3", sys.executable):
        return [sys.executable]
    for script in entry_points(group="console_scripts", name=program):
        code = _RUN_SCRIPT.format(program, f"{script.module}:{script.attr}")
        return [sys.executable, "-P", "-c", code]
    return None


def _layers() -> str:
    """Folders of installed packages that a new Python would not search, such as /opt/python."""
    folders = (Path(entry).absolute() for entry in sys.path)
    others = (folder for folder in folders if not folder.is_relative_to(sys.prefix))
    return os.pathsep.join(str(folder) for folder in others if any(folder.glob("*.dist-info")))


def option_problem(
    name: object, command: object, env: object, url: object, headers: object
) -> str | None:
    if not (isinstance(name, str) and name.strip()):
        return "its name must be text."
    if (command is None) == (url is None):
        return "give either `command` or `url`."
    if (env if command is None else headers) is not None:
        return "`env` goes with `command`, and `headers` with `url`."
    if not (callable(settings := env or headers or {}) or _is_text(settings)):
        return "`env` or `headers` must be a dict of text, or a function that returns one."
    if url is not None:
        is_http = isinstance(url, str) and url.lower().startswith(("https://", "http://"))
        return None if is_http else "`url` must start with https:// or http://."
    words = command if isinstance(command, list | tuple) else ()
    if not (words and all(isinstance(word, str | Path) for word in words)):
        return '`command` must be a list of words, such as ["mcp-server-git", "-v"].'
    return None


def _is_text(settings: object) -> TypeGuard[Mapping[str, str]]:
    return isinstance(settings, Mapping) and all(
        isinstance(part, str) for pair in settings.items() for part in pair
    )
