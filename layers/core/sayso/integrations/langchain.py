"""For LangChain: middleware that pauses a guarded call with LangGraph's `interrupt`."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import interrupt

from sayso.client.guard import Guard
from sayso.core.values import Json
from sayso.errors import ToolError
from sayso.integrations.calls import ModelCall, Outcome, check_names


class Approvals(AgentMiddleware):
    def __init__(self, guard: Guard, *tools: str) -> None:
        super().__init__()
        self._guard, self._names = guard, check_names(tools)

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        if request.tool_call["name"] not in self._names:
            return handler(request)
        call, replies = self._call(request), []

        def work(arguments: Json) -> object:
            replies.append(handler(_with_arguments(request, arguments)))
            return _content(replies[0])

        # `interrupt` returns on a resume. Its value decides nothing: Sayso is asked again.
        while (outcome := call.finish(work)).waiting:
            interrupt({"sayso": outcome.waiting})
        return replies[0] if outcome.is_native else _message(request, outcome, replies)

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        if request.tool_call["name"] not in self._names:
            return await handler(request)
        call, replies = self._call(request), []

        async def work(arguments: Json) -> object:
            replies.append(await handler(_with_arguments(request, arguments)))
            return _content(replies[0])

        while (outcome := await call.finish_async(work)).waiting:
            interrupt({"sayso": outcome.waiting})
        return replies[0] if outcome.is_native else _message(request, outcome, replies)

    def _call(self, request: Any) -> ModelCall:
        messages, made = request.state["messages"], request.tool_call
        turn = max(n for n, message in enumerate(messages) if isinstance(message, AIMessage))
        # A reply's id is the provider's, and may repeat. The message before it has a random one.
        ids = [message.id for message in messages[max(0, turn - 1) : turn + 1]]
        thread = str(request.runtime.config.get("configurable", {}).get("thread_id"))
        return ModelCall(self._guard, made["name"], made["args"], [thread, *ids, made["id"]])


def _with_arguments(request: Any, arguments: Json) -> Any:
    return request.override(tool_call={**request.tool_call, "args": arguments})


def _content(reply: Any) -> object:
    if not isinstance(reply, ToolMessage):
        return "The tool updated the agent's state."
    if reply.status == "error":
        raise ToolError(reply.text)
    return reply.content


def _message(request: Any, outcome: Outcome, replies: list[Any]) -> Any:
    if replies and not isinstance(replies[0], ToolMessage):  # A `Command` must take effect.
        return replies[0]
    return ToolMessage(
        outcome.text,
        name=request.tool_call["name"],
        tool_call_id=request.tool_call["id"],
        status="error" if outcome.is_error else "success",
        artifact=replies[0].artifact if replies else None,
    )
