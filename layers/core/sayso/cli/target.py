"""What a command works on: a deployed stack, or the state folder with workers in this process."""

import functools
import os
import shlex
import shutil
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sayso.cli import call_view, output, run_view
from sayso.cli.typist import Typist
from sayso.client import Client
from sayso.client.patience import poll_pause
from sayso.core.calls.policy import Choice
from sayso.errors import Forbidden, NotFound
from sayso.schema import CallView, RunView

if TYPE_CHECKING:
    from sayso.cli.workspace import Workspace


_TYPING_POLL_SECONDS = 0.1


class Target:
    def __init__(
        self,
        client: Client,
        *,
        stack_name: str | None = None,
        local: "Workspace | None" = None,
        principal: str | None = None,
    ) -> None:
        self.client = client
        self.stack_name = stack_name
        self.local = local
        """The state folder and its `LocalStack`. None with `--stack`."""

        self.spells_out_paths = False
        """Whether printed commands must work from any folder, and with any PATH."""

        self._principal = principal
        self._printed: set[tuple[str, str]] = set()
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
        if decided.too_late:
            output.field("too late", decided.too_late, "bold yellow")
        else:
            call_view.print_decision(decided.decisions[-1])

    def family(self, run_id: str) -> list[RunView]:
        """A run, and then those of the sub-agents that it waits for, at any depth."""
        family = [self.client.get(run_id)]
        for child_id in run_view.delegated(family[0]):
            with suppress(NotFound):  # It is about to be started.
                family += self.family(child_id)
        return family

    def follow(self, run_id: str) -> RunView:
        """Print a run until it waits or ends, and then what it waits for."""
        family = self.narrate(run_id)
        self.print_open(family)
        return family[0]

    def top_of(self, run: RunView) -> RunView:
        """The outermost run that waits for this sub-agent's run, or else this run itself."""
        self.skip_past(run)
        if run.parent_run_id:
            with suppress(NotFound):
                parent = self.client.get(run.parent_run_id)
                return self.top_of(parent) if run.id in run_view.delegated(parent) else run
        return run

    def waiting(self, family: list[RunView]) -> list[CallView]:
        """The calls that wait on a person, each whole."""
        calls = [call for run in family for call in run_view.waiting(run)]
        if any(call.is_partial for call in calls):
            ids = {run.id for run in family}
            return [call for call in self.client.waiting_calls() if call.run_id in ids]
        return calls

    def print_open(self, family: list[RunView]) -> None:
        for call in (call for run in family for call in run_view.held(run)):
            call_view.print_held(call)
        self.print_waiting(self.waiting(family))

    def print_waiting(self, calls: list[CallView]) -> None:
        for call in calls:
            call_view.print_request(call)
            self.print_commands(call)

    def print_commands(self, call: CallView) -> None:
        """Each carries the digest, so it decides the call as printed or not at all."""
        which = [call.run_id, call.id, "--digest", call.digest or ""]
        which += ["--on-behalf-of", user] if (user := run_view.confirmer(call)) else []
        output.say()
        for choice in run_view.usual_choices(call):
            output.say(f"  {self.command(choice, *which)}", "cyan")
        if not call.choices:
            hints = self.local.ways_to_stand_in(call.run_id, call.id) if self.local else []
            output.say(" ".join(["  It is not yours to decide.", *hints]))

    def narrate(self, run_id: str, *, streams: bool = False) -> list[RunView]:
        """Print each call as it ends, and then how the run did. Returns its `family`."""
        try:
            with ExitStack() as spinner:
                spinner.enter_context(output.progress("Working"))
                typist = Typist(self.client, run_id, spinner.close) if streams else None
                family = self._wait(run_id, typist)
        except KeyboardInterrupt:
            output.note(f"The run is kept. To pick it up: {self.command('resume', run_id)}")
            raise
        if not (typist and family[0].answer == typist.typed):
            run_view.print_ending(family[0], self.command)
        return family

    def skip_past(self, run: RunView) -> None:
        """Leave out of what is printed the calls that have ended by now."""
        self._printed.update((run.id, call.id) for call in run_view.ended(run))

    def command(self, *words: str) -> str:
        """A command line that does `words` on this same target, from a new process."""
        place = ["--stack", self.stack_name] if self.stack_name else []
        if self.local and (self.spells_out_paths or not self.local.is_default):
            place = ["--state", str(self.local.folder)]
        if self.local and self.local.given_file and os.environ.get("SAYSO_AGENTS"):
            place += ["--agents", str(self.local.given_file)]  # The variable may name another.
        place += ["--as", self._principal] if self._principal else []
        return shlex.join([*self._program, *words, *place])

    @functools.cached_property
    def _program(self) -> list[str]:
        script, on_path = Path(sys.argv[0]).absolute(), shutil.which("sayso")
        if script.stem != "sayso" or not script.is_file():
            return [sys.executable, "-m", "sayso"]
        is_found = on_path and script.samefile(on_path) and not self.spells_out_paths
        return ["sayso" if is_found else str(script)]

    def _wait(self, run_id: str, typist: Typist | None) -> list[RunView]:
        began = time.monotonic()
        while True:
            family = self._poll(run_id, typist)
            if typist and typist.is_typing:
                time.sleep(_TYPING_POLL_SECONDS)
                continue
            if run_view.is_at_rest(family):
                if not self.local:
                    return family
                self.local.stack.wait_until_idle()  # Approvers are still being told.
                if run_view.is_at_rest(family := self._poll(run_id, typist)):
                    return family
            time.sleep(poll_pause(time.monotonic() - began))

    def _poll(self, run_id: str, typist: Typist | None) -> list[RunView]:
        if typist:
            typist.read()
        family = self.family(run_id)
        for run in family:
            if self.local:
                self._say_if_scripted(run.agent)
                self.local.work_on(run.id)
        if not (typist and typist.is_typing):
            self._print_newly_ended(family[0], {run.id: run for run in family})
        if typist:
            typist.begin()
        if self.local and not run_view.is_at_rest(family):
            for run in family:
                self.local.keep_going(run.id)
        return family

    def _print_newly_ended(self, run: RunView, family: dict[str, RunView]) -> None:
        """A sub-agent's calls come before the call that they were made for."""
        ended = run_view.ended(run)
        for call in (call for call in run.calls if (run.id, call.id) not in self._printed):
            if call.child_run_id:
                with suppress(NotFound):
                    child = family.get(call.child_run_id) or self.client.get(call.child_run_id)
                    self._print_newly_ended(child, family)
            if call in ended:
                call_view.print_ended(call)
        self.skip_past(run)

    def _say_if_scripted(self, agent: str) -> None:
        if self.local and not self._said_scripted and self.local.stack.is_scripted(agent):
            output.field("model", "Scripted. Set SAYSO_MODEL and OPENAI_API_KEY for a real one.")
            self._said_scripted = True
