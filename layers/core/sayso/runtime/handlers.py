"""Sayso's own functions. They take Lambda's events, on AWS and locally alike."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from sayso.core.identity import Voter
from sayso.core.notices import SUBSCRIPTIONS, Notice
from sayso.core.timing import Timing
from sayso.deployment import Backend, Deployment
from sayso.deployment.settings import Settings
from sayso.errors import NotFound
from sayso.steps.engine import Engine
from sayso.steps.ports import Channel, Models, Worker
from sayso.storage.runs import Observer

if TYPE_CHECKING:
    from sayso.agent.agent import Agent
    from sayso.http.app import App
    from sayso.tools.jobs import Job, Report

Event = Mapping[str, Any]


class Handlers:
    """Each handler imports what it alone needs, because imports are most of a cold start."""

    def __init__(
        self,
        settings: Settings,
        backend: Backend,
        observer: Observer = lambda _state, _commit: None,
        agents: Callable[[], Mapping[str, "Agent"]] | None = None,
        models: Callable[[], Models] | None = None,
        worker: Worker | None = None,
        deploy: Callable[[], str] | None = None,
    ) -> None:
        """Without a `worker`, here or in the back end, tools run in this process."""
        timing = Timing(
            pace=backend.pace,
            model_timeout=timedelta(seconds=settings.model_timeout),
            tool_timeout=timedelta(seconds=settings.tool_timeout),
            announces_early=backend.announces_early,
        )
        self.engine = Engine(
            store=backend.store,
            bus=backend.bus,
            clock=backend.clock,
            timing=timing,
            agents=agents or cache(self._load_agents),
            models=models or cache(self._connect_models),
            channels=self._open_channels,
            worker=worker or backend.worker or self._work_here,
            observer=observer,
            is_listed=self._is_listed,
            is_scripted=self._is_scripted,
            in_parallel=backend.in_parallel,
            versions=backend.versions,
            signed_url=backend.signed_url,
            deploy=lambda: (deploy() if deploy else settings.deploy) + settings.roster,
            roster=settings.roster,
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
            worker = self.deployment.backend.auto_worker
            self._each(event, lambda n: advance(self.engine, n.run_id, n.seq, worker))
            return None

        from sayso.views.runs import run_view
        from sayso.web.direct import run_id_for

        run = advance(self.engine, run_id_for(self.deployment, event))
        return run_view(self.engine, run).model_dump(mode="json")

    def execute(self, event: Event) -> None:
        self._each(event, self._execute)

    def notify(self, event: Event) -> None:
        self._each(event, self._notify)

    def wake(self, event: Event) -> None:
        self._each(event, self._wake)

    def _wake(self, notice: Notice) -> None:
        from sayso.steps.sweep import sweep
        from sayso.steps.wake import wake

        if notice.run_id:
            wake(self.engine, notice.run_id, may_be_new=notice.seq is not None)
        else:
            sweep(self.engine, self.deployment.settings.retention)

    def _notify(self, notice: Notice) -> None:
        if notice.link:
            from sayso.web.signin.mailed import send_link

            send_link(self.deployment, notice.link)
        else:
            from sayso.steps.notify import notify

            notify(self.engine, notice.run_id)

    def _execute(self, notice: Notice) -> None:
        if notice.type == "run.chores":
            from sayso.steps.chores import do_chores

            do_chores(self.engine, notice.run_id, notice.call_id, notice.seq)
        else:
            from sayso.steps.execute import execute

            execute(self.engine, notice.run_id, notice.call_id or "", notice.seq)

    def _each(self, event: Event, step: Callable[[Notice], object]) -> None:
        """Any type will do, since a filter that a deploy has changed can lag by 15 minutes."""
        for notice in _notices(event):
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

    def _work_here(self, job: "Job") -> "Report":
        from sayso.agent.worker import Worker, show_fault

        return Worker(self.engine.agents, on_fault=show_fault)(job)

    def _is_listed(self, voter: Voter) -> bool:
        from sayso.channels.audience import is_listed

        return is_listed(self.deployment.settings, voter)

    def _is_scripted(self, agent: "Agent") -> bool:
        from sayso.models.endpoint import is_scripted

        return is_scripted(agent, self.deployment.settings)

    def _open_channels(self) -> Sequence[Channel]:
        from sayso.channels import configured

        return configured(self.deployment)


def as_event(notice: Notice) -> dict[str, Any]:
    """A notice as Lambda delivers it: a wake-up from SQS, and any other from SNS."""
    body = notice.to_json()
    return {
        "Records": [
            {"body": body} if notice.type in SUBSCRIPTIONS["wake"] else {"Sns": {"Message": body}}
        ]
    }


def _notices(event: Event) -> Iterator[Notice]:
    for record in event["Records"]:
        yield Notice(**json.loads(record["Sns"]["Message"] if "Sns" in record else record["body"]))
