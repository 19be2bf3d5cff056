"""The only place where a call is handed to the worker: check again, claim, run, record."""

from collections import deque
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from threading import Lock

from sayso.core import events as e
from sayso.core import lease
from sayso.core.calls import attempts, checks
from sayso.core.calls.state import CallState
from sayso.core.lease import Lease, Token
from sayso.core.state import State, Transition
from sayso.core.timers import TOOL_LAPSED
from sayso.core.values import MASK, Failure, Result
from sayso.errors import Unavailable
from sayso.steps import files
from sayso.steps.check import check
from sayso.steps.engine import Engine
from sayso.steps.ports import Worker
from sayso.steps.propose import job_for
from sayso.storage.heads import Run
from sayso.tools.jobs import Report


def execute(engine: Engine, run_id: str, call_id: str, seq: int | None = None) -> None:
    run = engine.runs.load_announced(run_id, seq)
    call = run.state.calls.get(call_id)
    if not (call and checks.is_due(run.state, call, engine.clock.now())):
        return
    run, seq = check(engine, run, call)
    call = run.state.calls.get(call_id)
    if not (call and call.is_in_a_function and call.lease and lease.is_held(call.lease, seq)):
        return
    if call.policy.runner == "agent":
        from sayso.steps.subagents import delegate  # Most agents have no sub-agent.

        delegate(engine, run, call, call.lease)
    else:
        attempt(engine, engine.worker, run, [call])


def attempt(engine: Engine, worker: Worker, run: Run, calls: Sequence[CallState]) -> None:
    """Have the worker run calls whose leases this function has just taken, all at once."""
    recorder = _Recorder(engine, run)
    engine.in_parallel(partial(_attempt, engine, worker, recorder, run), calls)


def ending(engine: Engine, run: Run, call: CallState, held: Lease, report: Report) -> e.CallEnded:
    """A reported result, ready to be stored."""
    text = report.text.replace(Token.of(run.origin, call.id, held).proof, MASK)
    try:
        result = engine.runs.objects.keep_result(run.origin, text)
    except Unavailable:  # The commit loop is more patient, and a result must not be lost.
        result = Result(text=text)
    if report.files:
        result = files.added_to(result, engine, run.origin, report.files)
    if report.outcome == "succeeded":
        return e.CallEnded(call_id=call.id, outcome="succeeded", result=result, attempt=held.seq)
    return e.CallEnded(
        call_id=call.id, outcome="failed", result=result, code="tool_error", attempt=held.seq
    )


class _Recorder:
    """Stores each outcome at once. Those that arrive during a write share the next one."""

    def __init__(self, engine: Engine, run: Run) -> None:
        self._engine = engine
        self._run = run
        self._waiting: deque[Transition] = deque()
        self._writing = Lock()

    def record(self, outcome: Transition, until: datetime) -> None:
        self._waiting.append(outcome)
        while self._waiting and self._writing.acquire(blocking=False):
            try:
                batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
                self._run = self._engine.runs.commit(self._run, partial(_each, batch), until).run
            finally:
                self._writing.release()


def _each(transitions: Sequence[Transition], state: State) -> None:
    for transition in transitions:
        transition(state)


def _attempt(
    engine: Engine, worker: Worker, recorder: _Recorder, run: Run, call: CallState
) -> None:
    assert call.lease
    held = call.lease

    def record(report: Report) -> None:
        recorder.record(_conclusion(engine, run, call, held, report), held.until)

    remaining = held.work_deadline - engine.clock.now()
    if remaining.total_seconds() <= 0:  # People may already have been told to check on it.
        record(Report(outcome="not_started", text="No time was left to start the tool."))
        return
    job = job_for(engine, run, call, "run", held.work_deadline)
    token = str(Token.of(run.origin, call.id, held))
    with engine.clock.watch(remaining, partial(record, Report(outcome="lost"))):
        report = worker(job.model_copy(update={"token": token}))
    record(report)


def _conclusion(
    engine: Engine, run: Run, call: CallState, held: Lease, report: Report
) -> Transition:
    match report.outcome:
        case "succeeded" | "failed":
            return partial(attempts.finish, ending=ending(engine, run, call, held, report))
        case "pending":
            assert report.timeout
            return partial(
                attempts.detach, call_id=call.id, attempt=held.seq, timeout=report.timeout
            )
        case "not_started":
            error = Failure(code="worker_unavailable", message=report.text)
            return lambda state: attempts.defer(state, call.id, held.seq, error, engine.timing)
        case "crashed":
            error = Failure(code="tool_crashed", message=report.text)
        case "lost":
            error = _loss(engine, call, held)
    return partial(attempts.interrupt, call_id=call.id, attempt=held.seq, error=error)


def _loss(engine: Engine, call: CallState, held: Lease) -> Failure:
    if engine.clock.now() < held.work_deadline - lease.GRACE / 10:
        return TOOL_LAPSED
    seconds = (call.policy.timeout or engine.timing.tool_timeout).total_seconds()
    message = f"The tool did not finish within {seconds:g} seconds."
    return Failure(code="tool_timeout", message=message)
