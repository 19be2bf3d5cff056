"""The app and the approvers. They know only what replies and messages told them."""

from itertools import count

from tests.reference.model import Actor
from tests.simulation.outsiders import BOT, revoke_standing
from tests.simulation.policy import AMOUNTS, DIRECTOR, FINANCE, STANDING
from tests.simulation.record import Ballot, Conversation, Exchange, require, tag_of
from tests.simulation.services import LONGEST_FLIGHT

_PENDING = ["approve"] * 14 + ["reject", "reject", "respond", "edit", "edit", "edit", "retry"]
_UNKNOWN = ["retry"] * 4 + ["reject", "respond", "approve"]
_MOST_BALLOTS = 12


class App:
    """Holds one conversation after another under one run id."""

    def __init__(self, world, run_id, actions):
        self._world = world
        self._run_id = run_id
        self._path = f"/runs/{run_id}"
        self._actions = actions
        self._numbers = count()

    def live(self):
        world, conversation = self._world, self._start()
        for _ in range(self._actions):
            world.timeline.wait(world.pause())
            endings = [self._cancel, self._cancel, None] * world.theme.endings
            others = [self._resume, self._recheck, self._read]
            action = world.random.choice([self._message] * 5 + endings + others)
            if action:
                world.timeline.after(0, action, conversation)
            elif self._delete(conversation):
                if world.random.random() < 0.5:
                    return
                conversation = self._start()

    def _start(self):
        world, name = self._world, self._new_name()
        conversation = Conversation(name, self._run_id, world.random.choice(["eve", "eve", "ann"]))
        world.record.conversations[name] = conversation
        body = {"agent": "clerk", "message": name, "id": self._run_id}
        body["requester"] = conversation.requester
        # Locally, what picks up a start that died half-way is the restart, which this plays.
        insists = not world.is_on_lambda
        conversation.start = world.send(self._exchange(), "POST", "/runs", body, insists=insists)
        return conversation

    def _message(self, conversation):
        text = self._new_name()
        exchange = conversation.messages[text] = self._exchange()
        body = {"message": text, "id": text, "interrupt": self._world.random.random() < 0.3}
        if body["interrupt"]:
            conversation.interruptions.append(exchange)
        self._world.send(exchange, "POST", f"{self._path}/messages", body)
        if self._world.random.random() < 0.2:
            self._world.send(self._exchange(), "POST", f"{self._path}/messages", body)

    def _cancel(self, conversation):
        conversation.cancels.append(exchange := self._exchange())
        self._world.send(exchange, "POST", f"{self._path}/cancel")

    def _resume(self, _conversation):
        self._world.send(self._exchange(), "POST", f"{self._path}/resume")

    def _recheck(self, _conversation):
        self._world.send(self._exchange(), "POST", f"{self._path}/recheck")

    def _read(self, _conversation):
        paths = [self._path, f"{self._path}/messages", f"{self._path}/audit", "/runs", "/calls"]
        self._world.send(self._exchange(), "GET", self._world.random.choice(paths))

    def _delete(self, conversation):
        """Returns whether the id is free again."""
        world = self._world
        if not conversation.start.is_acknowledged:
            return False
        # A start that is still on its way may overtake a DELETE: see docs/guarantees.md.
        world.timeline.wait(max(0, conversation.start.answered_at + LONGEST_FLIGHT - self._now))
        deletion = self._exchange()
        deletion.was_cut_off = conversation.may_be_deleted
        conversation.deletion = deletion
        return world.send(deletion, "DELETE", self._path, insists=True).status in (204, 404)

    @property
    def _now(self):
        return self._world.timeline.time

    def _exchange(self):
        return Exchange(self._now)

    def _new_name(self):
        return f"{self._run_id}-{next(self._numbers)}"


class Approvers:
    def __init__(self, world):
        self._world = world
        self.are_away = False
        self._diligence = world.random.choice(world.theme.diligence)
        self._numbers = count()

    def see(self, recipient, sight):
        world, random = self._world, self._world.random
        proposal = world.record.proposals[tag_of(sight.arguments)]
        proposal.sights.append(sight)
        is_private = proposal.tool == "close" and recipient != proposal.conversation.requester
        require(
            not is_private or sight.status == "unknown",
            "G1",
            f"{recipient} was told of a call that is its requester's",
        )
        if self.are_away:
            return sight
        if random.random() < self._diligence:
            world.timeline.after(self._hesitation(sight), self._decide, recipient, sight)
        if random.random() < 0.2:  # A second thought, a colleague, or someone who has no say.
            other = random.choice([recipient, recipient, "eve", BOT, DIRECTOR, *FINANCE])
            world.timeline.after(self._hesitation(sight), self._decide, other, sight)
        return sight

    def _hesitation(self, sight):
        world = self._world
        if sight.expires_at and world.random.random() < 0.06:
            return max(0, sight.expires_at - world.timeline.time + world.random.uniform(-1, 1))
        return world.pause()

    def _decide(self, by, sight):
        world, random = self._world, self._world.random
        proposal = world.record.proposals[tag_of(sight.arguments)]
        if len(proposal.ballots) >= _MOST_BALLOTS:
            return
        body, actor = self._fill_in(proposal, sight), Actor("api", by)
        if random.random() < (0.9 if proposal.tool == "close" else 0.03):
            body["on_behalf_of"], actor = by, Actor("api", "app", on_behalf_of=by)
        if "standing_for" in body and random.random() < 0.3:
            world.timeline.after(world.pause(), revoke_standing, world)
        for _ in range(2 if random.random() < 0.1 else 1):
            proposal.ballots.append(
                ballot := Ballot(actor, sight, body, Exchange(world.timeline.time))
            )
            world.send(ballot.exchange, "POST", "/decisions", body, actor.subject)
            world.timeline.wait(world.pause())

    def _fill_in(self, proposal, sight):
        random = self._world.random
        choice = random.choice(_UNKNOWN if sight.status == "unknown" else _PENDING)
        number = next(self._numbers)
        body = {"run_id": sight.run_id, "call_id": sight.call_id, "digest": sight.digest}
        body |= {"decision": choice, "reason": f"Ballot {number}."}
        if choice == "edit":
            body["arguments"] = sight.arguments | {"cents": random.choice(AMOUNTS) + 1}
        if choice == "respond":
            body["result"] = f"Answer {number}."
        if (choice, proposal.tool) == ("approve", "restart") and random.random() < 0.7:
            body["standing_for"] = random.choice([20, STANDING.up_to.total_seconds()])
        return body
