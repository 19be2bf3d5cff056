"""The simulation finds nothing wrong, and reaches what matters."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.simulation.faults import CHANCES
from tests.simulation.record import Violation
from tests.simulation.world import World

SEEDS = range(300)


def test_the_guarantees_hold_under_faults():
    """If it fails, `python -m tests.simulation --trace SEED` shows every step."""
    reached, struck = Counter(), Counter()
    for seed in SEEDS:
        try:
            world = World(seed).run()
        except Violation as violation:
            pytest.fail(f"Seed {seed}: {violation}")
        reached += world.counts
        struck += world.faults.counts
    assert set(struck) == set(CHANCES)
    assert set(reached) >= {
        *(f"call_asked {why}" for why in ("edited", "preview_changed", "unknown")),
        *(f"call_asked {why}" for why in ("earlier_call", "rules_changed", "facts_changed")),
        *(
            f"starts of {tool}"
            for tool in ("payout", "restart", "reindex", "wire", "close", "ping")
        ),
        *(f"starts of {tool}, unasked" for tool in ("payout", "restart", "wire", "helper")),
        *("call_deferred", "result_came_late succeeded", "waiting calls seen after a deploy"),
        *(f"call_ended {how}" for how in ("rejected", "answered", "expired", "cancelled")),
        *("call_escalated", "call_reminded", "model_missed", "run_deleted"),
        *("runs with an archive", "starts by a quorum"),
    }


def test_a_seed_replays_exactly_in_any_process():
    def trace(hash_seed):
        program = "from tests.simulation.__main__ import trace; list(map(trace, range(10)))"
        return subprocess.check_output(
            [sys.executable, "-c", program],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONUTF8": "1"},
        )

    first = trace("1")
    assert b"5xx" in first
    assert first == trace("2")
