"""The tools, the gates that each deploy puts on them, and the model that calls them."""

import json
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from sayso import Agent, Approver, Call, Gate, ToolError
from sayso.core.values import Failure, Usage
from sayso.steps.ports import ModelError, ModelReply, ReplyCall
from tests.simulation.ledger import ModelRequest, Proposal, Start, require

FINANCE = ("ann", "bob", "cat")
DIRECTOR = "dan"
AMOUNTS = (5, 5, 50, 500, 500, 5000, 5000)
MAX_UNASKED = 2
EXPIRES, ESCALATES, REMINDS = 3600, 900, 2400

CURRENT = ContextVar("world")
"""Agents are slow to build, so all seeds share them, and their tools look the world up."""


def lookup(tag: str, cents: int, call: Call) -> str:
    return CURRENT.get().tools.run("lookup", tag, cents, call)


def refund(tag: str, cents: int, call: Call) -> str:
    return CURRENT.get().tools.run("refund", tag, cents, call)


def sync(tag: str, cents: int, call: Call) -> str:
    return CURRENT.get().tools.run("sync", tag, cents, call)


def describe_refund(cents: int) -> str:
    return f"{cents} of {CURRENT.get().tools.read_facts()}"


@dataclass(frozen=True)
class Deploy:
    """A policy, written twice: as gates for the engine, and as `needs` for the checks."""

    asks_over: int = 10
    finance_over: int = 1000
    quorum: int = 2
    gates_lookup: bool = False
    sync_is_idempotent: bool = True
    has_sync: bool = True

    def needs(self, tool, cents):
        """How many must approve, and whether they have to be from finance."""
        if tool == "refund":
            is_large = cents > self.finance_over
            return (self.quorum, True) if is_large else (int(cents > self.asks_over), False)
        return int(tool == "sync" or self.gates_lookup), False

    @cached_property
    def agent(self):
        def gate(tool, **options):
            return Gate(tool, expires=timedelta(seconds=EXPIRES), **options)

        gated = [
            gate(refund, when=lambda cents: cents > self.asks_over, preview=describe_refund),
            gate(
                refund,
                when=lambda cents: cents > self.finance_over,
                approvers=[Approver(name, principal=name) for name in FINANCE],
                quorum=self.quorum,
                escalate_after=timedelta(seconds=ESCALATES),
                escalate_to=[Approver(DIRECTOR, principal=DIRECTOR)],
                remind=timedelta(seconds=REMINDS),
            ),
        ]
        gated += [gate(sync, idempotent=self.sync_is_idempotent)] if self.has_sync else []
        gated += [gate(lookup)] if self.gates_lookup else []
        auto = [] if self.gates_lookup else [lookup]
        return Agent("clerk", auto=auto, gated=gated, max_unasked=MAX_UNASKED)


DEPLOYS = (
    Deploy(),
    Deploy(asks_over=0, finance_over=100),
    Deploy(quorum=3, sync_is_idempotent=False),
    Deploy(asks_over=100, finance_over=9000, gates_lookup=True),
    Deploy(quorum=4, has_sync=False),
)


class Tools:
    def __init__(self, world):
        self._world = world
        self._facts = 0
        self._facts_read_by = {}

    @property
    def _checker(self):
        """The function that checks the call, and then has it run."""
        process = self._world.timeline.process
        return process.caller or process

    def read_facts(self):
        world, strikes = self._world, self._world.faults.strikes
        self._facts += strikes("facts change")
        facts = self._facts_read_by[self._checker] = self._facts
        if strikes("preview fails"):
            world.timeline.wait(world.random.choice([0, 3 * world.tool_timeout]))
            if world.random.random() < 0.5:
                raise OSError
        return facts

    def run(self, tool, tag, cents, call):
        world, timeline, strikes = self._world, self._world.timeline, self._world.faults.strikes
        process, starts = self._checker, world.ledger.proposals[tag].starts
        arguments, facts = {"tag": tag, "cents": cents}, self._facts_read_by.get(process)
        starts.append(start := Start(timeline.time, tool, arguments, call, process.deploy, facts))
        text = f"Start {len(starts)} of {tag}"
        world.log(text, tool, cents)
        timeline.wait(world.random.random() * world.tool_timeout / 2)
        if strikes("tool hangs"):
            timeline.wait(world.tool_timeout + world.random.choice([0, 10, 600]))
        if strikes("crash in a tool"):
            timeline.kill()
        if strikes("tool raises"):
            raise ConnectionError
        if world.random.random() < 0.1:
            start.returned = f"{text} changed nothing."
            raise ToolError(start.returned)
        start.returned = f"{text} worked." + ("é" * 4100 if world.random.random() < 0.1 else "")
        return start.returned


class Model:
    def __init__(self, world):
        self._world = world

    def ask(self, agent, history, timeout, left_out=0, **options):
        world, timeline, strikes = self._world, self._world.timeline, self._world.faults.strikes
        conversation = world.ledger.conversations[history[0]["content"]]
        request = ModelRequest(list(history), timeline.time + timeout.total_seconds())
        self._record(conversation, request)
        timeline.wait(world.random.random() * min(timeout.total_seconds(), 5))
        if strikes("model overrun"):
            timeline.wait(timeout.total_seconds() + world.random.choice([0, 10, 200]))
        if (retryable := strikes("model error")) or strikes("model refusal"):
            request.has_failed = True
            pause = timedelta(seconds=world.random.choice([0, 0, 1, 90]))
            raise ModelError(Failure(code="model_fault", message="No."), retryable, pause)
        turn = []
        calls = [self._propose(conversation, history, turn, *c) for c in self.choose_calls(history)]
        return ModelReply(None if calls else "Done.", calls, "simulated", Usage(total_tokens=1))

    def _record(self, conversation, request):
        world = self._world
        world.log("ask the model about", conversation.name, len(request.history))
        for earlier in conversation.requests:
            is_repeat = len(earlier.history) == len(request.history)
            is_over = earlier.has_failed or world.timeline.time >= earlier.deadline - world.slack
            require(is_over or not is_repeat, "G5", f"two requests at once in {conversation.name}")
        conversation.requests.append(request)
        for message in request.history:
            if message["role"] == "tool":
                world.ledger.results[message["tool_call_id"]].add(message["content"])

    def choose_calls(self, history):
        world, random = self._world, self._world.random
        if random.random() > (0.95 if history[-1]["role"] == "user" else world.persistence):
            return []
        return [
            (
                random.choice(["refund", "refund", "refund", "sync", "lookup"]),
                random.choice(AMOUNTS) if random.random() < 0.97 else "no number",
            )
            for _ in range(random.choice([1] * 9 + [2, 2, 3]))
        ]

    def _propose(self, conversation, history, turn, tool, cents):
        proposals = self._world.ledger.proposals
        tag, user_messages = f"t{len(proposals)}", sum(m["role"] == "user" for m in history)
        proposals[tag] = Proposal(self._world.timeline.time, conversation, user_messages, [*turn])
        turn.append(proposals[tag])
        return ReplyCall(tag, tool, json.dumps({"tag": tag, "cents": cents}))
