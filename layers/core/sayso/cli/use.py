"""`sayso use`: give a state folder another agents file."""

from pathlib import Path

import click

from sayso.cli import output
from sayso.cli.options import state_option


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@state_option
def use(file: Path, state: Path) -> None:
    """Make FILE the state folder's agents file, as after moving or renaming it.

    Every run in the folder goes on with the agents and tools of FILE.
    """
    from sayso.cli.workspace import open_workspace

    with open_workspace(state, works=True, agents=file, takes_over=True) as workspace:
        output.say(f"{workspace.folder} now belongs to {workspace.agents_file}.")
