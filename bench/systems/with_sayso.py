"""Sayso's real handlers, each in a container of its own, with the topic's deliveries unmetered."""

import json
import os
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from functools import cache
from threading import Thread
from typing import Any

import boto3

from bench import workload
from bench.grown import grow
from bench.meter import Meter
from bench.slack_click import click_event
from sayso.core.notices import WAKE, Notice
from sayso.dev.gateway import http_event
from sayso.runtime.handlers import SUBSCRIPTIONS, as_event
from sayso.runtime.lambdas import EntryPoint, WorkerEntryPoint
from sayso.steps.propose import job_for
from tests.support.emulated_aws import heard
from tests.support.lambda_server import LambdaServer, returning

CALLER = "arn:aws:iam::123456789012:user/app"

# The worker answers on a thread of this process, so its CPU counts with its caller's.
worker, server = WorkerEntryPoint(), LambdaServer()
server.answer = returning(lambda event: worker(event, None))
Thread(target=server.serve_forever, args=[None], daemon=True).start()  # It never polls.
os.environ["AWS_ENDPOINT_URL_LAMBDA"] = server.url

functions = {name: EntryPoint(name) for name in ("api", "approve", *SUBSCRIPTIONS)}
sqs, queue = boto3.client("sqs"), os.environ["BENCH_QUEUE"]
history = cache(workload.history)


def _http(function: str, path: str, body: object, meter: Meter, method: str = "POST") -> Any:
    event = http_event(method, path, {}, json.dumps(body).encode(), CALLER)
    with meter.running():
        response = functions[function](event, None)
    assert response["statusCode"] < 300, response
    return json.loads(response["body"])


def _deliver(meter: Meter, aside: Meter) -> None:
    for kind, event in heard(sqs, queue):
        for function in (name for name, kinds in SUBSCRIPTIONS.items() if kind in kinds):
            with (aside if function == "notify" else meter).running():
                functions[function](event, None)


def _wake(run: str, aside: Meter) -> None:
    with aside.running():
        functions["wake"](as_event(Notice(type=WAKE, run_id=run)), None)
    _deliver(aside, aside)


def _read(run: str) -> Any:
    return _http("api", f"/runs/{run}", None, Meter(), "GET")


def imported(length: int) -> str:
    """A finished run whose history came as one import."""
    body = {"agent": "shop", "messages": history(length)}
    run = _http("api", "/runs", body, Meter())["id"]
    _deliver(Meter(), Meter())
    _wake(run, Meter())
    return run


def grown(length: int) -> str:
    """A finished run whose history grew one approval at a time."""
    return grow(length // 4, os.environ["SAYSO_BUCKET"])


def forget() -> None:
    """Empty every container's cache of history, and keep its connections."""
    for function in functions.values():
        vars(function.handlers.engine).pop("runs", None)


def approval(run: str | None, length: int) -> dict[str, Any]:
    """One cycle, on a new run or on one that holds `length` messages."""
    meter, aside = Meter(), Meter()
    workload.refunds.clear()
    message = {"message": workload.PROMPT, "id": os.urandom(8).hex()}  # As `Client` sends it.
    if run:
        _http("api", f"/runs/{run}/messages", message, meter)
    else:
        run = _http("api", "/runs", {"agent": "shop", **message}, meter)["id"]
    _deliver(meter, aside)
    _wake(run, aside)
    assert not workload.refunds
    decision = {"run_id": run, "call_id": _read(run)["calls"][0]["id"], "decision": "approve"}
    _http("approve", "/decisions", decision, meter)
    _deliver(meter, aside)
    _wake(run, aside)
    assert (_read(run)["answer"], len(workload.refunds)) == (f"done {length + 3}", 1)
    return asdict(meter) | {f"aside_{name}": value for name, value in asdict(aside).items()}


def cycle(length: int) -> dict[str, Any]:
    run = imported(length) if length else None
    forget()
    return approval(run, length)


def event_for(function: str) -> dict[str, Any]:
    """Bring a new run to the point where a fresh container of this function has its work to do."""
    body = {"agent": "shop", "message": workload.PROMPT}
    if function == "api":
        return http_event("POST", "/runs", {}, json.dumps(body).encode(), CALLER)
    run = _http("api", "/runs", body, Meter())["id"]
    published()
    if function == "advance":
        return as_event(Notice(type="run.ready", run_id=run))
    functions["advance"]({"run_id": run}, None)
    call = _read(run)["calls"][0]
    published()
    if function in ("notify", "wake"):
        return as_event(Notice(type=SUBSCRIPTIONS[function][0], run_id=run, call_id=call["id"]))
    if function == "worker":
        engine = functions["api"].handlers.engine
        stored, until = engine.runs.load(run), datetime.now(UTC) + timedelta(minutes=1)
        return job_for(engine, stored, stored.state.turn[0], "run", until).model_dump(mode="json")
    if function == "approve":
        return click_event(call)
    decision = {"run_id": run, "call_id": call["id"], "decision": "approve"}
    _http("approve", "/decisions", decision, Meter())
    return as_event(Notice(type="call.approved", run_id=run, call_id=call["id"]))


def published() -> list[str]:
    return [kind for kind, _ in heard(sqs, queue)]


def lambda_url() -> str:
    return server.url
