"""Where a run stands, and how that looks in a terminal."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from sayso.cli.output import field, json_text, say
from sayso.core.calls.policy import Choice
from sayso.schema import CallView, RunView

Command = Callable[..., str]
"""Writes the command line that runs some words against the same target."""

_OPEN = ("pending", "approved", "running", "unknown")


def waiting(run: RunView) -> list[CallView]:
    """The calls that wait on a person, who need not be the caller."""
    return [call for call in run.calls if call.awaits_person and not _is_overdue(call)]


def held(run: RunView) -> list[CallView]:
    """The calls that wait for a claim, for an earlier call, or for a result from elsewhere."""
    return list(filter(_is_held, run.calls))


def still_open(run: RunView) -> list[CallView]:
    return [call for call in run.calls if call.status in _OPEN]


def ended(run: RunView) -> list[CallView]:
    return [call for call in run.calls if call.status not in _OPEN]


def delegated(run: RunView) -> list[str]:
    """The ids of the sub-agents' runs that it waits for."""
    return [c.child_run_id for c in run.calls if c.child_run_id and c.status == "running"]


def is_at_rest(family: Sequence[RunView]) -> bool:
    """Whether a run and its sub-agents can go on only once a person or an app acts."""
    unfinished = {run.id for run in family if run.status == "working" or still_open(run)}

    def rests(call: CallView) -> bool:
        return call.awaits_person or _is_held(call) or call.child_run_id in unfinished

    return all(
        all(map(rests, calls)) if (calls := still_open(run)) else run.status != "working"
        for run in family
    )


def usual_choices(call: CallView) -> list[Choice]:
    """Those of the caller's decisions that get a ready command. Most calls want a yes or a no."""
    plain: list[Choice] = [choice for choice in call.choices if choice in ("approve", "reject")]
    wants_an_answer = call.status == "unknown" or call.tool == "ask_human"
    return plain if plain and not wants_an_answer else call.choices


def confirmer(call: CallView) -> str | None:
    """The requester, if a gate of the call waits for their word."""
    unmet = [gate.audience for gate in call.gates if gate.given < gate.needed]
    return call.requester if "requester" in unmet else None


def print_ending(run: RunView, command: Command) -> None:
    if run.status != "done":
        print_stop(run, command)
    elif run.answer is not None:
        answer = run.answer if isinstance(run.answer, str) else json_text(run.answer)
        field("agent", answer, "bold green")


def print_stop(run: RunView, command: Command) -> None:
    if run.error:
        field("failed", f"{run.error.message} ({run.error.code})", "bold red")
        say(f"  {command('resume', run.id)}", "cyan")
    elif run.status == "cancelled":
        field("cancelled", f"Run {run.id} was cancelled.", "bold yellow")
    elif any(map(_is_overdue, run.calls)):  # No process saw the deadline pass.
        field("expired", "It is too late to decide. To let the run go on:", "bold yellow")
        say(f"  {command('resume', run.id)}", "cyan")


def _is_held(call: CallView) -> bool:
    is_unstarted = call.status == "approved" and (call.is_external or bool(call.waits_for))
    return is_unstarted or call.result_due_at is not None


def _is_overdue(call: CallView) -> bool:
    return call.awaits_person and bool(call.expires_at and call.expires_at <= datetime.now(UTC))
