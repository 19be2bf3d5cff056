"""Threads in the role of Lambda: they hand each notice to the function that subscribes to it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from queue import Empty, SimpleQueue
from threading import Condition, Event, Thread, current_thread
from typing import NamedTuple

from sayso.backends.clock import SystemClock
from sayso.backends.local.bus import LocalBus, WakeUp
from sayso.core.notices import SUBSCRIPTIONS, WAKE, Notice
from sayso.steps.ports import Worker
from sayso.storage.ports import Clock
from sayso.tools.jobs import Job, Report

_THREADS_PER_FUNCTION = 32
_SECONDS_BETWEEN_POLLS = 0.1

logger = logging.getLogger(__name__)


class _Job(NamedTuple):
    notice: Notice
    wake_up: WakeUp | None = None


class _Worker(Thread):
    def __init__(self, pool: "Workers", function: str) -> None:
        # A daemon, so that a tool that hangs cannot keep the process alive.
        super().__init__(target=pool.drain, args=[self], daemon=True)
        self.pool = pool
        self.function = function
        self.notice: Notice | None = None
        self.is_in_tool = False
        self.has_timed_out = False


class WorkerClock(SystemClock):
    """A thread cannot be killed, so one whose tool times out gives up its place to another."""

    @contextmanager
    def watch(self, limit: timedelta, /, on_timeout: Callable[[], None]) -> Iterator[None]:
        worker = current_thread()
        assert isinstance(worker, _Worker)

        def time_out() -> None:
            try:
                on_timeout()
            finally:
                worker.pool.leave_behind(worker)

        worker.is_in_tool = True
        try:
            with super().watch(limit, time_out):
                yield
        finally:
            worker.is_in_tool = worker.has_timed_out = False


def with_timely_inspections(worker: Worker, clock: Clock) -> Worker:
    """A preview that hangs is left behind in its thread, which is safe since it only reads."""

    def work(job: Job) -> Report:
        if job.action == "run":
            return worker(job)
        reports: SimpleQueue[Report] = SimpleQueue()
        Thread(target=lambda: reports.put(worker(job)), daemon=True).start()
        try:
            return reports.get(timeout=max(0, (job.until - clock.now()).total_seconds()))
        except Empty:
            return Report(outcome="lost")

    return work


class Workers:
    """Each function has threads of its own, so that slow tools never hold up the rest."""

    def __init__(self, invoke: Callable[[str, Notice], None], bus: LocalBus) -> None:
        self._invoke = invoke
        self._bus = bus
        self._queues: dict[str, dict[_Job, None]] = {f: {} for f in SUBSCRIPTIONS}
        self._workers: set[_Worker] = set()
        self._changed = Condition()
        self._stopped = Event()
        bus.subscribers.append(self._route)

    def watch_wake_ups(self, run_id: str | None = None) -> None:
        """Start delivering wake-ups: of every run, or of the one that a command follows."""
        Thread(target=self._poll, args=[run_id], daemon=True).start()

    def wait_until_idle(self, seconds: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._at_work(), seconds)

    def runs_in_hand(self) -> set[str]:
        """The runs that a function is working on just now."""
        with self._changed:
            return {worker.notice.run_id for worker in self._at_work() if worker.notice}

    def runs_left_behind(self) -> set[str]:
        """The runs with a tool that has timed out and still runs."""
        with self._changed:
            return {w.notice.run_id for w in self._workers if w.notice and w.has_timed_out}

    def is_in_tool(self, notice: Notice) -> bool:
        """Whether a tool that an earlier copy of this notice started has yet to return."""
        with self._changed:
            return any(worker.is_in_tool and worker.notice == notice for worker in self._workers)

    def stop(self) -> None:
        """Take no more work. What has begun carries on."""
        self._stopped.set()

    def leave_behind(self, worker: _Worker) -> None:
        with self._changed:
            worker.has_timed_out = True
            self._add_thread_if_needed(worker.function)
            self._changed.notify_all()

    def drain(self, worker: _Worker) -> None:
        while job := self._next_job(worker):
            _logging_faults(worker.function, partial(self._do, worker.function, job))

    def _at_work(self) -> list[_Worker]:
        return [worker for worker in self._workers if not worker.has_timed_out]

    def _route(self, notice: Notice) -> None:
        for function, types in SUBSCRIPTIONS.items():
            if notice.type in types:
                self._submit(function, _Job(notice))

    def _poll(self, run_id: str | None) -> None:
        while not self._stopped.is_set():
            _logging_faults("scheduler", partial(self._submit_due, run_id))
            self._stopped.wait(_SECONDS_BETWEEN_POLLS)

    def _submit_due(self, run_id: str | None) -> None:
        room = max(0, _THREADS_PER_FUNCTION - len(self._queues["wake"]))
        for wake_up in self._bus.take_due(room, run_id):
            self._submit("wake", _Job(Notice(type=WAKE, run_id=wake_up.run_id), wake_up))

    def _submit(self, function: str, job: _Job) -> None:
        with self._changed:
            self._queues[function].setdefault(job)  # A backlog must not fill with repeats.
            self._add_thread_if_needed(function)

    def _add_thread_if_needed(self, function: str) -> None:
        at_work = sum(worker.function == function for worker in self._at_work())
        if self._queues[function] and at_work < _THREADS_PER_FUNCTION:
            worker = _Worker(self, function)
            worker.start()
            self._workers.add(worker)

    def _next_job(self, worker: _Worker) -> _Job | None:
        with self._changed:
            queue = self._queues[worker.function]
            if queue and not self._stopped.is_set():
                job = next(iter(queue))
                del queue[job]
                worker.notice = job.notice
                return job
            self._workers.remove(worker)
            self._changed.notify_all()
            return None

    def _do(self, function: str, job: _Job) -> None:
        self._invoke(function, job.notice)
        if job.wake_up:
            self._bus.done(job.wake_up)


def _logging_faults(function: str, job: Callable[[], None]) -> None:
    try:
        job()
    except BaseException:
        logger.exception("The %s function failed.", function)
