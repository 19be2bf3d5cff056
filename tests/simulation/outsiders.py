"""Outside agents, the processes that claim their calls, and the operator."""

from datetime import datetime
from itertools import count
from types import SimpleNamespace

from tests.simulation.record import Check, Conversation, Exchange, require
from tests.simulation.timeline import seconds

BOT = "bot"


def propose(world, run_id, tool, cents=None, may_cancel=True):
    """An outside agent proposes one call, and may send it twice."""
    conversation = world.record.conversations[run_id] = Conversation(run_id, run_id, "eve", BOT)
    cents = cents or world.random.choice(world.theme.amounts)
    proposal = world.record.propose(world.timeline.time, conversation, tool, cents)
    body = {"agent": "clerk", "tool": tool, "arguments": proposal.arguments, "id": run_id}
    body["requester"] = conversation.requester
    conversation.start = Exchange(world.timeline.time)
    world.send(conversation.start, "POST", "/calls", body, BOT, insists=not world.is_on_lambda)
    if world.random.random() < 0.15:
        world.send(Exchange(world.timeline.time), "POST", "/calls", body, BOT, insists=True)
    if may_cancel and world.random.random() < 0.1:
        world.timeline.wait(world.pause())
        conversation.cancels.append(cancel := Exchange(world.timeline.time))
        world.send(cancel, "POST", f"/runs/{run_id}/cancel", by=BOT)


class Claimants:
    """Each time that they hear of an approved `External` call, several may race for it."""

    def __init__(self, world):
        self._world = world
        self._numbers = count()

    def hear(self, notice):
        world = self._world
        if (notice.tool, notice.status) == ("wire", "approved"):
            for _ in range(world.random.choice([0, 1, 1, 2, 3])):
                world.timeline.after(world.random.choice([0, world.pause()]), self._try, notice)

    def _try(self, notice):
        world = self._world
        owner = BOT if notice.run_id.startswith("out") else "app"
        by = owner if world.random.random() < 0.9 else "mal"
        body = {"run_id": notice.run_id, "call_id": notice.call_id, "id": f"c{next(self._numbers)}"}
        for _ in range(3):
            claim = world.send(Exchange(world.timeline.time), "POST", "/claims", body, by)
            if claim.status != 409 or claim.reply["error"]["code"] != "not_ready":
                break
            world.timeline.wait(world.pause())
        if claim.is_acknowledged:
            require(by == owner, "G1", f"{by} claimed {notice.call_id}")
            self._run(notice.call_id, claim)

    def _run(self, call_id, claim):
        world, reply = self._world, claim.reply
        world.record.proposals[reply["arguments"]["tag"]].claims.append(claim)
        if world.timeline.time >= seconds(datetime.fromisoformat(reply["expires_at"])):
            return
        call = SimpleNamespace(id=call_id, **reply)
        check = Check(claim.sent_at, world.record.deploys_since(claim.sent_at))
        start = world.tools.begin(**reply["arguments"], call=call, check=check)
        world.timeline.wait(world.pause())
        world.tools.report(start, call.token)


def revoke_standing(world):
    listing = world.send(Exchange(world.timeline.time), "GET", "/standing", by="operator")
    for standing in listing.reply["standing"][:1] if listing.is_acknowledged else ():
        revocation = Exchange(world.timeline.time)
        world.record.revocations[standing["call_id"]].append(revocation)
        world.send(revocation, "DELETE", f"/standing/{standing['id']}", by="operator")
