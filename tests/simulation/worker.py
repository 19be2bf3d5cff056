"""The tools' function, as the functions that invoke it meet it on Lambda."""

from sayso.agent.worker import Worker
from sayso.tools.jobs import Report
from tests.simulation.policy import CURRENT
from tests.simulation.services import LONGEST_DELAY
from tests.simulation.timeline import Killed, Process

_SPARE_SECONDS = 2
_LOST = Report(outcome="lost")


class WorkerFunction:
    def __init__(self, world, work=Worker.__call__):
        self._world, self._work = world, work

    def __call__(self, job):
        world, timeline, strikes = self._world, self._world.timeline, self._world.faults.strikes
        caller = timeline.process
        timeline.wait(world.random.random() * world.latency)
        if strikes("invoke refused"):
            return Report(outcome="not_started", text="Throttled.")
        if strikes("invoke lost"):
            return _LOST
        if strikes("execute dies while the worker runs"):
            caller.dies_at = min(caller.dies_at, timeline.time + 1e-6)
        patience = max(0, (job.until - timeline.now()).total_seconds()) + _SPARE_SECONDS
        report = timeline.call(lambda: self._invoke(job, caller), patience)
        return _LOST if report is None or strikes("worker's reply lost") else report

    def _invoke(self, job, caller):
        """It may have a newer deploy than its caller, and is killed at the job's deadline."""
        world, timeline = self._world, self._world.timeline
        if world.faults.strikes("slow invoke"):
            timeline.wait(LONGEST_DELAY * world.random.random() ** 3)
        process = Process(f"{caller.name}>", timeline.time, world.release, world.new_machine())
        process.caller = caller
        CURRENT.set(world)
        with timeline.running(process):
            remaining = (job.until - timeline.now()).total_seconds()
            if remaining <= 0:
                return Report(outcome="not_started", text="The worker started too late.")
            process.dies_at = timeline.time + remaining
            try:
                return self._work(Worker(world.agents), job)
            except Killed:
                return None
