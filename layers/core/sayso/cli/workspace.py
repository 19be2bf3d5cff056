"""A state folder, opened by one command: its stack, and the agents file that goes with it."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from sayso.cli import output
from sayso.cli.options import DEFAULT_PORT
from sayso.core.notices import WAKE, Notice, due_work
from sayso.dev.homes import overwrite, path_from, path_to
from sayso.dev.stack import LocalStack
from sayso.errors import SaysoError, SetupError
from sayso.runtime.handlers import as_event
from sayso.steps.ports import Models
from sayso.storage.heads import Run

if TYPE_CHECKING:
    from sayso.agent.agent import Agent

_USUAL_FILES = (Path("agents.py"), Path("layers/agents/agents.py"))
_AGENTS_FILE = "agents-file"
_PASS_FILE = "Pass --agents FILE."
_DEV_DEFAULTS = "dev.json"


class Workspace:
    """The folder remembers its agents file, and each run its own: see `Homes`."""

    def __init__(
        self,
        folder: Path,
        agents: Path | None = None,
        run_id: str | None = None,
        *,
        show_requests: bool = False,
        defaults: Mapping[str, str] | None = None,
    ) -> None:
        """`defaults` are the dev server's settings. Later commands keep them, and so its inbox."""
        self.folder = folder
        self._defaults = defaults
        self._given_file = agents
        self._run_id = run_id
        self._show_requests = show_requests
        self._watched: set[str] = set()
        self._noted_misses = 0
        self._faults: list[BaseException] = []
        environ = {
            "SAYSO_PUBLIC_URL": f"http://127.0.0.1:{DEFAULT_PORT}",
            **(defaults or self._earlier_defaults()),
            **{name: value for name, value in os.environ.items() if value.strip()},
            "SAYSO_STATE": str(folder.absolute()),
        }
        try:
            self.stack = LocalStack(environ, cache(self._load_agents), cache(self._connect_models))
        except sqlite3.Error as error:
            raise SetupError("bad_state", f"{folder / 'sayso.db'}: {error}.") from error

    @cached_property
    def agents_file(self) -> Path:
        if self._given_file:
            return self._given_file
        run = self.stack.engine.runs.find(self._run_id) if self._run_id else None
        if run and (own := self.stack.homes.file_of(run)):
            if own.is_file():
                return own
            problem = f"Run {run.origin.id} began with {own}, which is gone"
            raise SetupError("no_agents_file", f"{problem}. {_PASS_FILE}")
        if named := os.environ.get("SAYSO_AGENTS"):
            return Path(named)
        stored = self.stack.backend.store.get(_AGENTS_FILE)
        last = [path_from(self.folder, os.fsdecode(stored.body))] if stored else []
        for file in (*last, *_USUAL_FILES):
            if file.is_file():
                return file
        raise SetupError(
            "no_agents_file",
            "There is no agents.py here. Pass --agents FILE, or make a project with `sayso init`.",
        )

    def prepare(self, *, remember: bool = True) -> None:
        """Load the agents now: a worker that met a fault in them would fail the run."""
        os.environ["SAYSO_STATE"] = str(self.folder.absolute())  # For tools that keep files.
        engine = self.stack.engine
        engine.agents()
        self.stack.homes.agents_file = self.agents_file
        if self._run_id:
            self._take_over(engine.runs.load(self._run_id))
        if remember and self._given_file:
            path = path_to(self.folder, self._given_file)
            overwrite(engine.store, _AGENTS_FILE, os.fsencode(path))
        if self._defaults:
            draft = self.folder / f"{_DEV_DEFAULTS}.{os.getpid()}"
            draft.write_text(json.dumps(self._defaults))
            draft.replace(self.folder / _DEV_DEFAULTS)

    def ways_to_stand_in(self, run_id: str, call_id: str) -> list[str]:
        """How to act here as each of a call's named approvers."""
        engine = self.stack.engine
        people = engine.call(engine.runs.load(run_id), call_id).panel.people
        ways = []
        if names := [person.name for person in people if not person.principal]:
            ways.append(f"To decide as {' or '.join(names)}, open the inbox of `sayso dev`.")
        if principals := [person.principal for person in people if person.principal]:
            ways.append(f"Locally, --as stands in for: {', '.join(principals)}")
        return ways

    def work_on(self, run_id: str) -> None:
        """Do whatever the run is owed, and keep its timers running."""
        self.stack.on_fault = self._faults.append
        self.stack.homes.admit(self.stack.engine.runs.load(run_id))
        if run_id not in self._watched:
            self._watched.add(run_id)
            self.stack.handlers.wake(as_event(Notice(type=WAKE, run_id=run_id)))
            self.stack.workers.watch_wake_ups(run_id)

    def keep_going(self, run_id: str) -> None:
        """For a run that is working: raise whatever means that it would be waited for in vain."""
        if self._faults:
            fault = self._faults[0]
            problem = f"The work on run {run_id} stopped at {type(fault).__name__}: {fault}"
            raise SaysoError("internal", f"{problem} (`sayso resume` carries on.)") from fault
        run = self.stack.engine.runs.load(run_id)
        if objection := self.stack.homes.objection(run):
            raise objection
        state = run.state
        # A dev server takes wake-ups too, even those of a run that it must leave alone.
        self.stack.backend.bus.publish(due_work(state, self.stack.engine.clock.now()))
        if state.error and len(state.misses) > self._noted_misses:
            output.note(f"The model will be asked again. {state.error.message}")
        self._noted_misses = len(state.misses)

    def close(self) -> None:
        """A second Ctrl-C leaves at once, and a tool that was running becomes `unknown`."""
        workers = self.stack.workers
        workers.stop()
        if not workers.wait_until_idle(0.5):
            output.note("Finishing the work that has begun. Ctrl-C leaves it unfinished.")
        self.stack.close()
        for run_id in sorted(workers.runs_left_behind()):
            output.note(
                f"Tool code of run {run_id} timed out and is still running. "
                "It ends with this process, and no result will be recorded."
            )

    def _take_over(self, run: Run) -> None:
        if run.origin.agent not in self.stack.engine.agents():
            problem = f"{self.agents_file} has no agent {run.origin.agent!r}"
            raise SetupError("unknown_agent", f"{problem}, which this run needs. {_PASS_FILE}")
        if self._given_file:
            self.stack.homes.move_here(run)
        if objection := self.stack.homes.objection(run):
            raise objection
        running = (call.attempt for call in run.state.turn if call.status == "running")
        if claims := [claim.until for claim in (run.state.claim, *running) if claim]:
            output.note(
                f"Another process began a step of run {run.origin.id}. "
                f"If that process has ended, the run goes on at {output.local_time(max(claims))}."
            )

    def _earlier_defaults(self) -> Mapping[str, str]:
        file = self.folder / _DEV_DEFAULTS
        return json.loads(file.read_bytes()) if file.exists() else {}

    def _load_agents(self) -> Mapping[str, "Agent"]:
        from sayso.agent.catalog import load_agents

        return load_agents(self.agents_file)

    def _connect_models(self) -> Models:
        from sayso.models.client import OpenAIModels

        watcher = _print_exchange if self._show_requests else None
        return OpenAIModels(self.stack.settings, self.stack.backend.secret, on_exchange=watcher)


@contextmanager
def open_workspace(
    folder: Path,
    *,
    works: bool,
    agents: Path | None = None,
    run_id: str | None = None,
    show_requests: bool = False,
    remember: bool = True,
) -> Iterator[Workspace]:
    with output.logging_to_stderr(), ExitStack() as cleanup:
        if not (works or folder.exists()):  # Looking must leave no folder behind.
            output.note(f"There is no state folder {folder} yet.")
            empty = TemporaryDirectory(ignore_cleanup_errors=True)
            folder = Path(cleanup.enter_context(empty))
        workspace = Workspace(folder, agents, run_id, show_requests=show_requests)
        cleanup.callback(workspace.close)
        if works:
            workspace.prepare(remember=remember)
        yield workspace
        workspace.stack.settle()


def _print_exchange(request: bytes, reply: bytes) -> None:
    output.note(f"→ request\n{_readable(request)}\n← reply\n{_readable(reply)}", keep_lines=True)


def _readable(body: bytes) -> str:
    """Servers write other scripts as escapes, and a call's arguments as JSON inside JSON."""

    def unescaped(part: dict[str, Any]) -> dict[str, Any]:
        with suppress(KeyError, TypeError, ValueError):
            part["arguments"] = json.dumps(json.loads(part["arguments"]), ensure_ascii=False)
        return part

    try:
        return output.json_text(json.loads(body, object_hook=unescaped))
    except (ValueError, RecursionError):
        return body.decode(errors="replace")
