"""Storing a person's decision. No tool runs here."""

from datetime import timedelta
from typing import NamedTuple

from pydantic import JsonValue

from sayso.core import events as e
from sayso.core.calls import decisions
from sayso.core.calls.state import CallState
from sayso.core.conversation.transcript import as_text
from sayso.core.identity import Voter
from sayso.core.state import State
from sayso.core.values import Result
from sayso.errors import BadRequest, Conflict, NotFound
from sayso.schema import Decide
from sayso.steps.engine import Engine
from sayso.storage.heads import Run


class Decided(NamedTuple):
    run: Run
    call: CallState
    too_late: str | None
    """Set if others had already decided the same, so that this decision was not stored."""


def decide(engine: Engine, request: Decide, voter: Voter) -> Decided:
    run = _under_todays_gates(engine, engine.runs.load(request.run_id), request.call_id)
    call = engine.call(run, request.call_id)
    decisions.refuse_strangers(call, voter)  # Before an edit's errors can describe the tool.
    revision = _revise(engine, run, call, request) if request.decision == "edit" else None
    result = _kept(engine, run, request.result)
    decision = e.Decision(
        choice=request.decision,
        by=voter,
        reason=(request.reason or "").strip() or None,
        arguments=revision.arguments.shown if revision and revision.arguments else None,
        result=result.text if result else None,
        blob=result.blob if result else None,
        standing_for=timedelta(seconds=request.standing_for) if request.standing_for else None,
        received_at=engine.clock.now(),
    )
    ballot = decisions.Ballot(decision, request.digest, revision)

    def cast(state: State) -> None:
        # A call that is not in the state has been archived, and can only refuse or agree.
        current = state.calls.get(call.id) or engine.call(engine.runs.load(run.origin.id), call.id)
        decisions.decide(state, current, ballot)

    decided, seq = engine.runs.accept(run, cast)
    call = engine.call(decided, call.id)
    return Decided(decided, call, decisions.lateness(call, voter) if seq is None else None)


def _kept(engine: Engine, run: Run, result: JsonValue) -> Result | None:
    if result is None:
        return None
    text = result if isinstance(result, str) else as_text(result)
    return engine.runs.objects.keep_result(run.origin, text)


def _under_todays_gates(engine: Engine, run: Run, call_id: str) -> Run:
    """Just after a deploy, a decision can arrive before the sweep has reached its call."""
    call = run.state.calls.get(call_id)
    if not (call and call.awaits_person and (call.policy.deploy or "") != engine.deploy()):
        return run
    from sayso.steps.check import check_gates  # It imports the agents, which Slack cannot wait for.

    return check_gates(engine, run, call)


def _revise(engine: Engine, run: Run, call: CallState, request: Decide) -> e.CallRevised:
    # Only an edit needs the agents, and Slack will not wait for every decision to import them.
    from sayso.steps.check import policy_of_edit
    from sayso.steps.propose import count_secrets
    from sayso.tools.edits import apply_edit

    try:
        tool = engine.agent(run.origin.agent).tool(call.tool)
    except (BadRequest, NotFound):
        problem = f"A deploy removed the tool {call.tool}, so this call cannot be edited or run."
        raise Conflict("tool_changed", problem) from None
    arguments = apply_edit(tool, call.arguments, request.arguments)
    count_secrets(set(run.state.secrets), arguments)
    policy = policy_of_edit(engine, run, call, arguments)
    return e.CallRevised(call_id=call.id, arguments=arguments, policy=policy)
