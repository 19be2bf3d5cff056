"""What a command works on: a deployed stack, or the state folder with workers in this process."""

import functools
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from sayso.cli import output, views
from sayso.cli.options import (
    agents_option,
    as_option,
    show_requests_option,
    stack_option,
    state_option,
)
from sayso.client import Client
from sayso.core.calls.policy import Choice
from sayso.errors import Forbidden
from sayso.schema import CallView, RunView

if TYPE_CHECKING:
    from sayso.cli.workspace import Workspace

Command = Callable[..., Any]

_LOCAL_ONLY = {
    "state": "--state",
    "agents": "--agents",
    "principal": "--as",
    "show_requests": "--show-requests",
}


class Target:
    def __init__(
        self, client: Client, *, stack_name: str | None = None, local: "Workspace | None" = None
    ) -> None:
        self.client = client
        self.stack_name = stack_name
        self.local = local
        """The state folder and its `LocalStack`. None with `--stack`."""

        self.spells_out_paths = False
        """Whether printed commands must work from any folder, and with any PATH."""

        self._told: set[tuple[str, str]] = set()
        self._said_scripted = False

    def start(self, agent: str, message: str | None = None, **details: Any) -> RunView:
        """`Client.start`, saying which run it is and whether a script plays the model."""
        self._say_if_scripted(agent)
        run = self.client.start(agent, message, **details)
        output.field("run", run.id)
        return run

    def decide(self, call: CallView | tuple[str, str], choice: Choice, **details: Any) -> None:
        """`Client.decide`, saying what now stands."""
        try:
            decided = self.client.decide(call, choice, **details)
        except Forbidden as error:
            ids = (call.run_id, call.id) if isinstance(call, CallView) else call
            hints = self.local.ways_to_stand_in(*ids) if self.local else []
            raise Forbidden(error.code, " ".join([error.message, *hints])) from None
        views.print_decision(decided.decisions[-1])

    def follow(self, run_id: str) -> RunView:
        """Print a run until it waits or ends, and then the commands that decide what waits."""
        run = self.narrate(run_id)
        views.print_waiting(self.waiting(run), self.command)
        return run

    def waiting(self, run: RunView) -> list[CallView]:
        """The run's calls that wait on a person, each whole."""
        if any(call.is_partial for call in views.still_open(run)):
            return [call for call in self.client.waiting_calls() if call.run_id == run.id]
        return views.waiting(run)

    def narrate(self, run_id: str) -> RunView:
        """Print each call as it ends, and then how the run did."""
        try:
            with output.progress("Working"):
                run = self._wait(run_id)
        except KeyboardInterrupt:
            output.note(f"The run is kept. To pick it up: {self.command('resume', run_id)}")
            raise
        self._tell_news(run)
        views.print_ending(run, self.command)
        return run

    def skip_past(self, run: RunView) -> None:
        """Leave out of what is printed the calls that have ended by now."""
        self._told.update((run.id, call.id) for call in views.ended(run))

    def command(self, *words: str) -> str:
        """A command line that does `words` on this same target, from a new process."""
        place = ["--stack", self.stack_name] if self.stack_name else []
        if self.local and (self.spells_out_paths or not self.local.is_default):
            place = ["--state", str(self.local.folder)]
        if self.local and self.local.given_file and os.environ.get("SAYSO_AGENTS"):
            place += ["--agents", str(self.local.given_file)]  # The variable may name another.
        return shlex.join([*self._program, *words, *place])

    @functools.cached_property
    def _program(self) -> list[str]:
        script, on_path = Path(sys.argv[0]).absolute(), shutil.which("sayso")
        if script.stem != "sayso" or not script.is_file():
            return [sys.executable, "-m", "sayso"]
        is_found = on_path and script.samefile(on_path) and not self.spells_out_paths
        return ["sayso" if is_found else str(script)]

    def _wait(self, run_id: str) -> RunView:
        if self.local:
            self._say_if_scripted(self.client.get(run_id).agent)
            self.local.work_on(run_id)
        while True:
            for run in self.client.watch(run_id, timeout=None):
                self._tell_news(run)
            if not self.local:
                return run
            self.local.stack.settle()  # Approvers are still being told.
            if (run := self.client.get(run_id)).status != "working":
                return run

    def _tell_news(self, run: RunView) -> None:
        for call in views.ended(run):
            if (run.id, call.id) not in self._told:
                views.print_ended(call)
        self.skip_past(run)
        if self.local and run.status == "working":
            self.local.keep_going(run.id)

    def _say_if_scripted(self, agent: str) -> None:
        if self.local and not self._said_scripted and self.local.stack.is_scripted(agent):
            output.field("model", "Scripted. Set SAYSO_MODEL and OPENAI_API_KEY for a real one.")
            self._said_scripted = True


def with_target(*, works: bool) -> Callable[[Command], Command]:
    """Add `--stack`, `--state` and `--agents` to a command, and pass it its `Target` first.

    A command that `works` may lead to a model request or a tool. Locally its agents file is loaded
    and checked before anything is stored.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def targeted(stack: str | None, **params: Any) -> Any:
            local = {name: params.pop(name) for name in _LOCAL_ONLY if name in params}
            if stack is None:
                opening = local_target(works=works, run_id=params.get("run_id"), **local)
            else:
                opening = _deployed_target(stack)
            with opening as target:
                return command(target, **params)

        options = [stack_option, state_option, agents_option]
        options += [as_option, show_requests_option] if works else []
        return functools.reduce(lambda c, option: option(c), reversed(options), targeted)

    return decorate


@contextmanager
def local_target(state: Path, *, principal: str | None = None, **details: Any) -> Iterator[Target]:
    from sayso.cli.workspace import open_workspace

    with open_workspace(state, **details) as local:
        # The commit loop has been patient already, and there is no network to blame.
        yield Target(Client(local.stack.request, principal=principal, tries=1), local=local)


@contextmanager
def _deployed_target(name: str) -> Iterator[Target]:
    context = click.get_current_context()
    for parameter, option in _LOCAL_ONLY.items():
        if context.get_parameter_source(parameter) == ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{option} is for local state, and cannot go with --stack.")
    if not name.strip():  # As from a shell variable that is not set.
        raise click.UsageError("--stack needs the stack's name.")
    from sayso.client.aws import project_session

    with Client.for_stack(name, project_session(name)) as client:
        yield Target(client, stack_name=name)
