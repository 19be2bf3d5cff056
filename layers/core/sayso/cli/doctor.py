"""The command that checks a deployment's setup."""

from collections.abc import Iterator

import click

from sayso.cli import output
from sayso.cli.opening import with_target
from sayso.cli.options import json_option
from sayso.cli.target import Target
from sayso.runtime.doctor import CHECKS, Finding, examine

_STYLES = {"ok": "green", "note": "yellow", "fault": "bold red"}


@click.command()
@json_option
@with_target(works=False)
def doctor(target: Target, as_json: bool) -> None:
    """Check the model, worker, secrets, approvers, mail and Slack, and say how to mend faults.

    This makes one short model request for each agent. It runs no tool and sends nobody anything.
    """
    with output.progress("Checking"):
        findings = list(_findings(target))
    if as_json:
        output.print_json([finding._asdict() for finding in findings])
    else:
        for topic, verdict, message in findings:
            output.field(verdict, f"{topic:<9}{message}", _STYLES[verdict])
    if any(finding.verdict == "fault" for finding in findings):
        raise click.exceptions.Exit(1)


def _findings(target: Target) -> Iterator[Finding]:
    if target.stack_name:
        from sayso.backends.aws.stack import Stack
        from sayso.client.aws import project_session
        from sayso.runtime.stack_doctor import examine_stack

        yield from examine_stack(Stack(target.stack_name, project_session(target.stack_name)))
    elif target.local:
        for function in CHECKS:
            yield from examine(target.local.stack.handlers.deployment, function)
