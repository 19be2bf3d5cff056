"""The handler of the tools' function. It has no store, bus or secret of Sayso's."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from sayso.agent.catalog import load_agents
from sayso.agent.worker import Worker
from sayso.backends.aws.reports import pack
from sayso.storage.ports import Clock
from sayso.tools.jobs import Job, Report

AUTO_ALIAS = "auto"
"""The only name under which `advance` may invoke this function. Lambda reports the name used."""


class WorkerHandler:
    def __init__(self, agents_file: Path, clock: Clock) -> None:
        self._worker = Worker(cache(lambda: load_agents(agents_file)))
        self._clock = clock

    def __call__(self, event: Mapping[str, Any], invoked_as: str) -> dict[str, Any] | None:
        if "Records" in event:  # From 0.1's subscription, which outlives a deploy by a moment.
            return None
        work = self._worker.auto_only if invoked_as.endswith(f":{AUTO_ALIAS}") else self._worker
        return pack(self._report(work, Job.model_validate(event)))

    def _report(self, work: Callable[[Job], Report], job: Job) -> Report:
        """By the deadline the call is recorded as unknown, so no tool may start or run after it."""
        remaining = job.until - self._clock.now()
        if remaining.total_seconds() <= 0:
            return Report(outcome="not_started", text="The worker started too late.")
        with self._clock.watch(remaining, on_timeout=lambda: None):
            return work(job)
