"""For the OpenAI Agents SDK: a guarded tool pauses the run as an interruption."""

import json
import secrets
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from agents.run import Runner
from agents.run_state import RunState
from agents.tool import function_tool

from sayso.client.guard import Guard
from sayso.core.values import Json
from sayso.integrations.calls import ModelCall

# The SDK's saved state has nothing that tells two like runs apart, so each gets an id of Sayso's.
_run_id: ContextVar[str | None] = ContextVar("sayso_run_id", default=None)


class Approvals:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._names: set[str] = set()

    def function_tool(self, function: Callable[..., Any], **options: Any) -> Any:
        """In place of the SDK's own, whose options it takes."""
        # By default the SDK turns a crash into a result, which would be recorded as a success.
        tool = function_tool(function, failure_error_function=None, **options)
        self._names.add(tool.name)

        async def needs_approval(_context: Any, arguments: Json, call_id: str) -> bool:
            can_pause = _run_id.get() is not None
            return can_pause and await self._call(tool.name, arguments, call_id).must_wait()

        async def invoke(context: Any, text: str) -> object:
            if (arguments := _read(text)) is None:
                return "The call did not run. Its arguments must be a JSON object."
            outcome = await self._call(tool.name, arguments, context.tool_call_id).finish_async(
                lambda approved: tool.on_invoke_tool(context, json.dumps(approved)), pause=False
            )
            return outcome.value if outcome.is_native else outcome.text

        return replace(tool, needs_approval=needs_approval, on_invoke_tool=invoke)

    async def run(self, agent: Any, input: Any, **options: Any) -> tuple[Any, str | None]:
        """`Runner.run`. Returns its result and, if the run has paused, the text to `resume`."""
        return await self._run(secrets.token_hex(16), agent, input, options)

    async def resume(self, agent: Any, paused: str, **options: Any) -> tuple[Any, str | None]:
        """Carry on with the calls that have been decided. It is safe at any time, and twice."""
        saved = json.loads(paused)
        context = options.pop("context", None)
        state = await RunState.from_json(agent, saved["state"], context_override=context)
        return await self._run(saved["id"], agent, state, options)

    async def _run(
        self, id: str, agent: Any, input: Any, options: dict[str, Any]
    ) -> tuple[Any, str | None]:
        outer = _run_id.set(id)
        try:
            if isinstance(input, RunState):
                await self._release(input)
            result = await Runner.run(agent, input, **options)
            while result.interruptions:
                if not await self._release(state := result.to_state()):
                    return result, json.dumps({"id": id, "state": state.to_json()})
                result = await Runner.run(agent, state, **options)
            return result, None
        finally:
            _run_id.reset(outer)

    async def _release(self, state: Any) -> bool:
        """Let the SDK invoke each call that need not wait. Whether it runs is up to Sayso."""
        released = False
        for item in state.get_interruptions():
            if item.name not in self._names:
                continue
            arguments = _read(item.arguments)
            call = None if arguments is None else self._call(item.name, arguments, item.call_id)
            if not (call and await call.must_wait()):
                state.approve(item)
                released = True
        return released

    def _call(self, tool: str, arguments: Json, call_id: str) -> ModelCall:
        place = _run_id.get() or secrets.token_hex(16)
        return ModelCall(self._guard, tool, arguments, [place, call_id])


def _read(text: str | None) -> Json | None:
    try:
        arguments = json.loads(text or "{}")
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None
