"""Bytes to one server and back, through the openai SDK, within a time and a size."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

import httpx2
import openai

from sayso.core import limits
from sayso.errors import SetupError
from sayso.models import sizes
from sayso.models.endpoint import Server
from sayso.models.faults import fault
from sayso.models.watchdog import Watchdog
from sayso.steps.ports import ModelError

_T = TypeVar("_T")

_CONNECT_SECONDS = 10
_ERROR_BYTES = 2**20
_ESSENTIAL_HEADERS = {"Accept", "Content-Type", "User-Agent"}
_PROOF_HEADERS = ("authorization", "x-amz-security-token")


class Answer(NamedTuple):
    """A reply whose body is still to be read: as `events` if it is a stream, else as `chunks`."""

    status: int
    headers: httpx2.Headers
    chunks: Iterator[bytes]
    events: Iterator[httpx2.ServerSentEvent] | None


class _Http(httpx2.Client):
    """Unlike the SDK's own client, this one follows no redirect to another host."""

    def __init__(self, transport: httpx2.BaseTransport | None) -> None:
        super().__init__(transport=transport)
        self.watchdog = Watchdog()
        self.proofs: list[str] = []

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        proofs = (request.headers.get(name, "") for name in _PROOF_HEADERS)
        self.proofs = [proof.removeprefix("Bearer ") for proof in proofs]
        request.extensions["trace"] = self.watchdog.trace
        response = super().send(request, **options)
        return response if response.is_success else _cut_short(response)


class Connection:
    """Makes one request at a time. It is kept between them, so that its socket is too."""

    def __init__(
        self,
        server: Server,
        transport: httpx2.BaseTransport | None,
        is_default_server: bool,
        has_key: bool,
    ) -> None:
        self._server = server
        self._http = _Http(transport)
        try:
            self._client = _client(server, self._http, has_key)
        except httpx2.InvalidURL as error:
            raise SetupError("bad_setting", f"The model's base URL is wrong: {error}.") from error
        except openai.OpenAIError as error:
            raise fault("model_auth", str(error)) from error
        # The SDK takes headers from the environment, where they were set for the default server.
        ambient = (
            () if is_default_server else self._client.default_headers.keys() - _ESSENTIAL_HEADERS
        )
        self._withheld = dict.fromkeys(ambient, openai.omit)

    @property
    def secrets(self) -> list[str]:
        """What the last request proved itself with, which an error may repeat."""
        return self._http.proofs

    @contextmanager
    def post(self, path: str, body: bytes, key: str | None, seconds: float) -> Iterator[Answer]:
        """The time runs until the block ends."""
        if seconds <= 0:
            raise self._too_slow()
        with self._http.watchdog.armed(seconds):
            with self._naming_faults():
                response = self._send(path, body, key, seconds)
            with closing(response):
                events = httpx2.EventSource(response, max_event_size=limits.REPLY_BYTES)
                yield Answer(
                    response.status_code,
                    response.headers,
                    self._in_time(response.iter_bytes()),
                    self._in_time(events) if _is_stream(response) else None,
                )

    def _send(self, path: str, body: bytes, key: str | None, seconds: float) -> httpx2.Response:
        options: openai.RequestOptions = {
            "headers": {**self._withheld, "Authorization": f"Bearer {key}" if key else openai.omit},
            "timeout": httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)),
        }
        try:
            return self._client.post(
                path, cast_to=httpx2.Response, content=body, options=options, stream=True
            )
        except openai.APIStatusError as error:
            return error.response

    def _in_time(self, pieces: Iterable[_T]) -> Iterator[_T]:
        with self._naming_faults():
            for piece in pieces:
                self._check_time()
                yield piece
            self._check_time()  # A socket that was shut down can look like the end of the reply.

    def _check_time(self) -> None:
        if self._http.watchdog.has_fired:
            raise self._too_slow()

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except httpx2.SSEError as error:  # With the content type checked, only size is left.
            raise sizes.too_many_bytes() from error
        except openai.APIConnectionError as error:
            raise self._no_answer(error.__cause__ or error) from error
        except (httpx2.RequestError, OSError) as error:
            raise self._no_answer(error) from error
        except openai.OpenAIError as error:  # The request could not be signed.
            raise fault("model_auth", str(error)) from error

    def _no_answer(self, cause: BaseException) -> ModelError:
        is_slow = self._http.watchdog.has_fired or isinstance(cause, httpx2.TimeoutException)
        if is_slow and not isinstance(cause, httpx2.ConnectTimeout):
            return self._too_slow()
        problem = f"The connection to {self._server.address} failed"
        problem += f" ({type(cause).__name__}: {cause})."
        return fault("model_unavailable", problem, retryable=True)

    def _too_slow(self) -> ModelError:
        problem = f"{self._server.address} did not finish its reply within SAYSO_MODEL_TIMEOUT."
        return fault("model_timeout", problem, retryable=True)


def _client(server: Server, http: httpx2.Client, has_key: bool) -> openai.OpenAI:
    url, provider = server.origin + server.path, None
    if server.bedrock_region and not has_key:
        from openai.providers import bedrock

        provider = bedrock(base_url=url, region=server.bedrock_region)
    return openai.OpenAI(
        provider=provider,
        base_url=None if provider else url,
        api_key=None if provider else "set for each request",
        default_query=dict(parse_qsl(server.query)),
        max_retries=0,
        http_client=http,
    )


def _cut_short(error: httpx2.Response) -> httpx2.Response:
    """The same error with only the start of its body, since the SDK would read any amount."""
    with closing(error):
        body = sizes.read_past(_ERROR_BYTES, error.iter_bytes())
    headers = error.headers.copy()
    headers.pop("content-encoding", None)
    return httpx2.Response(error.status_code, headers=headers, content=body, request=error.request)


def _is_stream(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "").partition(";")[0]
    return response.is_success and kind.strip().lower() == "text/event-stream"
