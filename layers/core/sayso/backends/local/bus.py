"""The bus on one machine. Notices die with their process, and wake-ups outlive it in SQLite."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sayso.backends.local.database import Database
from sayso.core.notices import Notice
from sayso.storage.ports import Clock

_SECONDS_HIDDEN = 5
_SECONDS_APART = 0.5
_MOST_TRIES = 10
_SECOND_LOOK = timedelta(seconds=30)  # Longer than a write is tried.


class WakeUp(NamedTuple):
    run_id: str
    due: float


class LocalBus:
    def __init__(self, database: Database, clock: Clock) -> None:
        self.subscribers: list[Callable[[Notice], None]] = []
        self._run = database.run
        self._clock = clock
        # Try failed wake-ups afresh, since this process may be a newer Sayso that can handle them.
        self._run("UPDATE wakeups SET visible_at = due, tries = 1 WHERE tries > 1")

    def publish(self, notices: Sequence[Notice]) -> None:
        for notice in notices:
            for subscriber in self.subscribers:
                subscriber(notice)

    def publish_at(self, notice: Notice, time: datetime) -> None:
        self._arm(notice.run_id, time)
        # A new run's wake-up can fire before its first put. The table has no column for the `seq`
        # that would make `wake` look again, so that second look is armed here.
        if notice.seq is not None:
            self._arm(notice.run_id, time + _SECOND_LOOK)

    def _arm(self, run_id: str, time: datetime) -> None:
        """A run's wake-ups for the same moment merge, but never into one that has fired.

        A fired one is about to be removed, and would take the new one with it. The two can have
        the same time if the clock was set back.
        """
        due = math.ceil(time.timestamp() / _SECONDS_APART) * _SECONDS_APART
        while not self._add(WakeUp(run_id, due)):
            due += _SECONDS_APART

    def take_due(self, limit: int, run_id: str | None = None) -> list[WakeUp]:
        """As with SQS, a wake-up is hidden for a while, and returns unless it is `done`.

        It is hidden twice as long each time, and in the end set aside.
        """
        now = self._clock.now().timestamp()
        rows = self._run(
            "UPDATE wakeups SET tries = tries + 1,"
            " visible_at = CASE WHEN tries + 1 < ? THEN ? + (? << tries) END"
            " WHERE rowid IN (SELECT rowid FROM wakeups"
            " WHERE visible_at <= ? AND run_id = coalesce(?, run_id) ORDER BY visible_at LIMIT ?)"
            " RETURNING run_id, due",
            _MOST_TRIES,
            now,
            _SECONDS_HIDDEN,
            now,
            run_id,
            limit,
        )
        return [WakeUp(*row) for row in rows]

    def next_due(self) -> datetime | None:
        ((soonest,),) = self._run("SELECT min(visible_at) FROM wakeups")
        return datetime.fromtimestamp(soonest, UTC) if soonest else None

    def done(self, wake_up: WakeUp) -> None:
        self._run("DELETE FROM wakeups WHERE run_id = ? AND due = ?", *wake_up)

    def _add(self, wake_up: WakeUp) -> bool:
        """Returns whether it is stored and yet to fire."""
        ((tries,),) = self._run(
            "INSERT INTO wakeups VALUES (?, ?, ?, 0)"
            " ON CONFLICT (run_id, due) DO UPDATE SET tries = tries RETURNING tries",
            *wake_up,
            wake_up.due,
        )
        return not tries
