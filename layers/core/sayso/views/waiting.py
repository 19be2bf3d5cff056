"""Holding a request open until there is something to say. S3 cannot push, so this polls it."""

from collections.abc import Iterator
from datetime import timedelta

from sayso.errors import no_such_run
from sayso.steps.engine import Engine
from sayso.storage.heads import Run
from sayso.views.runs import status_of

_SHORTEST_PAUSE = timedelta(milliseconds=50)
_LONGEST_PAUSE = timedelta(milliseconds=500)


def poll(engine: Engine, run_id: str, seconds: float) -> Iterator[Run]:
    """The run now, and again after each pause until the time is up."""
    clock, patience = engine.clock, timedelta(seconds=seconds)
    began = clock.now()
    yield (first := engine.runs.load(run_id))
    while (waited := clock.now() - began) < patience:
        clock.sleep(min(max(waited / 4, _SHORTEST_PAUSE), _LONGEST_PAUSE, patience - waited))
        if not (run := engine.runs.load(run_id)).continues(first.origin):
            raise no_such_run(run_id)
        yield run


def is_at_rest(engine: Engine, run: Run) -> bool:
    """Whether it waits on a person or has ended. A cancelled run may still have a tool running."""
    if run.state.ended:
        return all(call.status != "running" for call in run.state.turn)
    return status_of(engine, run) == "waiting"


def wait_for_rest(engine: Engine, run_id: str, seconds: float) -> Run:
    for run in poll(engine, run_id, seconds):
        if not seconds or is_at_rest(engine, run):
            break
    return run
