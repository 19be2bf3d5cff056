"""One seed: a deployment, its users and its faults, run until nothing is left to happen."""

import json
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta
from functools import cache
from math import inf
from random import Random

from sayso.agent.worker import Worker
from sayso.core.notices import SWEEP, Notice
from sayso.deployment import Backend
from sayso.deployment.settings import Settings
from sayso.dev.gateway import forward
from sayso.errors import Unavailable
from sayso.runtime.handlers import Handlers, as_event
from sayso.schema import PRINCIPAL_HEADER
from tests.simulation import checks
from tests.simulation.bus import Bus, LocalScheduler, Scheduler
from tests.simulation.checks import deploys
from tests.simulation.faults import Faults
from tests.simulation.model import Model
from tests.simulation.outsiders import Claimants, propose
from tests.simulation.people import App, Approvers
from tests.simulation.policy import CURRENT, DEPLOYS
from tests.simulation.record import Record, Release, require
from tests.simulation.services import Channel, Store
from tests.simulation.themes import THEMES
from tests.simulation.timeline import Killed, Machine, Process, Timeline
from tests.simulation.tools import Tools
from tests.simulation.worker import WorkerFunction

_A_MONTH = 30 * 86400
_MOST_INVOCATIONS = 20_000
_LONGEST_INVOCATION = 900
_SWEEPS = 3
_LONGEST_START = 30
"""The `api` function's timeout. Other requests get longer here, which is harder."""


class World:
    def __init__(self, seed, **given):
        """`given` fixes what the seed would choose, or swaps a service for a broken one."""
        random = self.random = Random(seed)

        def pick(name, options):
            return given.pop(name, random.choice(options))

        is_on_lambda = self.is_on_lambda = pick("is_on_lambda", [True] * 9 + [False])
        self.theme = THEMES[pick("theme", list(THEMES))]
        self.pace = 60 if is_on_lambda else 1
        self.latency = random.choice([0.002, 0.05, 0.05, 0.3])
        self.tool_timeout = random.choice([3, 10, 60] if is_on_lambda else [3, 10])
        self.persistence = random.choice([0] * 6 + [0.1, 0.4])
        """How likely the model is to call more tools once it has results."""

        self.skew = pick("skew", [0] * 6 + [2, 30, 30, 90] if is_on_lambda else [0, 0, 0.6, 3, 30])
        """The most by which a function's clock is wrong."""

        self.slack = 2 * self.skew
        """The most by which two clocks differ."""

        self.machine = Machine(self.skew * random.choice([-1, -1, 0, 1]))
        self.timeline = Timeline(exit_on_timeout=is_on_lambda)
        self.faults = Faults(random, self.timeline, given.get("chances"))
        self.record = Record()
        self.trace = []
        self.counts = Counter()
        self.store, self.channel = pick("store", [Store])(self), Channel(self)
        self.bus = Bus(self, pick("scheduler", [Scheduler if is_on_lambda else LocalScheduler]))
        self.tools, self.model = Tools(self), Model(self)
        self.approvers, self.claimants = Approvers(self), Claimants(self)
        self.record.releases.append(Release(0, "0", DEPLOYS[0]))
        self._tempo = random.choice([0.1, 2, 20, 200])
        self._handlers = None

    def run(self):
        """Raises `Violation` if a guarantee does not hold."""
        random, theme, after = self.random, self.theme, self.timeline.after
        spread = random.choice([0, 1])  # With none, all the runs start at once.
        for number in range(random.choice(theme.runs)):
            after(
                spread * self.pause(), App(self, f"run{number}", random.choice(theme.actions)).live
            )
        for number in range(random.choice(theme.outside_calls)):
            after(spread * self.pause(), propose, self, f"out{number}", random.choice(theme.tools))
        for _ in range(random.choice(theme.deploys)):
            after(self.pause() + self.pause(), self._deploy)
        self.play()
        checks.check(self)
        self._count_at_rest()
        return self

    @property
    def release(self):
        return self.record.releases[-1]

    def release_deploy(self, deploy):
        self.record.releases.append(
            Release(self.timeline.time, str(len(self.record.releases)), deploy)
        )

    def _deploy(self):
        self.release_deploy(self.random.choice(DEPLOYS))
        self.timeline.after(0, self._follow_deploy, self.release)

    def _follow_deploy(self, release):
        """The sweep never stops on AWS. Here it does, so that the seed can come to rest."""
        self.timeline.after(0, deploys.check, self, release)
        for _ in range(_SWEEPS):
            self.timeline.wait(60 * self.random.random())
            if self.release is release:
                self.insist(Notice(type=SWEEP))

    def play(self):
        """What is due in over a month, such as the deadline of a sub-agent, is left to wait."""
        began = self.timeline.time
        self.timeline.run(until=began + _A_MONTH)
        require(self.timeline.time < began + _A_MONTH / 2, "G4", "wake-ups never end")
        self.timeline.time = max(self.timeline.time, self.faults.stop_at)

    def pause(self):
        """How long a person or an app takes to act: mostly in step with the rest, to race it."""
        tempo = self._tempo if self.random.random() < 0.8 else self.random.choice([0.1, 10, 600])
        return self.random.expovariate(1 / tempo)

    def log(self, *words):
        process = self.timeline.process
        self.trace.append((self.timeline.time, process.name if process else "", *words))

    def send(self, exchange, method, path, body=None, by="app", *, insists=False):
        """Make a request. After a 503 or no answer, most callers make it again."""
        lifetime = _LONGEST_START if path in ("/runs", "/calls") else None
        while True:
            status, reply = self.http(method, path, body, by, lifetime)
            if status not in (None, 503):
                exchange.status, exchange.reply = status, reply
                exchange.answered_at = self.timeline.time
                return exchange
            exchange.was_cut_off = True
            if not insists and self.random.random() < 0.4:
                return exchange
            self.timeline.wait(self.pause())

    def http(self, method, path, body=None, by="app", lifetime=None):
        """Returns the status and the reply, or two Nones if the function died."""
        data = json.dumps(body).encode() if body else b""

        def call(handlers):
            self.log(method, path, by, body or "")
            answer = forward(handlers, method, path, {PRINCIPAL_HEADER: by}, data)
            self.log(answer.status, answer.body)
            require(answer.status != 500, "G4", f"{method} {path} gave {answer.body}")
            return answer.status, json.loads(answer.body or "null")

        return self.invoke("http", call, lifetime, is_reading=method == "GET") or (None, None)

    def deliver(self, function, notice):
        """Returns whether the function succeeded."""

        def call(handlers):
            getattr(handlers, function)(as_event(notice))
            return True

        return self.invoke(function, call, _LONGEST_INVOCATION)

    def insist(self, notice):
        """Deliver to `wake`, as a queue does, until it succeeds."""
        while not self.deliver("wake", notice):
            self.timeline.wait(30)

    def agents(self):
        return self.timeline.process.release.deploy.agents

    def invoke(self, function, call, lifetime=None, *, is_reading=False):
        self.counts["invocations"] += 1
        require(self.counts["invocations"] < _MOST_INVOCATIONS, "G4", "the work never ends")
        if self.faults.strikes("deploy"):
            self._deploy()
        name, dies_at = f"{function}#{self.counts['invocations']}", lifetime or inf
        process = Process(
            name,
            self.timeline.time,
            self.release,
            self.new_machine(),
            self.timeline.time + dies_at,
            is_reading,
        )
        if self._handlers is None or self.faults.strikes("cold start"):
            self._handlers = self._cold_start()
        CURRENT.set(self)
        with self.timeline.running(process):
            try:
                return call(self._handlers)
            except (Killed, Unavailable) as error:
                self.log(type(error).__name__)
                return None

    def new_machine(self):
        """Local functions share a clock, with each other and with their scheduler."""
        return replace(self.machine) if self.is_on_lambda else self.machine

    def _cold_start(self):
        pace = timedelta(seconds=self.pace)
        backend = Backend(self.store, self.bus, self.timeline, pace, {}.get, mailer=None)
        if self.is_on_lambda:
            backend = replace(
                backend,
                auto_worker=WorkerFunction(self, Worker.auto_only),
                announces_early=True,
                in_parallel=self.timeline.in_parallel,
            )
        handlers = Handlers(
            _settings(self.tool_timeout),
            backend,
            observer=self._count,
            agents=self.agents,
            models=lambda: self.model,
            deploy=lambda: self.timeline.process.release.version,
            worker=WorkerFunction(self) if self.is_on_lambda else None,
        )
        handlers.engine.channels = lambda: [self.channel]
        handlers.engine.random = self.random
        handlers.engine.retry_lock = nullcontext()  # These invocations play separate processes.
        return handlers

    def _count(self, _state, commit):
        """Only to show what the seeds reach. No check looks at this."""
        for event in commit.events:
            detail = getattr(event, "reason", None) or getattr(event, "outcome", None)
            self.counts[f"{event.type} {detail}" if detail else event.type] += 1

    def _count_at_rest(self):
        heads = (body for key, (body, _) in self.store.objects.items() if key.startswith("runs/"))
        starts = [start for call in self.record.proposals.values() for start in call.starts]
        self.counts["runs with an archive"] += sum(b'"archive"' in head for head in heads)
        self.counts["starts by a quorum"] += sum(
            len(s.call.approved_by) > 1 for s in starts if s.call
        )
        for call in self.record.proposals.values():
            self.counts[f"starts of {call.tool}{'' if call.sights else ', unasked'}"] += len(
                call.starts
            )


@cache
def _settings(tool_timeout):
    return Settings.of({"SAYSO_TOOL_TIMEOUT": str(tool_timeout), "SAYSO_MODEL_TIMEOUT": "20"})
