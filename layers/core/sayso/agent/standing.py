"""What a standing approval is bound to, and whether a deploy has ended one."""

from collections.abc import Sequence

from sayso.agent import versions
from sayso.agent.gate import Gate
from sayso.core.calls.approvals import Approvals
from sayso.core.calls.ledger import Standing
from sayso.core.calls.policy import Policy, Rule
from sayso.core.identity import Voter
from sayso.core.values import fingerprint
from sayso.tools.tool import Tool


def gate_digest(agent: str, tool: Tool, gates: Sequence[Gate], gate: Gate) -> str:
    """A digest of the tool, and of all that decides which of its calls the gate's offer covers."""
    place = next(n for n, each in enumerate(gates) if each is gate)
    functions = (gate.when, gate.standing and gate.standing.by)
    return fingerprint(agent, tool.digest, place, *map(versions.of_meaning, functions))


def has_ended(
    standing: Standing, tool: Tool, gates: Sequence[Gate], delisted: tuple[Voter, ...]
) -> bool:
    """As far as can be told without a call, which an approvers function would need."""
    grant = standing.grant
    offering = (gate for gate in gates if gate.standing)
    same = (
        g
        for g in offering
        if gate_digest(standing.agent, tool, gates, g) == grant.offer.gate_digest
    )
    if (gate := next(same, None)) is None:
        return True
    if not isinstance(gate.approvers, Sequence | None):
        return False
    rule = Rule(
        audience="named" if gate.approvers else "deployment",
        approvers=tuple(approver.person for approver in gate.approvers or ()),
        escalate_to=tuple(approver.person for approver in gate.escalate_to or ()),
        quorum=gate.quorum,
    )
    policy = Policy(gated=True, rules=(rule,), delisted=delisted)
    return not Approvals(policy, [standing.requester]).could_give(rule, grant)
