"""Replies as servers write them, and an agent to answer."""

import json
from datetime import timedelta

from sayso import Agent
from sayso.deployment.settings import Settings
from sayso.models.client import OpenAIModels
from sayso.models.scripted import scripted_transport
from sayso.testing import Raw
from sayso.testing.model import ScriptedModel

HI = [{"role": "user", "content": "Hi"}]


def refund(cents: int = 1) -> str:
    """Give money back."""
    return f"Refunded {cents}."


def cashier(**options):
    return Agent("cashier", "Be brief.", gated=[refund], **options)


def chat_call(id="c1", name="refund", arguments='{"cents": 5}', **more):
    return {
        "id": id,
        "type": "function",
        "function": {"name": name, "arguments": arguments},
        **more,
    }


def chat(*calls, content=None, finish="tool_calls", usage=None, **more):
    message = {"role": "assistant", "content": content, "tool_calls": list(calls), **more}
    return Raw({"choices": [{"message": message, "finish_reason": finish}], "usage": usage})


def item_call(id="c1", name="refund", arguments='{"cents": 5}', **more):
    return {"type": "function_call", "call_id": id, "name": name, "arguments": arguments, **more}


def item_text(text, **more):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "content": content, **more}


def items(*output, status="completed", **more):
    return Raw({"status": status, "output": list(output), "error": None, **more})


def events(*data):
    """A stream. Text is sent as it is, and anything else as JSON."""
    lines = (f"data: {item if isinstance(item, str) else json.dumps(item)}\n\n" for item in data)
    return Raw(
        "".join(lines).encode(errors="replace"), headers={"content-type": "text/event-stream"}
    )


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


class Asker:
    """The model layer alone, in front of a strict server that says these lines."""

    def __init__(self, *lines, api="chat"):
        server = ScriptedModel(lines)
        self.requests, self.pieces = server.requests, []
        settings = Settings.of({"SAYSO_MODEL_API": api})
        self.models = OpenAIModels(settings, lambda name: None, scripted_transport(server))

    def ask(self, history=HI, agent=None, **options):
        return self.models.ask(agent or cashier(), history, timedelta(seconds=60), **options)

    def stream(self, history=HI, agent=None):
        return self.ask(history, agent, on_text=self.pieces.append)


def calling(api, *calls):
    """The same calls on either API. Each is a dict of `id`, `name` and `arguments`."""
    if api == "chat":
        return chat(*(chat_call(**call) for call in calls))
    return items(*(item_call(**call) for call in calls))
