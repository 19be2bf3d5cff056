"""Finding the agents of an agents file."""

import importlib.util
import sys
import traceback
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from sayso.agent.agent import Agent
from sayso.errors import SetupError

_MODULE = "sayso_agents"


def load_agents(path: Path) -> dict[str, Agent]:
    """Run an agents file, and return its module-level agents by name."""
    spec = importlib.util.spec_from_file_location(_MODULE, path)
    if not (path.is_file() and spec and spec.loader):
        raise SetupError("bad_agents_file", f"{path} is not a Python file.")
    module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)  # As for a script, so that it can import its neighbours.
    _PackageFirst.install()
    try:
        spec.loader.exec_module(module)
    except SetupError:
        raise
    except (Exception, SystemExit) as error:
        problem = f"{_place(error, folder) or path.name}: {type(error).__name__}: {error}"
        raise SetupError("bad_agents_file", problem) from error
    agents = by_name(value for value in vars(module).values() if isinstance(value, Agent))
    if not agents:
        raise SetupError("bad_agents_file", f"{path} has no Agent at module level.")
    return agents


class _PackageFirst:
    """Makes `import agents` find the OpenAI Agents SDK, which an agents.py would hide.

    A built layer has both in one folder, where Python prefers the package anyway.
    """

    @staticmethod
    def find_spec(name: str, *_: object) -> ModuleSpec | None:
        if name != "agents":
            return None
        folders = [folder for folder in sys.path if Path(folder, name, "__init__.py").is_file()]
        return PathFinder.find_spec(name, folders)

    @classmethod
    def install(cls) -> None:
        if cls not in sys.meta_path:
            sys.meta_path.insert(0, cls)
        imported = sys.modules.get("agents")
        if imported and not hasattr(imported, "__path__") and cls.find_spec("agents"):
            del sys.modules["agents"]  # A test has imported the agents file by that name.


def by_name(agents: Iterable[Agent]) -> dict[str, Agent]:
    named: dict[str, Agent] = {}
    for agent in (member for each in agents for member in each.family()):
        if named.setdefault(agent.name, agent) is not agent:
            raise SetupError("bad_agents_file", f"Two agents are named {agent.name}.")
    return named


def _place(error: BaseException, folder: str) -> str | None:
    """The last line of the developer's own code that the error passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if _is_own(Path(frame.filename), folder)]
    return f"{Path(own[-1].filename).name}, line {own[-1].lineno} ({own[-1].line})" if own else None


def _is_own(file: Path, folder: str) -> bool:
    is_inside = file.is_file() and file.resolve().is_relative_to(folder)
    return is_inside and "site-packages" not in file.parts
