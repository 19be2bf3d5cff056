"""The model. It calls tools at random, from the few that its seed is about."""

import json
from datetime import timedelta

from sayso.core.values import Failure, Usage
from sayso.steps.ports import ModelError, ModelReply, ReplyCall
from tests.simulation.record import Check, Conversation, ModelRequest, Start, require

_SUB_AGENTS_TOOLS = ("refund", "refund", "lookup", "reindex", "payout")


class Model:
    def __init__(self, world):
        self._world = world
        self._slowness = world.random.choice([0, 5])

    def ask(self, agent, history, timeout, left_out=0, **options):
        world, timeline, strikes = self._world, self._world.timeline, self._world.faults.strikes
        conversation = world.record.conversations[history[0]["content"]]
        request = ModelRequest(list(history), timeline.time, timeout.total_seconds())
        self._record(conversation, request)
        timeline.wait(world.random.random() * min(request.timeout, self._slowness))
        if strikes("model overrun"):
            timeline.wait(request.timeout + world.random.choice([0, 10, 200]))
        if (retryable := strikes("model error")) or strikes("model refusal"):
            request.has_failed = True
            pause = timedelta(seconds=world.random.choice([0, 0, 1, 90]))
            raise ModelError(Failure(code="model_fault", message="No."), retryable, pause)
        turn = []
        for tool, cents in self.choose_calls(conversation, history):
            turn.append(self._propose(conversation, history, tool, cents, earlier=turn))
        calls = [ReplyCall(call.tag, call.tool, json.dumps(call.arguments)) for call in turn]
        text = None if calls else self._answer(conversation)
        return ModelReply(text, calls, "simulated", Usage(total_tokens=1))

    def _record(self, conversation, request):
        world, parent = self._world, conversation.parent
        world.log("ask the model about", conversation.name, len(request.history))
        for earlier in conversation.requests:
            is_repeat = len(earlier.history) == len(request.history)
            is_over = earlier.has_failed or request.at >= earlier.at + earlier.timeout - world.slack
            require(is_over or not is_repeat, "G5", f"two requests at once in {conversation.name}")
        conversation.requests.append(request)
        for message in request.history:
            if message["role"] == "tool":
                world.record.results[message["tool_call_id"]].add(message["content"])
        if parent and not parent.starts:  # This is how a sub-agent's call is seen to start.
            check = Check(parent.at, [world.timeline.process.release.deploy])
            parent.starts.append(Start(parent.tag, request.at, parent.arguments, None, check))

    def choose_calls(self, conversation, history):
        world, random = self._world, self._world.random
        if random.random() > (0.95 if history[-1]["role"] == "user" else world.persistence):
            return []
        tools = _SUB_AGENTS_TOOLS if conversation.parent else world.theme.tools
        return [
            (tool, random.choice(world.theme.amounts) if random.random() < 0.97 else "no number")
            for tool in random.choices(tools, k=random.choice(world.theme.calls_per_turn))
        ]

    def _propose(self, conversation, history, tool, cents, earlier):
        world = self._world
        proposal = world.record.propose(world.timeline.time, conversation, tool, cents)
        proposal.user_messages = sum(message["role"] == "user" for message in history)
        is_auto = {"helper": True, "lookup": not world.timeline.process.release.deploy.gates_lookup}
        proposal.follows = [
            other
            for other in earlier
            if "ping" not in (tool, other.tool)
            and not (is_auto.get(tool) and is_auto.get(other.tool))
        ]
        if tool == "helper":
            proposal.arguments = {"message": proposal.tag}
            child = Conversation(proposal.tag, None, conversation.requester, parent=proposal)
            world.record.conversations[child.name] = child
        return proposal

    def _answer(self, conversation):
        text = f"{conversation.name} is done."
        if conversation.parent and not (start := conversation.parent.starts[0]).returned:
            start.returned, start.finished_at = text, self._world.timeline.time
        return text
