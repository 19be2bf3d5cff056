"""One model request, from its claim to what its reply sets off."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import takewhile

from pydantic import JsonValue

from sayso.core import events as e
from sayso.core.calls.decisions import REJECTED, ask_or_hold
from sayso.core.calls.state import CallState
from sayso.core.state import WORKER_DIED, Events, State
from sayso.core.timing import GRACE, Timing
from sayso.core.values import Failure, Origin, Result, Usage, fingerprint

MAX_MISSES = 8
MAX_DEATHS = 3
MAX_STREAK = 3
MAX_CORRECTIONS = 2

INVALID_OUTPUT = "invalid_output"
MISFIT = "The answer does not fit the required schema:"


@dataclass(frozen=True)
class Turn:
    """A reply, with what the agent made of it."""

    reply: e.ModelReplied
    max_unasked: int
    endings: Mapping[str, e.CallEnded] = field(default_factory=dict)
    """Calls that are over before they begin: invalid ones, and those that an import answered."""

    output: JsonValue = None
    output_problem: str | None = None


def call_id(origin: Origin, claim_seq: int, index: int) -> str:
    """An id that says where in the history its call begins, and that no other run has."""
    return f"call_{claim_seq}_{fingerprint(origin.incarnation, claim_seq, index)[:10]}"


def claim_seq_of(call_id: str) -> int | None:
    seq = call_id.removeprefix("call_").partition("_")[0]
    return int(seq) if seq.isascii() and seq.isdigit() else None


def claim(run: State, timing: Timing, max_steps: int, token_budget: int | None) -> Events:
    if not run.awaits_model(run.now):
        return
    if run.exchange.streak >= MAX_STREAK:
        problem = f"The model made the same call with the same result {MAX_STREAK} times running."
        yield _failed("repeating", problem)
    elif run.exchange.steps >= max_steps:
        yield _failed("max_steps", f"The model took {max_steps} turns and gave no answer.")
    elif token_budget is not None and run.usage.total_tokens >= token_budget:
        used = f"The run has used {run.usage.total_tokens:,} tokens of {token_budget:,}."
        yield _failed("token_budget", used)
    else:
        yield e.ModelClaimed(until=run.now + timing.model_timeout + GRACE)


def holds_claim(run: State, seq: int) -> bool:
    return run.claim is not None and run.claim.seq == seq


def miss(run: State, error: Failure, timing: Timing, wait: timedelta = timedelta(0)) -> Events:
    """The request failed in a way that may pass, so try again later, but not for ever."""
    misses = (*run.misses, error.code)
    if len(misses) >= MAX_MISSES or misses.count(WORKER_DIED) >= MAX_DEATHS:
        yield _failed(error.code, f"{error.message} Gave up after {len(misses)} tries.")
    else:
        pause = max(wait, timing.backoff(len(run.misses)))
        yield e.ModelMissed(error=error, retry_at=run.now + pause)


def fail(error: Failure, usage: Usage | None = None) -> Events:
    yield e.RunFailed(error=error, usage=usage)


def correct(problem: str) -> e.AnswerRefused:
    return e.AnswerRefused(correction=f"{problem}\nAnswer again, with the JSON alone.")


def take(run: State, turn: Turn) -> Events:
    yield turn.reply
    for call in run.turn:
        if ending := turn.endings.get(call.id):
            yield ending
        else:
            yield from _route(run, call, turn.max_unasked)
    if not run.turn and not run.inbox:
        yield _conclude(run, turn)


def _route(run: State, call: CallState, max_unasked: int) -> Events:
    if not call.terms.gated:
        yield e.CallApproved(call_id=call.id, by="policy")
    elif call.is_among(run.exchange.rejected_hashes):
        refusal = Result(text=f"{REJECTED} This same call was already rejected. Do not repeat it.")
        yield e.CallEnded(call_id=call.id, outcome="rejected", result=refusal)
    elif call.terms.rules or not _may_go_unasked(run, call, max_unasked):
        yield from ask_or_hold(run, call, "proposed")
    else:
        yield e.CallApproved(call_id=call.id, by="policy")


def _may_go_unasked(run: State, call: CallState, max_unasked: int) -> bool:
    """Many small calls, or one small call repeated, must not add up unseen to a large one."""
    exchange = run.exchange
    if (
        call.tool in exchange.imported_tools
        or exchange.unasked_tools.count(call.tool) >= max_unasked
    ):
        return False
    earlier = list(takewhile(lambda other: other is not call, run.turn))
    return not call.is_among(exchange.remembering(earlier).proposed_hashes)


def _conclude(run: State, turn: Turn) -> e.Event:
    if turn.output_problem is None:
        return e.RunDone(output=turn.output)
    problem = f"{MISFIT} {turn.output_problem}"
    if run.exchange.corrections >= MAX_CORRECTIONS:
        return _failed(INVALID_OUTPUT, problem)
    return correct(problem)


def _failed(code: str, message: str) -> e.RunFailed:
    return e.RunFailed(error=Failure(code=code, message=message))
