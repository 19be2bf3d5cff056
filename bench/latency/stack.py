"""One warm container of each function, joined by the delayed AWS."""

import json
from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from random import Random
from typing import Any

import botocore.session

from bench import slack_click
from bench.latency import agents
from bench.latency.aws import Aws
from sayso.agent.worker import Worker
from sayso.backends.aws.backend import aws_backend
from sayso.backends.aws.clients import Clients
from sayso.backends.aws.reports import pack
from sayso.core.notices import SUBSCRIPTIONS, Notice
from sayso.deployment.settings import Settings
from sayso.dev.gateway import http_event
from sayso.runtime.handlers import Handlers, as_event
from sayso.steps.sweep import build_index
from sayso.storage import keys
from sayso.storage.heads import Run
from sayso.storage.ports import Stored
from sayso.tools.jobs import Job
from sayso.web.signin.sessions import start_session

CALLER = "arn:aws:iam::123456789012:user/app"
SOON, LATER = timedelta(seconds=5), timedelta(minutes=5)

_PERSON = "ann@example.com"
_RESOURCES = (
    "SAYSO_BUCKET",
    "SAYSO_TOPIC_ARN",
    "SAYSO_SCHEDULE_GROUP",
    "SAYSO_SCHEDULER_ROLE_ARN",
    "SAYSO_WAKE_QUEUE_ARN",
    "SAYSO_WAKE_QUEUE_URL",
    "SAYSO_WORKER_ARN",
    "SAYSO_AUTO_WORKER_ARN",
    "SAYSO_LINK_KEY_ARN",
    "SLACK_BOT_TOKEN_ARN",
)


class Stack:
    def __init__(self, clock, slack_url: str) -> None:
        self.clock = clock
        self.aws = Aws(clock, self._deliver, self._invoke)
        self.times: dict[str, list[datetime]] = defaultdict(list)
        self.losing: str | None = None
        """The next notice of this type is lost."""

        self._headers: dict[str, str] = {}
        self._agents = {"shop": agents.shop(self.note)}
        session = botocore.session.get_session()
        session.set_credentials("dummy", "dummy")
        session.set_config_variable("region", "us-east-1")
        session.set_config_variable(
            "request_checksum_calculation", "when_required"
        )  # Plain bodies.
        session.register("before-send", self.aws.answer)  # So nothing leaves the process.
        self._clients = Clients(session)
        self._environ = dict.fromkeys(_RESOURCES, "bench") | {
            "SAYSO_OPERATOR_EMAILS": _PERSON,
            "SAYSO_PUBLIC_URL": slack_url,
            "SAYSO_SLACK_API_URL": f"{slack_url}/slack/",
            "SAYSO_SLACK_CHANNEL": slack_click.CHANNEL,
            "SAYSO_SLACK_APPROVERS": slack_click.APPROVER,
        }
        self.functions = {name: self._start(name) for name in ("api", "approve", *SUBSCRIPTIONS)}
        self.play(partial(build_index, self.functions["wake"].engine))

    def note(self, what: str) -> None:
        self.times[what].append(self.clock.now())

    def play(self, action, within: timedelta = SOON) -> None:
        self.clock.after(timedelta(0), action)
        self.clock.run(within)

    def http(self, method: str, target: str, body: object = None, within: timedelta = SOON) -> Any:
        """Make a request, and let all happen that it sets off within that time."""
        function = "approve" if target.startswith(("/decisions", "/inbox")) else "api"
        event = http_event(method, target, self._headers, json.dumps(body).encode(), CALLER)
        responses = []

        def request() -> None:
            self.note("request")
            responses.append(getattr(self.functions[function], function)(event))
            self.note("response")

        self.times.clear()
        self.play(request, within)
        assert responses[0]["statusCode"] < 300, responses
        return None if target.startswith("/inbox") else json.loads(responses[0]["body"])

    def sign_in(self) -> None:
        """Only now is this person an approver, so that no other scenario sends mail."""
        self._environ["SAYSO_APPROVER_EMAILS"] = _PERSON
        approve = self.functions["approve"] = self._start("approve")
        cookie = start_session(approve.deployment, _PERSON)
        self._headers = {"cookie": f"{cookie.name}={cookie.value}"}

    def run(self, id: str) -> Run:
        """As it is stored now, with no request made."""
        stored = Stored(*self.aws.objects[keys.head(id)])
        return self.functions["api"].engine.runs.heads.read(id, stored)

    def _start(self, function: str) -> Handlers:
        settings = Settings.of(self._environ)
        backend = aws_backend(settings, self._environ, self._clients, self.clock)
        backend = replace(backend, in_parallel=self.clock.in_parallel)
        handlers = Handlers(settings, backend, agents=lambda: self._agents)
        handlers.engine.random = Random(function)
        return handlers

    def _deliver(self, text: str) -> None:
        notice = Notice.model_validate_json(text)
        if notice.type == self.losing:
            self.losing = None
            self.note("loss")
            return
        for function, types in SUBSCRIPTIONS.items():
            if notice.type in types:
                self.note(function)
                getattr(self.functions[function], function)(as_event(notice))

    def _invoke(self, _function: str, event: Any) -> Any:
        return pack(Worker(lambda: self._agents)(Job.model_validate(event)))
