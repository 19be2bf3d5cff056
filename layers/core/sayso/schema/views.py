"""The replies of the HTTP API. They share no shape with the stored format."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from pydantic import ConfigDict, Field, JsonValue

from sayso.core.calls.lifecycle import Outcome
from sayso.core.calls.policy import Choice
from sayso.core.events import Reason
from sayso.core.values import Frozen, Json, Sparse, Status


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
    previous_arguments: Json | None = None
    """For an edit: what it replaced."""

    is_void: bool = False
    """A yes that no longer counts, because the call or its approvers have changed."""

    relayed_by: str | None = None
    standing_for: float | None = None


class DeliveryView(View):
    channel: str
    recipient: str
    status: Literal["sent", "retrying", "failed"]
    error: str | None


class GateView(View):
    audience: Literal["deployment", "named", "requester"]
    given: int
    needed: int
    approved_by: list[str]
    missing: list[str]
    """The named approvers from whom the rest can come."""

    standing_id: str | None
    """The standing approval that meets this gate."""

    problem: str | None
    """Why its approvers could not be found."""


class Approvals(View):
    """Summed over the call's gates."""

    given: int
    needed: int


class TotalView(View):
    """A `Limit`, as it stood when the call was last checked."""

    scope: str | None
    limit: Decimal
    per_seconds: float
    so_far: Decimal | None
    amount: Decimal | None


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
    """The decisions that the caller can make now."""

    decisions: list[DecisionView]
    deliveries: list[DeliveryView]
    gates: list[GateView] = Field(default_factory=list)
    """How far each of its gates is from being met."""

    requester: str | None = None
    reason: str | None = None
    """An outside agent's own words."""

    asked_because: Reason | None = None
    totals: list[TotalView] = Field(default_factory=list)
    standing_up_to: float | None = None
    """The most that the caller can give as `standing_for`."""

    waits_for: list[str] = Field(default_factory=list)
    """The earlier calls of its turn that have to end before it can start: the nearest ten."""

    is_external: bool = False
    child_run_id: str | None = None
    result_due_at: datetime | None = None
    """Set while a claim or a `Pending` job runs elsewhere. With no result by then, it is lost."""

    too_late: str | None = None
    """In the reply to a decision that was not stored, because others had already made it."""

    cut: list[str] = Field(default_factory=list)
    """The fields that were shortened, so that the reply would fit."""

    @property
    def awaits_person(self) -> bool:
        """Whether people have been asked, and have yet to decide. The caller may not be one."""
        return self.status in ("pending", "unknown") and self.approvals is not None

    @property
    def is_claimable(self) -> bool:
        return self.is_external and self.status == "approved" and not self.waits_for

    @property
    def is_partial(self) -> bool:
        """Whether it lacks some of what a person has to see in order to decide."""
        return "arguments" in self.cut or "preview" in self.cut


class RetryView(View):
    """The model has failed in a way that may pass, so the run goes on trying."""

    error: FailureView
    """Why the latest try failed."""

    failed_tries: int
    next_try_at: datetime | None
    """Null while a try is under way."""


class ModelRequestView(View):
    """A request that the model has not yet answered in full."""

    sent_at: datetime
    gives_up_at: datetime


class RunSummary(View):
    id: str
    agent: str
    requester: str
    status: Status
    error: FailureView | None
    usage: UsageView
    updated_at: datetime
    started_at: datetime | None = None
    parent_run_id: str | None = None
    retrying: RetryView | None = None
    model_request: ModelRequestView | None = None


class ListedRun(RunSummary):
    first_message: str | None = None
    """How it begins, on one line."""


class CallBasis(View):
    definition: str | None
    """A digest of the tool as people were asked about it."""

    demands: str
    """A digest of who is asked, and of what they may say."""

    totals: dict[str, Decimal | None]
    """Each of its totals as it stands now, without this call."""


class Basis(View):
    """What a run's gates are judged on, beyond its audit trail."""

    context: Json
    proposer: str | None
    """The caller who proposed it, if it is an outside call."""

    is_imported: bool
    waiting: dict[str, CallBasis]
    """By the id of each call that waits on a person."""


class RunView(RunSummary):
    answer: JsonValue
    """Text, or an object if the agent has an `output` type."""

    calls: list[CallView]
    """Those since the last user message."""

    calls_left_out: int = 0
    """How many more there are, all ended and older, for which the reply had no room."""

    basis: Sparse[Basis | None] = None
    """Only on request."""

    @property
    def is_at_rest(self) -> bool:
        """Whether it waits on a person or has ended. A cancelled run may still run a tool."""
        if self.status in ("working", "waiting"):
            return self.status == "waiting"
        return all(call.status != "running" for call in self.calls)


class RunPage(View):
    runs: list[ListedRun]
    next: str | None


class CallPage(View):
    calls: list[CallView]
    next: str | None


class MessagePage(View):
    messages: list[dict[str, Any]]
    next: str | None


class ClaimView(View):
    token: str
    """For `POST /results`. Nobody else is ever shown it."""

    arguments: Json
    """As they were approved or edited, secrets included."""

    context: Json
    """The run's, which the gates saw too."""

    idempotency_key: str
    approved_by: list[str]
    expires_at: datetime
    """With no result by then, the call's outcome is unknown."""


class StandingView(View):
    id: str
    agent: str
    tool: str
    scope: str | None
    """The value of the gate's `by` that it covers."""

    requester: str
    given_by: list[str]
    expires_at: datetime
    uses_left: int
    run_id: str
    call_id: str
    """The call whose approval gave it."""


class StandingPage(View):
    standing: list[StandingView]
    next: str | None


class ToolView(View):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""

    is_external: bool


class ToolList(View):
    tools: list[ToolView]


class SkippedRun(View):
    run_id: str
    code: str
    message: str


class Erasure(View):
    erased: list[str]
    """The ids of the runs."""

    skipped: list[SkippedRun]


class ErasurePage(Erasure):
    next: str | None


class ErrorView(View):
    error: FailureView
