"""Fake time. Each activity is a greenlet, which lets the others run whenever it sleeps."""

import heapq
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from math import inf

from greenlet import getcurrent, greenlet

from sayso.errors import NotFound, Unavailable

EPOCH = datetime(2030, 1, 1, tzinfo=UTC)


def seconds(time):
    return (time - EPOCH).total_seconds()


def moment(time):
    return EPOCH + timedelta(seconds=time)


class Killed(BaseException):
    """The process is gone. Whatever it tries while it unwinds raises this again."""


@dataclass
class Machine:
    clock_error: float
    """How many seconds its clock is ahead."""


@dataclass(eq=False)
class Process:
    """One invocation of a function."""

    name: str
    began_at: float
    release: object
    machine: Machine
    dies_at: float = inf
    is_reading: bool = False
    caller: "Process | None" = None
    """For the worker: the function that invoked it."""


class Timeline:
    """The engine's `Clock`, and the scheduler of everything else."""

    def __init__(self, exit_on_timeout):
        self.time = 0.0
        self._exit_on_timeout = exit_on_timeout
        self._queue = []
        self._order = count()
        self._scheduler = getcurrent()

    @property
    def process(self):
        return getattr(getcurrent(), "process", None)

    def after(self, delay, activity, *arguments):
        self._enqueue(delay, greenlet(lambda: activity(*arguments), self._scheduler).switch)

    def call(self, activity, patience):
        """Wait for what an activity returns. It runs on if the caller dies or loses patience."""
        self._check_alive()
        waiting, results = [getcurrent()], []

        def resume():
            if waiting:
                waiting.pop().switch()

        def answer():
            results.append(activity())
            self._enqueue(0, resume)

        self.after(0, answer)
        self._enqueue(patience, resume)
        self._scheduler.switch()
        self._check_alive()
        return results[0] if results else None

    def in_parallel(self, work, items, /):
        """As threads of the calling process."""
        items, process, caller, outcomes = list(items), self.process, getcurrent(), {}
        if len(items) < 2 or caller is self._scheduler:
            return list(map(work, items))

        def thread(number, item):
            try:
                with self.running(process):
                    outcomes[number] = work(item), None
            except (Exception, Killed) as error:
                outcomes[number] = None, error
            if len(outcomes) == len(items):
                self._enqueue(0, caller.switch)

        for numbered in enumerate(items):
            self.after(0, copy_context().run, thread, *numbered)
        self._scheduler.switch()
        self._check_alive()
        results, errors = zip(*(outcomes[number] for number in range(len(items))), strict=True)
        if error := next(filter(None, errors), None):
            raise error
        return list(results)

    def run(self, until):
        while self._queue and self._queue[0][0] < until:
            self.time, _, resume = heapq.heappop(self._queue)
            resume()

    def wait(self, delay):
        self._check_alive()
        if self._queue and self._queue[0][0] <= self.time + delay:
            self._enqueue(delay, getcurrent().switch)
            self._scheduler.switch()
        else:
            self.time += delay
        self._check_alive()

    @contextmanager
    def running(self, process):
        getcurrent().process = process
        try:
            yield
        finally:
            getcurrent().process = None

    def kill(self):
        self.process.dies_at = self.time
        raise Killed

    def now(self):
        process = self.process
        return moment(self.time + (process.machine.clock_error if process else 0))

    def sleep(self, pause, /):
        self.wait(pause.total_seconds())

    @contextmanager
    def watch(self, limit, /, on_timeout):
        process, is_watching = self.process, True

        def time_out():
            try:
                if is_watching:
                    with self.running(process):
                        on_timeout()
            except (Killed, Unavailable, NotFound):
                pass
            if is_watching and self._exit_on_timeout:
                process.dies_at = min(process.dies_at, self.time)

        self.after(limit.total_seconds(), time_out)
        try:
            yield
        finally:
            is_watching = False

    def _enqueue(self, delay, resume):
        heapq.heappush(self._queue, (self.time + delay, next(self._order), resume))

    def _check_alive(self):
        if self.process and self.time >= self.process.dies_at:
            raise Killed
