"""How long a caller will still wait for a run."""

import math
import time

from sayso.schema import LONGEST_HOLD_SECONDS


def poll_pause(waited: float, longest: float = 1.0) -> float:
    """Seconds until the next poll: a quick answer is seen soon, and a long wait asks seldom."""
    return min(max(waited / 4, 0.02), longest)


class Patience:
    def __init__(self, run_id: str, timeout: float | None) -> None:
        self._run_id = run_id
        self._timeout = math.inf if timeout is None else timeout
        self._began = time.monotonic()
        self._held = 0.0

    @property
    def waited(self) -> float:
        """A test's stack holds a request by moving its own clock, in no real time. That counts."""
        return max(time.monotonic() - self._began, self._held)

    @property
    def next_hold(self) -> float:
        """The seconds for which the next request may be held open."""
        return min(max(self._timeout - self.waited, 0), LONGEST_HOLD_SECONDS)

    def check(self, held: float = 0) -> None:
        """Raise if the time is up. `held` is for a request that was held in vain."""
        self._held += held
        if self.waited >= self._timeout:
            problem = f"Run {self._run_id} is still working after {self._timeout:g} seconds."
            raise TimeoutError(problem)
