"""The command line. A command's module is imported only to run it, so `--help` needs only Click."""

import os
import signal
from importlib import import_module
from typing import Any

import click

from sayso.core.text import visible
from sayso.errors import SaysoError

_INTERRUPTED = 130

# Each command's name, where it is in this package, and its line in the help.
_SECTIONS = {
    "Set up": {
        "demo": ("converse:demo", "Try an example agent, with no key or account."),
        "init": ("init:init", "Write a project of your own."),
        "dev": ("dev:dev", "Serve the API and the inbox on this machine."),
        "use": ("use:use", "Give the state folder another agents file."),
        "subscribe": ("subscribe:subscribe", "Confirm a stack's mail for approvals and alarms."),
        "tools": ("tools:tools", "Pin the tool definitions of MCP servers."),
        "policy": ("policy.command:policy", "See what changed gates would have let through."),
        "doctor": ("doctor:doctor", "Check the model, secrets, approvers, mail and Slack."),
    },
    "Run": {
        "run": ("runs:run", "Start a run, and follow it until it waits or ends."),
        "chat": ("converse:chat", "Talk to an agent, and decide its calls as they come."),
        "mcp": ("mcp:mcp", "Serve an agent's tools to an MCP client."),
        "send": ("runs:send", "Send a run another message."),
        "cancel": ("runs:cancel", "Stop a run."),
        "resume": ("runs:resume", "Carry on with a failed or interrupted run."),
        "restore": ("restore:restore", "Bring a damaged run back from a stack's versions."),
        "delete": ("runs:delete", "Remove a run and its history."),
        "erase": ("erase:erase", "Remove a person's conversations, and keep who decided."),
    },
    "Decide": {
        "pending": ("listings:pending", "List the calls that wait on a person."),
        "approve": ("decide:approve", "Let a call run."),
        "reject": ("decide:reject", "Refuse a call."),
        "edit": ("decide:edit", "Approve a call with other arguments."),
        "respond": ("decide:respond", "Give a call's result, or answer a question."),
        "retry": ("decide:retry", "Run a call again whose outcome is unknown."),
        "standing": ("standing:standing", "List or revoke standing approvals."),
        "recheck": ("recheck:recheck", "Put waiting calls before today's approvers."),
    },
    "Look back": {
        "runs": ("listings:runs", "List runs."),
        "show": ("listings:show", "Print a run's timeline."),
        "audit": ("audit:audit", "List who decided what, and what ran."),
        "import": ("histories:import_", "Start a run from a saved conversation."),
        "export": ("histories:export", "Write out a run's conversation."),
    },
}
_LOCATIONS = {
    name: location for section in _SECTIONS.values() for name, (location, _) in section.items()
}


class _LazyGroup(click.Group):
    def list_commands(self, _context: click.Context) -> list[str]:
        return list(_LOCATIONS)

    def get_command(self, _context: click.Context, name: str) -> click.Command | None:
        if name not in _LOCATIONS:
            return None
        module, _, attribute = _LOCATIONS[name].partition(":")
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), attribute)
        return command

    def format_commands(self, _context: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _LOCATIONS))
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), row[1]) for name, row in section.items()])

    def invoke(self, context: click.Context) -> Any:
        """The one place where a fault becomes a line on stderr."""
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(context)
        except KeyboardInterrupt:
            raise click.exceptions.Exit(_INTERRUPTED) from None
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("SAYSO_DEBUG"):
                raise
            raise click.ClickException(visible(_describe(error))) from error
        finally:
            signal.signal(signal.SIGTERM, previous)


def _describe(error: Exception) -> str:
    if isinstance(error, SaysoError):
        return error.message
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"{type(error).__name__}: {error} (SAYSO_DEBUG=1 shows where.)"


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sayso", prog_name="sayso")
def main() -> None:
    """Human approval of an LLM agent's tool calls.

    Commands work on a local state folder, or with --stack NAME on a deployed stack.
    """
