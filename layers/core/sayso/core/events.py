"""Everything that can happen to a run. These shapes are the stored format: see docs/storage.md."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from sayso.core.calls.lifecycle import Outcome
from sayso.core.calls.policy import Choice, Policy
from sayso.core.conversation.fit import Fit
from sayso.core.identity import Voter
from sayso.core.lease import Lease
from sayso.core.values import Arguments, Attachment, Failure, Frozen, Json, Result, Sparse, Usage

Reason = Literal[
    "proposed",
    "edited",
    "rules_changed",
    "facts_changed",
    "tool_changed",
    "preview_changed",
    "earlier_call",
    "unknown",
]
"""Why people are asked about a call."""

Order = Literal["in_turn", "auto", "independent"]
Chore = Literal["release", "cancel_child"]


class Proposal(Frozen):
    """A call as it was made, and as the agent understood it."""

    id: str
    tool: str
    arguments: Arguments
    policy: Policy
    order: Order
    wire_id: str | None = None
    """The id that a model gave the call. Like `raw`, it is None for an outside call."""

    raw: str | None = None
    reason: str | None = None
    """An outside agent's own words."""


class Decision(Frozen):
    choice: Choice
    by: Voter
    name: str | None = None
    reason: str | None = None
    arguments: Json | None = None
    result: str | None = None
    blob: str | None = None
    """Set if `result` is only the start of a long one, as in a `Result`."""

    standing_for: timedelta | None = None
    received_at: datetime | None = None
    """Unlike its commit's time, this is the same at every try to store it."""

    @property
    def voter_name(self) -> str:
        """The name that a gate gives them, or else their subject."""
        return self.name or self.by.subject


class Delivery(Frozen):
    """One message to one recipient, sent or not."""

    channel: str
    recipient: str
    digest: str
    asked_seq: int
    """The commit that called for the message: a request or a reminder."""

    shown_seq: int
    """The commit whose state of the call was last put into the message."""

    handle: str | None = None
    """How the channel finds the message again, if it can update it."""

    error: str | None = None
    will_retry: bool = False

    @property
    def key(self) -> tuple[str, str, int]:
        return self.channel, self.recipient, self.asked_seq


class Leasing(Frozen):
    """An event that takes a lease."""

    until: datetime
    holder: str | None = None
    nonce: str | None = None

    def lease(self, seq: int) -> Lease:
        return Lease(seq, self.until, self.holder, self.nonce)


class RunStarted(Frozen):
    type: Literal["run_started"] = "run_started"
    by: str


class HistoryImported(Frozen):
    """The messages themselves go straight to the archive."""

    type: Literal["history_imported"] = "history_imported"
    messages: int
    usage: Usage


class MessageReceived(Frozen):
    type: Literal["message_received"] = "message_received"
    text: str
    by: str
    id: str | None = None
    interrupts: Literal[True] | None = None
    files: Sparse[tuple[Attachment, ...]] = ()


class ModelClaimed(Leasing):
    type: Literal["model_claimed"] = "model_claimed"
    streams: Literal[True] | None = None
    """The reply has a draft while it is being written."""


class ModelMissed(Frozen):
    """The request brought no reply, and another may."""

    type: Literal["model_missed"] = "model_missed"
    error: Failure
    retry_at: datetime
    usage: Usage | None = None


class ModelReplied(Frozen):
    """The reply's calls follow it in the same commit."""

    type: Literal["model_replied"] = "model_replied"
    text: str | None = None
    model: str | None = None
    usage: Usage
    provider: str | None = None
    native: JsonValue = None
    """Fields of the provider's own, which go back to it and to no other."""

    fit: Fit | None = None
    """What the request held of the conversation, if that has changed."""


class AnswerRefused(Frozen):
    """The answer did not fit the agent's output type, and the model is told why."""

    type: Literal["answer_refused"] = "answer_refused"
    correction: str


class RunDone(Frozen):
    type: Literal["run_done"] = "run_done"
    output: JsonValue = None
    """A structured answer. Without one, the answer is the model's last text."""


class RunFailed(Frozen):
    type: Literal["run_failed"] = "run_failed"
    error: Failure
    usage: Usage | None = None


class RunCancelled(Frozen):
    type: Literal["run_cancelled"] = "run_cancelled"
    by: str


class RunResumed(Frozen):
    type: Literal["run_resumed"] = "run_resumed"
    by: str


class RunRestored(Frozen):
    """The run was damaged, and goes on from an earlier version. What came after that is lost."""

    type: Literal["run_restored"] = "run_restored"
    by: str


class RunDeleted(Frozen):
    type: Literal["run_deleted"] = "run_deleted"


class EntryKept(Frozen):
    """An entry of the audit trail, in the history that replaced an erased run's."""

    type: Literal["entry_kept"] = "entry_kept"
    event: str
    call_id: str | None = None
    tool: str | None = None
    decision: Choice | None = None
    by: str | None = None
    channel: str | None = None
    address: str | None = None


class RunErased(Frozen):
    """It ends that history. Only a deletion can follow."""

    type: Literal["run_erased"] = "run_erased"
    by: str
    status: Literal["done", "failed", "cancelled"]


class ParentTold(Frozen):
    """A sub-agent's run has reported its end to the call that started it."""

    type: Literal["parent_told"] = "parent_told"


class ReplyClaimed(Leasing):
    type: Literal["reply_claimed"] = "reply_claimed"


class ReplyPosted(Frozen):
    """How the first reply that a run owes its thread has fared. With `retry_at` it stays owed."""

    type: Literal["reply_posted"] = "reply_posted"
    error: str | None = None
    retry_at: datetime | None = None


class CallProposed(Frozen):
    type: Literal["call_proposed"] = "call_proposed"
    call: Proposal


class CallEvent(Frozen):
    call_id: str


class CallRevised(CallEvent):
    """An edit or a check gave the call new arguments, or a new policy."""

    type: Literal["call_revised"] = "call_revised"
    policy: Policy
    arguments: Arguments | None = None


class CallOutdated(CallEvent):
    """A waiting call has to be checked again, after a deploy or on request."""

    type: Literal["call_outdated"] = "call_outdated"


class CallHeld(CallEvent):
    """The call goes back to be checked before people are asked."""

    type: Literal["call_held"] = "call_held"
    reason: Reason


class CallAsked(CallEvent):
    type: Literal["call_asked"] = "call_asked"
    reason: Reason
    digest: str
    preview: str | None = None
    expires_at: datetime | None = None


class CallReminded(CallEvent):
    type: Literal["call_reminded"] = "call_reminded"


class CallEscalated(CallEvent):
    type: Literal["call_escalated"] = "call_escalated"
    after: timedelta


class CallContextChanged(CallEvent):
    """Something happened that approvers should see beside the call, so its messages are updated."""

    type: Literal["call_context_changed"] = "call_context_changed"


class CallDecided(CallEvent):
    type: Literal["call_decided"] = "call_decided"
    decision: Decision


class CallApproved(CallEvent):
    type: Literal["call_approved"] = "call_approved"
    by: Literal["policy", "people", "standing", "idempotence"]


class CallStarted(CallEvent, Leasing):
    type: Literal["call_started"] = "call_started"


class CallDetached(CallEvent):
    """The attempt goes on elsewhere, and its lease now lasts until then."""

    type: Literal["call_detached"] = "call_detached"
    until: datetime


class CallDeferred(CallEvent):
    """The attempt is known never to have begun, so it will be made again."""

    type: Literal["call_deferred"] = "call_deferred"
    error: Failure
    retry_at: datetime


class CallInterrupted(CallEvent):
    """An attempt ended with no word on whether it took effect."""

    type: Literal["call_interrupted"] = "call_interrupted"
    error: Failure


class CallEnded(CallEvent):
    type: Literal["call_ended"] = "call_ended"
    outcome: Outcome
    result: Result
    code: str | None = None
    attempt: int | None = None
    """The lease under which this result was reported, if it was."""

    usage: Usage | None = None
    """A sub-agent's."""

    secrets: tuple[str, ...] | None = None
    """Those that a sub-agent's calls took, which its parent may repeat."""

    imported: Literal[True] | None = None
    """The call ran elsewhere, and its result came with an imported history."""


class ResultCameLate(CallEvent):
    """An attempt reported back after the call had moved on without it."""

    type: Literal["result_came_late"] = "result_came_late"
    outcome: Outcome
    result: Result
    attempt: int | None = None


class NotificationClaimed(CallEvent, Leasing):
    type: Literal["notification_claimed"] = "notification_claimed"


class CallNotified(CallEvent):
    type: Literal["call_notified"] = "call_notified"
    shown_seq: int
    deliveries: tuple[Delivery, ...] = ()
    retry_at: datetime | None = None


class ChoreDone(CallEvent):
    type: Literal["chore_done"] = "chore_done"
    chore: Chore


Event = (
    RunStarted
    | HistoryImported
    | MessageReceived
    | ModelClaimed
    | ModelMissed
    | ModelReplied
    | AnswerRefused
    | RunDone
    | RunFailed
    | RunCancelled
    | RunResumed
    | RunRestored
    | RunDeleted
    | EntryKept
    | RunErased
    | ParentTold
    | ReplyClaimed
    | ReplyPosted
    | CallProposed
    | CallRevised
    | CallOutdated
    | CallHeld
    | CallAsked
    | CallReminded
    | CallEscalated
    | CallContextChanged
    | CallDecided
    | CallApproved
    | CallStarted
    | CallDetached
    | CallDeferred
    | CallInterrupted
    | CallEnded
    | ResultCameLate
    | NotificationClaimed
    | CallNotified
    | ChoreDone
)


class Commit(Frozen):
    """The events of one write. Its position in the history is called its `seq`."""

    id: str
    """Random, so that a writer can tell whether a put that reported failure has landed."""

    at: datetime
    events: tuple[Annotated[Event, Field(discriminator="type")], ...]
