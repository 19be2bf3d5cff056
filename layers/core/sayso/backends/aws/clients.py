"""AWS clients, made on first use, with timeouts that fit inside a request."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from sayso.errors import Unavailable

_CONFIG = Config(
    # The defaults wait 60 s and try five times, which would outlast any claim.
    connect_timeout=2,
    read_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 3},
    # These spare work on every request. AWS checks the parameters in any case.
    parameter_validation=False,
    user_agent="sayso",
)


class Clients:
    def __init__(self) -> None:
        # These are boto3's own clients. Importing boto3 would add only its transfer manager.
        session = botocore.session.get_session()
        session.register("before-sign.s3.PutObject", _send_at_once)
        self._client = cache(lambda service: session.create_client(service, config=_CONFIG))

    def __getitem__(self, service: str) -> Any:
        return self._client(service)


def _send_at_once(**event: Any) -> None:
    """`Expect: 100-continue` would add a round trip to every write, and ours are small."""
    del event["request"].headers["Expect"]


def error_code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


@contextmanager
def reaching(service: str) -> Iterator[None]:
    """Every AWS error counts as temporary. Even a denial ends when somebody mends the role."""
    try:
        yield
    except ClientError as error:
        problem = f"{service} answered {error.operation_name} with {error_code(error)}."
        raise Unavailable("aws_error", problem) from error
    except BotoCoreError as error:
        raise Unavailable("aws_error", f"{service}: {type(error).__name__}.") from error
