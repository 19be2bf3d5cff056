"""API Gateway's events (payload format 2.0) in and out, and where an error becomes a status."""

import base64
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from sayso.core import limits
from sayso.core.text import shorten
from sayso.core.validation import invalid_fields
from sayso.deployment import Deployment
from sayso.errors import BadRequest, Forbidden, NotFound, SaysoError
from sayso.http.cookies import Cookie, read_cookies
from sayso.http.routes import Route

_Model = TypeVar("_Model", bound=BaseModel)

_MOST_FIELDS = 100

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    deployment: Deployment
    method: str
    headers: Mapping[str, str]
    """With names in lower case."""

    cookies: Mapping[str, str]
    query: Mapping[str, str]
    params: Mapping[str, str]
    body: bytes
    caller: str
    """The IAM principal. Empty on a public route."""

    domain: str = ""
    """The name under which API Gateway took the request, which is always one of the API's own."""


@dataclass(frozen=True)
class Reply:
    status: int
    body: str | bytes
    content_type: str = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)
    cookies: Sequence[Cookie] = ()

    def payload(self) -> dict[str, Any]:
        """What a function returns to API Gateway."""
        body = self.body
        return {
            "statusCode": self.status,
            "headers": {
                "Content-Type": self.content_type,
                "Cache-Control": "no-store",
                "X-Content-Type-Options": "nosniff",
                **self.headers,
            },
            "cookies": [cookie.header() for cookie in self.cookies],
            "body": base64.b64encode(body).decode() if isinstance(body, bytes) else body,
            "isBase64Encoded": isinstance(body, bytes),
        }


@dataclass(frozen=True)
class App:
    deployment: Deployment
    routes: Sequence[Route]

    def resolve(self, event: Mapping[str, Any]) -> dict[str, Any]:
        method, path = event["requestContext"]["http"]["method"], _path(event)
        for route in self.routes:
            if (params := route.match(method, path)) is not None:
                return self._reply(route, params, event).payload()
        unknown = NotFound("no_such_route", "No route has that method and path.")
        return error_reply(unknown).payload()

    def _reply(self, route: Route, params: Mapping[str, str], event: Mapping[str, Any]) -> Reply:
        headers = {name.lower(): v for name, v in (event.get("headers") or {}).items()}
        # API Gateway moves the cookies into a list, and an emulator may leave them in the header.
        cookies = event.get("cookies") or headers.get("cookie", "").split(";")
        try:
            request = Request(
                deployment=self.deployment,
                caller="" if route.is_public else _caller(event),
                method=route.method,
                headers=headers,
                cookies=read_cookies(filter(None, cookies)),
                query=event.get("queryStringParameters") or {},
                params=params,
                body=_body(event),
                domain=event["requestContext"].get("domainName", ""),
            )
            return route.answer(request) if route.is_public else _json_reply(route, request)
        except SaysoError as error:
            if error.is_server_fault:
                logger.error("%s %s failed: %s", route.method, route.path, error.code)
            return error_reply(error)


def validated(model: type[_Model], value: object) -> _Model:
    # Pydantic builds an error for each unknown field, which can use up the memory.
    if isinstance(value, dict) and len(value) > _MOST_FIELDS:
        problem = f"it has {len(value):,} fields, and takes only {', '.join(model.model_fields)}."
        raise BadRequest("invalid_request", f"body: {problem}")
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise invalid_fields("invalid_request", "body", error) from None


def error_reply(error: SaysoError) -> Reply:
    body = {"error": {"code": error.code, "message": error.message}}
    return Reply(error.status, to_json(body).decode())


def _path(event: Mapping[str, Any]) -> str:
    """Without the name of the stage, which leads the path unless the stage is the default one."""
    path: str = event["rawPath"]
    stage = event["requestContext"].get("stage", "$default")
    return path if stage == "$default" else path.removeprefix(f"/{stage}")


def _caller(event: Mapping[str, Any]) -> str:
    match event["requestContext"]:
        case {"authorizer": {"iam": {"userArn": str(principal)}}} if principal:
            limits.check_size("principal", principal, limits.PRINCIPAL_BYTES)
            return principal
    raise Forbidden("no_caller", "This route needs a request signed with AWS credentials.")


def _body(event: Mapping[str, Any]) -> bytes:
    text: str = event.get("body") or ""
    body = base64.b64decode(text) if event.get("isBase64Encoded") else text.encode(errors="replace")
    limits.check_size("body", body, limits.REQUEST_BYTES)
    return body


def _json_reply(route: Route, request: Request) -> Reply:
    """Check the request against the route's models, and write out the model that it returns."""
    query, inputs = _known_query(route, request.query), {}
    if route.query:
        inputs["query"] = validated(route.query, query)
    if route.body:
        inputs["body"] = validated(route.body, _parsed(request.body))
    result = route.answer(request, **inputs)
    view, status = result if isinstance(result, tuple) else (result, next(iter(route.statuses)))
    return Reply(status, "" if view is None else view.model_dump_json())


def _known_query(route: Route, query: Mapping[str, str]) -> dict[str, str]:
    """A misspelt filter is refused, since ignoring it would answer another question."""
    known = list(route.query.model_fields) if route.query else []
    for name in query:
        if name not in known and not name.startswith("X-Amz-"):  # Those sign a URL.
            takes = ", ".join(known) or "no query"
            raise BadRequest("invalid_request", f"{shorten(name, 80)}: this route takes {takes}.")
    return {name: query[name] for name in known if query.get(name)}


def _parsed(body: bytes) -> object:
    try:
        return from_json(body.decode("utf-8-sig"), allow_inf_nan=False)
    except ValueError as error:
        raise BadRequest("invalid_json", f"body: not valid JSON: {error}") from None
