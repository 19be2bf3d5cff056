"""The six functions of a deployment. They take Lambda's events, on AWS and locally alike."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from sayso.core.notices import WAKE, Notice
from sayso.core.timing import Timing
from sayso.deployment import Backend, Deployment
from sayso.deployment.settings import Settings
from sayso.errors import NotFound
from sayso.steps.engine import Engine
from sayso.steps.ports import Channel, Models
from sayso.storage.runs import Observer

if TYPE_CHECKING:
    from sayso.agent.agent import Agent
    from sayso.http.app import App

Event = Mapping[str, Any]

SUBSCRIPTIONS = {
    "advance": ("run.ready",),
    "worker": ("call.approved", "call.proposed"),
    "notify": ("call.pending", "call.updated"),
    "wake": (WAKE,),
}
"""The notices that wake each function. The template's filters say the same."""


class Handlers:
    """Each handler imports what it alone needs, because imports are most of a cold start."""

    def __init__(
        self,
        settings: Settings,
        backend: Backend,
        observer: Observer = lambda _state, _commit: None,
        agents: Callable[[], Mapping[str, "Agent"]] | None = None,
        models: Callable[[], Models] | None = None,
    ) -> None:
        timing = Timing(
            pace=backend.pace,
            model_timeout=timedelta(seconds=settings.model_timeout),
            tool_timeout=timedelta(seconds=settings.tool_timeout),
        )
        self.engine = Engine(
            store=backend.store,
            bus=backend.bus,
            clock=backend.clock,
            timing=timing,
            agents=agents or cache(self._load_agents),
            models=models or cache(self._connect_models),
            channels=self._open_channels,
            observer=observer,
        )
        self.deployment = Deployment(settings, backend, self.engine)

    def api(self, event: Event) -> dict[str, Any]:
        return self._api.resolve(event)

    def approve(self, event: Event) -> dict[str, Any]:
        return self._approve.resolve(event)

    def advance(self, event: Event) -> dict[str, Any] | None:
        """Invoked directly, it takes a `run_id` or the body of `POST /runs`, and returns a Run."""
        from sayso.steps.advance import advance

        if "Records" in event:
            self._each(event, "advance", lambda notice: advance(self.engine, notice.run_id))
            return None

        from sayso.views.runs import run_view
        from sayso.web.direct import run_id_for

        run = advance(self.engine, run_id_for(self.deployment, event))
        return run_view(self.engine, run).model_dump(mode="json")

    def worker(self, event: Event) -> None:
        from sayso.steps.execute import execute

        self._each(event, "worker", lambda n: execute(self.engine, n.run_id, n.call_id or ""))

    def notify(self, event: Event) -> None:
        from sayso.steps.notify import announce

        self._each(event, "notify", lambda notice: announce(self.engine, notice.run_id))

    def wake(self, event: Event) -> None:
        from sayso.steps.wake import wake

        self._each(event, "wake", lambda notice: wake(self.engine, notice.run_id))

    def _each(self, event: Event, function: str, step: Callable[[Notice], object]) -> None:
        for notice in _notices(event):
            if notice.type in SUBSCRIPTIONS[function]:
                with suppress(NotFound):  # The run was deleted, and a late notice does nothing.
                    step(notice)

    @cached_property
    def _api(self) -> "App":
        from sayso.http.app import App
        from sayso.web import api

        return App(self.deployment, api.ROUTES)

    @cached_property
    def _approve(self) -> "App":
        from sayso.http.app import App
        from sayso.web import approve

        return App(self.deployment, approve.ROUTES)

    def _load_agents(self) -> Mapping[str, "Agent"]:
        from sayso.agent.catalog import load_agents

        return load_agents(self.deployment.settings.agents)

    def _connect_models(self) -> Models:
        from sayso.models.client import OpenAIModels

        return OpenAIModels(self.deployment.settings, self.deployment.backend.secret)

    def _open_channels(self) -> Sequence[Channel]:
        from sayso.channels import configured

        return configured(self.deployment)


def as_event(notice: Notice) -> dict[str, Any]:
    """A notice as Lambda delivers it: a wake-up from SQS, and any other from SNS."""
    body = notice.to_json()
    return {"Records": [{"body": body} if notice.type == WAKE else {"Sns": {"Message": body}}]}


def _notices(event: Event) -> Iterator[Notice]:
    for record in event["Records"]:
        yield Notice(**json.loads(record["Sns"]["Message"] if "Sns" in record else record["body"]))
