"""The engine's parts, gathered so that each step takes one argument for all of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from random import Random, SystemRandom
from threading import RLock
from typing import TYPE_CHECKING

from sayso.core.calls.state import CallState
from sayso.core.identity import Voter
from sayso.core.timing import Timing
from sayso.core.values import seq_of
from sayso.errors import BadRequest, NotFound
from sayso.steps.ports import Channel, Models, Worker
from sayso.storage.heads import Run
from sayso.storage.ports import Bus, Clock, InParallel, SignedUrl, Store, Versions
from sayso.storage.runs import Observer, Runs

if TYPE_CHECKING:
    from sayso.agent.agent import Agent


@dataclass
class Engine:
    store: Store
    bus: Bus
    clock: Clock
    timing: Timing
    # These three are slow to make, and most steps need none of them.
    agents: Callable[[], Mapping[str, "Agent"]]
    models: Callable[[], Models]
    channels: Callable[[], Sequence[Channel]]
    worker: Worker
    observer: Observer
    is_listed: Callable[[Voter], bool]
    """Whether someone is one of the deployment's own approvers today."""

    is_scripted: Callable[["Agent"], bool]
    in_parallel: InParallel
    deploy: Callable[[], str]
    """Changes whenever the agents do, or the deployment's own approvers."""

    roster: str = ""
    """A digest of those approvers."""

    versions: Versions | None = None
    signed_url: SignedUrl | None = None
    random: Random = field(default_factory=SystemRandom)
    retry_lock: AbstractContextManager[object] = field(default_factory=RLock)
    """Lets the threads of one process queue once they have clashed. Nothing relies on it."""

    @cached_property
    def runs(self) -> Runs:
        services = (self.store, self.bus, self.clock, self.random)
        return Runs(*services, self.timing, self.observer, self.retry_lock, self.in_parallel)

    def agent(self, name: str) -> "Agent":
        agents = self.agents()
        if name not in agents:
            problem = f"there is no agent {name!r}. The agents are: {', '.join(agents)}."
            raise BadRequest("unknown_agent", f"agent: {problem}")
        return agents[name]

    def delisted(self, voters: Iterable[Voter]) -> tuple[Voter, ...]:
        """Those who voted as the deployment's own approvers, and are no longer among them."""
        return tuple(voter for voter in voters if voter.is_listed and not self.is_listed(voter))

    def call(self, run: Run, call_id: str) -> CallState:
        """Any call of a run, however old."""
        call = run.state.calls.get(call_id)
        seq = seq_of(call_id)
        if call is None and seq is not None and seq < run.head.checkpoint.seq:
            call = self.runs.archive.call(run.head, call_id, seq)
        if call is None:
            raise NotFound("no_such_call", f"Run {run.origin.id} has no call {call_id!r}.")
        return call
