"""The only place where a tool runs: check again, claim, run, record."""

from collections.abc import Callable

from sayso.agent.agent import Agent
from sayso.core import events as e
from sayso.core import limits
from sayso.core.calls import attempts
from sayso.core.calls.policy import Terms
from sayso.core.calls.state import CallState
from sayso.core.faults import log_fault
from sayso.core.state import Events, State
from sayso.core.timing import GRACE
from sayso.core.values import Arguments, Failure, Result
from sayso.errors import BadRequest, NotFound, ToolError, Unavailable
from sayso.steps.engine import Engine
from sayso.steps.propose import tool_context
from sayso.storage.heads import Run
from sayso.tools.results import result_text
from sayso.tools.tool import Call

_MOST_LAPSED_PREVIEWS = 2
_NO_PREVIEW = "The preview could not be computed"

_Step = Callable[[State, CallState], Events]


def execute(engine: Engine, run_id: str, call_id: str) -> None:
    run = engine.runs.load(run_id)
    call = run.state.calls.get(call_id)
    if not (call and call.awaits_worker):
        return
    context = tool_context(run.origin, call.id, call.approved_by)
    try:
        agent = engine.agent(run.origin.agent)
        terms = agent.terms(call.tool, call.arguments, context)
    except (BadRequest, NotFound) as error:
        why = Failure(code="tool_changed", message=f"A deploy changed the tool. {error.message}")
        _commit(engine, run, call, lambda s, c: attempts.stand_down(s, c, "failed", why))
        return

    findings, claim = attempts.Findings(terms), None
    if attempts.needs_preview(call, terms):
        run, claim = _commit(
            engine, run, call, lambda s, c: attempts.claim_preview(s, c, engine.timing)
        )
        if claim is None:
            return
        with engine.clock.watch(engine.timing.tool_timeout, lambda: None):
            findings = _look_again(agent, call, terms, context)

    run, seq = _commit(
        engine, run, call, lambda s, c: attempts.proceed(s, c, findings, engine.timing), claim
    )
    claimed = run.state.calls.get(call.id)
    if claimed and claimed.status == "running" and claimed.attempt and claimed.attempt.seq == seq:
        tool = agent.tool(call.tool)
        _attempt(engine, run, claimed, lambda: tool.run(call.arguments, context))


def _commit(
    engine: Engine, run: Run, seen: CallState, step: _Step, claim: int | None = None
) -> tuple[Run, int | None]:
    """Take a step only if the call is as this worker saw it, and under its preview `claim`."""

    def transition(state: State) -> Events:
        call = state.calls.get(seen.id)
        if call and attempts.is_unmoved(call, seen.changed, claim):
            yield from step(state, call)

    return engine.runs.commit(run, transition)


def _look_again(agent: Agent, call: CallState, terms: Terms, context: Call) -> attempts.Findings:
    def preview(arguments: Arguments) -> str | None:
        if call.lapsed_previews >= _MOST_LAPSED_PREVIEWS:
            return f"{_NO_PREVIEW}: it timed out or died."
        try:
            text = agent.preview(call.tool, arguments, context)
        except ToolError as error:
            text = f"{_NO_PREVIEW}: {error}"
        except (Exception, SystemExit) as error:
            log_fault("Tool code", error)
            text = f"{_NO_PREVIEW}: it raised {type(error).__name__}."
        return text and limits.cut(text, limits.PREVIEW_BYTES)

    now, asking = preview(call.arguments), call.asking
    if asking is None or asking.preview is None:
        return attempts.Findings(terms, now)
    # After an edit, the facts are unchanged if the preview that the editor saw still holds.
    seen_again = now if asking.arguments == call.arguments else preview(asking.arguments)
    return attempts.Findings(terms, now, preview_changed=seen_again != asking.preview)


def _attempt(engine: Engine, run: Run, call: CallState, run_tool: Callable[[], object]) -> None:
    assert call.attempt
    attempt, until = call.attempt
    remaining = until - GRACE - engine.clock.now()

    def interrupt(code: str, message: str) -> None:
        failure = Failure(code=code, message=message)
        engine.runs.commit(run, lambda state: attempts.interrupt(state, call.id, attempt, failure))

    def time_out() -> None:
        seconds = engine.timing.tool_timeout.total_seconds()
        interrupt("tool_timeout", f"The tool did not finish within {seconds:g} seconds.")

    if remaining.total_seconds() <= 0:  # People may already have been told to check on it.
        time_out()
        return
    outcome: e.Outcome
    try:
        with engine.clock.watch(remaining, time_out):
            outcome, value, code = "succeeded", run_tool(), None
    except ToolError as error:
        outcome, value, code = "failed", str(error), "tool_error"
    except (Exception, SystemExit) as error:
        log_fault("Tool code", error)
        interrupt("tool_crashed", f"The tool raised {type(error).__name__}.")
        return
    result = _keep(engine, run, result_text(value))
    ending = e.CallEnded(call_id=call.id, outcome=outcome, result=result, code=code)
    engine.runs.commit(run, lambda state: attempts.finish(state, attempt, ending), until)


def _keep(engine: Engine, run: Run, text: str) -> Result:
    try:
        return engine.runs.objects.keep_result(run.origin, text)
    except Unavailable:  # The commit loop is more patient, and a result must not be lost.
        return Result(text=text)
