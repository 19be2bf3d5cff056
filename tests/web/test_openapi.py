import json
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

from sayso.web import api, approve, openapi

FILE = Path(__file__).parents[2] / "docs/openapi.json"
ROUTES = (*api.ROUTES, *approve.ROUTES)

_CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def described():
    return schemathesis.openapi.from_path(FILE)


def test_the_file_is_up_to_date_and_valid(described):
    assert json.loads(FILE.read_text()) == openapi.document(), openapi.__doc__
    described.validate()


def test_the_file_has_every_route_and_no_other():
    paths = json.loads(FILE.read_text())["paths"]
    listed = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    assert listed == {(route.method, route.path) for route in ROUTES}


@pytest.mark.parametrize(
    "route", [r for r in ROUTES if not r.is_public], ids=lambda r: f"{r.method} {r.path}"
)
def test_the_running_api_keeps_to_the_file(described, server, client, route):
    run = client.wait(client.start("payer", "Pay.").id)
    real = {"agent": "payer", "run_id": run.id, "call_id": run.calls[0].id}
    operation, modes = described[route.path][route.method], schemathesis.GenerationMode
    # Only a body or a time can be malformed in a way that has to be refused.
    refusal = [checks.negative_data_rejection] if route.method == "POST" else []

    @settings(max_examples=30, suppress_health_check=list(HealthCheck))
    @given(st.one_of(operation.as_strategy(generation_mode=mode) for mode in modes), st.booleans())
    def holds(case, aims_at_the_run):
        if aims_at_the_run:  # Made-up names alone would never get past a 404.
            if "id" in (case.path_parameters or {}):
                case.path_parameters["id"] = run.id
            if isinstance(case.body, dict):
                case.body |= {name: real[name] for name in real.keys() & case.body.keys()}
        is_signed = "Authorization" in (case.headers or {})  # That is API Gateway's to refuse.
        wanted = _CHECKS + refusal if is_signed and not aims_at_the_run else _CHECKS
        case.call_and_validate(base_url=server.url, checks=wanted, timeout=60)

    holds()
