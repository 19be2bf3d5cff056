"""`sayso recheck`: put waiting calls before today's gates, totals and approvers."""

import click

from sayso.cli import output, run_view
from sayso.cli.opening import with_target
from sayso.cli.options import json_option
from sayso.cli.target import Target
from sayso.errors import NotFound
from sayso.schema import RunView


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--all", "everything", is_flag=True, help="Every run with a call that waits.")
@json_option
@with_target(works=True)
def recheck(target: Target, run_id: str | None, everything: bool, as_json: bool) -> None:
    """Check the waiting calls of RUN and its sub-agents again, as after a handover.

    A call whose approvers have changed is asked about again. None starts because of this.
    """
    if everything == (run_id is not None):
        raise click.UsageError("Name either a RUN or --all.")
    if run_id is None:
        waiting = output.counted(target.client.waiting_calls(), "calls")
        ids = list(dict.fromkeys(call.run_id for call in waiting))
    else:
        ids = [run.id for run in target.family(run_id)]
    with output.reserving_stdout(as_json):
        runs = [run for id in ids if (run := _recheck(target, id))]
        output.say(f"Runs checked again: {len(runs):,}.")
    if as_json:
        output.print_json(runs)


def _recheck(target: Target, run_id: str) -> RunView | None:
    try:
        before = target.client.get(run_id)
        run = target.client.recheck(run_id)
    except NotFound:  # It was deleted since it was listed.
        return None
    digests = {call.id: call.digest for call in run_view.waiting(before)}
    if any(call.id in digests for call in run_view.ended(run)):  # The model has a result to read.
        target.skip_past(before)
        return target.follow(run_id)
    target.print_waiting([c for c in run_view.waiting(run) if c.digest != digests.get(c.id)])
    return run
