"""Commands that start, continue and stop runs."""

import functools
from collections.abc import Callable
from typing import Any

import click

from sayso.cli import output
from sayso.cli.opening import with_target
from sayso.cli.options import (
    context_option,
    files_option,
    json_option,
    requester_option,
    run_argument,
)
from sayso.cli.target import Target
from sayso.schema import RunView


def reports_run(command: Callable[..., RunView]) -> Callable[..., None]:
    """Add `--json`, and exit with 1 if the run that the command returns has failed."""

    @functools.wraps(command)
    def reporting(as_json: bool, **params: Any) -> None:
        with output.reserving_stdout(as_json):
            run = command(**params)
        if as_json:
            output.print_json(run)
        if run.status == "failed":
            raise click.exceptions.Exit(1)

    return json_option(reporting)


@click.command()
@click.argument("agent")
@click.argument("message")
@click.option("--id", metavar="ID", help="The run's id, which makes the command safe to repeat.")
@files_option
@requester_option
@context_option
@reports_run
@with_target(works=True)
def run(target: Target, agent: str, message: str, **details: Any) -> RunView:
    """Start a run of AGENT, and follow it until it waits or ends."""
    return target.follow(target.start(agent, message, **details).id)


@click.command()
@run_argument
@click.argument("message")
@click.option("--id", metavar="ID", help="The message's id. It makes the command safe to repeat.")
@files_option
@click.option("--interrupt", is_flag=True, help="Withdraw the calls that have not started.")
@reports_run
@with_target(works=True)
def send(target: Target, run_id: str, message: str, **details: Any) -> RunView:
    """Send RUN another message, and follow it until it waits or ends."""
    target.skip_past(target.client.get(run_id))
    target.client.send(run_id, message, **details)
    return target.follow(run_id)


@click.command()
@run_argument
@reports_run
@with_target(works=True)
def resume(target: Target, run_id: str) -> RunView:
    """Carry on with a run that failed, or whose local process was interrupted."""
    top = target.top_of(target.client.get(run_id))
    target.client.resume(run_id)
    return target.follow(top.id)


@click.command()
@run_argument
@reports_run
@with_target(works=False)
def cancel(target: Target, run_id: str) -> RunView:
    """Stop RUN. A call that has not started never will."""
    run = target.client.cancel(run_id)
    output.say(f"Run {run.id} is {run.status}.")
    for call in run.calls:
        if call.status in ("running", "unknown"):
            output.say(f"Call {call.id} of {call.tool} is {call.status}, and may take effect.")
    if target.local and run.parent_run_id:
        output.say(f"To let its parent go on: {target.command('resume', run.parent_run_id)}")
    return run


@click.command()
@run_argument
@click.confirmation_option(prompt="Remove the run, with its history and its audit trail?")
@with_target(works=False)
def delete(target: Target, run_id: str) -> None:
    """Remove RUN, with its history and its audit trail."""
    target.client.delete(run_id)
    output.say(f"Run {run_id} is deleted.")
