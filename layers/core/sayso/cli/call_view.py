"""How one call looks in a terminal: what is asked, who has said what, and how it ended."""

from collections.abc import Iterator
from datetime import timedelta

from sayso.cli.dates import duration_text
from sayso.cli.output import field, json_text, local_time, say
from sayso.core.calls.policy import Choice
from sayso.core.text import shorten, visible
from sayso.core.values import Json
from sayso.schema import CallView, DecisionView, GateView, TotalView
from sayso.views.trail import REASONS

_LONGEST_EXCERPT = 600
_STYLES = {"succeeded": "green", "answered": "green", "failed": "red", "rejected": "red"}
_PAST: dict[Choice, str] = {
    "approve": "approved",
    "reject": "rejected",
    "edit": "edited",
    "respond": "answered",
    "retry": "retried",
}


def excerpt(text: str) -> str:
    """For what has already happened. What a person is asked about is never cut."""
    return shorten(text, _LONGEST_EXCERPT, f"… [{len(text):,} characters in all]")


def print_request(call: CallView) -> None:
    """All that a person needs in order to decide a call."""
    say()
    _print_occasion(call)
    if call.preview:
        field("preview", call.preview, "bold")
    for name, value in call.arguments.items():
        field("argument", f"{visible(name)} = {json_text(value, indent=None)}")
    print_reason(call.reason)
    for total in call.totals:
        field("total", _total(total))
    _print_place(call)
    for decision in call.decisions:
        print_decision(decision)
    if [gate.audience for gate in call.gates] != ["deployment"]:
        for gate in call.gates:
            field("approvals", _count(gate), "red" if gate.problem else "")
    if call.standing_up_to:
        longest = duration_text(timedelta(seconds=call.standing_up_to))
        field("standing", f"A yes can also cover later calls like this one, for up to {longest}.")
    if call.expires_at:
        field("expires", local_time(call.expires_at))
    _print_deliveries(call)


def print_held(call: CallView) -> None:
    """A call that needs no decision, and that waits for something other than Sayso."""
    say()
    if call.result_due_at:
        due = local_time(call.result_due_at)
        field("running", f"{call.tool} runs elsewhere. Its result is due by {due}.", "bold yellow")
    else:
        until = "its app claims it" if call.is_claimable else "the calls before it end"
        field("approved", f"{call.tool} has not run. It waits until {until}.", "bold yellow")
    _print_place(call)


def print_reason(reason: str | None) -> None:
    if reason:
        field("reason", f"In the agent's own words: {json_text(reason)}")


def print_decision(decision: DecisionView) -> None:
    route = f"through {decision.relayed_by}" if decision.relayed_by else decision.channel
    parts = [f"by {decision.by} ({route}) at {local_time(decision.at)}"]
    if decision.standing_for:
        parts.append(f"standing for {duration_text(timedelta(seconds=decision.standing_for))}")
    text = ", ".join(parts) + (f": {decision.reason}" if decision.reason else "")
    if decision.is_void:
        field("void", f"No longer counts: {_PAST[decision.decision]} {text}")
    else:
        field(_PAST[decision.decision], text)
    if decision.arguments is not None:
        for change in _changes(decision.previous_arguments or {}, decision.arguments):
            field("changed", change)


def print_ended(call: CallView) -> None:
    print_call(call.tool, json_text(call.arguments, indent=None))
    print_result(call.status, call.result or "")


def print_call(tool: str, arguments: str) -> None:
    field("call", f"{tool} {excerpt(arguments)}", "cyan")


def print_result(status: str, result: str) -> None:
    name = "result" if status in _PAST.values() else status  # The decision has said the status.
    field(name, excerpt(result), _STYLES.get(status, "yellow"))


def _print_occasion(call: CallView) -> None:
    if call.status == "unknown":
        field("unknown", f"{call.tool} was interrupted, and may have taken effect.", "bold red")
    else:
        wants = "an answer" if call.tool == "ask_human" else "a decision"
        field("waiting", f"{call.tool} needs {wants}.", "bold yellow")
    if call.error:
        field("cause", call.error.message)
    if call.asked_because and call.asked_because not in ("proposed", "unknown"):
        field("because", REASONS[call.asked_because], "yellow")


def _print_place(call: CallView) -> None:
    field("id", f"{call.id} of run {call.run_id} ({call.agent})")
    if call.waits_for:
        field("after", f"It cannot start before the end of {', '.join(call.waits_for)}.")


def _print_deliveries(call: CallView) -> None:
    if told := [sent.recipient for sent in call.deliveries if sent.status == "sent"]:
        field("sent to", ", ".join(dict.fromkeys(told)))
    for sent in (sent for sent in call.deliveries if sent.error):
        field("not sent", f"{sent.channel} to {sent.recipient}, {sent.status}: {sent.error}", "red")


def _count(gate: GateView) -> str:
    parts = [f"{gate.given} of {gate.needed}"]
    if gate.approved_by:
        how = f"standing approval {gate.standing_id} of" if gate.standing_id else "given by"
        parts.append(f"{how} {', '.join(gate.approved_by)}")
    if gate.problem:
        parts.append(gate.problem)
    elif gate.given < gate.needed:
        anyone = ["any of the deployment's approvers"] if gate.audience == "deployment" else []
        whose = "the requester, " if gate.audience == "requester" else ""
        parts.append(f"open to {whose}{', '.join(anyone + gate.missing)}")
    return "; ".join(parts)


def _total(total: TotalView) -> str:
    so_far = "An unreadable amount" if total.so_far is None else f"{total.so_far:,f}"
    amount = "an amount that cannot be measured" if total.amount is None else f"{total.amount:,f}"
    scope = "" if total.scope is None else f" for {json_text(total.scope)}"
    period = duration_text(timedelta(seconds=total.per_seconds))
    return f"{so_far} so far{scope}, of {total.limit:,f} in {period}. This call adds {amount}."


def _changes(old: Json, new: Json) -> Iterator[str]:
    for name in old | new:
        was, now = (json_text(a[name], None) if name in a else "nothing" for a in (old, new))
        if was != now:
            yield f"{visible(name)} from {was} to {now}"
