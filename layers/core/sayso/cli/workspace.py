"""A state folder, opened by one command: its stack, and the agents file that goes with it."""

import json
import os
import shlex
import sqlite3
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from sayso.backends.local.outbox import move_links
from sayso.cli import output
from sayso.cli.model_requests import print_exchange
from sayso.cli.options import DEFAULT_PORT, DEFAULT_STATE
from sayso.core.identity import API, APP
from sayso.core.notices import due_work
from sayso.dev.owner import Owner
from sayso.dev.stack import LocalStack
from sayso.errors import SaysoError, SetupError
from sayso.steps.ports import Models
from sayso.storage.heads import Run

if TYPE_CHECKING:
    from sayso.dev.agents_file import AgentsFile

_USUAL_FILES = (Path("agents.py"), Path("layers/agents/agents.py"))
_DEV_DEFAULTS = "dev.json"


class Workspace:
    def __init__(
        self,
        folder: Path,
        agents: Path | None = None,
        run_id: str | None = None,
        *,
        show_requests: bool = False,
        defaults: Mapping[str, str] | None = None,
    ) -> None:
        """`defaults` are the dev server's settings. Later commands use them for their mail."""
        self.is_default = folder == DEFAULT_STATE
        self.folder = folder.absolute()  # A tool may change the working directory.
        self.given_file = agents.resolve() if agents else None
        self._defaults = defaults
        self._run_id = run_id
        self._show_requests = show_requests
        self._watched: set[str] = set()
        self._noted_misses = 0
        self._faults: list[BaseException] = []
        environ = {
            "SAYSO_PUBLIC_URL": f"http://127.0.0.1:{DEFAULT_PORT}",
            **(defaults or self._earlier_defaults()),
            **{name: value for name, value in os.environ.items() if value.strip()},
            "SAYSO_STATE": str(self.folder),
        }
        try:
            self.stack = LocalStack(
                environ,
                agents=lambda: self.source.loaded.agents,
                models=cache(self._connect_models),
                deploy=lambda: self.source.loaded.deploy,
            )
        except sqlite3.Error as error:
            raise SetupError("bad_state", f"{folder / 'sayso.db'}: {error}.") from error
        self.owner = Owner(self.stack)

    @cached_property
    def agents_file(self) -> Path:
        if self.given_file:
            return self.given_file
        if named := os.environ.get("SAYSO_AGENTS", "").strip():
            return Path(named).resolve()
        if own := self.owner.file:
            if own.is_file():
                return own
            problem = f"The state folder {self.folder} belongs to {own}, which is gone."
            raise SetupError("no_agents_file", f"{problem} If it has moved: `sayso use FILE`.")
        run = self.stack.engine.runs.find(self._run_id) if self._run_id else None
        from_0_1 = (self.owner.file_in_0_1(run) if run else None, self.owner.last_file_in_0_1)
        return usual_agents_file(*filter(None, from_0_1))

    @cached_property
    def source(self) -> "AgentsFile":
        """The agents file, loaded when first needed."""
        from sayso.dev.agents_file import AgentsFile

        return AgentsFile(self.agents_file)

    def prepare(self, *, takes_over: bool = False) -> None:
        """Check the agents file now, because a worker that met a fault in it would fail the run.

        With `takes_over`, the folder is given to this file even if it belonged to another.
        """
        os.environ["SAYSO_STATE"] = str(self.folder)  # For tools that keep files.
        file, engine = self.agents_file, self.stack.engine
        if not takes_over:
            self.owner.refuse_other(file)  # Before any of its code runs.
        engine.agents()
        if self._run_id:
            self._check_run(engine.runs.load(self._run_id))
        if takes_over:
            self.owner.change(file)
        self.owner.claim(file)
        if self._defaults and self._defaults != self._earlier_defaults():
            self._keep_defaults(self._defaults)

    def follow_agents_if_able(self) -> None:
        """For a command that has to work even if the agents file does not."""
        if not self.owner.file:
            return
        try:
            with redirect_stdout(sys.stderr):  # The file, or a preview, may print.
                self.prepare()
                self.stack.follow_deploy()
        except SetupError as error:
            output.note(f"The calls are shown as they were last checked. {error.message}")

    def ways_to_stand_in(self, run_id: str, call_id: str) -> list[str]:
        """How to act here as each of a call's named approvers."""
        engine = self.stack.engine
        people = engine.call(engine.runs.load(run_id), call_id).approvals.people
        ways = []
        if users := [user for person in people if (user := person.subject(APP))]:
            ways.append(
                f"To confirm as the requester, pass --on-behalf-of {shlex.quote(users[0])}."
            )
        if names := [p.name for p in people if not (p.subject(API) or p.subject(APP))]:
            ways.append(f"To decide as {' or '.join(names)}, open the inbox of `sayso dev`.")
        if principals := [arn for person in people if (arn := person.subject(API))]:
            ways.append(f"Locally, --as stands in for: {', '.join(principals)}")
        return ways

    def work_on(self, run_id: str) -> None:
        """Do whatever the run is owed, and keep its timers running."""
        self.stack.on_fault = self._faults.append
        if run_id not in self._watched:
            self._watched.add(run_id)
            self.stack.wake(run_id)
            self.stack.workers.watch_wake_ups(run_id)

    def keep_going(self, run_id: str) -> None:
        """Called while a run is working. Raises if its work has stopped, so waiting would hang."""
        if self._faults:
            fault = self._faults[0]
            problem = f"The work on run {run_id} stopped at {type(fault).__name__}: {fault}"
            raise SaysoError("internal", f"{problem} (`sayso resume` carries on.)") from fault
        state = self.stack.engine.runs.load(run_id).state
        # Another process may have taken the run's wake-up, and ended before doing the work.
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

    def _check_run(self, run: Run) -> None:
        if run.origin.agent not in self.stack.engine.agents():
            problem = f"{self.agents_file} has no agent {run.origin.agent!r}"
            raise SetupError("unknown_agent", f"{problem}, which this run needs.")
        running = (call.lease for call in run.state.turn if call.is_in_a_function)
        if claims := [claim.until for claim in (run.state.lease, *running) if claim]:
            output.note(
                f"Another process began a step of run {run.origin.id}. "
                f"If that process has ended, the run goes on at {output.local_time(max(claims))}."
            )

    def _keep_defaults(self, defaults: Mapping[str, str]) -> None:
        """The dev server has a new address, for the mail already written and for later mail."""
        move_links(self.folder / "outbox", defaults["SAYSO_PUBLIC_URL"])
        draft = self.folder / f"{_DEV_DEFAULTS}.{os.getpid()}"
        draft.write_text(json.dumps(defaults))
        draft.replace(self.folder / _DEV_DEFAULTS)

    def _earlier_defaults(self) -> Mapping[str, str]:
        file = self.folder / _DEV_DEFAULTS
        return json.loads(file.read_bytes()) if file.exists() else {}

    def _connect_models(self) -> Models:
        from sayso.models.client import OpenAIModels

        watcher = print_exchange if self._show_requests else None
        return OpenAIModels(self.stack.settings, self.stack.backend.secret, on_exchange=watcher)


def usual_agents_file(*likelier: Path) -> Path:
    for file in (*likelier, *_USUAL_FILES):
        if file.is_file():
            return file.resolve()
    raise SetupError(
        "no_agents_file",
        "There is no agents.py here. Pass --agents FILE, or make a project with `sayso init`.",
    )


@contextmanager
def open_workspace(
    folder: Path,
    *,
    works: bool,
    agents: Path | None = None,
    run_id: str | None = None,
    show_requests: bool = False,
    takes_over: bool = False,
) -> Iterator[Workspace]:
    with output.logging_to_stderr(), ExitStack() as cleanup:
        if not (works or folder.exists()):  # Looking must leave no folder behind.
            output.note(f"There is no state folder {folder} yet.")
            empty = TemporaryDirectory(ignore_cleanup_errors=True)
            folder = Path(cleanup.enter_context(empty))
        workspace = Workspace(folder, agents, run_id, show_requests=show_requests)
        cleanup.callback(workspace.close)
        workspace.stack.starts_work = works
        if works:
            workspace.prepare(takes_over=takes_over)
            workspace.stack.follow_deploy()
        yield workspace
        workspace.stack.wait_until_idle()
