"""A whole deployment inside one process."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from sayso.backends.local.backend import local_backend
from sayso.core import timers
from sayso.core.calls import requests
from sayso.core.lease import GRACE
from sayso.core.notices import WAKE, Notice, due_work
from sayso.core.state import State
from sayso.core.values import Failure
from sayso.deployment.settings import Settings
from sayso.dev.gateway import Answer, forward
from sayso.dev.workers import WorkerClock, Workers, with_timely_inspections
from sayso.errors import SetupError, Unavailable
from sayso.runtime.handlers import Handlers, as_event
from sayso.steps.ports import Models
from sayso.steps.sweep import build_index, sweep
from sayso.storage import keys
from sayso.storage.blobs import keys_under
from sayso.storage.heads import Run
from sayso.views.runs import readable

if TYPE_CHECKING:
    from sayso.agent.agent import Agent

_SECONDS_BETWEEN_POLLS = 0.2
_DO_THE_WORK = ("advance", "execute")
_STILL_RUNNING = Failure(
    code="tool_timeout", message="The tool timed out and may still be running, so it was not rerun."
)


class LocalStack:
    def __init__(
        self,
        environ: Mapping[str, str],
        agents: Callable[[], Mapping[str, "Agent"]] | None = None,
        models: Callable[[], Models] | None = None,
        deploy: Callable[[], str] = lambda: "",
    ) -> None:
        settings = Settings.of(environ)
        # Absolute, because a tool may change the working directory.
        self.settings = settings.model_copy(update={"state": settings.state.absolute()})
        self.backend = local_backend(self.settings, environ, WorkerClock())
        self.handlers = Handlers(
            self.settings, self.backend, agents=agents, models=models, deploy=deploy
        )
        self.workers = Workers(self._invoke, self.backend.bus)
        self.engine = self.handlers.engine
        self.engine.worker = with_timely_inspections(self.engine.worker, self.engine.clock)
        self.on_fault: Callable[[BaseException], None] = lambda _error: None
        """Told when a function fails in a way that will not pass by itself."""
        self.agents_error: Callable[[], SetupError | None] = lambda: None
        """Why the last change of the agents file did not load."""
        build_index(self.engine)

        self.starts_work = True
        """Whether models are asked and tools are run. If not, that is left to a later process."""

    def request(self, method: str, target: str, headers: Mapping[str, str], body: bytes) -> Answer:
        return forward(self.handlers, method, target, headers, body)

    def wake(self, run_id: str) -> None:
        """Fire the run's timers that are due, and publish the work that it is owed."""
        self.handlers.wake(as_event(Notice(type=WAKE, run_id=run_id)))

    def is_scripted(self, agent: str) -> bool:
        """Whether a script would play this agent's model."""
        agents = self.engine.agents()
        return agent in agents and self.engine.is_scripted(agents[agent])

    def runs(self) -> Iterator[Run]:
        """Every run that can be read."""
        ids = map(keys.run_id_of, keys_under(self.engine.store, keys.RUNS))
        return (run for id in ids if (run := readable(self.engine, id)))

    def pick_up(self) -> None:
        """Follow a change of the agents, and wake each run in case its own wake-up was lost."""
        engine = self.engine
        sweep(engine, self.settings.retention)
        for run in self.runs():
            now = engine.clock.now()
            if due := timers.next_wake(run.state, now, engine.timing):
                engine.runs.arm(run.origin.id, now if run.state.is_busy else due)

    def follow_deploy(self) -> None:
        """Put every waiting call before the present agents, and start nothing because of it."""
        before, self.starts_work = self.starts_work, False
        try:
            sweep(self.engine, self.settings.retention)
            self.wait_until_idle()
        finally:
            self.starts_work = before

    def wait_until_idle(self) -> None:
        """Wait until no worker is busy, or until the busy ones are past every timeout."""
        timing, began = self.engine.timing, self.engine.clock.now()
        longest = max(timing.model_timeout, timing.tool_timeout, timing.delivery_timeout) + GRACE
        while not self.workers.wait_until_idle(_SECONDS_BETWEEN_POLLS):
            runs = [readable(self.engine, run_id) for run_id in self.workers.runs_in_hand()]
            states, now = [run.state for run in runs if run], self.engine.clock.now()
            if runs and not any(s.is_busy and now < max(s.now, began) + longest for s in states):
                return

    def close(self) -> None:
        """Take no more work, and finish what has begun, so that no tool is cut short."""
        self.workers.stop()
        self.wait_until_idle()

    def _invoke(self, function: str, notice: Notice) -> None:
        try:
            if function not in _DO_THE_WORK or self._may_start(notice):
                getattr(self.handlers, function)(as_event(notice))
        except BaseException as error:
            if not isinstance(error, Unavailable):
                self.on_fault(error)
            raise

    def _may_start(self, notice: Notice) -> bool:
        if not (run := self.engine.runs.find(notice.run_id)):
            return False
        if not self.starts_work and notice.type != "run.chores":
            call = run.state.calls.get(notice.call_id or "")
            if not (call and call.awaits_person):  # A check never starts a call that waits.
                return False
        if notice.type == "call.approved":
            run = self.engine.runs.commit(run, partial(self._forgo_rerun, notice)).run
        return notice in due_work(run.state, self.engine.clock.now())

    def _forgo_rerun(self, notice: Notice, state: State) -> None:
        """A timed-out tool's thread may still be running, so ask a person before another try."""
        call = state.calls.get(notice.call_id or "")
        if call and call.status == "approved" and call.reruns:
            has_timed_out = call.error is not None and call.error.code == _STILL_RUNNING.code
            if has_timed_out or self.workers.is_in_tool(notice):
                requests.abandon(state, call, "failed", _STILL_RUNNING)
