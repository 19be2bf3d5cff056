"""How long things may take, and how soon they are tried again."""

from dataclasses import dataclass
from datetime import datetime, timedelta

FIRST_WAKE_UP = timedelta(seconds=15)
_LONGEST_PAUSE = 15


@dataclass(frozen=True)
class Timing:
    pace: timedelta
    """The unit of every back-off, and of the pauses between a busy run's wake-ups."""

    model_timeout: timedelta
    tool_timeout: timedelta
    delivery_timeout: timedelta = timedelta(seconds=30)
    announces_early: bool = False
    """Whether a notice takes so long to arrive that it is worth sending ahead of its commit."""

    @property
    def first_wake_up(self) -> timedelta:
        """How soon a wake-up follows a commit, and so how long a lost notice holds up a run."""
        return min(self.pace, FIRST_WAKE_UP)

    def backoff(self, failures: int) -> timedelta:
        return self.pace * min(1 << failures, _LONGEST_PAUSE)

    def recheck(self, moved_at: datetime, now: datetime) -> datetime:
        """When to look at a busy run again: less often, the longer it has not moved.

        The times count from its last move, so that all of a run's wake-ups arm the same next one.
        """
        idle = max(0, (now - moved_at) // self.pace)
        doubled, capped = 1 << idle.bit_length(), (idle // _LONGEST_PAUSE + 1) * _LONGEST_PAUSE
        return moved_at + self.pace * min(doubled, capped)
