"""The agents. Each deploy's gates are written for the reference model, and translated for Sayso."""

from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import sayso
from sayso import Agent, Approver, Call, External
from tests.reference.model import DEPLOYMENT, REQUESTER, Gate, Limit, Person, Standing

FINANCE = ("ann", "bob", "cat")
DIRECTOR = "dan"
AMOUNTS = (5, 5, 50, 500, 500, 5000, 5000)
MAX_UNASKED = 2
LIMIT = Limit(600, per=timedelta(days=60))
STANDING = Standing(up_to=timedelta(seconds=900), times=2)

CURRENT = ContextVar("world")
"""Agents are slow to build, so all seeds share them, and their tools look the world up."""


def people(*names):
    return tuple(Person(name, principal=name) for name in names)


def vendor(cents):
    """What totals and standing approvals are kept by. An edit changes it."""
    return cents % 2


@dataclass(frozen=True)
class Deploy:
    asks_over: int = 10
    finance_over: int = 1000
    quorum: int = 2
    denies_over: int = 1000
    gates_lookup: bool = False
    sync_is_idempotent: bool = True
    has_sync: bool = True

    def gates(self, tool, owners=()):
        """`owners` is the answer of the function that finds the approvers of `restart`."""
        finance = Gate(
            "finance",
            _over(self.finance_over),
            people(*FINANCE),
            quorum=self.quorum,
            escalate_after=timedelta(seconds=900),
            escalate_to=people(DIRECTOR),
        )
        limit = Gate("limit", approvers=people(*FINANCE), over=LIMIT)
        return {
            "refund": (Gate("previewed", _over(self.asks_over)), finance),
            "sync": (Gate("sync"),) if self.has_sync else (Gate("gone", deny=True),),
            "lookup": (Gate("lookup"),) if self.gates_lookup else (),
            "ping": (Gate("independent"),),
            "reindex": (Gate("slow", _over(self.asks_over)),),
            "payout": (limit, Gate("never", _over(self.denies_over), deny=True)),
            "restart": (Gate("owners", approvers=people(*owners), standing=STANDING),),
            "close": (Gate("confirm", approvers=REQUESTER),),
            "wire": (Gate("outside", _over(self.asks_over)),),
            "helper": (),
        }[tool]

    @cached_property
    def agents(self):
        helper = self._agent("helper", ["refund", "lookup", "reindex", "payout"])
        names = [name for name in _TOOLS if name != "sync" or self.has_sync]
        return {"helper": helper, "clerk": self._agent("clerk", names, helper)}

    def _agent(self, name, tools, *sub_agents):
        auto = [_TOOLS[tool] for tool in tools if not self.gates(tool)]
        gated = [self._translate(_TOOLS[tool], gate) for tool in tools for gate in self.gates(tool)]
        return Agent(name, auto=[*auto, *sub_agents], gated=gated, max_unasked=MAX_UNASKED)

    def _translate(self, tool, gate):
        options = {
            "when": lambda cents: gate.when({"cents": cents}),
            "approvers": {DEPLOYMENT: None, REQUESTER: sayso.REQUESTER}.get(gate.approvers)
            or _approvers(gate.named),
            "quorum": gate.quorum,
            "escalate_after": gate.escalate_after,
            "escalate_to": _approvers(gate.escalate_to),
            "expires": timedelta(seconds=3600),
        }
        if gate.deny:
            return sayso.Gate(tool, options["when"], deny="It is too large.")
        if gate.over:
            options["over"] = sayso.Limit(*gate.over, of=lambda cents: cents, by=vendor)
        if gate.standing:
            options["standing"] = sayso.Standing(gate.standing.up_to, vendor, gate.standing.times)
        unknown_to_the_model = {
            "previewed": {"preview": _describe},
            "finance": {"remind": timedelta(seconds=2400)},
            "sync": {"idempotent": self.sync_is_idempotent},
            "independent": {"independent": True},
            "owners": {"approvers": _owners},
            "outside": {"timeout": timedelta(seconds=300)},
        }
        return sayso.Gate(tool, **options | unknown_to_the_model.get(gate.name, {}))


DEPLOYS = (
    Deploy(),
    Deploy(asks_over=0, finance_over=100, denies_over=100),
    Deploy(quorum=3, sync_is_idempotent=False),
    Deploy(asks_over=100, finance_over=9000, denies_over=9000, gates_lookup=True),
    Deploy(quorum=4, has_sync=False),
)


def _over(most):
    return lambda arguments: arguments["cents"] > most


def _approvers(persons):
    return [Approver(person.name, principal=person.principal) for person in persons] or None


def _describe(cents: int) -> str:
    return f"{cents} of {CURRENT.get().tools.read_facts()}"


def _owners():
    return _approvers(people(*CURRENT.get().tools.read_owners()))


def _tool(name):
    def tool(tag: str, cents: int, call: Call):
        return CURRENT.get().tools.run(name, tag, cents, call)

    tool.__name__ = tool.__qualname__ = name
    return tool


_RUN_BY_SAYSO = ("refund", "sync", "lookup", "ping", "reindex", "payout", "restart", "close")
_TOOLS = {name: _tool(name) for name in _RUN_BY_SAYSO} | {"wire": External(_tool("wire"))}
