"""`sayso standing`: the approvals that also cover later calls."""

import click

from sayso.cli import output
from sayso.cli.opening import with_target
from sayso.cli.options import json_option
from sayso.cli.target import Target
from sayso.schema import StandingView

_HEADINGS = ("Id", "Agent", "Tool", "Covers", "Requester", "Given by", "Calls left", "Ends")


class _ListsByDefault(click.Group):
    def parse_args(self, context: click.Context, words: list[str]) -> list[str]:
        is_named = words and words[0] in (*self.commands, *context.help_option_names)
        return super().parse_args(context, words if is_named else ["list", *words])


@click.group(cls=_ListsByDefault)
def standing() -> None:
    """List the standing approvals in force, or revoke one. `sayso approve --for` gives one."""


@standing.command("list")
@json_option
@with_target(works=False)
def list_(target: Target, as_json: bool) -> None:
    """List the standing approvals in force. This is the default."""
    listed = list(output.counted(target.client.standing(), "standing approvals"))
    if as_json:
        output.print_json(listed)
    elif listed:
        output.table(_HEADINGS, map(_row, listed))
    else:
        output.say("No standing approval is in force.")


@standing.command()
@click.argument("id")
@with_target(works=False)
def revoke(target: Target, id: str) -> None:
    """End the standing approval ID. A call that has already started is not stopped."""
    target.client.revoke(id.strip())
    output.say(f"Standing approval {id.strip()} is revoked.")


def _row(each: StandingView) -> list[str]:
    scope = "any call" if each.scope is None else output.json_text(each.scope)
    given = (", ".join(each.given_by), str(each.uses_left), output.local_time(each.expires_at))
    return [each.id, each.agent, each.tool, scope, each.requester, *given]
