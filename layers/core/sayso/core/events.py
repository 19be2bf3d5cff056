"""Everything that can happen to a run. These shapes are the stored format: see docs/storage.md."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from sayso.core.calls.policy import Actor, Terms
from sayso.core.values import Arguments, Failure, Frozen, Json, Result, Usage

Choice = Literal["approve", "reject", "edit", "respond", "retry"]
Outcome = Literal["succeeded", "failed", "rejected", "expired", "answered", "cancelled"]
Occasion = Literal["proposed", "edited", "rules_changed", "preview_changed", "unknown"]


class Proposal(Frozen):
    """A call as the model made it, and as the agent understood it."""

    id: str
    wire_id: str
    tool: str
    raw: str
    arguments: Arguments
    terms: Terms


class Decision(Frozen):
    choice: Choice
    by: Actor
    name: str | None = None
    reason: str | None = None
    arguments: Json | None = None
    result: str | None = None


class Delivery(Frozen):
    """One message to one recipient, sent or not."""

    channel: str
    recipient: str
    digest: str
    asked_seq: int
    """The commit that called for the message: an asking or a reminder."""

    shown_seq: int
    """The commit whose state of the call was last put into the message."""

    handle: str | None = None
    """How the channel finds the message again, if it can update it."""

    error: str | None = None
    will_retry: bool = False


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


class ModelClaimed(Frozen):
    type: Literal["model_claimed"] = "model_claimed"
    until: datetime


class ModelMissed(Frozen):
    """The request brought no reply, and another may."""

    type: Literal["model_missed"] = "model_missed"
    error: Failure
    retry_at: datetime


class ModelReplied(Frozen):
    type: Literal["model_replied"] = "model_replied"
    text: str | None = None
    calls: tuple[Proposal, ...] = ()
    model: str | None = None
    usage: Usage
    provider: str | None = None
    native: JsonValue = None
    """Fields of the provider's own, which go back to it and to no other."""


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


class RunDeleted(Frozen):
    type: Literal["run_deleted"] = "run_deleted"


class CallEvent(Frozen):
    call_id: str


class CallRevised(CallEvent):
    """An approver changed the arguments, or a deploy changed the rules."""

    type: Literal["call_revised"] = "call_revised"
    terms: Terms
    arguments: Arguments | None = None


class CallHeld(CallEvent):
    """People will be asked once the worker has computed the preview."""

    type: Literal["call_held"] = "call_held"
    occasion: Occasion


class PreviewClaimed(CallEvent):
    type: Literal["preview_claimed"] = "preview_claimed"
    until: datetime


class PreviewLapsed(CallEvent):
    type: Literal["preview_lapsed"] = "preview_lapsed"


class CallAsked(CallEvent):
    type: Literal["call_asked"] = "call_asked"
    occasion: Occasion
    digest: str
    preview: str | None = None
    expires_at: datetime | None = None


class CallReminded(CallEvent):
    type: Literal["call_reminded"] = "call_reminded"


class CallEscalated(CallEvent):
    type: Literal["call_escalated"] = "call_escalated"
    after: timedelta


class CallDecided(CallEvent):
    type: Literal["call_decided"] = "call_decided"
    decision: Decision


class CallApproved(CallEvent):
    type: Literal["call_approved"] = "call_approved"
    by: Literal["policy", "people", "idempotence"]


class CallStarted(CallEvent):
    type: Literal["call_started"] = "call_started"
    until: datetime


class CallInterrupted(CallEvent):
    """An attempt ended with no word on whether it took effect."""

    type: Literal["call_interrupted"] = "call_interrupted"
    error: Failure


class CallEnded(CallEvent):
    type: Literal["call_ended"] = "call_ended"
    outcome: Outcome
    result: Result
    code: str | None = None
    imported: Literal[True] | None = None
    """The call ran elsewhere, and its result came with an imported history."""


class ResultCameLate(CallEvent):
    """An attempt reported back after the call had moved on without it."""

    type: Literal["result_came_late"] = "result_came_late"
    outcome: Outcome
    result: Result


class AnnouncementClaimed(CallEvent):
    type: Literal["announcement_claimed"] = "announcement_claimed"
    until: datetime


class CallAnnounced(CallEvent):
    type: Literal["call_announced"] = "call_announced"
    shown_seq: int
    deliveries: tuple[Delivery, ...] = ()
    retry_at: datetime | None = None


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
    | RunDeleted
    | CallRevised
    | CallHeld
    | PreviewClaimed
    | PreviewLapsed
    | CallAsked
    | CallReminded
    | CallEscalated
    | CallDecided
    | CallApproved
    | CallStarted
    | CallInterrupted
    | CallEnded
    | ResultCameLate
    | AnnouncementClaimed
    | CallAnnounced
)


class Commit(Frozen):
    """The events of one write. Its position in the history is called its `seq`."""

    id: str
    """Random, so that a writer can tell whether a put that reported failure has landed."""

    at: datetime
    events: tuple[Annotated[Event, Field(discriminator="type")], ...]
