"""The tools' function, invoked synchronously and never twice for one job."""

import logging
from dataclasses import dataclass
from http import HTTPStatus

from botocore.exceptions import (
    ClientError,
    ConnectTimeoutError,
    EndpointConnectionError,
    NoCredentialsError,
)

from sayso.backends.aws.clients import Clients, error_code
from sayso.backends.aws.reports import unpack
from sayso.storage.ports import Clock
from sayso.tools.jobs import Job, Report

_SPARE_SECONDS = 2  # The worker stops itself at the deadline, and Lambda then has to say so.
_NEVER_SENT = (ConnectTimeoutError, EndpointConnectionError, NoCredentialsError)
_MAY_HAVE_RUN = ("ServiceException", "EFSIOException")
"""Of the errors that Invoke documents, the two that can come after the function has started."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LambdaWorker:
    clients: Clients
    clock: Clock
    function: str

    def __call__(self, job: Job) -> Report:
        seconds = max(0, round((job.until - self.clock.now()).total_seconds())) + _SPARE_SECONDS
        client = self.clients.without_retries("lambda", seconds)
        try:
            reply = client.invoke(FunctionName=self.function, Payload=job.model_dump_json())
            body = reply["Payload"].read()
            return _lost("its failure") if "FunctionError" in reply else unpack(body)
        except _NEVER_SENT as error:
            return _not_started(type(error).__name__)
        except ClientError as error:
            return (_not_started if _is_refusal(error) else _lost)(error_code(error))
        except Exception as error:  # Whatever else goes wrong, the job may have arrived.
            return _lost(type(error).__name__)


def _is_refusal(error: ClientError) -> bool:
    """Whether Lambda says that it did not start the function."""
    code, status = error_code(error), error.response["ResponseMetadata"]["HTTPStatusCode"]
    if type(error) is not ClientError:  # botocore has a class for each error that is documented.
        return code not in _MAY_HAVE_RUN
    # Such as a denial or a bad signature. A bare status may be a proxy's, and proves nothing.
    return status < HTTPStatus.INTERNAL_SERVER_ERROR and code.isalpha()


def _not_started(cause: str) -> Report:
    logger.warning("Lambda did not start the worker: %s", cause)
    return Report(outcome="not_started", text=f"Lambda did not start the worker ({cause}).")


def _lost(cause: str) -> Report:
    logger.error("Invoking the worker ended with %s.", cause)
    return Report(outcome="lost")
