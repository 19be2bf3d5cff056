"""What every adapter does with a model's call, apart from its framework's hooks."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from sayso.client.guard import Guard
from sayso.client.outside import OutsideCall, describe, was_edited
from sayso.core.values import Json, fingerprint
from sayso.errors import BadRequest, SetupError, ToolError
from sayso.tools.results import result_text


@dataclass(frozen=True)
class Outcome:
    text: str
    """For the model."""

    is_error: bool = False
    waiting: Json | None = None
    """If the call is still open: what the app is told about it."""

    is_native: bool = False
    """The tool ran here as the model wrote it, so the framework can have its own `value`."""

    value: Any = None


@dataclass(frozen=True)
class ModelCall:
    guard: Guard
    tool: str
    arguments: Json
    place: JsonValue
    """The same on every resume, and for no other call. A model's own call ids can repeat."""

    def finish(self, work: Callable[[Json], object]) -> Outcome:
        """Run the call if it is approved. Returns without waiting for a person."""
        if isinstance(call := self._propose(), Outcome):
            return call
        try:
            value = call.finish(lambda claim: work(claim.arguments), self.guard.timeout, pause=True)
        except ToolError as error:
            return Outcome(describe(call.view, str(error)), is_error=True)
        return _outcome(call, value)

    async def finish_async(
        self, work: Callable[[Json], Awaitable[object]], *, pause: bool = True
    ) -> Outcome:
        if isinstance(call := await asyncio.to_thread(self._propose), Outcome):
            return call
        timeout = self.guard.timeout
        try:
            value = await call.finish_async(lambda c: work(c.arguments), timeout, pause=pause)
        except ToolError as error:
            return Outcome(describe(call.view, str(error)), is_error=True)
        return _outcome(call, value)

    async def must_wait(self) -> bool:
        """Propose the call, and say whether `finish` would leave it open."""
        if isinstance(call := await asyncio.to_thread(self._propose), Outcome):
            return False
        await call.wait_async(self.guard.timeout, pause=True)
        return not (call.has_ended or call.view.is_claimable)

    def _propose(self) -> OutsideCall | Outcome:
        id = f"ext_{fingerprint(self.guard.agent, self.tool, self.arguments, self.place)}"
        try:
            return self.guard.propose(self.tool, self.arguments, id=id)
        except BadRequest as error:
            if error.code != "invalid_arguments":  # The developer's to mend, not the model's.
                raise
            return Outcome(f"The call did not run. {error.message}", is_error=True)


def check_names(tools: tuple[str, ...]) -> frozenset[str]:
    if not tools or not all(isinstance(name, str) for name in tools):
        raise SetupError("bad_guard", "Approvals takes a guard, and then the names of tools.")
    return frozenset(tools)


def _outcome(call: OutsideCall, value: object) -> Outcome:
    view = call.view
    if call.has_run_here:
        text = describe(view, result_text(value))
        return Outcome(text, is_native=not was_edited(view), value=value)
    if not call.has_ended:
        waiting = view.model_dump(mode="json", include={"id", "run_id", "tool", "status"})
        return Outcome(describe(view), waiting=waiting)
    return Outcome(describe(view), is_error=view.status not in ("succeeded", "answered"))
