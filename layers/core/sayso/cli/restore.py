"""The command that brings a damaged run back."""

import click

from sayso.backends.aws.stack import Stack
from sayso.cli import output
from sayso.client.aws import explaining, project_session
from sayso.steps.restore import Restored


@click.command()
@click.argument("run_id", metavar="RUN")
@click.option("--stack", "name", metavar="NAME", required=True, help="The deployed stack.")
def restore(run_id: str, name: str) -> None:
    """Bring a damaged run back from the versions that the bucket keeps for 14 days.

    No call is started again. If the run has to go back to an earlier version, it is cancelled,
    and each call that was open is reported as one that may have run.
    """
    session = project_session(name)
    with explaining(f"Could not restore from the stack {name}", session):
        event = {"restore": run_id, "by": session.client("sts").get_caller_identity()["Arn"]}
        restored = Restored.model_validate(Stack(name, session).invoke("wake", event))
    if restored.objects:
        output.say(f"Objects of its history that were put back: {restored.objects}.")
    if restored.went_back:
        output.say(f"Run {run_id} is back at its last readable version, and is {restored.status}.")
        for call in restored.may_have_run:
            output.say(f"  {call} may have run.")
        output.say("Later calls may have run too. Check for them before you send it a message.")
