"""How runs and calls look in a terminal."""

from collections.abc import Callable

from sayso.cli.output import field, json_text, local_time, say
from sayso.core.calls.policy import Choice
from sayso.core.text import shorten, visible
from sayso.schema import CallView, DecisionView, RunView

Command = Callable[..., str]
"""Writes the command line that runs some words against the same target."""

_OPEN = ("pending", "approved", "running", "unknown")
_LONGEST_EXCERPT = 600
_STYLES = {"succeeded": "green", "answered": "green", "failed": "red", "rejected": "red"}
_PAST: dict[Choice, str] = {
    "approve": "approved",
    "reject": "rejected",
    "edit": "edited",
    "respond": "answered",
    "retry": "retried",
}


def waiting(run: RunView) -> list[CallView]:
    return [call for call in run.calls if call.choices]


def still_open(run: RunView) -> list[CallView]:
    return [call for call in run.calls if call.status in _OPEN]


def ended(run: RunView) -> list[CallView]:
    return [call for call in run.calls if call.status not in _OPEN]


def excerpt(text: str) -> str:
    """For what has already happened. What a person is asked about is never cut."""
    return shorten(text, _LONGEST_EXCERPT, f"… [{len(text):,} characters in all]")


def print_request(call: CallView) -> None:
    """All that a person needs in order to decide a call."""
    say()
    if call.status == "unknown":
        field("unknown", f"{call.tool} was interrupted, and may have taken effect.", "bold red")
    else:
        wants = "a decision" if "approve" in call.choices else "an answer"
        field("waiting", f"{call.tool} needs {wants}.", "bold yellow")
    if call.error:
        field("cause", call.error.message)
    if call.preview:
        field("preview", call.preview, "bold")
    for name, value in call.arguments.items():
        field("argument", f"{visible(name)} = {json_text(value, indent=None)}")
    field("id", f"{call.id} of run {call.run_id} ({call.agent})")
    for decision in call.decisions:
        print_decision(decision)
    if call.approvals and (call.approvals.needed > 1 or call.approvals.given):
        field("approvals", f"{call.approvals.given} of {call.approvals.needed}")
    if call.expires_at:
        field("expires", local_time(call.expires_at))
    if told := [sent.recipient for sent in call.deliveries if sent.status == "sent"]:
        field("sent to", ", ".join(dict.fromkeys(told)))
    for sent in call.deliveries:
        if sent.error:
            field(
                "not sent",
                f"{sent.channel} to {sent.recipient}, {sent.status}: {sent.error}",
                "red",
            )


def print_commands(call: CallView, command: Command) -> None:
    """Each carries the digest, so it decides the call as printed or not at all."""
    usual = ["approve", "reject"] if "approve" in call.choices else call.choices
    say()
    for choice in usual:
        say(f"  {command(choice, call.run_id, call.id, '--digest', call.digest)}", "cyan")


def print_decision(decision: DecisionView) -> None:
    parts = [f"by {decision.by} ({decision.channel}) at {local_time(decision.at)}"]
    if decision.arguments is not None:
        parts.append(f"to {json_text(decision.arguments, indent=None)}")
    reason = f": {decision.reason}" if decision.reason else ""
    field(_PAST[decision.decision], ", ".join(parts) + reason)


def print_ended(call: CallView) -> None:
    print_call(call.tool, json_text(call.arguments, indent=None))
    print_result(call.status, call.result or "")


def print_call(tool: str, arguments: str) -> None:
    field("call", f"{tool} {excerpt(arguments)}", "cyan")


def print_result(status: str, result: str) -> None:
    name = "result" if status in _PAST.values() else status  # The decision has said the status.
    field(name, excerpt(result), _STYLES.get(status, "yellow"))


def print_ending(run: RunView, command: Command) -> None:
    if run.status == "done":
        answer = run.answer if isinstance(run.answer, str) else json_text(run.answer)
        field("agent", "" if run.answer is None else answer, "bold green")
    else:
        print_stop(run, command)


def print_stop(run: RunView, command: Command) -> None:
    if run.error:
        field("failed", f"{run.error.message} ({run.error.code})", "bold red")
        say(f"  {command('resume', run.id)}", "cyan")
    elif run.status == "cancelled":
        field("cancelled", f"Run {run.id} was cancelled.", "bold yellow")
    elif run.status == "waiting" and not waiting(run):  # No process saw the deadline pass.
        field("expired", "It is too late to decide. To let the run go on:", "bold yellow")
        say(f"  {command('resume', run.id)}", "cyan")


def print_waiting(calls: list[CallView], command: Command) -> None:
    for call in calls:
        print_request(call)
        print_commands(call, command)
