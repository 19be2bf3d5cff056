"""What goes wrong. Each seed has only some kinds, since one fault can hide another."""

from collections import Counter

# The chance of each fault at each opportunity, before a seed's severity scales it.
CHANCES = {
    "crash before an operation": 0.01,
    "crash after an operation": 0.015,
    "stall": 0.01,
    "5xx": 0.015,
    "5xx after landing": 0.04,
    "5xx, landing later": 0.04,
    "409": 0.04,
    "409 after landing": 0.04,
    "stall at the ledger": 0.15,
    "crash between the ledger and the run": 0.15,
    "outage": 0.002,
    "part of a batch fails": 0.05,
    "lost event": 0.08,
    "duplicate event": 0.05,
    "late event": 0.04,
    "model error": 0.1,
    "model refusal": 0.03,
    "model overrun": 0.05,
    "tool raises": 0.25,
    "tool hangs": 0.3,
    "crash in a tool": 0.25,
    "preview fails": 0.1,
    "facts change": 0.1,
    "lookup fails": 0.1,
    "owners change": 0.1,
    "delivery fails": 0.08,
    "deploy": 0.04,
    "cold start": 0.04,
    "clock jumps": 0.03,
    "clock set back under a wake-up": 0.3,
    "invoke refused": 0.15,
    "invoke lost": 0.05,
    "slow invoke": 0.08,
    "worker's reply lost": 0.08,
    "execute dies while the worker runs": 0.08,
}


class Faults:
    def __init__(self, random, timeline, chances=None):
        self._random = random
        self._timeline = timeline
        severity, breadth = random.choice([0.3, 1, 1, 2.5]), random.choice([0.2, 0.5, 0.5, 1])
        if random.random() < 0.3:  # A few kinds, often, or the commonest would use up the budget.
            severity, breadth = 3, 0.12
        self._chances = chances or {
            kind: chance * severity for kind, chance in CHANCES.items() if random.random() < breadth
        }
        self.stop_at = random.choice([500, 5000])
        self._budget = random.choice([3, 10, 10, 30, 100])
        self.counts = Counter()

    def strikes(self, kind):
        chance = self._chances.get(kind)
        if not chance or self._timeline.time >= self.stop_at or self._random.random() >= chance:
            return False
        self.counts[kind] += 1
        self._budget -= 1
        if not self._budget:
            self.stop_at = self._timeline.time
        return True
