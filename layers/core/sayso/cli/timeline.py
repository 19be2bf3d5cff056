"""A run from start to end: its messages, with what the audit trail knows of each call."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import get_args

from sayso.cli import call_view
from sayso.cli.output import field, json_text, local_time, say
from sayso.core.calls.lifecycle import Outcome
from sayso.core.identity import APP
from sayso.core.text import content_text
from sayso.core.values import Json, Message
from sayso.schema import AuditEntry, DecisionView, RunView

_SPEAKERS = {"user": ("user", "bold"), "assistant": ("agent", "bold green")}
_TROUBLE = ("interrupted", "undelivered", "late_result")


def print_timeline(run: RunView, messages: list[Message], trail: list[AuditEntry]) -> None:
    field("run", f"{run.id} of {run.agent}, for {run.requester}")
    if run.parent_run_id:
        field("parent", f"It works for run {run.parent_run_id}, as a sub-agent.")
    field("status", f"{run.status} at {local_time(run.updated_at)}")
    models = ", ".join(dict.fromkeys(m["model"] for m in messages if m.get("model")))
    field("usage", f"{run.usage.total_tokens:,} tokens" + (f" of {models}" if models else ""))
    say()
    if trail and trail[-1].event == "run_erased":
        _print_erased(trail)
        return
    stories = _stories(trail, calls=sum(len(m.get("tool_calls") or ()) for m in messages))
    told: set[str] = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in told:
                field("result", call_view.excerpt(content_text(message["content"])))
            continue
        if text := content_text(message.get("content")):
            speaker, style = _SPEAKERS.get(message["role"], (message["role"], ""))
            field(speaker, text, style)
        for call in message.get("tool_calls") or ():
            if story := next(stories):
                told.add(call["id"])
            else:
                call_view.print_call(call["function"]["name"], call["function"]["arguments"])
            _print_story(run, story)
    for story in stories:  # An outside call has no message.
        _print_story(run, story)


def _print_erased(trail: list[AuditEntry]) -> None:
    for entry in trail:
        if entry.event == "decided":
            field(
                "decided", f"{entry.tool}: {entry.decision} by {entry.by} at {local_time(entry.at)}"
            )
    field("erased", f"by {trail[-1].by} at {local_time(trail[-1].at)}")


def _stories(trail: Iterable[AuditEntry], calls: int) -> Iterator[list[AuditEntry]]:
    """The entries of each call, in order. Imported calls come first, and have none."""
    by_call: dict[str, list[AuditEntry]] = {}
    for entry in trail:
        if entry.call_id:
            by_call.setdefault(entry.call_id, []).append(entry)
    return chain(repeat([], calls - len(by_call)), by_call.values())


def _print_story(run: RunView, story: list[AuditEntry]) -> None:
    shown: Json | None = None
    was_asked_again = sum(entry.event == "asked" for entry in story) > 1
    for entry in story:
        if entry.event == "decided":
            call_view.print_decision(_decision(run, entry, shown))
        elif entry.event == "approved" and entry.digest and was_asked_again:
            field("counted", f"The approval rests on the word of {entry.by}.")
        else:
            _print_entry(entry)
        shown = shown if entry.arguments is None else entry.arguments


def _decision(run: RunView, entry: AuditEntry, shown: Json | None) -> DecisionView:
    """The run's own view says more, but has only the calls since the last user message."""
    viewed = (d for call in run.calls if call.id == entry.call_id for d in call.decisions)
    for decision in viewed:
        if (decision.at, decision.by, decision.digest) == (entry.at, entry.by, entry.digest):
            return decision
    facts = {
        "reason": entry.detail,
        "arguments": entry.arguments if entry.decision == "edit" else None,
        "previous_arguments": shown,
        "relayed_by": entry.address if entry.channel == APP else None,
    }
    return DecisionView.model_validate(dict(entry) | facts)


def _print_entry(entry: AuditEntry) -> None:
    when = f"at {local_time(entry.at)}"
    if entry.event == "proposed":
        call_view.print_call(entry.tool or "", json_text(entry.arguments, indent=None))
        call_view.print_reason(entry.detail)
    elif entry.event == "started" and entry.detail:  # A sub-agent's run, or a standing approval.
        field("started", f"{when}. {entry.detail}")
    elif entry.event in ("asked", "escalated"):
        field(entry.event, f"{when}. {entry.detail}")
        if entry.preview:
            field("preview", entry.preview)
    elif entry.event in _TROUBLE:
        said = filter(None, [entry.address, entry.detail, entry.result])
        field("trouble", call_view.excerpt(f"{entry.event} {when}: {' '.join(said)}"), "red")
    elif entry.event in get_args(Outcome):
        call_view.print_result(entry.event, entry.result or "")
