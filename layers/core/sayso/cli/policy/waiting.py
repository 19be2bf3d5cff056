"""What a deploy would do to a call that waits on a person."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from sayso.agent.agent import Agent
from sayso.cli.policy.judging import CannotTell, Totals, WouldFail, case_of
from sayso.cli.policy.records import Record
from sayso.core.calls import checks
from sayso.core.calls.policy import Policy
from sayso.core.identity import names_of
from sayso.schema import CallBasis, CallView

Effect = Literal["ends", "changes", "cannot_tell"]


@dataclass
class Change:
    run_id: str
    call_id: str
    agent: str
    tool: str
    effect: Effect
    why: str


def change_to(call: CallView, record: Record, agents: Mapping[str, Agent]) -> Change | None:
    basis = record.basis.waiting.get(call.id)  # It may have been decided since it was listed.
    if not (basis and (found := _effect(call, basis, record, agents))):
        return None
    effect, why = found
    if effect == "ends" and call.status == "unknown":  # Only a person can end one of these.
        effect, why = "changes", f"It could no longer be retried. {why}"
    return Change(call.run_id, call.id, call.agent, call.tool, effect, why)


def _effect(
    call: CallView, basis: CallBasis, record: Record, agents: Mapping[str, Agent]
) -> tuple[Effect, str] | None:
    try:
        case = case_of(agents, record.origin, call.id, call.tool, call.arguments)
    except WouldFail as error:
        return "ends", str(error)
    except CannotTell as error:
        return "cannot_tell", str(error)
    # A limit that a deploy adds begins with an empty total.
    policy = case.policy(Totals(lambda key: basis.totals.get(key, Decimal(0))))
    if refusal := checks.refusal(policy, is_edit=False):
        return "ends", refusal.message
    if basis.definition not in (None, policy.definition):
        return "changes", "Its tool has changed, so it is asked about again and its votes are void."
    if policy.has_lookup:
        return "cannot_tell", "A function finds its approvers, and was not run."
    return None if policy.demands == basis.demands else ("changes", _new_demands(policy))


def _new_demands(policy: Policy) -> str:
    if not policy.rules:
        return "No gate matches it any more. It still waits for a person."
    needs = (
        f"{rule.quorum} of {', '.join(names_of(rule.approvers)) or 'the usual approvers'}"
        for rule in policy.rules
    )
    allowed = f" It allows only: {', '.join(policy.allow)}." if policy.allow else ""
    return f"Its gates have changed, and need {'; and '.join(needs)}.{allowed}"
