"""`sayso dev`: the whole deployment on one machine, until it is stopped."""

import os
import signal
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING

import click
from cachetools import LRUCache

from sayso.cli import output
from sayso.cli.options import DEFAULT_PORT, agents_option, show_requests_option, state_option
from sayso.core.notices import Notice

if TYPE_CHECKING:
    from sayso.cli.workspace import Workspace

_LOCAL_APPROVER = "approver@example.com"
_ROSTER = ("SAYSO_APPROVER_EMAILS", "SAYSO_SLACK_APPROVERS", "SAYSO_SLACK_CHANNEL")
_SECONDS_BETWEEN_POLLS = 0.5


@click.command()
@agents_option
@state_option
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    help="0 takes any free port.",
)
@show_requests_option
def dev(agents: Path | None, state: Path, port: int, show_requests: bool) -> None:
    """Serve the HTTP API on 127.0.0.1, and carry on with every unfinished run.

    A changed agents file is loaded again.
    Mail is not sent: it is kept in the state folder, and shown in a browser inbox.
    """
    from sayso.cli.workspace import Workspace
    from sayso.dev.server import DevServer
    from sayso.dev.stack import LocalStack

    with output.logging_to_stderr(), ExitStack() as cleanup:

        def open_stack(url: str) -> LocalStack:
            defaults = {"SAYSO_PUBLIC_URL": url, "SAYSO_APPROVER_EMAILS": _LOCAL_APPROVER}
            # Or a command in another shell would find that these approvers have left.
            defaults |= {name: os.environ[name] for name in _ROSTER if os.getenv(name, "").strip()}
            workspace = Workspace(state, agents, show_requests=show_requests, defaults=defaults)
            workspace.prepare()
            cleanup.callback(workspace.close)
            output.field("API", url, "bold green")
            output.field("inbox", f"{url}/", "bold green")
            _print_agents(workspace)
            output.field("state", str(state))
            stopped = Event()
            cleanup.callback(stopped.set)
            Thread(target=_watch_agents_file, args=[workspace, stopped], daemon=True).start()
            workspace.stack.agents_error = lambda: workspace.source.error
            return workspace.stack

        server = cleanup.enter_context(DevServer(port, open_stack))
        printer = _NewsPrinter(server.stack.is_scripted)
        server.stack.backend.bus.subscribers.append(printer.print_news)
        server.stack.workers.watch_wake_ups()
        Thread(target=server.stack.pick_up, daemon=True).start()
        output.say("Ready. Ctrl-C stops it.")
        server.serve_forever()


def _watch_agents_file(workspace: "Workspace", stopped: Event) -> None:
    source = workspace.source
    while not stopped.wait(_SECONDS_BETWEEN_POLLS):
        if (own := workspace.owner.file) != source.path:
            output.note(f"Stopping, because the state folder now belongs to {own}.")
            signal.raise_signal(signal.SIGTERM)
            return
        if not source.has_changed():
            continue
        source.reload()
        if source.error:
            output.note(f"Not reloaded, so the earlier agents carry on. {source.error.message}")
            continue
        output.note(f"Reloaded {source.path.name}.")
        _print_agents(workspace)
        Thread(target=workspace.stack.pick_up, daemon=True).start()


def _print_agents(workspace: "Workspace") -> None:
    stack = workspace.stack
    names = (f"{n} (scripted)" if stack.is_scripted(n) else n for n in stack.engine.agents())
    output.field("agents", f"{', '.join(names)} from {workspace.agents_file}")


class _NewsPrinter:
    """Prints each piece of news once. The bus may repeat one, with the same id."""

    def __init__(self, is_scripted: Callable[[str], bool]) -> None:
        self._is_scripted = is_scripted
        self._printed: LRUCache[str, bool] = LRUCache(10_000)
        self._lock = Lock()

    def print_news(self, notice: Notice) -> None:
        if notice.id:
            parts = (notice.type, notice.run_id, notice.call_id, notice.tool, notice.status)
            mark = " (scripted)" if self._is_scripted(notice.agent or "") else ""
            self._print_once(notice.id, " ".join(filter(None, parts)) + mark)

    def _print_once(self, key: str, line: str) -> None:
        with self._lock:
            if key in self._printed:
                return
            self._printed[key] = True
        output.note(line)
