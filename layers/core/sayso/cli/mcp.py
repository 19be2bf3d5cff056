"""`sayso mcp`: an agent's tools, served to an MCP client over stdio."""

import asyncio
import os
import sys
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, TextIO

import click

from sayso.cli.opening import with_target
from sayso.cli.target import Target
from sayso.client import Client
from sayso.core.values import fingerprint

if TYPE_CHECKING:
    from sayso.integrations.mcp_server import AgentServer

# Not "local": `sayso approve` decides as "local", and a proposer can never approve.
_PRINCIPAL = "mcp-client"
_WIRE = "sayso.mcp.wire"


class _OwnsStdout(click.Command):
    def invoke(self, context: click.Context) -> object:
        """Send all else that is printed to stderr, from before the agents file loads until exit."""
        context.meta[_WIRE] = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        return super().invoke(context)


@click.command(cls=_OwnsStdout)
@click.argument("agent")
@with_target(works=True)
def mcp(target: Target, agent: str) -> None:
    """Serve an agent's tools to an MCP client, over stdio. Calls pass the agent's gates.

    With --stack, calls are proposed as your AWS identity, which then cannot approve them.
    """
    context = click.get_current_context()
    server = _server(target, agent, context.params["principal"] or _PRINCIPAL)
    # On a daemon thread, since a read of stdin cannot be cancelled and would outlast a Ctrl-C.
    ended = Future[None]()
    Thread(target=_run, args=[server, context.meta[_WIRE], ended], daemon=True).start()
    ended.result()


def _server(target: Target, agent: str, principal: str) -> "AgentServer":
    from sayso.integrations.mcp_memory import Memory
    from sayso.integrations.mcp_server import AgentServer

    if not target.local:
        return AgentServer(target.client, agent, Memory(_memory_file(str(target.stack_name))))
    stack = target.local.stack
    client = Client(stack.request, principal=principal, tries=1)
    return AgentServer(client, agent, Memory(target.local.folder / "mcp.db"), stack.wake)


def _memory_file(stack: str) -> Path:
    """Named after the API's address, since two accounts may each have a stack of this name."""
    from sayso.client.aws import api_url, project_session

    url = api_url(stack, project_session(stack))
    return Path(click.get_app_dir("sayso"), f"mcp-{fingerprint(url)}.db")


def _run(served: "AgentServer", wire: TextIO, ended: Future[None]) -> None:
    try:
        ended.set_result(asyncio.run(_serve(served, wire)))
    except BaseException as error:
        ended.set_exception(error)


async def _serve(served: "AgentServer", wire: TextIO) -> None:
    import anyio
    from mcp.server.stdio import stdio_server

    async with stdio_server(stdout=anyio.wrap_file(wire)) as (read, write):
        await served.server.run(read, write, served.server.create_initialization_options())
