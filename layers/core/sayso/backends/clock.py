"""Real time."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from threading import Event, Timer


@dataclass(frozen=True)
class SystemClock:
    exit_on_timeout: bool = False
    """For Lambda, where a thread left behind would thaw in a later invocation and carry on."""

    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, pause: timedelta, /) -> None:
        time.sleep(pause.total_seconds())

    @contextmanager
    def watch(self, limit: timedelta, /, on_timeout: Callable[[], None]) -> Iterator[None]:
        finished = Event()
        timer = Timer(limit.total_seconds(), self._time_out, [on_timeout, finished])
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            finished.set()
            timer.cancel()
            timer.join()

    def _time_out(self, on_timeout: Callable[[], None], finished: Event) -> None:
        try:
            on_timeout()
        finally:
            # A block that ended meanwhile leaves no thread behind, and has a result to record.
            if self.exit_on_timeout and not finished.is_set():
                os._exit(1)
