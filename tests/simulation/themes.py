"""What one seed is about. With every tool in every seed, few calls would ever meet each other."""

from typing import NamedTuple

from tests.simulation.policy import AMOUNTS


class Theme(NamedTuple):
    """The seed draws from each of these."""

    tools: tuple[str, ...]
    calls_per_turn: tuple[int, ...] = (1,) * 9 + (2, 2, 3)
    runs: tuple[int, ...] = (1,)
    outside_calls: tuple[int, ...] = (0,)
    actions: tuple[int, ...] = (0,) * 30 + (1,) * 12 + (2,) * 5 + (3, 4, 10)
    """How many things the app does to a run once it has started it."""

    endings: int = 1
    """How much more often than usual the app cancels or deletes a run."""

    amounts: tuple[int, ...] = AMOUNTS
    diligence: tuple[float, ...] = (0.4, 0.8, 1, 1)
    """How likely an approver is to answer a message."""

    deploys: tuple[int, ...] = (0,)
    """Beyond those that strike as faults."""


THEMES = {
    "refunds": Theme(("refund", "refund", "refund", "sync", "lookup"), runs=(1,) * 30 + (2,)),
    "order": Theme(("refund", "sync", "lookup", "lookup", "ping", "reindex", "wire"), (2, 2, 3)),
    "long jobs": Theme(("reindex", "reindex", "close"), actions=(0, 1, 2)),
    "sub-agents": Theme(
        ("helper", "helper", "helper", "refund"),
        (1, 1, 2),
        actions=(0, 1, 2, 3),
        endings=4,
        diligence=(0.1, 0.8, 1),
    ),
    "limits": Theme(
        ("payout",),
        runs=(2, 3),
        outside_calls=(0, 1, 2),
        actions=(0, 0, 1, 2),
        endings=2,
        amounts=(50, 500, 500, 500, 500, 5000),
    ),
    "standing": Theme(("restart",), (1, 2), (0, 1), (3, 5), amounts=(5, 50, 50, 50, 50)),
    "outside": Theme(
        ("wire", "wire", "wire", "refund"),
        runs=(0,),
        outside_calls=(1, 3, 5),
        amounts=(5, 5, 5, 50, 500),
    ),
    "deploys": Theme(("refund", "refund", "sync", "payout"), diligence=(0.1, 0.5), deploys=(1, 2)),
}
