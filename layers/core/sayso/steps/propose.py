"""Putting what was proposed before the agent: is each call valid, and what do the gates say?"""

import re
from collections.abc import Collection
from copy import deepcopy
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal

from pydantic import JsonValue, ValidationError

from sayso.agent.agent import Agent
from sayso.agent.review import Facts
from sayso.core import events as e
from sayso.core import limits
from sayso.core.calls.policy import TOTALS, Policy, Total
from sayso.core.calls.state import CallState
from sayso.core.conversation.turns import Turn
from sayso.core.identity import APP
from sayso.core.validation import invalid_fields
from sayso.core.values import Arguments, Json, Origin, Result, fingerprint
from sayso.errors import SaysoError, TooLarge
from sayso.steps import files
from sayso.steps.engine import Engine
from sayso.steps.ports import ModelReply, ReplyCall
from sayso.storage.heads import Run
from sayso.tools.arguments.reading import read_json
from sayso.tools.file import OutOfReach
from sayso.tools.jobs import Job
from sayso.tools.tool import Call

OUTSIDE_PERIOD = timedelta(hours=1)
_CODE_FENCE = re.compile(r"\s*```[\w-]*+(.*)```\s*", re.DOTALL)


def turn_for(
    engine: Engine, origin: Origin, seq: int, reply: ModelReply, secrets: Collection[str]
) -> Turn:
    """`seq` is the commit that took the model's lease, and `secrets` are the run's so far."""
    agent, known = engine.agent(origin.agent), set(secrets)
    proposals, endings = [], {}
    for index, made in enumerate(reply.calls):
        id, raw = origin.call_id(seq, index), made.arguments
        try:
            proposal = proposal_for(engine, origin, id, made.tool, raw)
            count_secrets(known, proposal.arguments)
        except SaysoError as error:
            proposal, raw = _invalid(agent, id, made), limits.cut(raw, limits.ARGUMENTS_BYTES)
            result = Result(text=f"The call did not run. {error.message}")
            endings[id] = e.CallEnded(call_id=id, outcome="failed", result=result, code=error.code)
        proposals.append(proposal.model_copy(update={"wire_id": made.wire_id, "raw": raw}))
    replied = e.ModelReplied(
        text=reply.text,
        model=reply.model,
        usage=reply.usage,
        provider=reply.provider,
        native=reply.native,
    )
    output, output_problem = (None, None) if proposals else read_output(agent, reply.text or "")
    return Turn(replied, proposals, endings, output, output_problem)


def proposal_for(engine: Engine, origin: Origin, id: str, tool: str, raw: str) -> e.Proposal:
    agent = engine.agent(origin.agent)
    arguments = agent.tool(tool).validate(raw)
    policy = policy_for(engine, origin, id, tool, arguments)
    order = agent.order_of(tool)
    return e.Proposal(id=id, tool=tool, arguments=arguments, policy=policy, order=order)


def policy_for(
    engine: Engine,
    origin: Origin,
    call_id: str,
    tool: str,
    arguments: Arguments,
    facts: Facts | None = None,
) -> Policy:
    policy = policy_of(engine.agent(origin.agent), origin, call_id, tool, arguments, facts)
    deployed = {"deploy": engine.deploy() or None, "roster": engine.roster or None}
    return policy.model_copy(update=deployed)


def policy_of(
    agent: Agent, origin: Origin, call_id: str, tool: str, arguments: Arguments, facts: Facts | None
) -> Policy:
    """What an agent demands of a call, whether or not that agent is deployed."""
    call = Call(
        id=call_id,
        run_id=origin.id,
        idempotency_key=origin.idempotency_key(call_id),
        context=deepcopy(origin.context),
        requester=origin.requester,
        files=OutOfReach(),
    )
    provider = origin.thread.channel if origin.thread else APP
    policy = agent.review(tool, arguments, call, provider).policy(facts)
    matches_no_gate = policy.gated and not policy.rules
    allowance = _allowance(agent, origin, tool, facts) if matches_no_gate else None
    added = {
        "max_unasked": agent.max_unasked,
        "allowance": allowance,
        "is_provisional": policy.is_provisional or bool(allowance and not facts),
    }
    return policy.model_copy(update=added)


def job_for(
    engine: Engine, run: Run, call: CallState, action: Literal["run", "inspect"], until: datetime
) -> Job:
    origin = run.origin
    return Job(
        action=action,
        agent=origin.agent,
        tool=call.tool,
        arguments=call.arguments,
        until=until,
        run_id=origin.id,
        call_id=call.id,
        idempotency_key=origin.idempotency_key(call.id),
        context=origin.context,
        requester=origin.requester,
        approved_by=tuple(call.approved_by) if action == "run" else (),
        files=tuple(files.for_worker(engine, run, until)),
    )


def count_secrets(known: set[str], arguments: Arguments) -> None:
    """Add a call's secrets to those of its run, unless that would make too many."""
    if len(known.union(arguments.secrets)) > limits.SECRETS:
        raise TooLarge("too_many_secrets", f"A run can hold {limits.SECRETS:,} secrets at most.")
    known.update(arguments.secrets)


def read_output(agent: Agent, text: str) -> tuple[JsonValue, str | None]:
    """A structured answer, or else what is wrong with it."""
    if agent.output is None:
        return None, None
    fenced = _CODE_FENCE.fullmatch(text)
    try:
        answer = agent.output.model_validate_json(fenced[1] if fenced else text)
        output = answer.model_dump(mode="json", by_alias=True)
        limits.check_nesting("answer", output)
    except ValidationError as error:
        return None, invalid_fields("invalid_output", "answer", error).message
    except SaysoError as error:
        return None, error.message
    except Exception as error:  # A validator's own fault, whose text may hold anything.
        return None, f"answer: validating it raised {type(error).__name__}."
    return output, None


def _allowance(agent: Agent, origin: Origin, tool: str, facts: Facts | None) -> Total | None:
    """A run counts its own unasked calls. Calls that each get a new run are counted together."""
    if origin.root_proposer:
        scope, per = origin.requester.casefold(), OUTSIDE_PERIOD
    elif origin.parent:
        scope, per = origin.parent.exchange, limits.LONGEST_WAIT
    else:
        return None
    key = TOTALS + fingerprint("unasked", agent.name, tool, scope)
    so_far = facts.total(key) if facts else None
    return Total(
        key=key, limit=Decimal(agent.max_unasked), per=per, amount=Decimal(1), so_far=so_far
    )


def _invalid(agent: Agent, id: str, made: ReplyCall) -> e.Proposal:
    # Without a valid value, nobody can say which part of it is the secret.
    suspects = [agent.tools[made.tool]] if made.tool in agent.tools else agent.tools.values()
    masked: Json | None = {} if any(tool.takes_secrets for tool in suspects) else None
    return e.Proposal(
        id=id,
        tool=made.tool,
        arguments=Arguments(value=_as_far_as_readable(made.arguments), masked=masked),
        policy=Policy(gated=False),
        order=agent.order_of(made.tool),
    )


def _as_far_as_readable(raw: str) -> Json:
    try:
        value = read_json(raw)
    except SaysoError:
        return {}
    return value if isinstance(value, dict) else {}
