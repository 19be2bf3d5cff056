"""A whole deployment with no threads: notices are delivered, and time passes, only on request."""

import json
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx2

from sayso.agent.agent import Agent
from sayso.agent.catalog import by_name
from sayso.backends.local.backend import local_backend
from sayso.channels.audience import provider
from sayso.client import Client
from sayso.core.identity import Identity
from sayso.core.notices import SUBSCRIPTIONS, SWEEP, WAKE, Notice
from sayso.deployment.settings import Settings
from sayso.dev.gateway import Answer, forward
from sayso.http.app import validated
from sayso.models.client import OpenAIModels
from sayso.runtime.handlers import Handlers, as_event
from sayso.schema import PRINCIPAL_HEADER, Decide
from sayso.steps.decide import decide
from sayso.steps.sweep import build_index
from sayso.testing.clock import ManualClock
from sayso.views.calls import call_view


class JsonAnswer(NamedTuple):
    status: int
    json: Any


class SteppedStack:
    def __init__(
        self,
        agents: Iterable[Agent],
        folder: Path,
        transport: httpx2.BaseTransport | None = None,
        environ: Mapping[str, str] | None = None,
    ) -> None:
        environ = {"SAYSO_PUBLIC_URL": "http://127.0.0.1", **(environ or {})}
        settings = Settings.of({**environ, "SAYSO_STATE": str(folder)})
        self.agents = by_name(agents)
        self._deploys = 0

        self.clock = ManualClock()
        self.backend = local_backend(settings, environ, self.clock)
        models = OpenAIModels(settings, self.backend.secret, transport)
        self.handlers = Handlers(
            settings,
            self.backend,
            agents=lambda: self.agents,
            models=lambda: models,
            deploy=lambda: str(self._deploys or ""),
        )
        self.published: list[Notice] = []
        self.undelivered: deque[Notice] = deque()
        self.backend.bus.subscribers += [self.published.append, self.undelivered.append]
        build_index(self.handlers.engine)

    def deploy(self, *agents: Agent) -> None:
        """Replace the agents, and run the sweep that follows a deploy."""
        self.agents = by_name(agents)
        self._deploys += 1
        self.deliver(Notice(type=SWEEP))

    def http(self, method: str, target: str, body: object = None, by: str = "local") -> JsonAnswer:
        """Make one request. The work that it sets off waits for `settle`."""
        data = b"" if body is None else json.dumps(body).encode()
        answer = forward(self.handlers, method, target, {PRINCIPAL_HEADER: by}, data)
        return JsonAnswer(answer.status, json.loads(answer.body) if answer.body else None)

    def client(self, principal: str) -> Client:
        return Client(partial(forward, self.handlers), principal=principal, tries=1)

    def approver(self, identity: Identity) -> Client:
        """A client that only decides, and can do so as someone whom mail or Slack vouches for."""
        engine, settings = self.handlers.engine, self.handlers.deployment.settings

        def channel(_method: str, _target: str, _headers: object, body: bytes) -> Answer:
            request = validated(Decide, json.loads(body))
            voter = provider(identity.provider).voter(settings, identity.subject)
            run, call, too_late = decide(engine, request, voter)
            view = call_view(engine, run, call).model_copy(update={"too_late": too_late})
            return Answer(200, {}, view.model_dump_json().encode())

        return Client(channel, tries=1)

    def deliver(self, notice: Notice) -> None:
        for function, types in SUBSCRIPTIONS.items():
            if notice.type in types:
                getattr(self.handlers, function)(as_event(notice))

    def settle(self) -> None:
        """Deliver notices until there are none."""
        while self.undelivered:
            self.deliver(self.undelivered.popleft())

    def skip(self, time: timedelta) -> None:
        """Let time pass, with each wake-up on the way firing when it is due."""
        end, bus = self.clock.time + time, self.backend.bus
        self.settle()
        while (due := bus.next_due()) and due <= end:
            self.clock.time = max(self.clock.time, due)
            for wake_up in bus.take_due(limit=1):
                self.deliver(Notice(type=WAKE, run_id=wake_up.run_id))
                bus.done(wake_up)
            self.settle()
        self.clock.time = max(self.clock.time, end)
