"""A thread that holds a conversation, and what a run says in it."""

from typing import Any, NamedTuple, Self

from sayso.channels.phrases import some_of
from sayso.channels.slack import blocks
from sayso.channels.slack.identity import SLACK
from sayso.core.calls.approvals import Count
from sayso.core.calls.state import CallState
from sayso.core.conversation.outbox import Reply
from sayso.core.masking import mask
from sayso.core.state import State
from sayso.core.values import Origin, Thread, fingerprint


class SlackThread(NamedTuple):
    channel: str
    ts: str
    """Of its first message."""

    @classmethod
    def of(cls, origin: Origin) -> Self | None:
        thread = origin.thread
        return cls(*thread.address.split()) if thread and thread.channel == SLACK.name else None

    @property
    def stored(self) -> Thread:
        return Thread(channel=SLACK.name, address=" ".join(self))

    @property
    def run_id(self) -> str:
        return f"slack_{fingerprint(*self)[:24]}"

    @property
    def address(self) -> dict[str, str]:
        return {"channel": self.channel, "thread_ts": self.ts}


def ending_message(run: State, reply: Reply) -> dict[str, Any]:
    """A failure's own text can quote a provider or a setting, so the thread gets only its code."""
    show = f"sayso show {run.origin.id}"
    if reply.status == "failed":
        failed = f"I could not finish ({reply.text}). Mention me here to try again."
        return blocks.own_message(f"{failed} `{show}` gives the cause, and what has been done.")
    if reply.status == "cancelled":
        return blocks.own_message("This was cancelled. Mention me here to go on.")
    if not reply.text.strip():
        return blocks.own_message("I have finished, and have nothing to add.")
    note = f"This is cut to fit in Slack. `{show}` has all of it."
    return blocks.answer_message(mask(reply.text, run.secrets), note)


def waiting_message(calls: list[CallState]) -> dict[str, Any]:
    """Says nothing of the calls themselves, since the thread's readers need not be approvers."""
    groups = [_awaited(count) for call in calls for count in call.approvals.counts]
    awaited = [group for group in dict.fromkeys(groups) if group] or ["an approver"]
    return blocks.answer_message(f"Waiting for {', and for '.join(awaited)}.")


def _awaited(count: Count) -> str | None:
    if count.is_met:
        return None
    if count.rule.audience == "requester":
        return "whoever started this thread to confirm, in a direct message"
    if not count.missing:
        return "an approver"
    return some_of(count.needed - count.given, count.missing)
