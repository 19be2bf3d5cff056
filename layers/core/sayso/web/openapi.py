"""The OpenAPI file, from the routes and their shapes.

python -m sayso.web.openapi > docs/openapi.json
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from sayso import schema
from sayso.http.app import Route
from sayso.schema import AuditPage
from sayso.web import api, approve

_Object = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_ERRORS = {
    400: "The request is malformed. The message names the field.",
    403: "The caller may not do this. API Gateway's own refusal has only a `message`.",
    404: "There is no such run or call.",
    409: "The request conflicts with what is stored, or comes too late.",
    413: "Something is over a limit of size or nesting.",
    500: "The agents file, a setting or a stored run needs mending.",
    503: "A service failed. It is safe to repeat a request that has an `id`, and any decision.",
}
_TIME = {"type": "string", "format": "date-time"}
_QUERY = {
    "cursor": ({"type": "string"}, "The `next` of the previous page."),
    "details": ({"type": "boolean"}, "Add `model` and `usage` to the assistant's messages."),
    "since": (_TIME, "Only entries from this time on."),
    "until": (_TIME, "Only entries before this time."),
}


@dataclass(frozen=True)
class _Operation:
    summary: str
    reply: type[BaseModel] | None
    body: type[BaseModel] | None = None
    errors: tuple[int, ...] = ()
    successes: tuple[tuple[int, str], ...] = ((200, "Done."),)


_OPERATIONS = {
    "POST /runs": _Operation(
        "Start a run from `message`, from the history `messages`, or from both",
        schema.RunView,
        schema.StartRun,
        errors=(409,),
        successes=((202, "Started."), (200, "A repeat: this `id` and body started it earlier.")),
    ),
    "GET /runs": _Operation("List runs", schema.RunPage),
    "GET /runs/{id}": _Operation("Read a run", schema.RunView),
    "DELETE /runs/{id}": _Operation(
        "Delete a run that has no running or unknown call",
        None,
        errors=(409,),
        successes=((204, "Deleted."),),
    ),
    "GET /runs/{id}/messages": _Operation(
        "List a run's messages in OpenAI chat form", schema.MessagePage
    ),
    "POST /runs/{id}/messages": _Operation(
        "Send a run another message",
        schema.RunView,
        schema.SendMessage,
        errors=(409,),
        successes=((202, "Stored, now or under the same `id` earlier."),),
    ),
    "POST /runs/{id}/cancel": _Operation("Stop all that has not started", schema.RunView),
    "POST /runs/{id}/resume": _Operation("Resume a failed run", schema.RunView, errors=(409,)),
    "GET /runs/{id}/audit": _Operation("List a run's audit trail", AuditPage),
    "GET /audit": _Operation("List the audit trail of every run", AuditPage),
    "GET /calls": _Operation("List the calls that wait on a person", schema.CallPage),
    "POST /decisions": _Operation(
        "Decide a call. `arguments` goes with `edit`, and `result` with `respond`",
        schema.CallView,
        schema.Decide,
        errors=(404, 409),
        successes=((200, "Stored, or a repeat of the decision that stands."),),
    ),
}


def document() -> _Object:
    """Raises `KeyError` for a route behind IAM that nothing here describes."""
    paths: dict[str, _Object] = {}
    for route in (*api.ROUTES, *approve.ROUTES):
        described = _public(route) if route.is_public else _signed(route)
        paths.setdefault(route.path, {})[route.method.lower()] = described
    signature = {
        "type": "apiKey",
        "in": "header",
        "name": "Authorization",
        "description": "AWS Signature Version 4, for the service `execute-api`.",
        "x-amazon-apigateway-authtype": "awsSigv4",
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Sayso",
            "summary": "Human approval of an LLM agent's tool calls.",
            "version": "1",
        },
        "paths": paths,
        "components": {
            "schemas": _schemas(),
            "responses": {
                str(status): _response(why, schema.ErrorView) for status, why in _ERRORS.items()
            },
            "securitySchemes": {"iam": signature},
        },
    }


def as_json() -> str:
    return json.dumps(document(), indent=2)


def _signed(route: Route) -> _Object:
    operation = _OPERATIONS[f"{route.method} {route.path}"]
    parameters = _path_parameters(route, {"type": "string", "pattern": schema.ID_PATTERN})
    errors = {400, 403, 413, 500, 503, *operation.errors, *([404] if parameters else [])}
    for name in route.query:
        shape, meaning = _QUERY[name]
        parameters.append({"name": name, "in": "query", "description": meaning, "schema": shape})
    responses = {str(s): _response(why, operation.reply) for s, why in operation.successes}
    responses |= {str(s): {"$ref": f"#/components/responses/{s}"} for s in sorted(errors)}
    body = operation.body and {"required": True, "content": _content(operation.body)}
    return {
        "operationId": route.answer.__name__,
        "summary": operation.summary,
        "security": [{"iam": []}],
        "parameters": parameters,
        **({"requestBody": body} if body else {}),
        "responses": responses,
    }


def _public(route: Route) -> _Object:
    return {
        "summary": "For an approver's browser or for Slack, and not for apps",
        "security": [],
        "parameters": _path_parameters(route, {"type": "string"}),
        "responses": {"default": {"description": "A page, or what Slack expects."}},
    }


def _path_parameters(route: Route, shape: Mapping[str, str]) -> list[_Object]:
    names = [part.strip("{}") for part in route.path.split("/") if part.startswith("{")]
    return [{"name": name, "in": "path", "required": True, "schema": shape} for name in names]


def _response(description: str, shape: type[BaseModel] | None) -> _Object:
    return {"description": description, **({"content": _content(shape)} if shape else {})}


def _content(shape: type[BaseModel]) -> _Object:
    return {"application/json": {"schema": {"$ref": _SCHEMAS + shape.__name__}}}


def _schemas() -> _Object:
    shapes: list[tuple[type[BaseModel], JsonSchemaMode]] = [(schema.ErrorView, "serialization")]
    for operation in _OPERATIONS.values():
        shapes += [(operation.body, "validation")] if operation.body else []
        shapes += [(operation.reply, "serialization")] if operation.reply else []
    _, top = models_json_schema(shapes, ref_template=_SCHEMAS + "{model}")
    schemas: _Object = top["$defs"]
    return schemas


if __name__ == "__main__":
    print(as_json())
