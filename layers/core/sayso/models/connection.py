"""Bytes to one server and back, through the openai SDK, within a time and a size."""

import time
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple
from urllib.parse import parse_qsl

import httpx2
import openai

from sayso.core import limits
from sayso.errors import SetupError
from sayso.models.endpoint import Server
from sayso.models.faults import fault
from sayso.steps.ports import ModelError

_BRIEF_SECONDS = 10  # For connecting, and for reading an error.
_ESSENTIAL_HEADERS = {"Accept", "Content-Type", "User-Agent"}
_PROOF_HEADERS = ("authorization", "x-amz-security-token")


class Answer(NamedTuple):
    status: int
    headers: httpx2.Headers
    body: bytes
    secrets: list[str]
    """What the request proved itself with, which an error may repeat."""


@dataclass
class _Refused(Exception):
    answer: Answer


class Connection:
    """Kept across requests, so that its sockets are too."""

    def __init__(
        self, server: Server, transport: httpx2.BaseTransport | None, is_home: bool, has_key: bool
    ) -> None:
        self._server = server
        try:
            self._client = _client(server, transport, has_key)
        except httpx2.InvalidURL as error:
            raise SetupError("bad_setting", f"The model's base URL is wrong: {error}.") from error
        except openai.OpenAIError as error:
            raise fault("model_auth", str(error)) from error
        # The SDK takes headers from the environment, where they were set for the home server.
        ambient = () if is_home else self._client.default_headers.keys() - _ESSENTIAL_HEADERS
        self._withheld = dict.fromkeys(ambient, openai.omit)

    def post(self, path: str, body: bytes, key: str | None, timeout: timedelta) -> Answer:
        seconds = timeout.total_seconds()
        deadline = time.monotonic() + seconds
        options: openai.RequestOptions = {
            "headers": {**self._withheld, "Authorization": f"Bearer {key}" if key else openai.omit},
            "timeout": httpx2.Timeout(seconds, connect=min(seconds, _BRIEF_SECONDS)),
        }
        try:
            response = self._client.post(
                path, cast_to=httpx2.Response, content=body, options=options, stream=True
            )
            return _answer(response, deadline)
        except _Refused as refusal:
            return refusal.answer
        except openai.APIConnectionError as error:
            raise self._no_answer(error.__cause__ or error, seconds) from error
        except (httpx2.RequestError, OSError) as error:
            raise self._no_answer(error, seconds) from error
        except openai.OpenAIError as error:  # The request could not be signed.
            raise fault("model_auth", str(error)) from error

    def _no_answer(self, cause: BaseException, seconds: float) -> ModelError:
        address = self._server.address
        is_slow = isinstance(cause, httpx2.TimeoutException | TimeoutError)
        if is_slow and not isinstance(cause, httpx2.ConnectTimeout):
            problem = f"{address} did not finish its reply within {seconds:.3g} seconds."
            return fault("model_timeout", problem, retryable=True)
        problem = f"The connection to {address} failed ({type(cause).__name__}: {cause})."
        return fault("model_unavailable", problem, retryable=True)


def _client(server: Server, transport: httpx2.BaseTransport | None, has_key: bool) -> openai.OpenAI:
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
        # Unlike the SDK's own, this client follows no redirect to another host.
        http_client=httpx2.Client(transport=transport, event_hooks={"response": [_catch_refusal]}),
    )


def _catch_refusal(response: httpx2.Response) -> None:
    """The SDK would read an error of any size, and then hide which secrets it might repeat."""
    if not response.is_success:
        raise _Refused(_answer(response, time.monotonic() + _BRIEF_SECONDS))


def _read(response: httpx2.Response, deadline: float) -> bytes:
    """A timeout bounds only each silence, and busy servers send blank lines to prevent one."""
    body = bytearray()
    try:
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > limits.REPLY_BYTES:
                problem = f"The model's reply is over the limit of {limits.REPLY_BYTES:,} bytes."
                raise fault("reply_too_large", problem)
            if time.monotonic() > deadline:
                raise TimeoutError
    finally:
        response.close()
    return bytes(body)


def _answer(response: httpx2.Response, deadline: float) -> Answer:
    proofs = (response.request.headers.get(name, "") for name in _PROOF_HEADERS)
    secrets = [proof.removeprefix("Bearer ") for proof in proofs]
    return Answer(response.status_code, response.headers, _read(response, deadline), secrets)
