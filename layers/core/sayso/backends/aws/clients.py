"""AWS clients, made on first use, with timeouts that fit inside a request."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from threading import Lock
from typing import Any, TypeVar

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from sayso.core import limits
from sayso.errors import Unavailable

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

THREADS = limits.CALLS_PER_TURN  # So that no call waits for a thread while its lease runs out.
_TIMEOUT_STEP = 5  # Each read timeout takes a client of its own, so keep them few.
_CONFIG = Config(
    max_pool_connections=THREADS,
    # The defaults wait 60 s and try five times, which would outlast any lease.
    connect_timeout=2,
    read_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 3},
    # These spare work on every request. AWS checks the parameters in any case.
    parameter_validation=False,
    user_agent="sayso",
)
# Without these, a signed URL has a signature that S3 has retired, and a host outside the region.
_SIGNS_URLS = Config(signature_version="s3v4", s3={"addressing_style": "virtual"})


class Clients:
    def __init__(self, session: Any = None) -> None:
        # These are boto3's own clients. Importing boto3 would add only its transfer manager.
        session = session or botocore.session.get_session()
        session.register("before-sign.s3.PutObject", _send_at_once)
        session.register("before-send.lambda.Invoke", _close_afterwards)
        self._client = cache(partial(_client, session))
        self._url_signer = cache(partial(session.create_client, "s3", config=_SIGNS_URLS))
        self._lock = Lock()  # A client can be shared between threads, but a session cannot.

    def __getitem__(self, service: str) -> Any:
        with self._lock:
            return self._client(service, None)

    def s3_for_urls(self) -> Any:
        with self._lock:
            return self._url_signer()

    def without_retries(self, service: str, seconds: int) -> Any:
        """A client that sends each request once, and waits at least that long for its reply."""
        with self._lock:
            return self._client(service, -(-seconds // _TIMEOUT_STEP) * _TIMEOUT_STEP)


def in_threads(work: Callable[[_Item], _Result], items: Iterable[_Item], /) -> list[_Result]:
    items = list(items)
    if len(items) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(min(len(items), THREADS)) as threads:
        return list(threads.map(work, items))


def _client(session: Any, service: str, seconds: int | None) -> Any:
    # Keep-alive, since a quiet connection may otherwise be dropped while a long tool runs.
    once = Config(read_timeout=seconds, retries={"total_max_attempts": 1}, tcp_keepalive=True)
    return session.create_client(service, config=_CONFIG.merge(once) if seconds else _CONFIG)


def _send_at_once(**event: Any) -> None:
    """`Expect: 100-continue` would add a round trip to every write, and ours are small."""
    del event["request"].headers["Expect"]


def _close_afterwards(**event: Any) -> None:
    """Lambda drops idle connections, and an invoke on one would leave its call `unknown`."""
    event["request"].headers["Connection"] = "close"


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
