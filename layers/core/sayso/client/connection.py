"""JSON in and out of any route, with retries, and with refusals raised as typed errors."""

from collections.abc import Iterator, Mapping
from typing import Any, Self
from urllib.parse import quote, urlencode

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from sayso import errors
from sayso.client.transport import HttpTransport, Transport
from sayso.core import limits
from sayso.errors import BadRequest, NotFound, SaysoError, Unavailable
from sayso.schema import PRINCIPAL_HEADER, ErrorView

Query = Mapping[str, str | None]

_ERRORS: dict[int, type[SaysoError]] = {
    kind.status: kind
    for kind in (BadRequest, errors.Forbidden, NotFound, errors.Conflict, errors.TooLarge)
} | {Unavailable.status: Unavailable}
_TEMPORARY_STATUSES = (408, 429, 500, 502, 503, 504)
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.2, 5


class Connection:
    def __init__(self, to: str | Transport, *, principal: str | None = None, tries: int = 5):
        """`principal` stands in for the IAM caller. Only a local deployment heeds it."""
        self._transport = HttpTransport(to) if isinstance(to, str) else to
        self._tries = tries
        self._headers = {"content-type": "application/json"}
        if principal:
            self._headers[PRINCIPAL_HEADER] = principal

    def request(
        self, method: str, path: str, body: object = None, *, query: Query | None = None
    ) -> Any:
        """The JSON reply of any route. It may be sent again, so give a POST its `id`."""
        import tenacity

        given = {name: value for name, value in (query or {}).items() if value is not None}
        target = f"{path}?{urlencode(given, quote_via=quote)}" if given else path
        data = encode(body)
        limits.check_size("body", data, limits.REQUEST_BYTES)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Unavailable),
            stop=tenacity.stop_after_attempt(self._tries),
            wait=tenacity.wait_random_exponential(
                multiplier=2 * _SHORTEST_PAUSE_SECONDS,
                min=_SHORTEST_PAUSE_SECONDS,
                max=_LONGEST_PAUSE_SECONDS,
            ),
            reraise=True,
        )
        try:
            return retrying(self._send, method, target, data)
        except NotFound:
            if method == "DELETE" and retrying.statistics["attempt_number"] > 1:
                return None  # An earlier try deleted it, and its reply was lost.
            raise

    def pages(self, path: str, key: str, *, query: Query | None = None) -> Iterator[Any]:
        """The items under `key` of every page of a listing, fetched as they are needed."""
        cursor = None
        while True:
            page = self.request("GET", path, query={**(query or {}), "cursor": cursor})
            yield from page[key]
            if not (cursor := page["next"]):
                return

    def close(self) -> None:
        if isinstance(self._transport, HttpTransport):
            self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def _send(self, method: str, target: str, data: bytes) -> Any:
        status, _, reply = self._transport(method, target, self._headers, data)
        return _decode(status, reply)


def encode(body: object) -> bytes:
    try:
        return b"" if body is None else to_json(body)
    except PydanticSerializationError as error:
        raise BadRequest("invalid_request", f"body: cannot be written as JSON: {error}") from None


def _decode(status: int, reply: bytes) -> Any:
    if status >= 300:
        raise _refusal(status, reply)
    try:
        return from_json(reply) if reply else None
    except ValueError:
        raise SaysoError("bad_reply", "The reply is not JSON. Is the URL Sayso's?") from None


def _refusal(status: int, reply: bytes) -> SaysoError:
    kind = _ERRORS.get(status, SaysoError)
    try:
        failure = ErrorView.model_validate_json(reply).error
        return kind(failure.code, failure.message)
    except ValidationError:  # The gateway answered, and not Sayso.
        problem = f"The gateway answered {status}: {reply[:200].decode(errors='replace').strip()}"
    if kind is errors.Forbidden:
        problem += " Check that your AWS credentials are current and may call this route."
    return (Unavailable if status in _TEMPORARY_STATUSES else kind)("gateway_error", problem)
