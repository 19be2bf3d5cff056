"""The audit trail, as the HTTP API gives it."""

from datetime import datetime
from typing import Literal

from sayso.core.calls.lifecycle import Outcome
from sayso.core.calls.policy import Choice
from sayso.core.values import Json
from sayso.schema.views import View

AuditEvent = (
    Literal["run_started", "message", "run_done", "run_failed", "run_cancelled", "run_resumed"]
    | Literal["run_restored"]
    | Literal["proposed", "asked", "delivered", "undelivered", "reminded", "escalated", "decided"]
    | Literal["approved", "started", "deferred", "interrupted", "late_result", "unreadable"]
    | Literal["run_erased"]
    | Outcome
)


class AuditEntry(View):
    """One thing that happened. It is flat, so that it is also one row of a spreadsheet."""

    at: datetime
    run_id: str
    agent: str | None = None
    event: AuditEvent
    call_id: str | None = None
    tool: str | None = None
    decision: Choice | None = None
    by: str | None = None
    """An approver's name, or else the identity. For `approved`, all whose votes it rests on."""

    channel: str | None = None
    address: str | None = None
    """Who the channel proved the sender to be, or where a message went."""

    digest: str | None = None
    arguments: Json | None = None
    preview: str | None = None
    result: str | None = None
    detail: str | None = None
    """An approver's reason, the rule that applied, or an error."""


class AuditPage(View):
    entries: list[AuditEntry]
    next: str | None
    """Only null ends the trail: a page may be empty and still have a next one."""
