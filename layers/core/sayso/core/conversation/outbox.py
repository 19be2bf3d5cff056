"""What a run that began in a channel's thread still has to say there."""

from dataclasses import dataclass, replace
from datetime import datetime

from sayso.core import events as e
from sayso.core.lease import Lease
from sayso.core.values import Status


@dataclass(frozen=True)
class Reply:
    """What a run has to say in its thread: how it has ended, or that it waits for people."""

    seq: int
    status: Status
    text: str = ""
    """The answer, not yet masked, or the failure's code."""


@dataclass(frozen=True)
class Outbox:
    """The replies that are owed, oldest first. The other fields are about the first of them."""

    replies: tuple[Reply, ...] = ()
    lease: Lease | None = None
    retry_at: datetime | None = None
    failures: int = 0

    def with_reply(self, reply: Reply) -> "Outbox":
        """One note of waiting covers every call. Any new reply ends a pause between tries."""
        unclaimed = self.replies[1:] if self.lease else self.replies
        is_covered = unclaimed and unclaimed[-1].status == reply.status == "waiting"
        replies = self.replies if is_covered else (*self.replies, reply)
        return replace(self, replies=replies, retry_at=None)

    def after(self, event: e.ReplyClaimed | e.ReplyPosted, seq: int) -> "Outbox | None":
        if isinstance(event, e.ReplyClaimed):
            return replace(self, lease=event.lease(seq))
        if event.retry_at:
            return Outbox(self.replies, None, event.retry_at, self.failures + 1)
        return Outbox(self.replies[1:]) if self.replies[1:] else None

    def is_due(self, now: datetime) -> bool:
        not_before = self.lease.until if self.lease else self.retry_at
        return not_before is None or now >= not_before
