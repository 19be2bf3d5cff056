"""A waiting call follows the deployed gates, with nobody poking it."""

from tests.simulation.record import require

PATIENCE = 1200
"""After a deploy and the last fault. A run that was long stuck is woken every 900 seconds."""


def check(world, release):
    """Called while the seed still runs, since by its end every pending call has expired."""
    world.timeline.wait(PATIENCE)
    while (early := world.faults.stop_at + PATIENCE - world.timeline.time) > 0:
        world.timeline.wait(early + 1)
    if world.release is not release:
        return
    for call in world.http("GET", "/calls")[1]["calls"]:
        if call["status"] == "pending" and call["tool"] in ("refund", "sync", "payout"):
            world.counts["waiting calls seen after a deploy"] += 1
            _follows(release.deploy, call)


def _follows(deploy, call):
    matching = [gate for gate in deploy.gates(call["tool"]) if gate.when(call["arguments"])]
    require(not any(gate.deny for gate in matching), "DEPLOY", f"it should have ended: {call}")
    if call["tool"] == "refund":
        quorums = [gate.quorum for gate in matching if gate.named]
        shown = [gate["needed"] for gate in call["gates"] if gate["audience"] == "named"]
        require(shown == quorums, "DEPLOY", f"it needs {quorums}: {call}")
