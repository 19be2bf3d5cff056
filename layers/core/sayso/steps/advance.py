"""One model turn: claim it, ask the model, record the reply."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from sayso.agent.agent import Agent
from sayso.core import limits
from sayso.core.conversation import turns
from sayso.core.conversation.window import window
from sayso.core.lease import Lease, is_held
from sayso.core.state import Transition
from sayso.core.values import Failure
from sayso.errors import BadRequest, SetupError, Unavailable, Unreadable
from sayso.steps.engine import Engine
from sayso.steps.ports import ModelError, ModelReply
from sayso.steps.propose import turn_for
from sayso.storage.heads import Run

_QUICK_PAUSES = (timedelta(seconds=0.5), timedelta(seconds=1), timedelta(seconds=2))


def advance(engine: Engine, run_id: str) -> Run:
    run = engine.runs.load(run_id)
    if not run.state.awaits_model(engine.clock.now()):
        return run
    if run.origin.parent and run.state.seq == 1 and not _is_wanted(engine, run):
        return run
    try:
        agent = _agent_for(engine, run)
        engine.models()  # Its imports are slow, and must not use up the lease.
        if (head := engine.runs.archive.compact(run.head, run.state, run.size)) is not run.head:
            run = replace(run, head=head, state=head.fold())
    except (BadRequest, SetupError, Unreadable) as error:
        fail = partial(turns.fail, error=Failure(code=error.code, message=error.message))
        return engine.runs.commit(run, lambda s: s.awaits_model(s.now) and fail(s)).run

    run, seq = engine.runs.commit(
        run, lambda state: turns.claim(state, engine.timing, agent.max_steps, agent.token_budget)
    )
    if not (run.state.lease and is_held(run.state.lease, seq)):
        return run
    held = run.state.lease
    outcome = _take_turn(engine, agent, run, held)
    return engine.runs.commit(run, lambda s: is_held(s.lease, seq) and outcome(s), held.until).run


def _is_wanted(engine: Engine, child: Run) -> bool:
    from sayso.steps.subagents import is_wanted  # Most agents have no sub-agent.

    return is_wanted(engine, child)


def _agent_for(engine: Engine, run: Run) -> Agent:
    """A script must never answer in a real conversation because a setting has gone missing."""
    agent = engine.agent(run.origin.agent)
    if run.origin.is_scripted is False and engine.is_scripted(agent):
        problem = "This run began with a real model, and none is set here. Set SAYSO_MODEL."
        raise SetupError("other_model", problem)
    if run.origin.is_scripted and not engine.is_scripted(agent):
        problem = "This run began with a script, so no real model goes on with it. Start a new run."
        raise SetupError("other_model", problem)
    return agent


def _take_turn(engine: Engine, agent: Agent, run: Run, held: Lease) -> Transition:
    try:
        reply = _ask(engine, agent, run, held.work_deadline)
        turn = turn_for(engine, run.origin, held.seq, reply, run.state.secrets)
    except (SetupError, Unreadable) as error:
        return partial(turns.fail, error=Failure(code=error.code, message=error.message))
    except Unavailable as error:  # The history or the model's key could not be read.
        failure = Failure(code=error.code, message=error.message)
        return partial(turns.miss, error=failure, timing=engine.timing)
    except ModelError as error:
        if not error.retryable:
            return partial(turns.fail, error=error.failure, usage=error.usage)
        return partial(
            turns.miss, error=error.failure, timing=engine.timing, wait=error.retry_after
        )
    return partial(turns.take, turn=turn)


def _ask(engine: Engine, agent: Agent, run: Run, deadline: datetime) -> ModelReply:
    """Ride out brief faults while the lease lasts. Longer ones are left to a wake-up."""
    archive = engine.runs.archive
    seen, left_out = window(archive.messages(run.head, run.state), agent.window)
    history = [archive.with_whole_result(run.origin, message) for message in seen]
    pauses = iter(_QUICK_PAUSES)
    while True:
        try:
            remaining = _checked(deadline - engine.clock.now())
            return _within_limits(engine.models().ask(agent, history, remaining, left_out))
        except ModelError as error:
            pause = next(pauses, None)
            if not error.retryable or pause is None:
                raise
            pause = max(pause * (0.5 + engine.random.random()), error.retry_after)
            if 2 * pause > deadline - engine.clock.now():  # Leave as long again for the request.
                raise
            engine.clock.sleep(pause)


def _checked(remaining: timedelta) -> timedelta:
    if remaining <= timedelta(0):
        failure = Failure(code="model_timeout", message="No time was left to ask the model.")
        raise ModelError(failure, retryable=True)
    return remaining


def _within_limits(reply: ModelReply) -> ModelReply:
    if len(reply.calls) > limits.CALLS_PER_TURN:
        problem = f"The model made {len(reply.calls)} calls in one turn"
        message = f"{problem}, over the limit of {limits.CALLS_PER_TURN}. None of them ran."
        raise ModelError(Failure(code="too_many_calls", message=message), usage=reply.usage)
    return reply
