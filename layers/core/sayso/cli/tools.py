"""The command that pins the tool definitions of MCP servers."""

import json
from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from sayso.agent.catalog import load_agents
from sayso.cli import output
from sayso.cli.options import agents_option, state_option
from sayso.cli.workspace import open_workspace
from sayso.tools.mcp.pins import FILE_NAME, Definition, Pins, read_pins
from sayso.tools.mcp.server import asking_servers

_STYLES = {"+": "green", "-": "red"}


@click.group()
def tools() -> None:
    """Work with the tools of MCP servers."""


@tools.command()
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if anything differs.")
@agents_option
@state_option
def pin(check: bool, agents: Path | None, state: Path) -> None:
    """Save each MCP server's tool definitions beside the agents file, and show what changed.

    This starts or connects to each server, and runs no tool.
    """
    agents_file = _agents_file(agents, state)
    file, pinned = agents_file.with_name(FILE_NAME), read_pins(agents_file.parent)
    with output.logging_to_stderr(), asking_servers(agents_file.parent) as offered:
        try:
            load_agents(agents_file)
        finally:  # If a gate no longer fits its tool, the difference says why.
            differs = _show_changes(pinned, offered)
    for server in pinned.keys() - offered.keys():
        output.say(f"{server}: no longer in the agents file", "bold")
    if not differs and pinned.keys() == offered.keys():
        output.say(f"{file} is up to date." if offered else f"{agents_file} has no MCP server.")
    elif check:
        raise click.ClickException(f"{file} is out of date. Run `sayso tools pin`.")
    else:
        file.write_bytes(f"{output.json_text(offered)}\n".encode())
        output.say(f"Wrote {file}. Read it and commit it: the model reads these descriptions.")


def _agents_file(given: Path | None, state: Path) -> Path:
    with TemporaryDirectory(ignore_cleanup_errors=True) as empty:  # Pinning needs no state folder.
        folder = state if state.exists() else Path(empty)
        with open_workspace(folder, works=False, agents=given) as workspace:
            return workspace.agents_file


def _show_changes(pinned: Pins, offered: Pins) -> bool:
    lines = [line for server in offered for line in _changes(server, pinned, offered)]
    for text, style in lines:
        output.say(text, style)
    return bool(lines)


def _changes(server: str, pinned: Pins, offered: Pins) -> Iterator[tuple[str, str]]:
    """Each line with its style."""
    before, after = pinned.get(server, {}), offered[server]
    for tool in sorted(before | after):
        if tool not in before or tool not in after:
            yield f"{server}: {tool} is {'new' if tool in after else 'gone'}", "bold"
        elif before[tool].digest != after[tool].digest:
            yield f"{server}: {tool} has changed", "bold"
            _, _, *hunks = unified_diff(_lines(before[tool]), _lines(after[tool]), lineterm="")
            yield from ((f"  {line}", _STYLES.get(line[0], "")) for line in hunks)


def _lines(definition: Definition) -> list[str]:
    text = json.dumps(definition.model_dump(), indent=2, sort_keys=True, ensure_ascii=False)
    return text.split("\n")
