"""Putting a model's reply before the agent: are its calls valid, and what do the gates say?"""

from collections.abc import Sequence
from copy import deepcopy

from pydantic import JsonValue, ValidationError

from sayso.agent.agent import Agent
from sayso.core import events as e
from sayso.core import limits
from sayso.core.calls.policy import Terms
from sayso.core.conversation.turns import Turn, call_id
from sayso.core.validation import invalid_fields
from sayso.core.values import Arguments, Json, Origin, Result
from sayso.errors import SaysoError
from sayso.steps.ports import ModelReply, ReplyCall
from sayso.tools.arguments.reading import read_json
from sayso.tools.tool import Call


def tool_context(origin: Origin, id: str, approved_by: Sequence[str] = ()) -> Call:
    return Call(
        id=id,
        run_id=origin.id,
        idempotency_key=origin.idempotency_key(id),
        context=deepcopy(origin.context),
        approved_by=tuple(approved_by),
    )


def assess(agent: Agent, origin: Origin, claim_seq: int, reply: ModelReply) -> Turn:
    proposals, endings = [], {}
    for index, call in enumerate(reply.calls):
        proposal, problem = _propose(
            agent, tool_context(origin, call_id(origin, claim_seq, index)), call
        )
        proposals.append(proposal)
        if problem:
            result = Result(text=f"The call did not run. {problem.message}")
            endings[proposal.id] = e.CallEnded(
                call_id=proposal.id, outcome="failed", result=result, code=problem.code
            )
    replied = e.ModelReplied(
        text=reply.text,
        calls=tuple(proposals),
        model=reply.model,
        usage=reply.usage,
        provider=reply.provider,
        native=reply.native,
    )
    output, output_problem = (None, None) if proposals else _read_output(agent, reply.text or "")
    return Turn(replied, agent.max_unasked, endings, output, output_problem)


def _propose(agent: Agent, context: Call, call: ReplyCall) -> tuple[e.Proposal, SaysoError | None]:
    raw, problem = call.arguments, None
    try:
        arguments = agent.tool(call.tool).validate(raw)
        terms = agent.terms(call.tool, arguments, context)
    except SaysoError as error:
        raw = limits.cut(raw, limits.ARGUMENTS_BYTES)
        # Without a valid value, nobody can say which part of it is the secret.
        suspects = [agent.tools[call.tool]] if call.tool in agent.tools else agent.tools.values()
        masked: Json | None = {} if any(tool.takes_secrets for tool in suspects) else None
        arguments = Arguments(value=_as_far_as_readable(raw), masked=masked)
        terms, problem = Terms(gated=False), error
    fields = {"id": context.id, "wire_id": call.wire_id, "tool": call.tool, "raw": raw}
    return e.Proposal(**fields, arguments=arguments, terms=terms), problem


def _as_far_as_readable(raw: str) -> Json:
    try:
        value = read_json(raw)
    except SaysoError:
        return {}
    return value if isinstance(value, dict) else {}


def _read_output(agent: Agent, text: str) -> tuple[JsonValue, str | None]:
    if agent.output is None:
        return None, None
    try:
        output = agent.output.model_validate_json(text).model_dump(mode="json", by_alias=True)
        limits.check_nesting("answer", output)
    except ValidationError as error:
        return None, invalid_fields("invalid_output", "answer", error).message
    except SaysoError as error:
        return None, error.message
    except Exception as error:  # A validator's own fault, whose text may hold anything.
        return None, f"answer: validating it raised {type(error).__name__}."
    return output, None
