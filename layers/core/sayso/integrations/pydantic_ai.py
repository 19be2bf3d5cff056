"""For Pydantic AI: a capability that pauses a guarded call as a deferred tool request."""

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, DeferredToolResults, ModelResponse
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed

from sayso.client.guard import Guard
from sayso.core.validation import invalid_fields
from sayso.core.values import Json
from sayso.errors import ToolError
from sayso.integrations.calls import ModelCall, check_names


class Approvals(AbstractCapability[Any]):
    def __init__(self, guard: Guard, *tools: str) -> None:
        super().__init__()
        self._guard, self._names = guard, check_names(tools)

    def resume(self, history: Sequence[Any]) -> Any:
        """The `deferred_tool_results` that have Sayso asked again. They approve nothing there."""
        turn = _last_turn(history)
        answered = {getattr(p, "tool_call_id", None) for m in history[turn + 1 :] for p in m.parts}
        ours = (c.tool_call_id for c in history[turn].tool_calls if c.tool_name in self._names)
        return DeferredToolResults(approvals={id: True for id in ours if id not in answered})

    async def wrap_tool_execute(
        self,
        ctx: Any,
        *,
        call: Any,
        tool_def: Any,
        args: Any,
        handler: Callable[[Any], Awaitable[Any]],
    ) -> Any:
        if tool_def.name not in self._names:
            return await handler(args)

        async def work(arguments: Json) -> object:
            validator = ctx.tool_manager.tools[tool_def.name].args_validator
            try:
                typed = validator.validate_json(
                    json.dumps(arguments), context=ctx.validation_context
                )
            except ValidationError as error:
                problem = invalid_fields("invalid_arguments", "arguments", error)
                raise ToolError(f"The tool does not take what was approved. {problem}") from None
            return await handler(typed)

        reply = ctx.messages[_last_turn(ctx.messages)]
        place = [reply.run_id, reply.timestamp.isoformat(), call.tool_call_id]
        made = ModelCall(self._guard, tool_def.name, call.args_as_dict(), place)
        outcome = await made.finish_async(work)
        if outcome.waiting:
            raise ApprovalRequired({"sayso": outcome.waiting})
        if outcome.is_error:
            raise ToolFailed(outcome.text)
        return outcome.value if outcome.is_native else outcome.text


def _last_turn(messages: Sequence[Any]) -> int:
    return max(n for n, message in enumerate(messages) if isinstance(message, ModelResponse))
