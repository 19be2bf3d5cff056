"""The simulation finds nothing wrong, reaches what matters, and does find what is broken."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from sayso.backends.local.bus import LocalBus
from tests.simulation.bus import LocalScheduler, Scheduler
from tests.simulation.faults import CHANCES
from tests.simulation.ledger import Violation
from tests.simulation.services import Store
from tests.simulation.world import World

SEEDS = range(400)
ON_AWS = {"is_on_lambda": True}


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
        *(f"call_ended {how}" for how in ("rejected", "answered", "expired", "cancelled")),
        *("call_escalated", "call_reminded", "model_missed", "run_deleted"),
        *("runs with an archive", "starts by a quorum"),
    }


def test_a_seed_replays_exactly_in_any_process():
    def trace(hash_seed):
        program = "from tests.simulation.__main__ import trace; list(map(trace, range(15)))"
        return subprocess.check_output(
            [sys.executable, "-c", program],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONUTF8": "1"},
        )

    first = trace("1")
    assert b"5xx" in first
    assert first == trace("2")


class StoreWithoutConditions(Store):
    def write(self, key, body, version):
        return super().write(key, body, self.version_of(key) if version else None)


def store_that_drops(claim):
    """The claimant goes ahead as if it held the claim, which nobody else can see."""

    class StoreWithoutClaims(Store):
        def write(self, key, body, version):
            if key.startswith("runs/") and version == self.version_of(key):
                commits = json.loads(body)["commits"]
                if commits[-1]["events"][-1]["type"] == claim:
                    return version
            return super().write(key, body, version)

    return StoreWithoutClaims


class SchedulerThatNeverFires(Scheduler):
    def create_schedule(self, **_schedule):
        return {"ResponseMetadata": {"HTTPHeaders": {}}}


class SchedulerWithoutADate(Scheduler):
    """The bus has to trust its own clock, so it can arm the schedule that has just fired."""

    def headers(self):
        return {}


class LocalSchedulerThatAlwaysMerges(LocalScheduler):
    class Bus(LocalBus):
        def _add(self, wake_up):
            super()._add(wake_up)
            return True


@pytest.mark.parametrize(
    ("broken", "finding"),
    [
        pytest.param({"store": store_that_drops("call_started")}, "G3", id="tool claim"),
        pytest.param({"store": store_that_drops("model_claimed")}, "G5", id="model claim"),
        pytest.param({"store": StoreWithoutConditions}, "G2", id="condition"),
        pytest.param(ON_AWS | {"scheduler": SchedulerThatNeverFires}, "is stranded", id="wake-up"),
        pytest.param(
            ON_AWS | {"scheduler": SchedulerWithoutADate, "skew": 30},
            "is stranded",
            id="scheduler's clock",
        ),
        pytest.param(
            {"is_on_lambda": False, "scheduler": LocalSchedulerThatAlwaysMerges, "skew": 0.6},
            "G4",
            id="local clock",
        ),
    ],
)
def test_taking_a_mechanism_away_is_caught(broken, finding):
    def violations():
        for seed in SEEDS:
            try:
                World(seed, **broken).run()
            except (Violation, Exception) as finding:  # A broken part can break the checks too.
                yield str(finding)

    assert any(finding in violation for violation in violations())
