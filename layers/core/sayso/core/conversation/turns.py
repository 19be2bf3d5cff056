"""One model request, from its lease to what its reply sets off."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from pydantic import JsonValue

from sayso.core import events as e
from sayso.core import lease
from sayso.core.calls import checks, requests
from sayso.core.state import WORKER_DIED, State
from sayso.core.timing import Timing
from sayso.core.values import Failure, Usage

MAX_MISSES = 8
MAX_DEATHS = 3
MAX_STREAK = 3
MAX_CORRECTIONS = 2

INVALID_OUTPUT = "invalid_output"

_INTERRUPTED = Failure(code="interrupted", message="The user wrote again, which withdrew it.")


@dataclass(frozen=True)
class Turn:
    """A reply, with what the agent made of it."""

    reply: e.ModelReplied
    calls: Sequence[e.Proposal] = ()
    endings: Mapping[str, e.CallEnded] = field(default_factory=dict)
    """Calls that are over before they begin: invalid ones, and those that an import answered."""

    output: JsonValue = None
    output_problem: str | None = None


def claim(
    run: State, timing: Timing, max_steps: int, token_budget: int | None, *, streams: bool = False
) -> None:
    if not run.awaits_model(run.now):
        return
    if run.exchange.streak >= MAX_STREAK:
        problem = f"The model made the same call with the same result {MAX_STREAK} times running."
        fail(run, Failure(code="repeating", message=problem))
    elif run.exchange.steps >= max_steps:
        problem = f"The model took {max_steps} turns and gave no answer."
        fail(run, Failure(code="max_steps", message=problem))
    elif token_budget is not None and run.usage.total_tokens >= token_budget:
        problem = f"The run has used {run.usage.total_tokens:,} tokens of {token_budget:,}."
        fail(run, Failure(code="token_budget", message=problem))
    else:
        until = lease.deadline(run.now, timing.model_timeout)
        run.record(e.ModelClaimed(until=until, streams=streams or None))


def miss(
    run: State,
    error: Failure,
    timing: Timing,
    wait: timedelta = timedelta(0),
    usage: Usage | None = None,
) -> None:
    """The request failed in a way that may pass, so try again later, but not for ever."""
    misses = (*run.misses, error.code)
    if len(misses) >= MAX_MISSES or misses.count(WORKER_DIED) >= MAX_DEATHS:
        problem = f"{error.message} Gave up after {len(misses)} tries."
        fail(run, Failure(code=error.code, message=problem), usage)
    else:
        pause = max(wait, timing.backoff(len(run.misses)))
        run.record(e.ModelMissed(error=error, retry_at=run.now + pause, usage=usage))


def fail(run: State, error: Failure, usage: Usage | None = None) -> None:
    run.record(e.RunFailed(error=error, usage=usage))


def correct(run: State, problem: str) -> None:
    run.record(e.AnswerRefused(correction=f"{problem}\nAnswer again, with the JSON alone."))


def take(run: State, turn: Turn) -> None:
    run.record(turn.reply)
    for proposal in turn.calls:
        run.record(e.CallProposed(call=proposal))
    for call in run.turn:
        if ending := turn.endings.get(call.id):
            run.record(ending)
        else:
            checks.route(run, call, "proposed")
    heed_inbox(run)
    if not run.turn and not run.inbox:
        _conclude(run, turn)


def heed_inbox(run: State) -> None:
    """A message withdraws the unstarted calls if it says so, or if its sender was to decide one."""
    if run.inbox and (asks_requester(run) or any(message.interrupts for message in run.inbox)):
        requests.withdraw_unstarted(run, _INTERRUPTED)


def asks_requester(run: State) -> bool:
    undecided = (call for call in run.turn if call.status in ("proposed", "pending"))
    return any(rule.audience == "requester" for call in undecided for rule in call.approvals.rules)


def _conclude(run: State, turn: Turn) -> None:
    if turn.output_problem is None:
        run.record(e.RunDone(output=turn.output))
        return
    problem = f"The answer does not fit the required schema: {turn.output_problem}"
    if run.exchange.corrections >= MAX_CORRECTIONS:
        fail(run, Failure(code=INVALID_OUTPUT, message=problem))
    else:
        correct(run, problem)
