"""Calls that are proposed, run or finished outside Sayso."""

from functools import partial

from sayso.core import inputs, limits
from sayso.core.calls import attempts
from sayso.core.calls.state import CallState
from sayso.core.checkpoint import Checkpoint
from sayso.core.conversation.transcript import as_text
from sayso.core.identity import owner
from sayso.core.lease import Token
from sayso.core.state import State
from sayso.core.values import Origin, fingerprint
from sayso.errors import BadRequest, Conflict, Forbidden, NotFound, Unavailable
from sayso.schema import ClaimCall, ClaimView, ProposeCall, ReportResult, ToolList, ToolView
from sayso.steps import execute, start
from sayso.steps.check import check_in_request
from sayso.steps.engine import Engine
from sayso.steps.propose import proposal_for
from sayso.storage.head import Head
from sayso.storage.heads import Run
from sayso.tools.jobs import Report


def tools_of(engine: Engine, agent: str) -> ToolList:
    views = (
        ToolView(
            name=name,
            description=tool.description,
            parameters=tool.schema,
            is_external=tool.runner == "outside",
        )
        for name, tool in engine.agent(agent).tools.items()
    )
    return ToolList(tools=list(views))


def propose(engine: Engine, request: ProposeCall, caller: str) -> tuple[Run, CallState, bool]:
    """Returns the call in its run, and whether this request made it rather than repeated it."""
    # By owner, since a resumed process holds its role under a new session name.
    body = fingerprint(owner(caller), request.model_dump(mode="json", exclude_none=True))
    requester, context = request.requester or caller, request.context or {}
    origin = start.new_origin(engine, request.id, request.agent, requester, context, body)

    def create(origin: Origin) -> Run:
        try:
            raw = as_text(request.arguments)
            proposal = proposal_for(engine, origin, origin.call_id(0, 0), request.tool, raw)
        except NotFound as error:
            raise BadRequest(error.code, f"tool: {error.message}") from None
        proposal = proposal.model_copy(update={"reason": request.reason})
        head = Head(origin=origin, checkpoint=Checkpoint())
        return start.store(engine, head, partial(inputs.propose, proposal=proposal, by=caller))

    run, is_new = start.create_once(engine, origin.model_copy(update={"proposer": caller}), create)
    return run, engine.call(run, run.origin.call_id(0, 0)), is_new


def claim(engine: Engine, request: ClaimCall, caller: str) -> ClaimView:
    run = engine.runs.load(request.run_id)
    call = engine.call(run, request.call_id)
    attempts.check_claimant(call, caller)
    if not attempts.claim_of(call, request.id) and _is_claimable(engine, run, call):
        run = check_in_request(engine, run, call, request.id)
        call = engine.call(run, call.id)
    if not (held := attempts.claim_of(call, request.id)):
        if _is_claimable(engine, run, call):
            raise Unavailable("store_busy", "The call was not claimed. It is safe to try again.")
        raise attempts.claim_refusal(call)
    return ClaimView(
        token=str(Token.of(run.origin, call.id, held)),
        arguments=call.arguments.value,
        context=run.origin.context,
        idempotency_key=run.origin.idempotency_key(call.id),
        approved_by=call.approved_by,
        expires_at=held.work_deadline,
    )


def report(engine: Engine, request: ReportResult) -> tuple[Run, CallState]:
    refusal = Forbidden("bad_token", "token: it was not given out here, or its run is deleted.")
    if not (token := Token.parse(request.token)):
        raise refusal
    try:
        run = engine.runs.load(token.run_id)
        call = engine.call(run, token.call_id)
    except NotFound:
        raise refusal from None
    if not (held := next((a for a in call.attempts if token.opens(run.origin, a)), None)):
        raise refusal
    ending = execute.ending(engine, run, call, held, _as_report(request))

    def finish(state: State) -> None:
        latest = state.calls.get(call.id, call)
        if held.seq not in latest.reports:
            attempts.finish(state, ending)
        elif not latest.has_recorded(ending):
            raise Conflict(
                "already_reported", "Another result was already reported, and it stands."
            )

    run = engine.runs.accept(run, finish).run
    return run, engine.call(run, call.id)


def _is_claimable(engine: Engine, run: Run, call: CallState) -> bool:
    now = engine.clock.now()
    is_ready = call.policy.runner == "outside" and call in run.state.ready(now)
    if is_ready and now >= attempts.claim_deadline(run.state, call):
        raise Conflict("expired", "The approval was not claimed in time.")
    return is_ready


def _as_report(request: ReportResult) -> Report:
    if request.error is not None:
        return Report(outcome="failed", text=limits.cut(request.error, limits.RESULT_BYTES))
    text = request.result if isinstance(request.result, str) else as_text(request.result)
    return Report(outcome="succeeded", text=limits.cut(text, limits.RESULT_BYTES))
