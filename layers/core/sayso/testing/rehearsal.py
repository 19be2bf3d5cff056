"""One conversation with one agent, with a script for the model and the test for the people."""

import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from sayso.agent.agent import Agent
from sayso.agent.gate import Approver
from sayso.agent.model import Api
from sayso.core.calls.policy import Choice
from sayso.core.identity import Identity
from sayso.core.state import Status
from sayso.core.values import Arguments, Message
from sayso.models.script import Line, Request, Script, as_json
from sayso.models.scripted import scripted_transport
from sayso.schema import AuditEntry, CallView, FailureView, RunView
from sayso.testing.model import ScriptedModel, ScriptError
from sayso.testing.stack import SteppedStack
from sayso.tools.python import Function, name_of
from sayso.tools.tool import Call
from sayso.views.calls import call_view

__tracebackhide__ = True  # So pytest points at the line of the test.

Who = Approver | str

_DEFAULT_DEPLOYMENT = {"SAYSO_MODEL_API": "responses"}


class Rehearsal:
    """Each step returns once the run is at rest: ended, or waiting for a person or for time.

    Args:
        lines: What the model says, in turn. Without any, the agent's own `script` answers.
        api: The API to speak. Without it, the agent's own, or else Responses, as on OpenAI.
    """

    def __init__(self, agent: Agent, *lines: Line | Script, api: Api | None = None) -> None:
        self._agent = copy(agent)
        self._agent.tools = dict(agent.tools)
        self._agent.model = replace(
            agent.model, api=api or agent.model.api, api_key=lambda: "no-key"
        )
        self._model = ScriptedModel(lines or ([agent.script] if agent.script else []))
        folder = tempfile.mkdtemp(prefix="sayso-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        transport = scripted_transport(self._model)
        self._stack = SteppedStack([self._agent], Path(folder), transport, _DEFAULT_DEPLOYMENT)
        self._client = self._stack.client("app")
        self._run_id: str | None = None

    def send(self, message: str | None = None, **start: Any) -> "Rehearsal":
        """Write as the user. The first message may bring `requester`, `context` or `messages`."""
        if self._run_id:
            self._client.send(self._run_id, message or "", **start)
        else:
            self._run_id = self._client.start(self._agent.name, message, **start).id
        self._settle()
        return self

    def approve(
        self,
        call: CallView | None = None,
        *,
        by: Who = "approver",
        reason: str | None = None,
        clicks: int = 1,
    ) -> CallView:
        """Like each decision, this is for `call`, or else for the one call that waits."""
        return self._decide(call, by, "approve", clicks, reason=reason)

    def reject(
        self, call: CallView | None = None, *, by: Who = "approver", reason: str | None = None
    ) -> CallView:
        return self._decide(call, by, "reject", reason=reason)

    def edit(
        self, arguments: Mapping[str, object], call: CallView | None = None, *, by: Who = "approver"
    ) -> CallView:
        """Approve with these arguments changed, and the others as they are."""
        call = call or self._only_waiting()
        return self._decide(call, by, "edit", arguments=call.arguments | as_json(arguments))

    def respond(
        self, result: object, call: CallView | None = None, *, by: Who = "approver"
    ) -> CallView:
        """Give the call's result without running the tool."""
        return self._decide(call, by, "respond", result=result)

    def retry(self, call: CallView | None = None, *, by: Who = "approver") -> CallView:
        """Run a call whose outcome is unknown once more."""
        return self._decide(call, by, "retry")

    def cancel(self) -> None:
        self._client.cancel(self._id)
        self._settle()

    def resume(self) -> None:
        self._client.resume(self._id)
        self._settle()

    def skip(self, **time: float) -> None:
        """Move the clock by a `timedelta`'s keywords, with each reminder and expiry on the way."""
        self._settle(timedelta(**time))

    def crash(self, tool: Function | str, *, after_effect: bool = True) -> None:
        """Make the tool's next run crash, after it has done its work or before."""
        healthy = self._agent.tool(tool if isinstance(tool, str) else name_of(tool))
        tools = self._agent.tools

        def crashing(arguments: Arguments, call: Call) -> None:
            tools[healthy.name] = healthy
            if after_effect:
                healthy.run(arguments, call)
            raise RuntimeError("The test crashed this tool.")

        tools[healthy.name] = copy(healthy)
        vars(tools[healthy.name])["run"] = crashing

    @property
    def view(self) -> RunView:
        """The run as the API gives it."""
        return self._client.get(self._id)

    @property
    def status(self) -> Status:
        return self.view.status

    @property
    def answer(self) -> JsonValue:
        return self.view.answer

    @property
    def error(self) -> FailureView | None:
        return self.view.error

    @property
    def calls(self) -> list[CallView]:
        """Those since the last user message."""
        return self.view.calls

    @property
    def waiting(self) -> list[CallView]:
        """The calls that wait on a person."""
        return list(self._client.waiting_calls())

    @property
    def messages(self) -> list[Message]:
        return list(self._client.messages(self._id))

    @property
    def audit(self) -> list[AuditEntry]:
        return list(self._client.audit(self._id))

    @property
    def requests(self) -> Sequence[Request]:
        """Every request that the model got."""
        return self._model.requests

    def __repr__(self) -> str:
        return f"<Rehearsal of {self._agent.name}: {self._summary()}>"

    def _decide(
        self, call: CallView | None, by: Who, choice: Choice, clicks: int = 1, **details: Any
    ) -> CallView:
        call, engine = call or self._only_waiting(), self._stack.handlers.engine
        approver = self._stack.approver(self._actor(by, call))
        for _ in range(clicks):
            approver.decide(call, choice, **details)
        self._settle()
        run = engine.runs.load(call.run_id)
        return call_view(engine, run, engine.call(run, call.id))

    def _actor(self, who: Who, call: CallView) -> Identity:
        """A name that the call's gates never gave is an IAM caller's."""
        if isinstance(who, Approver):
            return who.person.identities[0]
        engine = self._stack.handlers.engine
        askings = engine.call(engine.runs.load(call.run_id), call.id).requests
        actors = {
            person.name: person.identities[0]
            for asking in askings
            for person in asking.policy.people
        }
        return actors.get(who, Identity(provider="api", subject=who))

    def _only_waiting(self) -> CallView:
        waiting = self.waiting
        if not waiting:
            raise AssertionError(f"No call waits for a person. The run is {self._summary()}.")
        if len(waiting) > 1:
            tools = ", ".join(call.tool for call in waiting)
            raise AssertionError(f"{len(waiting)} calls wait ({tools}). Pass one of `.waiting`.")
        return waiting[0]

    def _settle(self, time: timedelta = timedelta(0)) -> None:
        try:
            self._stack.skip(time)
        except ScriptError as error:  # The frames in between would only bury the message.
            raise error.with_traceback(None) from None

    def _summary(self) -> str:
        if not self._run_id:
            return "not started"
        run = self.view
        calls = [f"{call.tool} is {call.status}, result {call.result!r:.200}" for call in run.calls]
        return "; ".join([run.status, *([run.error.message] if run.error else []), *calls])

    @property
    def _id(self) -> str:
        if not self._run_id:
            raise AssertionError("There is no run yet. Start it with `send`.")
        return self._run_id
