"""The simulation does find what is broken."""

import json

import pytest

from sayso.backends.local.bus import LocalBus
from sayso.core.calls import checks, order
from sayso.core.calls.ledger import Book
from sayso.core.calls.state import CallState
from sayso.core.conversation import turns
from tests.simulation.bus import LocalScheduler, Scheduler
from tests.simulation.record import Violation
from tests.simulation.services import Store
from tests.simulation.world import World


def store_without_conditions(folder):
    class StoreWithoutConditions(Store):
        def write(self, key, body, version):
            is_forced = key.startswith(folder) and (version or folder == "ledger/")
            return super().write(key, body, self.version_of(key) if is_forced else version)

    return StoreWithoutConditions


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

    def send_message(self, **_message):
        pass


class SchedulerWithoutADate(Scheduler):
    """The bus has to trust its own clock, so it can arm the schedule that has just fired."""

    def headers(self):
        return {}


class LocalSchedulerThatAlwaysMerges(LocalScheduler):
    class Bus(LocalBus):
        def _add(self, wake_up):
            super()._add(wake_up)
            return True


def is_found(finding, **given):
    def violations():
        for seed in range(400):
            try:
                World(seed, **given).run()
            except (Violation, Exception) as problem:  # A broken part can break the checks too.
                yield str(problem)

    return any(finding in violation for violation in violations())


ON_AWS = {"is_on_lambda": True}
SET_BACK = {"is_on_lambda": False, "skew": 0.6, "chances": {"clock set back under a wake-up": 0.5}}

BROKEN_SERVICES = {
    "tool claim": ("G3", "refunds", {"store": store_that_drops("call_started")}),
    "outside claim": ("G3", "outside", {"store": store_without_conditions("runs/")}),
    "model claim": ("G5", "refunds", {"store": store_that_drops("model_claimed")}),
    "condition": ("G2", "refunds", {"store": store_without_conditions("runs/")}),
    "ledger's condition": ("a payout", "limits", {"store": store_without_conditions("ledger/")}),
    "wake-up": ("stranded", "refunds", ON_AWS | {"scheduler": SchedulerThatNeverFires}),
    "date": ("stranded", "refunds", ON_AWS | {"scheduler": SchedulerWithoutADate, "skew": 30}),
    "fired": (
        "G4",
        "refunds",
        SET_BACK | {"scheduler": LocalSchedulerThatAlwaysMerges},
    ),
}

BROKEN_RULES = {
    "order": ("started first", "order", (order, "blocked", lambda *_: set())),
    "asking again": ("nobody was asked again", "order", (order, "dependents", lambda *_: [])),
    "release": ("LEDGER", "limits", (Book, "without_entry", lambda book, *_: book)),
    "standing's times": ("a restart", "standing", (Book, "uses_left", lambda *_: 1)),
    "allowance": ("ran unasked", "outside", (Book, "total", lambda *_, **__: 0)),
    "interrupt": ("outlived an interruption", "long jobs", (turns, "heed_inbox", lambda _: None)),
    "following a deploy": ("DEPLOY", "deploys", (checks, "mark_outdated", lambda *_, **__: None)),
    "cancelling a child": ("after a cancel", "sub-agents", (CallState, "chores", [])),
}


@pytest.mark.parametrize("mechanism", BROKEN_SERVICES)
def test_taking_a_mechanism_away_is_caught(mechanism):
    finding, theme, broken = BROKEN_SERVICES[mechanism]
    assert is_found(finding, theme=theme, **broken)


@pytest.mark.parametrize("rule", BROKEN_RULES)
def test_taking_a_rule_away_is_caught(rule, monkeypatch):
    finding, theme, patch = BROKEN_RULES[rule]
    monkeypatch.setattr(*patch)
    assert is_found(finding, theme=theme)
