"""The OpenAPI file, from the routes and their shapes.

python -m sayso.web.openapi > docs/openapi.json
"""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from sayso import schema
from sayso.http.routes import Route
from sayso.web import api, approve

_Object = dict[str, Any]

_ROUTES = (*api.ROUTES, *approve.ROUTES)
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


def document() -> _Object:
    paths: dict[str, _Object] = {}
    for route in _ROUTES:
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
    parameters = _path_parameters(route, {"type": "string", "pattern": schema.ID_PATTERN})
    errors = {400, 403, 413, 500, 503, *route.errors, *([404] if parameters else [])}
    parameters += _query_parameters(route.query) if route.query else []
    responses = {str(s): _response(why, route.reply) for s, why in route.statuses.items()}
    responses |= {str(s): {"$ref": f"#/components/responses/{s}"} for s in sorted(errors)}
    body = route.body and {"required": True, "content": _content(route.body)}
    return {
        "operationId": route.answer.__name__,
        "summary": route.summary,
        "security": [{"iam": []}],
        "parameters": parameters,
        **({"requestBody": body} if body else {}),
        "responses": responses,
    }


def _public(route: Route) -> _Object:
    return {
        "summary": route.summary,
        "security": [],
        "parameters": _path_parameters(route, {"type": "string"}),
        "responses": {"default": {"description": "A page, or what Slack expects."}},
    }


def _path_parameters(route: Route, shape: Mapping[str, str]) -> list[_Object]:
    names = [part.strip("{}") for part in route.path.split("/") if part.startswith("{")]
    return [{"name": name, "in": "path", "required": True, "schema": shape} for name in names]


def _query_parameters(query: type[BaseModel]) -> list[_Object]:
    described, parameters = query.model_json_schema(), []
    for name, field in described["properties"].items():
        # A query has no null: an optional parameter is left out.
        shape = field["anyOf"][0] if "anyOf" in field else field
        parameter = {
            "name": name,
            "in": "query",
            "required": name in described.get("required", ()),
            "description": field.get("description", ""),
            "schema": {key: shape[key] for key in shape if key not in ("title", "description")},
        }
        parameters.append(parameter)
    return parameters


def _response(description: str, shape: type[BaseModel] | None) -> _Object:
    return {"description": description, **({"content": _content(shape)} if shape else {})}


def _content(shape: type[BaseModel]) -> _Object:
    return {"application/json": {"schema": {"$ref": _SCHEMAS + shape.__name__}}}


def _schemas() -> _Object:
    shapes: list[tuple[type[BaseModel], JsonSchemaMode]] = [(schema.ErrorView, "serialization")]
    for route in _ROUTES:
        shapes += [(route.body, "validation")] if route.body else []
        shapes += [(route.reply, "serialization")] if route.reply else []
    _, top = models_json_schema(shapes, ref_template=_SCHEMAS + "{model}")
    schemas: _Object = top["$defs"]
    return schemas


if __name__ == "__main__":
    print(as_json())
