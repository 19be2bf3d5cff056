"""Logs and metrics, derived from commits. Neither ever holds a message, an argument or a result."""

import json
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from sayso.core import events as e
from sayso.core.state import State
from sayso.errors import SaysoError

NAMESPACE = "Sayso"


class Telemetry:
    def __init__(self, stack: str) -> None:
        self._stack = stack
        # Named as the package is, so that every module's own logger writes through it.
        self._logger = Logger(service="sayso")

    @contextmanager
    def invocation(
        self, function: str, event: Mapping[str, Any], context: object
    ) -> Iterator[None]:
        """Key every line by what it is about, and keep a fault's text from Lambda's own log."""
        request = getattr(context, "aws_request_id", None)
        with self._logger.append_context_keys(function=function, request=request, **_ids(event)):
            try:
                yield
            except SaysoError as error:
                self._logger.error("The invocation failed.", error=error.code)
                raise error from None
            except Exception as error:  # Its text may quote a message or an argument.
                kind, place = type(error).__name__, traceback.format_tb(error.__traceback__)
                self._logger.error("The invocation failed.", error=kind, place=place)
                raise SaysoError("internal", f"Sayso raised {kind}. The log says where.") from None

    def observe(self, run: State, commit: e.Commit) -> None:
        kinds = Counter(event.type for event in commit.events)
        call_ids = sorted(
            {event.call_id for event in commit.events if isinstance(event, e.CallEvent)}
        )
        self._logger.info(
            ", ".join(kinds),
            run_id=run.origin.id,
            call_ids=call_ids or None,
            status=run.status,
            error=run.error and run.error.code,
        )
        if measures := [m for event in commit.events for m in _measures(run, event)]:
            metrics = EphemeralMetrics(namespace=NAMESPACE)
            metrics.add_dimension("Stack", self._stack)
            for name, unit, value in measures:
                metrics.add_metric(name, unit, value)
            metrics.flush_metrics()


def _ids(event: Mapping[str, Any]) -> dict[str, Any]:
    match event:
        case {"Records": [{"Sns": {"Message": str(text)}} | {"body": str(text)}]}:
            with suppress(ValueError, KeyError, TypeError):  # The handler refuses such a notice.
                notice = json.loads(text)
                call_ids = [notice["call_id"]] if "call_id" in notice else None
                return {"run_id": notice["run_id"], "call_ids": call_ids}
        case {"run_id": str(run_id), "call_id": str(call_id)}:  # A job for the worker.
            return {"run_id": run_id, "call_ids": [call_id]}
        case {"pathParameters": {"id": run_id}}:
            return {"run_id": run_id}
    return {}


def _measures(run: State, event: e.Event) -> Iterator[tuple[str, MetricUnit, float]]:
    match event:
        case e.ModelReplied():
            yield "Tokens", MetricUnit.Count, event.usage.total_tokens
        case e.RunFailed():
            yield "FailedRuns", MetricUnit.Count, 1
        case e.CallAsked(reason="unknown"):
            yield "UnknownOutcomes", MetricUnit.Count, 1
        case e.CallAsked():
            yield "PendingCalls", MetricUnit.Count, 1
        case e.CallDecided():
            requests = run.calls[event.call_id].requests
            asked_at = next(each.at for each in reversed(requests) if each.decisions)
            yield "TimeToDecision", MetricUnit.Seconds, (run.now - asked_at).total_seconds()
        case e.CallDeferred():
            yield "DeferredCalls", MetricUnit.Count, 1
        case e.ResultCameLate():
            yield "LateResults", MetricUnit.Count, 1
        case e.CallNotified() if failed := sum(1 for d in event.deliveries if d.error):
            yield "FailedDeliveries", MetricUnit.Count, failed
        case e.ReplyPosted(error=str()):
            yield "FailedDeliveries", MetricUnit.Count, 1
