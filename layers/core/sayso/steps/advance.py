"""One model turn: claim it, ask the model, record the reply."""

from dataclasses import replace
from datetime import timedelta

from sayso.agent.agent import Agent
from sayso.core import limits
from sayso.core.conversation import turns
from sayso.core.conversation.window import window
from sayso.core.state import Events, State, Transition
from sayso.core.timing import GRACE
from sayso.core.values import Failure
from sayso.errors import BadRequest, SetupError, Unavailable, Unreadable
from sayso.steps.engine import Engine
from sayso.steps.ports import ModelError, ModelReply
from sayso.steps.propose import assess
from sayso.storage.heads import Run

_QUICK_PAUSES = (timedelta(seconds=0.5), timedelta(seconds=1), timedelta(seconds=2))


def advance(engine: Engine, run_id: str) -> Run:
    run = engine.runs.load(run_id)
    if not run.state.awaits_model(engine.clock.now()):
        return run
    try:
        agent = engine.agent(run.origin.agent)
        engine.models()  # Its imports are slow, and must not use up the claim.
        if (head := engine.runs.archive.compact(run.head, run.state, run.size)) is not run.head:
            run = replace(run, head=head, state=head.fold())
    except (BadRequest, SetupError, Unreadable) as error:
        failure = Failure(code=error.code, message=error.message)
        return engine.runs.commit(
            run, lambda state: turns.fail(failure) if state.awaits_model(state.now) else ()
        ).run

    run, claim = engine.runs.commit(
        run, lambda state: turns.claim(state, engine.timing, agent.max_steps, agent.token_budget)
    )
    if run.state.claim is None or run.state.claim.seq != claim:
        return run
    claim, until = run.state.claim
    outcome = _take_turn(engine, agent, run, claim)

    def record(state: State) -> Events:
        if turns.holds_claim(state, claim):
            yield from outcome(state)

    return engine.runs.commit(run, record, until).run


def _take_turn(engine: Engine, agent: Agent, run: Run, claim: int) -> Transition:
    try:
        turn = assess(agent, run.origin, claim, _ask(engine, agent, run))
    except (SetupError, Unreadable) as error:
        failure = Failure(code=error.code, message=error.message)
        return lambda _: turns.fail(failure)
    except Unavailable as error:  # The history or the model's key could not be read.
        failure = Failure(code=error.code, message=error.message)
        return lambda state: turns.miss(state, failure, engine.timing)
    except ModelError as error:
        fault = error
        if fault.retryable:
            return lambda state: turns.miss(state, fault.failure, engine.timing, fault.retry_after)
        return lambda _: turns.fail(fault.failure, fault.usage)
    return lambda state: turns.take(state, turn)


def _ask(engine: Engine, agent: Agent, run: Run) -> ModelReply:
    """Ride out brief faults while the claim lasts. Longer ones are left to a wake-up."""
    assert run.state.claim
    deadline = run.state.claim.until - GRACE
    archive, corrections = engine.runs.archive, run.state.exchange.corrections
    seen, left_out = window(archive.messages(run.head, run.state), agent.window, corrections)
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
