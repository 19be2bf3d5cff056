"""Commands that list and show. They ask no model and run no tool."""

from datetime import UTC, datetime
from itertools import islice
from typing import Any, get_args

import click

from sayso.cli import output, run_view
from sayso.cli.dates import period_of
from sayso.cli.opening import with_target
from sayso.cli.options import json_option, run_argument
from sayso.cli.target import Target
from sayso.cli.timeline import print_timeline
from sayso.core.values import Status


@click.command()
@click.option("--mine", is_flag=True, help="Only calls that wait for your own decision.")
@click.option("--agent", metavar="NAME", help="Only this agent's calls.")
@click.option("--tool", metavar="NAME", help="Only calls of this tool.")
@click.option("--search", "q", metavar="TEXT", help="Text in the arguments or the preview.")
@json_option
@with_target(works=False)
def pending(target: Target, as_json: bool, **filters: Any) -> None:
    """List the calls that wait on a person, soonest deadline first, and how to decide each."""
    if target.local and next(target.client.waiting_calls(), None):
        target.local.follow_agents_if_able()
    calls = list(output.counted(target.client.waiting_calls(**filters), "calls"))
    if as_json:
        output.print_json(calls)
    elif calls:
        target.print_waiting(calls)
    else:
        output.say(
            "No waiting call matches." if any(filters.values()) else "No call waits on a person."
        )


@click.command()
@click.option(
    "--limit", type=click.IntRange(min=0), default=50, show_default=True, help="0 lists them all."
)
@click.option("--status", type=click.Choice(get_args(Status), case_sensitive=False))
@click.option("--agent", metavar="NAME", help="Only this agent's runs.")
@click.option("--requester", metavar="WHO", help="Only runs with exactly this requester.")
@click.option("--since", metavar="WHEN", help="Started from this day, month or time on.")
@click.option("--until", metavar="WHEN", help="Started by the end of this day or month, or a time.")
@json_option
@with_target(works=False)
def runs(
    target: Target, limit: int, since: str | None, until: str | None, as_json: bool, **filters: Any
) -> None:
    """List runs, newest first. WHEN is as for `audit`, in this machine's time zone."""
    now = datetime.now(UTC)
    start, end = period_of(since, until, now, None)
    listing = target.client.runs(since=start, until=end, **filters)
    listed = list(output.counted(islice(listing, limit or None), "runs"))
    if as_json:
        output.print_json(listed)
    else:
        rows = (
            [r.id, r.agent, r.status, output.local_time(r.updated_at), r.first_message or ""]
            for r in listed
        )
        output.table(["Run", "Agent", "Status", "Updated", "First message"], rows)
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
        run_view.print_stop(run, target.command)
        target.print_open(target.family(run_id))
