"""The AWS back end, from the variables that the template sets."""

from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from sayso.backends.aws.bus import AwsBus
from sayso.backends.aws.clients import Clients, in_threads
from sayso.backends.aws.secrets import Secrets
from sayso.backends.aws.store import S3Store
from sayso.backends.clock import SystemClock
from sayso.deployment import Backend, Mailer
from sayso.deployment.settings import Settings
from sayso.errors import SetupError
from sayso.storage.ports import Clock

if TYPE_CHECKING:
    from sayso.tools.jobs import Job, Report

# Scheduler's precision. It also outlasts any HTTP request, so a new run is stored within it.
PACE = timedelta(minutes=1)
# Past 10, SNS suspends the subscription. Slow requests can bunch two seconds' mails into one.
_SNS_MAILS_PER_SECOND = 4
_SECONDS_TO_WORK = 840  # Of the 900 that Lambda allows one invocation.


def aws_backend(
    settings: Settings,
    environ: Mapping[str, str],
    clients: Clients | None = None,
    clock: Clock | None = None,
) -> Backend:
    def required(name: str) -> str:
        if not environ.get(name):
            raise SetupError("bad_setting", f"{name} is not set. The template sets it.")
        return environ[name]

    clients, clock = clients or Clients(), clock or SystemClock()
    bus = AwsBus(
        clients,
        clock,
        topic_arn=required("SAYSO_TOPIC_ARN"),
        schedule_group=required("SAYSO_SCHEDULE_GROUP"),
        wake_queue_arn=required("SAYSO_WAKE_QUEUE_ARN"),
        wake_queue_url=required("SAYSO_WAKE_QUEUE_URL"),
        scheduler_role_arn=required("SAYSO_SCHEDULER_ROLE_ARN"),
    )

    def invoke(variable: str, job: "Job") -> "Report":
        from sayso.backends.aws.worker import LambdaWorker  # Most invocations never need it.

        return LambdaWorker(clients, clock, required(variable))(job)

    def mailer() -> Mailer:
        from sayso.backends.aws.mail import aws_mailer

        return aws_mailer(clients, settings, environ)

    has_time_for_tools = settings.model_timeout + settings.tool_timeout <= _SECONDS_TO_WORK
    store = S3Store(clients, required("SAYSO_BUCKET"))
    return Backend(
        store=store,
        versions=store,
        signed_url=store.signed_url,
        bus=bus,
        clock=clock,
        pace=PACE,
        secret=Secrets(clients, environ).get,
        mailer=mailer,
        worker=partial(invoke, "SAYSO_WORKER_ARN"),
        auto_worker=partial(invoke, "SAYSO_AUTO_WORKER_ARN") if has_time_for_tools else None,
        announces_early=True,
        in_parallel=in_threads,
        mails_per_second=None if settings.sender_email else _SNS_MAILS_PER_SECOND,
    )
