"""Getting one reply from the model while a lease lasts."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from sayso.agent.agent import Agent
from sayso.core import limits
from sayso.core.values import Failure, Json, Usage
from sayso.steps.engine import Engine
from sayso.steps.history import History
from sayso.steps.ports import ModelError, ModelReply

if TYPE_CHECKING:
    from sayso.storage.drafts import DraftWriter

_QUICK_PAUSES = (timedelta(seconds=0.5), timedelta(seconds=1), timedelta(seconds=2))
_ABOUT_A_FILE = r"(?i)image|(?<!pro)file|pdf|document|multi-?modal|vision"


class Asker:
    def __init__(
        self, engine: Engine, agent: Agent, deadline: datetime, draft: "DraftWriter | None"
    ) -> None:
        self._engine = engine
        self._agent = agent
        self._deadline = deadline
        self._draft = draft
        self._pauses = iter(_QUICK_PAUSES)
        self.spent = Usage()
        """By every request so far. One that brought no usable reply is still paid for."""

    def ask(self, instructions: str, history: History) -> ModelReply:
        """Ride out brief faults, and send less if the context is full. The rest is raised."""
        while True:
            try:
                reply = self._request(instructions, history)
                self.spent += reply.usage
                return _within_limits(replace(reply, usage=self.spent))
            except ModelError as error:
                self.spent += error.usage or Usage()
                if self._draft:
                    self._draft.restart()
                if not self._can_ask_again(error, history):
                    raise

    def _can_ask_again(self, error: ModelError, history: History) -> bool:
        failure = error.failure
        if failure.code == "context_too_long":
            return history.shrink()
        is_refused = failure.code == "model_bad_request" and not error.retryable
        if is_refused and re.search(_ABOUT_A_FILE, failure.message):
            return history.forgo_files()
        return self._paused_after(error)

    def _request(self, instructions: str, history: History) -> ModelReply:
        messages = history.messages()
        return self._engine.models().ask(
            self._agent,
            messages,
            self._time_left(),
            history.left_out,
            instructions="\n\n".join(filter(None, [instructions, history.note])),
            built_in=_built_in(history),
            on_text=self._draft.add if self._draft else None,
        )

    def _paused_after(self, error: ModelError) -> bool:
        clock, pause = self._engine.clock, next(self._pauses, None)
        if not error.retryable or pause is None:
            return False
        pause = max(pause * (0.5 + self._engine.random.random()), error.retry_after)
        if 2 * pause > self._deadline - clock.now():  # Leave as long again for the request.
            return False
        clock.sleep(pause)
        return True

    def _time_left(self) -> timedelta:
        if (left := self._deadline - self._engine.clock.now()) <= timedelta(0):
            failure = Failure(code="model_timeout", message="No time was left to ask the model.")
            raise ModelError(failure, retryable=True)
        return left


def _built_in(history: History) -> list[Json]:
    if not history.has_shortened:
        return []
    from sayso.steps.read_more import TOOL  # Most conversations never fill their context.

    return [TOOL]


def _within_limits(reply: ModelReply) -> ModelReply:
    if len(reply.calls) > limits.CALLS_PER_TURN:
        problem = f"The model made {len(reply.calls)} calls in one turn"
        message = f"{problem}, over the limit of {limits.CALLS_PER_TURN}. None of them ran."
        raise ModelError(Failure(code="too_many_calls", message=message))
    return reply
