"""What the steps need of the outside world, beyond storage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from pydantic import JsonValue

from sayso.core.calls.state import CallState
from sayso.core.conversation.outbox import Reply
from sayso.core.events import Delivery
from sayso.core.state import State
from sayso.core.values import Failure, Json, Message, Usage

if TYPE_CHECKING:
    from sayso.agent.agent import Agent
    from sayso.tools.jobs import Job, Report

Worker = Callable[["Job"], "Report"]
"""Runs one job with the tools' rights, once. It never raises: the report says what went wrong."""


class ReplyCall(NamedTuple):
    wire_id: str
    """Not empty, and unique in the conversation."""

    tool: str
    arguments: str


@dataclass(frozen=True)
class ModelReply:
    text: str | None
    calls: Sequence[ReplyCall]
    model: str | None
    usage: Usage
    provider: str | None = None
    native: JsonValue = None


@dataclass
class ModelError(Exception):
    """The request brought no reply that can be used."""

    failure: Failure
    retryable: bool = False
    retry_after: timedelta = timedelta(0)
    usage: Usage | None = None


class Models(Protocol):
    def ask(
        self,
        agent: "Agent",
        history: Sequence[Message],
        timeout: timedelta,
        left_out: int = 0,
        *,
        instructions: str | None = None,
        built_in: Sequence[Json] = (),
        on_text: Callable[[str], None] | None = None,
    ) -> ModelReply:
        """Get one reply within `timeout`, or raise `ModelError`. Messages are read-only.

        A reply that is empty or has an unreadable call is asked for once more. Every other retry
        is the caller's. After tool results, the reply may have neither text nor calls.

        Args:
            left_out: How many earlier messages are not in `history`.
            instructions: Sent in the place of the agent's.
            built_in: Functions that Sayso answers itself, offered after the agent's tools.
            on_text: Gets each piece of the reply's text as it arrives. After an error, the pieces
                belong to no reply.
        """


@dataclass
class DeliveryError(Exception):
    message: str
    """Stored and shown, so it holds no link and no secret."""

    retryable: bool = False
    retry_after: timedelta = timedelta(0)


@dataclass
class NotYet(Exception):
    """The channel has no room for a message just now. Nothing was tried, and nothing has failed."""

    wait: timedelta


class Channel(Protocol):
    """A way to reach approvers. `send` and `update` raise `DeliveryError` or `NotYet`."""

    name: str

    def recipients(self, call: CallState) -> Sequence[str]: ...

    def send(self, run: State, call: CallState, recipient: str) -> str | None:
        """Ask one recipient, and return a handle if the message can be updated later."""

    def update(self, run: State, call: CallState, delivery: Delivery) -> None:
        """Make an earlier message show the call as it is now."""


@runtime_checkable
class BundlingChannel(Channel, Protocol):
    """A channel whose messages are never updated, so that one can serve a whole turn."""

    def send_together(self, run: State, calls: Sequence[CallState], recipient: str) -> None: ...


@runtime_checkable
class ThreadChannel(Channel, Protocol):
    """A channel on which conversations are held."""

    def reply(self, run: State, reply: Reply) -> None:
        """Post to the run's thread, or raise `DeliveryError`."""
