"""API Gateway's part on one machine: a request becomes an event for the function that owns it."""

import base64
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from sayso.runtime.handlers import Handlers
from sayso.schema import PRINCIPAL_HEADER
from sayso.web import approve


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def http_event(
    method: str, target: str, headers: Mapping[str, str], body: bytes, caller: str | None
) -> dict[str, Any]:
    """An event in payload format 2.0. `target` is the path with its query."""
    path, _, query = target.partition("?")
    context: dict[str, Any] = {"stage": "$default", "http": {"method": method, "path": path}}
    if caller:
        context["authorizer"] = {"iam": {"userArn": caller}}
    return {
        "version": "2.0",
        "rawPath": path,
        "rawQueryString": query,
        "queryStringParameters": dict(parse_qsl(query)),
        "headers": {name.lower(): value for name, value in headers.items()},
        "requestContext": context,
        "body": base64.b64encode(body).decode(),
        "isBase64Encoded": True,
    }


def forward(
    handlers: Handlers, method: str, target: str, headers: Mapping[str, str], body: bytes
) -> Answer:
    principals = (value for name, value in headers.items() if name.lower() == PRINCIPAL_HEADER)
    event = http_event(method, target, headers, body, next(principals, "").strip() or "local")
    is_approve = any(_root(route.path) == _root(event["rawPath"]) for route in approve.ROUTES)
    response = (handlers.approve if is_approve else handlers.api)(event)
    return Answer(response["statusCode"], response["headers"], (response["body"] or "").encode())


def _root(path: str) -> str:
    return path.lstrip("/").partition("/")[0]
