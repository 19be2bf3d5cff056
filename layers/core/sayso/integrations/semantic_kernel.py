"""For Semantic Kernel: filters that end the automatic loop at a call that has to wait."""

import secrets
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from semantic_kernel.contents import ChatHistory, FunctionCallContent, FunctionResultContent
from semantic_kernel.functions import FunctionResult

from sayso.client.guard import Guard
from sayso.core.values import Json
from sayso.integrations.calls import ModelCall, check_names

Next = Callable[[Any], Awaitable[None]]

# Kept in a call's metadata, which is saved with the history.
_ID, _WAITING = "sayso_id", "sayso_waiting"

_crashes: ContextVar[dict[str, Exception] | None] = ContextVar("sayso_crashes", default=None)


class Approvals:
    def __init__(self, kernel: Any, guard: Guard, *tools: str) -> None:
        """`tools` are full names, such as `Billing-refund`."""
        self._kernel, self._guard, self._names = kernel, guard, check_names(tools)
        kernel.add_filter("auto_function_invocation", self._gate)
        kernel.add_filter("function_invocation", _note_crash)

    def waiting(self, history: Any) -> list[Json]:
        """The calls at which a conversation has paused."""
        return [call.metadata[_WAITING] for _, call in _waiting_calls(history)]

    async def resume(self, history: Any, arguments: Any = None) -> bool:
        """Put in the results of the calls that have been decided. Says whether none still waits."""
        for turn, call in _waiting_calls(history):
            scratch = ChatHistory()
            await self._kernel.invoke_function_call(call, scratch, arguments=arguments)
            later = range(turn + 1, len(history.messages))
            place = next(n for n in later if _answers(history.messages[n], call))
            history.messages[place] = scratch.messages[-1]
        return not self.waiting(history)

    async def _gate(self, context: Any, next: Next) -> None:
        name, call = context.function.fully_qualified_name, context.function_call_content
        if name not in self._names:
            await next(context)
            return
        proposed = dict(call.parse_arguments() or {})

        async def work(approved: Json) -> object:
            _set_arguments(context, proposed, approved)
            crashes: dict[str, Exception] = {}
            _crashes.set(crashes)
            await next(context)
            if name in crashes:
                raise crashes[name]
            return context.function_result.value

        # A new dict, since the calls of one reply may share theirs.
        call.metadata = {_ID: secrets.token_hex(16), **call.metadata}
        made = ModelCall(self._guard, name, proposed, call.metadata[_ID])
        outcome = await made.finish_async(work)
        call.metadata[_WAITING] = outcome.waiting
        context.terminate = context.terminate or outcome.waiting is not None
        if not outcome.is_native:
            metadata = context.function.metadata
            context.function_result = FunctionResult(function=metadata, value=outcome.text)


async def _note_crash(context: Any, next: Next) -> None:
    """The kernel turns a crash into a result, which would be recorded as a success."""
    try:
        await next(context)
    except Exception as error:
        if (crashes := _crashes.get()) is not None:
            crashes[context.function.fully_qualified_name] = error
        raise


def _set_arguments(context: Any, proposed: Json, approved: Json) -> None:
    for name in proposed:
        del context.arguments[name]
    context.arguments.update(approved)
    for parameter in context.function.parameters:
        # The kernel would turn None into "None" for a parameter of type `str | None`.
        is_default = not parameter.is_required and parameter.default_value is None
        if is_default and approved.get(parameter.name, "") is None:
            del context.arguments[parameter.name]


def _waiting_calls(history: Any) -> list[tuple[int, Any]]:
    """Each with the index of its message."""
    return [
        (turn, item)
        for turn, message in enumerate(history.messages)
        for item in message.items
        if isinstance(item, FunctionCallContent) and item.metadata.get(_WAITING)
    ]


def _answers(message: Any, call: Any) -> bool:
    return any(isinstance(i, FunctionResultContent) and i.id == call.id for i in message.items)
