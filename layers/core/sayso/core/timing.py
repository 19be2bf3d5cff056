"""How long things may take, and how soon they are tried again."""

from dataclasses import dataclass
from datetime import datetime, timedelta

_LONGEST_PAUSE = 15


@dataclass(frozen=True)
class Timing:
    pace: timedelta
    """How soon a wake-up follows outside input, and the unit of every longer pause."""

    model_timeout: timedelta
    tool_timeout: timedelta
    delivery_timeout: timedelta = timedelta(seconds=30)

    def backoff(self, failures: int) -> timedelta:
        return self.pace * min(1 << failures, _LONGEST_PAUSE)

    def recheck(self, moved_at: datetime, now: datetime) -> datetime:
        """When to look at a busy run again: less often, the longer it has not moved.

        The times count from its last move, so that all of a run's wake-ups arm the same next one.
        """
        idle = max(0, (now - moved_at) // self.pace)
        doubled, capped = 1 << idle.bit_length(), (idle // _LONGEST_PAUSE + 1) * _LONGEST_PAUSE
        return moved_at + self.pace * min(doubled, capped)
