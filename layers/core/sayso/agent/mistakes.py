"""What can be wrong with a gate. It is found when the agents file loads, and not by a payment."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import partial

from sayso.agent import versions
from sayso.agent.functions import inputs, signature_problem
from sayso.agent.gate import REQUESTER, Approver, Gate, Limit, Standing
from sayso.core import limits
from sayso.core.calls.policy import DECISIONS
from sayso.core.identity import API, Person, is_shared_role, names_of, owner
from sayso.errors import SetupError
from sayso.tools.tool import Tool

_ASKING_OPTIONS = ("approvers", "allow", "standing", "remind", "escalate_to", "preview")


def check_gate(gate: Gate, tool: Tool, earlier: Sequence[Gate]) -> None:
    checks = (
        _of_options,
        _of_people,
        _of_quorum,
        _of_limit,
        _of_standing,
        _of_times,
        _of_functions,
        partial(_of_shared_total, earlier),
    )
    for problem in (problem for check in checks for problem in check(gate, tool)):
        raise SetupError("bad_gate", f"Gate on {tool.name}: {problem}")


def double_votes(people: Sequence[Person]) -> Iterator[str]:
    """One person under two names would have two votes."""
    owners: dict[str, str] = {}
    named: dict[str, Person] = {}
    for person in people:
        if named.setdefault(person.name.casefold(), person) != person:
            yield f"approver {person.name} is defined in two different ways."
        for subject in (identity.subject for identity in person.identities):
            if (first := owners.setdefault(owner(subject), person.name)) != person.name:
                yield f"approvers {first} and {person.name} share {subject}."


def quorum_problems(quorum: int, people: Sequence[Person]) -> Iterator[str]:
    if quorum > len(names_of(people)):
        yield f"a quorum of {quorum} can never be met. Name that many approvers."
    for person in people if quorum > 1 else ():
        if is_shared_role(person.subject(API) or ""):
            yield f"{person.name} is a role that many hold, so one of them could vote twice."


def is_list_of_approvers(value: object) -> bool:
    return isinstance(value, Sequence) and bool(value) and all(type(a) is Approver for a in value)


def _of_options(gate: Gate, _tool: Tool) -> Iterator[str]:
    for name in ("idempotent", "independent", "edit_alone"):
        if not isinstance(getattr(gate, name), bool):
            yield f"{name} must be True or False."
    if gate.deny is not None:
        if not (isinstance(gate.deny, str) and gate.deny.strip()):
            yield "deny must be the reason to give the model."
        for name in (name for name in _ASKING_OPTIONS if getattr(gate, name) is not None):
            yield f"a gate that denies asks nobody, so it takes no {name}."
    if gate.allow is not None:
        is_list = isinstance(gate.allow, list | tuple | set | frozenset)
        if not (is_list and all(choice in DECISIONS for choice in gate.allow)):
            yield f"allow must be a list of some of {', '.join(DECISIONS)}."
        if not {"approve", "respond"} & set(gate.allow):
            yield "allow must include approve or respond. To refuse every call, use deny."


def _of_people(gate: Gate, _tool: Tool) -> Iterator[str]:
    is_special = gate.approvers is None or gate.approvers is REQUESTER or callable(gate.approvers)
    if not (is_special or is_list_of_approvers(gate.approvers)):
        yield "approvers must be a list of one or more Approver objects, a function or REQUESTER."
    if not (gate.escalate_to is None or is_list_of_approvers(gate.escalate_to)):
        yield "escalate_to must be a list of one or more Approver objects."
    if (gate.escalate_after is None) != (gate.escalate_to is None):
        yield "escalate_after and escalate_to go together."
    if gate.approvers is REQUESTER and gate.escalate_to:
        yield "only the requester decides a REQUESTER gate, so it cannot escalate."


def _of_quorum(gate: Gate, tool: Tool) -> Iterator[str]:
    is_named = gate.approvers not in (None, REQUESTER)
    if type(gate.quorum) is not int or gate.quorum < 1 or (gate.quorum > 1 and not is_named):
        yield f"a quorum of {gate.quorum!r} can never be met. Name that many approvers."
    if is_named and not callable(gate.approvers):
        yield from quorum_problems(gate.quorum, gate.people)
    if tool.runner == "person" and (gate.quorum > 1 or gate.standing):
        yield "the first answer settles a question, so it takes no quorum or standing approval."


def _of_limit(gate: Gate, _tool: Tool) -> Iterator[str]:
    if gate.over is None:
        return
    if not isinstance(gate.over, Limit):
        yield "over must be a Limit."
    amount = gate.over.amount
    if not (type(amount) in (int, float, Decimal) and Decimal(amount).is_finite() and amount >= 0):
        yield "a Limit's amount must be a number, 0 or more."


def _of_shared_total(earlier: Sequence[Gate], gate: Gate, tool: Tool) -> Iterator[str]:
    """A total is named by what `of` takes and not by its code, so that it outlasts a deploy."""

    def total(limit: Limit) -> tuple[object, ...]:
        return limit.per, inputs(limit.of, tool), versions.of_meaning(limit.by)

    if (limit := gate.over) is None:
        return
    for other in (each.over for each in earlier if each.over and total(each.over) == total(limit)):
        if versions.of_meaning(other.of) != versions.of_meaning(limit.of):
            yield (
                "two limits with the same per and by share one total, so they need the same `of`. "
                "To count some calls apart, give them another value of `by`."
            )


def _of_standing(gate: Gate, _tool: Tool) -> Iterator[str]:
    if gate.standing is None:
        return
    if not isinstance(gate.standing, Standing):
        yield "standing must be a Standing."
    if type(gate.standing.times) is not int or gate.standing.times < 1:
        yield "a Standing's times must be a whole number, 1 or more."


def _of_times(gate: Gate, tool: Tool) -> Iterator[str]:
    optional = {n: getattr(gate, n) for n in ("remind", "escalate_after", "timeout")}
    times = {"expires": gate.expires} | {n: t for n, t in optional.items() if t is not None}
    times |= {"a Limit's per": gate.over.per} if gate.over else {}
    times |= {"a Standing's up_to": gate.standing.up_to} if gate.standing else {}
    for name, time in times.items():
        if not (isinstance(time, timedelta) and timedelta(0) < time <= limits.LONGEST_WAIT):
            yield f"{name} must be a positive timedelta of at most {limits.LONGEST_WAIT.days} days."
        if name in ("remind", "escalate_after") and time >= gate.expires:
            yield f"{name} must be shorter than expires."
    if gate.timeout and tool.runner == "worker" and gate.timeout > limits.LONGEST_ATTEMPT:
        minutes = limits.LONGEST_ATTEMPT // timedelta(minutes=1)
        yield f"timeout can be at most {minutes} minutes. For a longer job, return Pending."


def _of_functions(gate: Gate, tool: Tool) -> Iterator[str]:
    functions = {
        "when": gate.when,
        "preview": gate.preview,
        "approvers": gate.approvers if callable(gate.approvers) else None,
        "a Limit's of": gate.over and gate.over.of,
        "a Limit's by": gate.over and gate.over.by,
        "a Standing's by": gate.standing and gate.standing.by,
    }
    for name, function in functions.items():
        if function is not None and (problem := signature_problem(name, function, tool)):
            yield problem
