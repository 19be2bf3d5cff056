"""What the tools, their previews and their long jobs do."""

from datetime import timedelta

from sayso import Pending, ToolError
from tests.simulation.policy import FINANCE
from tests.simulation.record import Check, Exchange, Start, require

_JOB_SECONDS = 600


class Tools:
    def __init__(self, world):
        self._world = world
        self._facts = 0
        self._owners = FINANCE[1:]
        self._checks = {}

    def read_facts(self):
        self._facts += self._world.faults.strikes("facts change")
        facts = self._check.facts = self._facts
        self._falter("preview fails")
        return facts

    def read_owners(self):
        world = self._world
        if world.faults.strikes("owners change"):
            self._owners = world.random.sample(FINANCE, world.random.choice([0, 1, 2, 2]))
        self._check.owners = ()
        self._falter("lookup fails")
        self._check.owners = self._owners
        return self._owners

    def run(self, tool, tag, cents, call):
        world, timeline, strikes = self._world, self._world.timeline, self._world.faults.strikes
        start = self.begin(tag, cents, call, self._check)
        if tool == "reindex":  # Its job may report before the tool returns, too late, or never.
            delay = world.random.choice([0, 0, world.pause(), world.pause(), _JOB_SECONDS])
            timeline.after(delay * world.random.uniform(1, 1.1), self.report, start, call.token)
        timeline.wait(world.random.random() * world.tool_timeout / 2)
        if strikes("tool hangs"):
            timeline.wait(world.tool_timeout + world.random.choice([0, 10, 600]))
        if strikes("crash in a tool"):
            timeline.kill()
        if strikes("tool raises"):
            raise ConnectionError
        if tool == "reindex":
            return Pending(timeout=timedelta(seconds=_JOB_SECONDS))
        self._finish(start)
        if start.has_failed:
            raise ToolError(start.returned)
        return start.returned

    def begin(self, tag, cents, call, check):
        world, proposal = self._world, self._world.record.proposals[tag]
        name = f"Start {len(proposal.starts) + 1} of {tag}"
        start = Start(name, world.timeline.time, {"tag": tag, "cents": cents}, call, check)
        proposal.starts.append(start)
        world.log(name, proposal.tool, cents)
        return start

    def report(self, start, token):
        """Finish a long job or a claim."""
        world = self._world
        if world.random.random() < 0.15:
            return
        self._finish(start)
        body = {"token": token, "error" if start.has_failed else "result": start.returned}
        start.report = Exchange(world.timeline.time)
        world.send(start.report, "POST", "/results", body)
        if start.report.is_acknowledged and world.random.random() < 0.4:
            world.timeline.wait(world.pause())
            is_rival = world.random.random() < 0.5
            body = {"token": token, "result": "Something else."} if is_rival else body
            again = world.send(Exchange(world.timeline.time), "POST", "/results", body)
            is_right = again.status in (None, 403, 409 if is_rival else 200)  # 403 once deleted.
            require(is_right, "G2", f"a second report of {start.name} got {again.status}")

    def _finish(self, start):
        random = self._world.random
        start.finished_at, start.has_failed = self._world.timeline.time, random.random() < 0.1
        ending = "changed nothing." if start.has_failed else "worked."
        is_large = not start.has_failed and random.random() < 0.1
        start.returned = f"{start.name} {ending}{'é' * 4100 * is_large}"

    def _falter(self, fault):
        world = self._world
        if world.faults.strikes(fault):
            world.timeline.wait(world.random.choice([0, 3 * world.tool_timeout]))
            if world.random.random() < 0.5:
                raise OSError

    @property
    def _check(self):
        """One invocation of `execute` checks a call, and then has it run."""
        process = self._world.timeline.process
        checker = process.caller or process
        return self._checks.setdefault(checker, Check(checker.began_at, [checker.release.deploy]))
