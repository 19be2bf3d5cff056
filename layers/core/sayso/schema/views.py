"""The replies of the HTTP API. They share no shape with the stored format."""

from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field, JsonValue

from sayso.core.events import Choice, Outcome
from sayso.core.state import Status
from sayso.core.values import Frozen, Json


class View(Frozen):
    # An older client has to read a newer stack's replies.
    model_config = ConfigDict(extra="ignore")


class FailureView(View):
    code: str
    message: str


class UsageView(View):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    cached_tokens: int = 0
    reasoning_tokens: int = 0


class DecisionView(View):
    decision: Choice
    by: str
    channel: str
    at: datetime
    digest: str
    reason: str | None
    arguments: Json | None


class DeliveryView(View):
    channel: str
    recipient: str
    status: Literal["sent", "retrying", "failed"]
    error: str | None


class Approvals(View):
    given: int
    needed: int


class CallView(View):
    id: str
    run_id: str
    agent: str
    tool: str
    arguments: Json
    digest: str | None
    status: Literal["pending", "approved", "running", "unknown"] | Outcome
    result: str | None
    error: FailureView | None
    preview: str | None
    expires_at: datetime | None
    approvals: Approvals | None
    choices: list[Choice]
    """The decisions that the call can take now."""

    decisions: list[DecisionView]
    deliveries: list[DeliveryView]
    cut: list[str] = Field(default_factory=list)
    """The fields that were shortened, so that the reply would fit."""

    @property
    def is_partial(self) -> bool:
        """Whether it lacks some of what a person has to see in order to decide."""
        return "arguments" in self.cut or "preview" in self.cut


class RunSummary(View):
    id: str
    agent: str
    requester: str
    status: Status
    error: FailureView | None
    usage: UsageView
    updated_at: datetime


class RunView(RunSummary):
    answer: JsonValue
    """Text, or an object if the agent has an `output` type."""

    calls: list[CallView]
    """Those since the last user message."""

    calls_left_out: int = 0
    """How many more there are, all ended and older, for which the reply had no room."""


class RunPage(View):
    runs: list[RunSummary]
    next: str | None


class CallPage(View):
    calls: list[CallView]
    next: str | None


class MessagePage(View):
    messages: list[dict[str, Any]]
    next: str | None


class ErrorView(View):
    error: FailureView
