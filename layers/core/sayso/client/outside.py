"""One call that was proposed from outside Sayso: wait for it, claim it, run it and report."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING, Any

from sayso.client.patience import poll_pause
from sayso.core import limits
from sayso.core.calls.lifecycle import MOVES
from sayso.core.conversation.transcript import as_text
from sayso.errors import Conflict, SaysoError, ToolError
from sayso.schema import CallView, ClaimView
from sayso.tools.results import result_text
from sayso.tools.tool import Pending

if TYPE_CHECKING:
    from sayso.client.client import Client

_LONGEST_PAUSE_SECONDS = 5.0

logger = logging.getLogger(__name__)


class NoResult(SaysoError):
    """A call did not give its function's result. `code` is the call's status."""

    def __init__(self, call: CallView) -> None:
        super().__init__(call.status, describe(call))
        self.call = call
        self.args = (call,)  # Pickle calls the class with these.


class NotRun(NoResult):
    """It was rejected, expired or was cancelled."""


class Answered(NoResult):
    """A person gave its result, which is `call.result`."""


class Failed(NoResult):
    """Sayso could not start it, or the tool crashed there. `call.error` says which."""


class StillOpen(NoResult):
    """The wait timed out. The call goes on, and the same `id` picks it up."""


class OutsideCall:
    def __init__(self, client: "Client", view: CallView) -> None:
        self._client = client
        self.view = view
        self.has_run_here = False

    @property
    def has_ended(self) -> bool:
        return self.view.status not in MOVES

    def is_over(self, *, pause: bool) -> bool:
        """Whether to stop waiting. With `pause`, that is also as soon as a person is needed."""
        # A call is `pending` while it is checked too, before anyone has been asked.
        is_asked = self.view.status == "pending" and self.view.digest is not None
        return self.has_ended or (pause and (is_asked or self.view.status == "unknown"))

    def refresh(self) -> None:
        calls = self._client.get(self.view.run_id).calls
        self.view = next(call for call in calls if call.id == self.view.id)

    def claim(self) -> ClaimView | None:
        """None if it is not ready, or another process was first."""
        with suppress(Conflict):
            return self._client.claim(self.view) if self.view.is_claimable else None
        return None

    def run(self, claim: ClaimView, work: Callable[[ClaimView], object]) -> Any:
        """Any error but `ToolError` is left unreported, since nobody knows what the work did."""
        try:
            result = work(claim)
        except ToolError as error:
            self._report(claim, error=error)
            raise
        self._report(claim, result)
        return result

    def finish(
        self, work: Callable[[ClaimView], object], timeout: float | None, *, pause: bool = False
    ) -> Any:
        """What `work` returns, if this process gets to run it. Otherwise see `view`."""
        for seconds in pauses(timeout):
            if claim := self.claim():
                return self.run(claim, work)
            if seconds is None or self.is_over(pause=pause):
                break
            time.sleep(seconds)
            self.refresh()
        return None

    async def finish_async(
        self,
        work: Callable[[ClaimView], Awaitable[object]],
        timeout: float | None,
        *,
        pause: bool = False,
    ) -> Any:
        """As `finish`. Only single requests go to a thread, so a cancelled wait claims nothing."""
        for seconds in pauses(timeout):
            if claim := await asyncio.to_thread(self.claim):
                return await self._run_async(claim, work)
            if seconds is None or self.is_over(pause=pause):
                break
            await asyncio.sleep(seconds)
            await asyncio.to_thread(self.refresh)
        return None

    async def wait_async(self, timeout: float | None, *, pause: bool = False) -> None:
        """Wait until the call can be claimed or the wait is over, and claim nothing."""
        for seconds in pauses(timeout):
            if seconds is None or self.view.is_claimable or self.is_over(pause=pause):
                break
            await asyncio.sleep(seconds)
            await asyncio.to_thread(self.refresh)

    def stored_result(self) -> str:
        """The text of a call that succeeded. Raises for any other."""
        call = self.view
        if call.status == "succeeded":
            return call.result or ""
        if not self.has_ended:
            raise StillOpen(call)
        if call.error and call.error.code == "tool_error":
            raise ToolError(call.result)
        raise {"answered": Answered, "failed": Failed}.get(call.status, NotRun)(call)

    async def _run_async(
        self, claim: ClaimView, work: Callable[[ClaimView], Awaitable[object]]
    ) -> Any:
        try:
            result = await work(claim)
        except ToolError as error:
            await asyncio.to_thread(self._report, claim, error=error)
            raise
        await asyncio.to_thread(self._report, claim, result)
        return result

    def _report(
        self, claim: ClaimView, result: object = None, *, error: ToolError | None = None
    ) -> None:
        self.has_run_here = True
        if isinstance(result, Pending):  # Whoever has the token reports, when the work is done.
            return
        why = limits.cut(str(error).strip() or "It failed.", limits.RESULT_BYTES) if error else None
        try:
            text = None if error else result_text(result)
            self.view = self._client.report(claim.token, text, error=why)
        except SaysoError as fault:  # Raising would tell the caller that the work had failed.
            run = self.view.run_id
            logger.error("The call of run %s ran, but its result was not recorded: %s", run, fault)


def pauses(timeout: float | None) -> Iterator[float | None]:
    """How long to sleep before each further look, and then None when the time is up."""
    began, limit = time.monotonic(), inf if timeout is None else timeout
    while (waited := time.monotonic() - began) < limit:
        yield min(poll_pause(waited, _LONGEST_PAUSE_SECONDS), limit - waited)
    yield None


def was_edited(call: CallView) -> bool:
    return any(decision.decision == "edit" for decision in call.decisions)


def describe(call: CallView, result: str | None = None) -> str:
    """How a call stands, in words for a model or a log."""
    text = (call.result or "") if result is None else result
    if result is None and call.status in MOVES:
        return {
            "pending": "Waiting, not run: a person has to approve this call.",
            "approved": "Waiting, not run: the call is approved, and has not started yet.",
            "running": "The call has started, and has no result yet.",
            "unknown": "The call was interrupted and may have run. A person is finding out.",
        }[call.status]
    if call.status == "answered":
        return f"A person gave this result: {text}"
    if was_edited(call):
        return f"An approver changed the arguments to {as_text(call.arguments)}.\n{text}"
    return text
