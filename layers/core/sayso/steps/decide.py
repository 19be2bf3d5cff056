"""Storing a person's decision. No tool runs here."""

from sayso.core import events as e
from sayso.core.calls import decisions
from sayso.core.calls.policy import Actor
from sayso.core.calls.state import CallState
from sayso.core.conversation.transcript import as_text
from sayso.core.state import Events, State
from sayso.errors import BadRequest, Conflict, NotFound
from sayso.schema import Decide
from sayso.steps.engine import Engine
from sayso.storage.heads import Run


def decide(engine: Engine, request: Decide, actor: Actor, *, listed: bool) -> tuple[Run, CallState]:
    """`listed` says whether the actor is one of the deployment's own approvers."""
    run = engine.runs.load(request.run_id)
    call = engine.call(run, request.call_id)
    decisions.refuse_strangers(call, actor, listed=listed)  # An edit's errors describe the tool.
    revision = _revise(engine, run, call, request) if request.decision == "edit" else None
    result = request.result
    decision = e.Decision(
        choice=request.decision,
        by=actor,
        reason=(request.reason or "").strip() or None,
        arguments=revision.arguments.shown if revision and revision.arguments else None,
        result=result if result is None or isinstance(result, str) else as_text(result),
    )
    ballot = decisions.Ballot(decision, request.digest, listed, revision)

    def cast(state: State) -> Events:
        # A call that is not in the state has been archived, and can only refuse or agree.
        current = state.calls.get(call.id) or engine.call(engine.runs.load(run.origin.id), call.id)
        return decisions.decide(state, current, ballot)

    decided = engine.runs.accept(run, cast).run
    return decided, engine.call(decided, call.id)


def _revise(engine: Engine, run: Run, call: CallState, request: Decide) -> e.CallRevised:
    # Only an edit needs the agents, and Slack will not wait for every decision to import them.
    from sayso.steps.propose import tool_context
    from sayso.tools.edits import apply_edit

    try:
        agent = engine.agent(run.origin.agent)
        tool = agent.tool(call.tool)
    except (BadRequest, NotFound):
        problem = f"A deploy removed the tool {call.tool}, so this call cannot be edited or run."
        raise Conflict("tool_changed", problem) from None
    arguments = apply_edit(tool, call.arguments, request.arguments)
    terms = agent.terms(call.tool, arguments, tool_context(run.origin, call.id))
    return e.CallRevised(call_id=call.id, arguments=arguments, terms=call.terms_after(terms))
