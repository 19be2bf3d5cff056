"""The tools' function, invoked synchronously and never twice for one job."""

import logging
from dataclasses import dataclass

from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    ConnectTimeoutError,
    EndpointConnectionError,
    NoCredentialsError,
)

from sayso.backends.aws.clients import Clients, error_code
from sayso.storage.ports import Clock
from sayso.tools.jobs import Job, Report

_SERVER_ERROR = 500
_SPARE_SECONDS = 2  # The worker stops itself at the deadline, and Lambda then has to say so.
_NEVER_SENT = (ConnectTimeoutError, EndpointConnectionError, NoCredentialsError)
_REFUSED_WITH_5XX = ("EC2", "ENI", "KMS", "Subnet", "InvalidSecurityGroup", "InvalidSubnet")
"""How the codes begin with which Lambda says that it could not set the function up."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LambdaWorker:
    clients: Clients
    clock: Clock
    function: str

    def __call__(self, job: Job) -> Report:
        seconds = max(0, round((job.until - self.clock.now()).total_seconds())) + _SPARE_SECONDS
        try:
            client = self.clients.without_retries("lambda", seconds)
            reply = client.invoke(FunctionName=self.function, Payload=job.model_dump_json())
            body = reply["Payload"].read()
        except _NEVER_SENT as error:
            return _not_started(type(error).__name__)
        except ClientError as error:
            code, status = error_code(error), error.response["ResponseMetadata"]["HTTPStatusCode"]
            is_refusal = status < _SERVER_ERROR or code.startswith(_REFUSED_WITH_5XX)
            return _not_started(code) if is_refusal else _lost(code)
        except BotoCoreError as error:
            return _lost(type(error).__name__)
        try:
            return (
                _lost("an error") if "FunctionError" in reply else Report.model_validate_json(body)
            )
        except ValueError:
            return _lost("a reply that is no report")


def _not_started(cause: str) -> Report:
    logger.warning("Lambda did not start the worker: %s", cause)
    return Report(outcome="not_started", text=f"Lambda did not start the worker ({cause}).")


def _lost(cause: str) -> Report:
    logger.error("Invoking the worker ended with %s.", cause)
    return Report(outcome="lost")
