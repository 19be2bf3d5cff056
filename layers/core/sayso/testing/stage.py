"""The deployment behind a rehearsal: scripts answer for the models, and tools can be crashed."""

import shutil
import tempfile
import weakref
from collections.abc import Collection
from copy import copy
from dataclasses import replace
from pathlib import Path

from sayso.agent.agent import Agent
from sayso.agent.model import Api
from sayso.agent.worker import Worker, show_fault
from sayso.core.calls.state import CallState
from sayso.core.identity import API, Identity
from sayso.core.lease import Token
from sayso.core.notices import Notice
from sayso.models.script import Line, Request
from sayso.models.scripted import scripted_transport
from sayso.schema import CallView
from sayso.testing.model import Cast
from sayso.testing.stack import SteppedStack
from sayso.tools.jobs import Job, Report
from sayso.views.calls import call_view

_DEFAULT_DEPLOYMENT = {"SAYSO_MODEL_API": "responses"}


class Stage(SteppedStack):
    def __init__(self, agent: Agent, api: Api | None) -> None:
        folder = tempfile.mkdtemp(prefix="sayso-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        transport = scripted_transport(self._answer)
        super().__init__([agent], Path(folder), transport, _DEFAULT_DEPLOYMENT)
        self.casts: dict[str, Cast] = {}
        """Who answers in each run that a test started, and in its sub-agents' runs."""

        self.crashes: dict[str, bool] = {}
        """The tools whose next run crashes, and whether it does its work first."""

        self.faults: list[BaseException] = []
        self._api = api
        self._run_in_hand = ""
        self._engine = engine = self.handlers.engine
        engine.agents = lambda: {name: self._keyless(each) for name, each in self.agents.items()}
        engine.is_scripted = lambda _agent: True
        engine.worker = self._work

    def deliver(self, notice: Notice) -> None:
        self._run_in_hand = notice.run_id
        super().deliver(notice)

    def open_calls(self, run_id: str) -> list[CallView]:
        """A run's calls that have not ended, each followed by its sub-agent's."""
        run, calls = self._engine.runs.load(run_id), []
        for call in (call for call in run.state.turn if not call.has_ended):
            calls.append(call_view(self._engine, run, call))
            calls += self.open_calls(call.child_id) if call.child_id else []
        return calls

    def as_it_stands(self, call: CallView) -> CallView:
        return call_view(self._engine, self._engine.runs.load(call.run_id), self._state(call))

    def identity(self, name: str, call: CallView) -> Identity:
        """A name that the call's gates never gave is an IAM caller's."""
        people = (p for request in self._state(call).requests for p in request.policy.people)
        named = {person.name: person.identities[0] for person in people}
        return named.get(name, Identity(provider=API, subject=name))

    def token(self, call: CallView) -> str:
        """What the call's last attempt was given, to report its result with."""
        if not (attempts := self._state(call).attempts):
            raise AssertionError(f"{call.tool} has not started, so it has no result to report.")
        return str(Token.of(self._engine.runs.load(call.run_id).origin, call.id, attempts[-1]))

    def _state(self, call: CallView) -> CallState:
        return self._engine.call(self._engine.runs.load(call.run_id), call.id)

    def _keyless(self, agent: Agent) -> Agent:
        twin = copy(agent)
        twin.model = replace(
            agent.model, api=self._api or agent.model.api, api_key=lambda: "no-key"
        )
        return twin

    def _answer(self, request: Request) -> Line:
        root = origin = self._engine.runs.load(self._run_in_hand).origin
        while root.parent:
            root = self._engine.runs.load(root.parent.run_id).origin
        return self.casts[root.id].model_of(self.agents[origin.agent])(request)

    def _work(self, job: Job) -> Report:
        worker = Worker(self._engine.agents, on_fault=self._note_fault)
        if job.action != "run" or job.tool not in self.crashes:
            return worker(job)
        if self.crashes.pop(job.tool):
            worker(job)
        return Report(outcome="crashed", text="The tool raised RuntimeError.")

    def _note_fault(self, culprit: str, error: BaseException, secrets: Collection[str]) -> None:
        self.faults.append(error)
        show_fault(culprit, error, secrets)
