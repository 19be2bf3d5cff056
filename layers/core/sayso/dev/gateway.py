"""API Gateway's part on one machine: a request becomes an event for the function that owns it."""

import base64
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl

from sayso.http.routes import Route
from sayso.runtime.handlers import Handlers
from sayso.schema import PRINCIPAL_HEADER
from sayso.web import approve

LOCAL_PRINCIPAL = "local"


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, Any]
    """`Set-Cookie` is a list, since each cookie needs a header of its own."""

    body: bytes

    @classmethod
    def of(cls, payload: Mapping[str, Any]) -> Self:
        """From what a function returned."""
        cookies = {"Set-Cookie": payload["cookies"]} if payload["cookies"] else {}
        text = payload["body"]
        body = base64.b64decode(text) if payload["isBase64Encoded"] else text.encode()
        return cls(payload["statusCode"], payload["headers"] | cookies, body)


def http_event(
    method: str, target: str, headers: Mapping[str, str], body: bytes, caller: str | None
) -> dict[str, Any]:
    """An event in payload format 2.0. `target` is the path with its query."""
    path, _, query = target.partition("?")
    context: dict[str, Any] = {"stage": "$default", "http": {"method": method, "path": path}}
    if caller:
        context["authorizer"] = {"iam": {"userArn": caller}}
    headers = {name.lower(): value for name, value in headers.items()}
    cookies = [pair.strip() for pair in headers.pop("cookie", "").split(";") if pair.strip()]
    return {
        "version": "2.0",
        "rawPath": path,
        "rawQueryString": query,
        "queryStringParameters": dict(parse_qsl(query)),
        "headers": headers,
        "cookies": cookies,
        "requestContext": context,
        "body": base64.b64encode(body).decode(),
        "isBase64Encoded": True,
    }


def forward(
    handlers: Handlers, method: str, target: str, headers: Mapping[str, str], body: bytes
) -> Answer:
    principals = (value for name, value in headers.items() if name.lower() == PRINCIPAL_HEADER)
    caller = next(principals, "").strip() or LOCAL_PRINCIPAL
    event = http_event(method, target, headers, body, caller)
    function = handlers.approve if is_for(approve.ROUTES, method, target) else handlers.api
    return Answer.of(function(event))


def is_for(routes: Iterable[Route], method: str, target: str) -> bool:
    return any(route.match(method, target.partition("?")[0]) is not None for route in routes)
