"""The command that erases a person's runs."""

import click

from sayso.cli import output
from sayso.cli.opening import with_target
from sayso.cli.options import json_option
from sayso.cli.target import Target


@click.command()
@click.option("--requester", metavar="WHO", required=True, help="Exactly as their runs give it.")
@click.confirmation_option(prompt="Remove this person's conversations and arguments for good?")
@json_option
@with_target(works=False)
def erase(target: Target, requester: str, as_json: bool) -> None:
    """Remove a person's conversations and arguments, and keep who decided what and when.

    Their open runs are cancelled. A run with a running or unknown call is left as it is, and the
    exit status is then 1.
    """
    done = target.client.erase(requester)
    if as_json:
        output.print_json(done)
    elif done.erased or done.skipped:
        output.say(f"Runs erased: {len(done.erased)}.")
    else:
        output.say(f"No run has exactly the requester {requester!r}.")
    for run in done.skipped:
        output.note(f"Run {run.run_id} was not erased. {run.message}")
    if done.skipped:
        raise click.exceptions.Exit(1)
