"""API Gateway's events in and out, and the one place where an error becomes a status."""

import base64
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from sayso.core import limits
from sayso.core.text import shorten
from sayso.core.validation import invalid_fields
from sayso.deployment import Deployment
from sayso.errors import BadRequest, Forbidden, NotFound, SaysoError

_Body = TypeVar("_Body", bound=BaseModel)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    deployment: Deployment
    method: str
    headers: Mapping[str, str]
    """With names in lower case."""

    query: Mapping[str, str]
    params: Mapping[str, str]
    body: bytes
    caller: str
    """The IAM principal. Empty on a public route."""

    def json(self, shape: type[_Body]) -> _Body:
        try:
            value = from_json(self.body.decode("utf-8-sig"), allow_inf_nan=False)
        except ValueError as error:
            raise BadRequest("invalid_json", f"body: not valid JSON: {error}") from None
        return validated(shape, value)


@dataclass(frozen=True)
class Reply:
    status: int
    body: str
    content_type: str = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    """With parameters in braces, as API Gateway and OpenAPI write them."""

    answer: Callable[[Request], Reply]
    query: tuple[str, ...] = ()
    is_public: bool = False
    """Reached without IAM auth, so it has to make its own checks."""


class App:
    def __init__(self, deployment: Deployment, routes: Sequence[Route]) -> None:
        self._deployment = deployment
        self._routes = routes
        self._idle: list[APIGatewayHttpResolver] = []

    def resolve(self, event: Mapping[str, Any]) -> dict[str, Any]:
        # Powertools keeps the event on the resolver's class. Locally requests overlap, so each
        # takes a resolver to itself and shadows that with its own event.
        try:
            resolver = self._idle.pop()
        except IndexError:
            resolver = self._new_resolver()
        resolver.current_event = APIGatewayProxyEventV2(dict(event))
        response = resolver.resolve(event, cast(Any, None))
        self._idle.append(resolver)
        return response

    def _new_resolver(self) -> APIGatewayHttpResolver:
        resolver = APIGatewayHttpResolver(debug=False)
        for route in self._routes:
            rule = route.path.replace("{", "<").replace("}", ">")
            resolver.route(rule, route.method)(self._endpoint(resolver, route))
        resolver.not_found(_no_such_route)
        return resolver

    def _endpoint(
        self, resolver: APIGatewayHttpResolver, route: Route
    ) -> Callable[..., Response[str]]:
        def endpoint(**params: str) -> Response[str]:
            try:
                return _response(route.answer(self._request(resolver.current_event, route, params)))
            except SaysoError as error:
                if error.status >= SaysoError.status:
                    logger.error("%s %s failed: %s", route.method, route.path, error.code)
                return _response(error_reply(error))

        return endpoint

    def _request(
        self, event: APIGatewayProxyEventV2, route: Route, params: Mapping[str, str]
    ) -> Request:
        caller = event.request_context.authorizer.iam.user_arn
        if not (caller or route.is_public):
            raise Forbidden("no_caller", "This route needs a request signed with AWS credentials.")
        if not route.is_public:  # Mail and chat programs add parameters of their own to a link.
            _refuse_unknown(event.query_string_parameters, route)
        text = event.body or ""
        body = base64.b64decode(text) if event.is_base64_encoded else text.encode(errors="replace")
        limits.check_size("body", body, limits.REQUEST_BYTES)
        return Request(
            deployment=self._deployment,
            method=route.method,
            headers={name.lower(): value for name, value in event.headers.items()},
            query=event.query_string_parameters,
            params=params,
            body=body,
            caller="" if route.is_public else caller,
        )


def _refuse_unknown(query: Mapping[str, str], route: Route) -> None:
    """Ignoring a misspelt filter would answer another question than the one asked."""
    for name in query:
        if name not in route.query and not name.startswith("X-Amz-"):  # Those sign a URL.
            takes = ", ".join(route.query) or "no query"
            raise BadRequest("invalid_request", f"{shorten(name, 80)}: this route takes {takes}.")


def validated(shape: type[_Body], value: object) -> _Body:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        raise invalid_fields("invalid_request", "body", error) from None


def json_reply(view: BaseModel, status: int = 200) -> Reply:
    return Reply(status, view.model_dump_json())


def error_reply(error: SaysoError) -> Reply:
    body = {"error": {"code": error.code, "message": error.message}}
    return Reply(error.status, to_json(body).decode())


def _no_such_route(_error: Exception) -> Response[str]:
    return _response(error_reply(NotFound("no_such_route", "No route has that method and path.")))


def _response(reply: Reply) -> Response[str]:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **reply.headers}
    return Response(reply.status, reply.content_type, reply.body, headers)
