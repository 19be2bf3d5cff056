"""One model turn: claim it, ask the model, record the reply, and run its `auto` calls."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from sayso.agent.agent import Agent
from sayso.core.calls import attempts
from sayso.core.conversation import turns
from sayso.core.conversation.fit import Fit
from sayso.core.conversation.turns import Turn
from sayso.core.lease import Lease, is_held
from sayso.core.state import State, Transition
from sayso.core.values import Failure, Usage
from sayso.errors import BadRequest, SetupError, Unavailable, Unreadable
from sayso.steps.ask import Asker
from sayso.steps.engine import Engine
from sayso.steps.history import History
from sayso.steps.ports import ModelError, Worker
from sayso.steps.propose import turn_for
from sayso.storage.heads import Run
from sayso.storage.runs import Committed

if TYPE_CHECKING:
    from sayso.storage.drafts import DraftWriter


def advance(
    engine: Engine, run_id: str, seq: int | None = None, worker: Worker | None = None
) -> Run:
    """Without a `worker`, which takes only `auto` calls, those too are left to `execute`."""
    run = engine.runs.load_announced(run_id, seq)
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

    def claim(state: State) -> None:
        turns.claim(state, engine.timing, agent.max_steps, agent.token_budget, streams=agent.stream)

    run, seq = engine.runs.commit(run, claim)
    if not (run.state.lease and is_held(run.state.lease, seq)):
        return run
    run, seq = _store_reply(engine, agent, run, run.state.lease, starts_calls=bool(worker))
    started = [c for c in run.state.turn if c.is_in_a_function and is_held(c.lease, seq)]
    if worker and started:
        from sayso.steps.execute import attempt

        attempt(engine, worker, run, started)
    return run


def _store_reply(
    engine: Engine, agent: Agent, run: Run, held: Lease, *, starts_calls: bool
) -> Committed:
    def store(state: State) -> None:
        if is_held(state.lease, held.seq):
            outcome(state)
            if starts_calls:
                _start_auto_calls(engine, state)

    with _draft(engine, run, held) if agent.stream else nullcontext() as draft:
        outcome = _take_turn(engine, agent, run, held, draft)
        return engine.runs.commit(run, store, held.until)


def _start_auto_calls(engine: Engine, state: State) -> None:
    """The agent has only just judged these calls, which is all the check that they need."""
    for call in state.ready(state.now):
        if not call.policy.gated and call.policy.runner == "worker":
            attempts.start(state, call, engine.timing, engine.runs.token(20), holder=None)


@contextmanager
def _draft(engine: Engine, run: Run, held: Lease) -> Iterator["DraftWriter"]:
    from sayso.storage.drafts import DraftWriter

    draft = DraftWriter(engine.store, engine.clock, run.origin, held.seq, run.state.secrets)
    try:
        yield draft
    finally:
        draft.remove()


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


def _take_turn(
    engine: Engine, agent: Agent, run: Run, held: Lease, draft: "DraftWriter | None"
) -> Transition:
    asker = Asker(engine, agent, held.work_deadline, draft)
    try:
        history = History(engine, run, agent.window)
        reply = asker.ask(agent.instructions_for(run.origin.context), history)
        turn = turn_for(engine, run.origin, held.seq, reply, run.state.secrets)
        return partial(turns.take, turn=_fitted(engine, run, turn, history))
    except (SetupError, Unreadable) as error:
        fault = ModelError(Failure(code=error.code, message=error.message))
    except Unavailable as error:  # The history or the model's key could not be read.
        fault = ModelError(Failure(code=error.code, message=error.message), retryable=True)
    except ModelError as error:
        fault = error
    usage = asker.spent if asker.spent != Usage() else None
    if not fault.retryable:
        return partial(turns.fail, error=fault.failure, usage=usage)
    return partial(
        turns.miss, error=fault.failure, timing=engine.timing, wait=fault.retry_after, usage=usage
    )


def _fitted(engine: Engine, run: Run, turn: Turn, history: History) -> Turn:
    """Remember what fitted, and answer the calls that ask for what did not."""
    fit = history.fit
    if fit != (run.state.fit or Fit()):
        turn = replace(turn, reply=turn.reply.model_copy(update={"fit": fit}))
    if not history.has_shortened:
        return turn
    from sayso.steps import read_more

    return read_more.answer(engine, run, turn, fit)
