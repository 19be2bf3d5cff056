"""Entry points for Lambda: choose the back end, and add logs and metrics."""

import gc
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sayso.errors import SetupError

if TYPE_CHECKING:
    from sayso.deployment import Backend
    from sayso.deployment.settings import Settings

# Allocations between two garbage collections. A cold start makes almost no garbage.
_COLD_GC_THRESHOLD, _WARM_GC_THRESHOLD = 1_000_000, 50_000
_LAZY_PACKAGES = ("aws_lambda_powertools", "openai")


class _Container(ABC):
    def __init__(self, function: str) -> None:
        _make_imports_cheaper()
        from sayso.deployment.settings import Settings
        from sayso.runtime.telemetry import Telemetry

        self._settings = Settings.of({**_agents_layer(), **os.environ})
        self._function = function
        self._telemetry = Telemetry(stack=os.environ.get("SAYSO_STACK") or "local")

    def __call__(self, event: Mapping[str, Any], context: object) -> object:
        try:
            with self._telemetry.invocation(self._function, event, context):
                return self._answer(event, context)
        finally:
            _end_cold_start()

    @abstractmethod
    def _answer(self, event: Mapping[str, Any], context: Any, /) -> object: ...


class EntryPoint(_Container):
    """One of Sayso's own functions. `function` names a method of `Handlers`."""

    def __init__(self, function: str) -> None:
        super().__init__(function)
        from sayso.runtime.handlers import Handlers

        backend = _backend(self._settings, os.environ)
        self.handlers = Handlers(self._settings, backend, self._telemetry.observe)

    def _answer(self, event: Mapping[str, Any], _context: Any) -> object:
        if event.get("checkup") is True:  # From `sayso doctor`, in a direct invocation.
            from sayso.runtime.doctor import examine

            return [f._asdict() for f in examine(self.handlers.deployment, self._function)]
        if "restore" in event and self._function == "wake":  # From `sayso restore`, likewise.
            return self._restore(event["restore"], event["by"])
        return getattr(self.handlers, self._function)(event)

    def _restore(self, run_id: str, by: str) -> object:
        from sayso.steps.restore import restore

        if not (versions := self.handlers.deployment.backend.versions):
            raise SetupError("bad_setting", "Only a stack's bucket keeps versions.")
        return restore(self.handlers.engine, versions, run_id, by).model_dump(mode="json")


class WorkerEntryPoint(_Container):
    """The tools' function."""

    def __init__(self) -> None:
        super().__init__("worker")
        from sayso.backends.clock import SystemClock
        from sayso.runtime.worker import WorkerHandler

        clock = SystemClock(exit_on_timeout="AWS_LAMBDA_RUNTIME_API" in os.environ)
        self._handler = WorkerHandler(self._settings.agents, clock)

    def _answer(self, event: Mapping[str, Any], context: Any) -> object:
        return self._handler(event, invoked_as=context.invoked_function_arn if context else "")


def _make_imports_cheaper() -> None:
    gc.set_threshold(_COLD_GC_THRESHOLD)
    if sys.version_info >= (3, 15):  # These import all that they offer, and we use little of it.
        sys.set_lazy_imports_filter(lambda importer, *_: str(importer).startswith(_LAZY_PACKAGES))
        sys.set_lazy_imports("all")


def _end_cold_start() -> None:
    """What the first invocation loaded is never freed, so exempt it from garbage collection."""
    if gc.get_threshold()[0] == _COLD_GC_THRESHOLD:
        gc.freeze()
        gc.set_threshold(_WARM_GC_THRESHOLD)


def _agents_layer() -> dict[str, str]:
    """Lambda unpacks layers into /opt, and its emulators wherever they like."""
    files = (Path(folder, "agents.py") for folder in sys.path)
    return next(({"SAYSO_AGENTS": str(file)} for file in files if file.is_file()), {})


def _backend(settings: "Settings", environ: Mapping[str, str]) -> "Backend":
    if settings.backend == "aws":
        from sayso.backends.aws.backend import aws_backend

        return aws_backend(settings, environ)
    if "AWS_LAMBDA_FUNCTION_NAME" in environ and environ.get("AWS_SAM_LOCAL") != "true":
        raise SetupError("bad_setting", "SAYSO_BACKEND=local would lose every run on real Lambda.")

    from sayso.backends.local.backend import local_backend

    return local_backend(settings, environ)
