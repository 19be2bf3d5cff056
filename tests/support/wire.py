"""Replies as servers write them, and an agent to answer."""

from sayso import Agent
from sayso.testing import Raw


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


def calling(api, *calls):
    """The same calls on either API. Each is a dict of `id`, `name` and `arguments`."""
    if api == "chat":
        return chat(*(chat_call(**call) for call in calls))
    return items(*(item_call(**call) for call in calls))
