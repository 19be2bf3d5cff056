"""One recorded call before its gates. Their `when`, `of` and `by` run, and nothing else does."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from sayso.agent import functions
from sayso.agent.agent import Agent
from sayso.core.calls.policy import Grant, Policy
from sayso.core.conversation.transcript import as_text
from sayso.core.identity import Person
from sayso.core.values import MASK, Arguments, Json, Origin
from sayso.errors import BadRequest, NotFound, TooLarge
from sayso.steps.propose import policy_of
from sayso.tools.python import Function

_IN_PLACE_OF_A_SECRET = "not-on-record"  # A tool refuses the mask itself.


class WouldFail(Exception):
    """The call could no longer be made."""


class CannotTell(Exception):
    """The answer depends on something that is not on record."""


@dataclass
class Totals:
    """The facts for a gate, with no approvers looked up and no standing approvals."""

    read: Callable[[str], Decimal | None]
    approvers: Mapping[str, tuple[Person, ...] | str] = field(default_factory=dict)

    def total(self, key: str) -> Decimal | None:
        return self.read(key)

    def grants(self, _key: str) -> Sequence[Grant]:
        return ()


@dataclass
class Case:
    agent: Agent
    origin: Origin
    call_id: str
    tool: str
    arguments: Arguments

    def policy(self, totals: Totals) -> Policy:
        return policy_of(self.agent, self.origin, self.call_id, self.tool, self.arguments, totals)


def case_of(
    agents: Mapping[str, Agent], origin: Origin, call_id: str, tool: str, shown: Json
) -> Case:
    """Raises `WouldFail` or `CannotTell`."""
    if not (agent := agents.get(origin.agent)):
        raise WouldFail(f"There is no agent {origin.agent!r}.")
    masked = [name for name, value in shown.items() if is_masked(value)]
    try:
        arguments = agent.tool(tool).validate(as_text(shown).replace(MASK, _IN_PLACE_OF_A_SECRET))
    except NotFound:
        raise WouldFail(f"{agent.name} has no tool {tool!r}.") from None
    except (BadRequest, TooLarge) as error:
        if masked:
            raise CannotTell("Its arguments cannot be checked without its secret.") from None
        raise WouldFail(error.message) from None
    # The context is read through the call, which a tool may take under a name of its own.
    calls = {"call", *agent.tool(tool).parameter_names} - set(
        agent.tool(tool).schema.get("properties", ())
    )
    for name in [*masked, *(sorted(calls) if is_masked(origin.context) else ())]:
        if any(functions.takes(each, name) for each in _deciders(agent, tool)):
            raise CannotTell(f"A gate reads `{name}`, which holds a secret.")
    return Case(agent, origin, call_id, tool, arguments)


def is_masked(value: object) -> bool:
    return MASK in repr(value)


def _deciders(agent: Agent, tool: str) -> Iterator[Function]:
    for gate in agent.gates_of(tool):
        yield from filter(None, (gate.when, gate.over and gate.over.of, gate.over and gate.over.by))
