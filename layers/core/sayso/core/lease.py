"""A lease: the stored right to do one piece of work, until a deadline.

A model request, an attempt at a call and a round of messages each start only under one. A lease is
known by the commit that took it, so of several who try to take it, one succeeds. `timers` says what
happens when each kind lapses.
"""

import hmac
from datetime import datetime, timedelta
from typing import NamedTuple

from sayso.core.values import Origin, fingerprint

GRACE = timedelta(seconds=5)
"""How long a lease outlives its work's timeout, so that the holder can still record the outcome."""

LONGEST_INVOCATION = timedelta(minutes=16)
"""No function runs for this long, so whatever began earlier has ended."""


class Lease(NamedTuple):
    seq: int
    until: datetime
    holder: str | None = None
    """The id of an outside claim, or of a sub-agent's run. None for Sayso's own functions."""

    nonce: str | None = None
    """Random, and never shown. A lease without one has no token."""

    is_detached: bool = False
    """The work goes on outside Sayso's functions, so nothing is due before the deadline."""

    @property
    def work_deadline(self) -> datetime:
        return self.until - GRACE


class Token(NamedTuple):
    """Lets any process report the result of the attempt that a lease covers."""

    run_id: str
    call_id: str
    proof: str

    @classmethod
    def of(cls, origin: Origin, call_id: str, lease: Lease) -> "Token":
        return cls(origin.id, call_id, fingerprint(origin.incarnation, lease.seq, lease.nonce))

    @classmethod
    def parse(cls, text: str) -> "Token | None":
        parts = text.strip().split("~")
        return cls(*parts) if len(parts) == len(cls._fields) and text.isascii() else None

    def opens(self, origin: Origin, lease: Lease) -> bool:
        expected = Token.of(origin, self.call_id, lease)
        return lease.nonce is not None and hmac.compare_digest(self.proof, expected.proof)

    def __str__(self) -> str:
        return "~".join(self)


def deadline(now: datetime, timeout: timedelta) -> datetime:
    return now + timeout + GRACE


def is_held(lease: Lease | None, seq: int | None) -> bool:
    """Whether `lease` is the one that commit `seq` took."""
    return lease is not None and lease.seq == seq
