"""One command for each decision. Each stores it, and then follows the run."""

import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import click

from sayso.cli import call_view, output, prompts
from sayso.cli.dates import duration
from sayso.cli.opening import with_target
from sayso.cli.options import JsonObject, run_argument
from sayso.cli.runs import reports_run
from sayso.cli.target import Target
from sayso.core.calls.policy import Choice
from sayso.core.validation import refuse_unseen_rounding
from sayso.core.values import Json
from sayso.errors import BadRequest, Conflict
from sayso.formats.entries import parsed
from sayso.schema import CallView, RunView

_EPILOG = (
    "CALL may be left out when just one call of RUN or its sub-agents waits. "
    "In a script, it must also be the only one that RUN itself has ever asked about."
)


def _decision(function: Callable[..., RunView]) -> click.Command:
    command = reports_run(with_target(works=True)(function))
    for decorate in (
        click.option("--reason", "--comment", metavar="TEXT", help="The model is told this."),
        click.option(
            "--on-behalf-of", metavar="WHO", help="For a REQUESTER gate: the user who says this."
        ),
        click.option(
            "--digest",
            metavar="DIGEST",
            help="The request that you saw. Without it, only a call's first can be answered.",
        ),
        click.argument("call_id", metavar="[CALL]", required=False),
        run_argument,
    ):
        command = decorate(command)
    return click.command(epilog=_EPILOG)(command)


@_decision
@click.option(
    "--for",
    "standing_for",
    type=duration,
    metavar="TIME",
    help="Also cover later calls like this one, for 30m or 1h, say, if its gate offers that.",
)
def approve(target: Target, standing_for: timedelta | None, **which: Any) -> RunView:
    """Let a call run."""
    return _decide(target, "approve", lambda _: {"standing_for": standing_for}, **which)


@_decision
def reject(target: Target, **which: Any) -> RunView:
    """Refuse a call. If its outcome is unknown, this says that it did not take effect."""
    return _decide(target, "reject", **which)


@_decision
def retry(target: Target, **which: Any) -> RunView:
    """Run a call again whose outcome is unknown. Check first that it did not take effect."""
    return _decide(target, "retry", **which)


@_decision
@click.option("--result", metavar="TEXT", help="What the model gets. Asked for if left out.")
def respond(target: Target, result: str | None, **which: Any) -> RunView:
    """Give a call's result without running the tool, or answer an agent's question."""
    if result is None and not (result := prompts.read_line("Result: ")):
        raise click.UsageError("Give the call's result with --result TEXT.")
    return _decide(target, "respond", lambda _: {"result": result}, **which)


@_decision
@click.option("--set", "changes", metavar="NAME=VALUE", multiple=True, help="Change one argument.")
@click.option("--arguments", type=JsonObject(), help="All the arguments, as a JSON object.")
def edit(target: Target, changes: tuple[str, ...], arguments: Json | None, **which: Any) -> RunView:
    """Approve a call with other arguments. They pass the schema and the gates again."""
    if bool(changes) == (arguments is not None):
        raise click.UsageError("Give either --set NAME=VALUE or --arguments JSON.")

    def edited(shown: Json) -> dict[str, Any]:
        return {"arguments": _changed(shown, changes) if changes else arguments}

    return _decide(target, "edit", edited, **which)


def _changed(shown: Json, changes: tuple[str, ...]) -> Json:
    arguments: dict[str, Any] = dict(shown)
    for change in changes:
        name, is_pair, text = change.partition("=")
        if not is_pair:
            raise click.BadParameter(f"{change!r} is not NAME=VALUE.", param_hint="--set")
        name = name.strip()
        if isinstance(shown.get(name), str):
            arguments[name] = text
        else:
            refuse_unseen_rounding(text)
            arguments[name] = parsed(text)
    return arguments


def _decide(
    target: Target,
    choice: Choice,
    details: Callable[[Json], dict[str, Any]] = lambda _: {},
    *,
    run_id: str,
    call_id: str | None,
    digest: str | None,
    **said: str | None,
) -> RunView:
    run, *_ = family = target.family(run_id)
    waiting = target.waiting(family)
    if call_id is None:
        only = _only(waiting, run)
        call_id = only.id
        if digest is None and prompts.is_terminal():
            digest = _confirmed(only, choice)
        elif digest is None:
            _check_is_the_first(target, run_id, only)
    known = (*waiting, *(call for each in family for call in each.calls))
    call = next((call for call in known if call.id == call_id), None)
    extras = details(call.arguments if call else {})
    for each in family:
        target.skip_past(each)
    top = target.top_of(run)
    try:
        # The digest is the person's own, never the one just fetched: they have not seen that.
        ids = (call.run_id if call else run_id, call_id)
        target.decide(ids, choice, digest=digest, **said, **extras)
    except Conflict as error:
        if error.code in ("stale", "wrong_decision") and call and call in waiting:
            target.print_waiting([call])
            if error.code == "stale" and digest is None:
                problem = "People were asked about this call again, so deciding it needs --digest."
                raise Conflict(error.code, problem) from None
        raise
    return target.follow(top.id)


def _only(waiting: list[CallView], run: RunView) -> CallView:
    match waiting:
        case [call]:
            return call
        case []:
            raise Conflict("not_pending", f"No call of run {run.id} waits. It is {run.status}.")
        case calls:
            names = ", ".join(f"{call.id} ({call.tool})" for call in calls)
            raise BadRequest("which_call", f"{len(calls)} calls wait, so name one: {names}.")


def _check_is_the_first(target: Target, run_id: str, call: CallView) -> None:
    """In a script, a repeat of the command for an earlier call must not decide this one."""
    asked = (e for e in target.client.audit(run_id) if e.event in ("asked", "unreadable"))
    # The trail does not say what an earlier sub-agent asked about, so its calls are always named.
    is_delegated = call.run_id != run_id
    if is_delegated or any(entry.call_id != call.id for entry in asked):
        target.print_waiting([call])
        why = "has a sub-agent" if is_delegated else "has asked about other calls too"
        raise BadRequest("which_call", f"Run {run_id} {why}, so name this one: {call.id}.")


def _confirmed(call: CallView, choice: Choice) -> str | None:
    """Show the call and ask, since the command names none and a newer one may now be waiting."""
    call_view.print_request(call)
    if not prompts.is_yes(prompts.read_answer(f"{choice.capitalize()} this call? [y/n] ")):
        output.note("Nothing was decided.")
        sys.exit(1)
    return call.digest
