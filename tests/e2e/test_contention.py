"""Many writers on one run, with a store as slow as S3: SQLite is too quick to show this."""

import pytest

from tests.reference.model import Actor
from tests.simulation import checks
from tests.simulation.model import Model
from tests.simulation.people import App
from tests.simulation.record import Ballot, Exchange
from tests.simulation.world import World

pytestmark = pytest.mark.e2e

CALLS = 50


class EagerModel(Model):
    def choose_calls(self, conversation, history):
        return [("ping", cents) for cents in range(CALLS)] if len(history) == 1 else []


class ApproversInStep:
    """They wait until all have been asked, and then click at the same instant."""

    def __init__(self, world):
        self.world, self.ballots = world, []

    def see(self, recipient, sight):
        proposal = self.world.record.proposals[sight.arguments["tag"]]
        proposal.sights.append(sight)
        if len(proposal.sights) == 1:
            self.world.timeline.after(600 - self.world.timeline.time, self.click, proposal, sight)

    def click(self, proposal, sight):
        body = {"run_id": sight.run_id, "call_id": sight.call_id, "decision": "approve"}
        ballot = Ballot(Actor("api", "operator"), sight, body | {"reason": "Yes."}, Exchange(600))
        proposal.ballots.append(ballot)
        self.ballots.append(ballot)
        self.world.send(ballot.exchange, "POST", "/decisions", ballot.body, "operator")


def crowd(seed):
    world = World(seed, is_on_lambda=True, skew=0)
    world.faults.stop_at, world.pace, world.tool_timeout = 0, 60, 60
    world.latency = 0.08  # Each way, at most: 80 ms for the average request.
    world.model, world.approvers = EagerModel(world), ApproversInStep(world)
    world.timeline.after(0, App(world, "run0", actions=0).live)
    world.play()
    return world


def test_fifty_simultaneous_decisions_get_no_5xx_from_a_slow_store():
    world = crowd(seed=0)
    exchanges = [ballot.exchange for ballot in world.approvers.ballots]
    assert [(one.status, one.was_cut_off) for one in exchanges] == [(200, False)] * CALLS
    assert [len(call.starts) for call in world.record.proposals.values()] == [1] * CALLS
    assert world.counts["call_interrupted"] == 0
    checks.check(world)
    print({"seconds for the slowest": round(max(one.answered_at for one in exchanges) - 600, 1)})
