"""Commands that list and show. They ask no model and run no tool."""

from itertools import islice

import click

from sayso.cli import output, views
from sayso.cli.options import json_option, run_argument
from sayso.cli.target import Target, with_target
from sayso.cli.timeline import print_timeline


@click.command()
@json_option
@with_target(works=False)
def pending(target: Target, as_json: bool) -> None:
    """List the calls that wait on a person, each with the commands that decide it."""
    if target.local:
        target.local.follow_agents_if_able()
    calls = list(output.counted(target.client.waiting_calls(), "calls"))
    if as_json:
        output.print_json(calls)
    elif calls:
        target.print_waiting(calls)
    else:
        output.say("No call waits on a person.")


@click.command()
@click.option(
    "--limit", type=click.IntRange(min=0), default=50, show_default=True, help="0 lists them all."
)
@json_option
@with_target(works=False)
def runs(target: Target, limit: int, as_json: bool) -> None:
    """List runs by id. The ids that Sayso makes put the newest first."""
    listing = target.client.runs()
    listed = list(output.counted(islice(listing, limit or None), "runs"))
    if as_json:
        output.print_json(listed)
    else:
        rows = ([r.id, r.agent, r.status, output.local_time(r.updated_at)] for r in listed)
        output.table(["Run", "Agent", "Status", "Updated"], rows)
    if next(listing, None):
        output.note("There are more. --limit 0 lists them all.")


@click.command()
@run_argument
@json_option
@with_target(works=False)
def show(target: Target, run_id: str, as_json: bool) -> None:
    """Print the timeline of RUN. Long arguments and results are whole only with --json."""
    client = target.client
    run = client.get(run_id)
    while True:
        messages = list(output.counted(client.messages(run_id, details=True), "messages"))
        trail = [] if as_json else list(output.counted(client.audit(run_id), "events"))
        before, run = run, client.get(run_id)
        # The trail and the messages are matched call by call, so no turn may come between them.
        if [call.id for call in before.calls] == [call.id for call in run.calls]:
            break
    if as_json:
        output.print_json({**dict(run), "messages": messages})
    else:
        print_timeline(run, messages, trail)
        views.print_stop(run, target.command)
        target.print_open(target.family(run_id))
