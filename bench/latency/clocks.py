"""Two ways for the same scenario to spend time. Each is also the engine's `Clock`."""

import heapq
import time
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from itertools import count
from threading import Timer

from greenlet import getcurrent, greenlet

from sayso.backends.aws.clients import THREADS, in_threads
from sayso.backends.clock import SystemClock


class DelaysOnly:
    """Time passes only in delays, so neither CPU nor a busy machine changes a figure."""

    def __init__(self) -> None:
        self._time = datetime(2030, 1, 1, 0, 0, 30, tzinfo=UTC)
        self._queue = []
        self._order = count()
        self._scheduler = getcurrent()

    def now(self) -> datetime:
        return self._time

    def sleep(self, pause: timedelta, /) -> None:
        self._resume(pause, getcurrent())
        self._scheduler.switch()

    def watch(self, _limit, /, on_timeout):  # noqa: ARG002
        return nullcontext()

    def after(self, delay: timedelta, activity) -> None:
        self._resume(delay, greenlet(activity, self._scheduler))

    def run(self, within: timedelta) -> None:
        end = self._time + within
        while self._queue and self._queue[0][0] <= end:
            self._time, _, activity = heapq.heappop(self._queue)
            activity.switch()

    def in_parallel(self, work, items, /):
        """As many at a time as the back end has threads."""
        items, caller, results = list(items), getcurrent(), {}
        untaken = iter(enumerate(items))

        def thread() -> None:
            for number, item in untaken:
                results[number] = work(item)
                if len(results) == len(items):
                    self._resume(timedelta(0), caller)

        if len(items) < 2:
            return list(map(work, items))
        for _ in items[:THREADS]:
            self.after(timedelta(0), thread)
        self._scheduler.switch()
        return [results[number] for number in range(len(items))]

    def _resume(self, delay: timedelta, activity: greenlet) -> None:
        heapq.heappush(self._queue, (self._time + delay, next(self._order), activity))


class WallTime(SystemClock):
    """Real threads and real sleeps. All functions share this process, and so one core."""

    in_parallel = staticmethod(in_threads)

    def __init__(self) -> None:
        self._timers: dict[Timer, float] = {}

    def after(self, delay: timedelta, activity) -> None:
        timer = Timer(delay.total_seconds(), activity)
        timer.daemon = True
        timer.start()
        self._timers[timer] = time.monotonic() + timer.interval

    def run(self, within: timedelta) -> None:
        end = time.monotonic() + within.total_seconds()
        while due := [timer for timer, at in self._timers.copy().items() if at <= end]:
            for timer in due:
                timer.join()
                del self._timers[timer]
