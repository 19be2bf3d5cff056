"""A run from start to end: its messages, with what the audit trail knows of each call."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import get_args

from sayso.cli import views
from sayso.cli.output import field, json_text, local_time, say
from sayso.core.calls.lifecycle import Outcome
from sayso.core.text import content_text
from sayso.core.values import Message
from sayso.schema import AuditEntry, DecisionView, RunView

_SPEAKERS = {"user": ("user", "bold"), "assistant": ("agent", "bold green")}
_TROUBLE = ("interrupted", "undelivered", "late_result")


def print_timeline(run: RunView, messages: list[Message], trail: Iterable[AuditEntry]) -> None:
    field("run", f"{run.id} of {run.agent}, for {run.requester}")
    field("status", f"{run.status} at {local_time(run.updated_at)}")
    models = ", ".join(dict.fromkeys(m["model"] for m in messages if m.get("model")))
    field("usage", f"{run.usage.total_tokens:,} tokens" + (f" of {models}" if models else ""))
    say()
    stories = _stories(trail, calls=sum(len(m.get("tool_calls") or ()) for m in messages))
    told: set[str] = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in told:
                field("result", views.excerpt(content_text(message["content"])))
            continue
        if text := content_text(message.get("content")):
            speaker, style = _SPEAKERS.get(message["role"], (message["role"], ""))
            field(speaker, text, style)
        for call in message.get("tool_calls") or ():
            if story := next(stories):
                told.add(call["id"])
            else:
                views.print_call(call["function"]["name"], call["function"]["arguments"])
            for entry in story:
                _print_entry(entry)


def _stories(trail: Iterable[AuditEntry], calls: int) -> Iterator[list[AuditEntry]]:
    """The entries of each call, in order. Imported calls come first, and have none."""
    by_call: dict[str, list[AuditEntry]] = {}
    for entry in trail:
        if entry.call_id:
            by_call.setdefault(entry.call_id, []).append(entry)
    return chain(repeat([], calls - len(by_call)), by_call.values())


def _print_entry(entry: AuditEntry) -> None:
    when = f"at {local_time(entry.at)}"
    if entry.event == "proposed":
        views.print_call(entry.tool or "", json_text(entry.arguments, indent=None))
    elif entry.event in ("asked", "escalated"):
        field(entry.event, f"{when}. {entry.detail}")
        if entry.preview:
            field("preview", entry.preview)
    elif entry.event == "decided":
        edited = entry.arguments if entry.decision == "edit" else None
        facts = {**dict(entry), "reason": entry.detail, "arguments": edited}
        views.print_decision(DecisionView.model_validate(facts))
    elif entry.event in _TROUBLE:
        said = filter(None, [entry.address, entry.detail, entry.result])
        field("trouble", views.excerpt(f"{entry.event} {when}: {' '.join(said)}"), "red")
    elif entry.event in get_args(Outcome):
        views.print_result(entry.event, entry.result or "")
