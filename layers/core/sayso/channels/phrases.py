"""People, times and amounts, in words."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from sayso.channels.audience import provider
from sayso.core.events import Decision
from sayso.core.identity import Identity

_MOST_NAMES = 8
_SECONDS_IN = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def name_of(identity: Identity, name: str | None) -> str:
    return name or provider(identity.provider).label.format(identity.subject)


def author(decision: Decision) -> str:
    return name_of(decision.by, decision.name)


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    if len(names) > _MOST_NAMES + 1:
        names = [*names[:_MOST_NAMES], f"{len(names) - _MOST_NAMES} others"]
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def when(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M} UTC"


def period(length: timedelta) -> str:
    """What follows "the next" or "the last": "hour", "90 minutes"."""
    seconds = int(length.total_seconds())
    unit = next(unit for unit, size in _SECONDS_IN.items() if seconds % size == 0)
    count = seconds // _SECONDS_IN[unit]
    return unit if count == 1 else f"{count} {unit}s"


def amount(number: Decimal) -> str:
    return f"{number:,f}"


def some_of(count: int, names: Sequence[str]) -> str:
    """Such as "Ann and Bo", "Ann or Bo", or "2 of Ann, Bo and Cy"."""
    if count >= len(names):
        return listed(names)
    return listed(names, "or") if count == 1 else f"{count} of {listed(names)}"
