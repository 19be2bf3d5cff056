"""An agent's tools as an MCP server. Its replies hold no link, and none of its tools decides."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server
from pydantic import BaseModel, Field, ValidationError

from sayso.client import Client
from sayso.client.outside import OutsideCall, describe
from sayso.core.validation import invalid_fields
from sayso.core.values import Json, fingerprint
from sayso.errors import BadRequest, NotFound, SaysoError, SetupError, TooLarge
from sayso.integrations.mcp_memory import Memory
from sayso.schema import ToolList

WAIT_TOOL = "sayso_wait"

_SECONDS = 3  # The OpenAI Agents SDK gives up on a tool after 5.
_SENT_BEFORE = "This same call was sent before, and this is its outcome. It was not run again."


class Wait(BaseModel):
    """Wait for the outcome of a call that was left waiting. This cannot approve it."""

    id: str = Field(description="The id that the call returned.")
    seconds: float = Field(_SECONDS, ge=0, le=50, description="How long to wait, at most.")


class AgentServer:
    def __init__(
        self,
        client: Client,
        agent: str,
        memory: Memory,
        wake: Callable[[str], None] = lambda _run_id: None,
    ) -> None:
        """`wake` does the work that is due in a run, where no scheduler does."""
        self._client, self._agent, self._memory, self._wake = client, agent, memory, wake
        self._external: set[str] = set()
        if any(tool.name == WAIT_TOOL for tool in self._tools()):
            raise SetupError("bad_tool", f"Tool {WAIT_TOOL}: `sayso mcp` needs this name.")
        self.server = Server(
            f"sayso-{agent}",
            version=version("sayso"),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )

    def _tools(self) -> list[types.Tool]:
        reply = self._client.request("GET", "/tools", query={"agent": self._agent})
        tools = ToolList.model_validate(reply).tools
        # An MCP client has no way to claim and run these.
        self._external = {tool.name for tool in tools if tool.is_external}
        return [
            types.Tool(name=tool.name, description=tool.description, input_schema=tool.parameters)
            for tool in tools
            if not tool.is_external
        ]

    async def _list_tools(self, _context: Any, _params: Any) -> types.ListToolsResult:
        schema = Wait.model_json_schema()
        wait = types.Tool(name=WAIT_TOOL, description=Wait.__doc__, input_schema=schema)
        return types.ListToolsResult(tools=[*await asyncio.to_thread(self._tools), wait])

    async def _call_tool(
        self, _context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        began, arguments = time.monotonic(), params.arguments or {}
        seconds: float = _SECONDS
        try:
            if params.name == WAIT_TOOL:
                wait, is_repeat = _read_wait(arguments), False
                call, seconds = await asyncio.to_thread(self._find, wait.id), wait.seconds
            else:
                call, is_repeat = await asyncio.to_thread(self._propose, params.name, arguments)
            await call.wait_async(seconds - (time.monotonic() - began))
        except (BadRequest, NotFound, TooLarge) as error:
            return _reply(error.message, is_error=True)
        except SaysoError as error:
            advice = "The call may have been made. Send the same one again, which is safe."
            return _reply(f"{error.message} {advice}", is_error=True)
        return self._tell(call, is_repeat=is_repeat)

    def _propose(self, tool: str, arguments: Json) -> tuple[OutsideCall, bool]:
        id, is_new = self._memory.id_for(fingerprint(self._agent, tool, arguments))
        with suppress(NotFound):  # The server may have been stopped before it could propose.
            if not is_new:
                return self._find(id), True
        try:
            if tool in self._external:
                raise BadRequest("not_served", f"tool: {tool} is external, and cannot run here.")
            view = self._client.propose(self._agent, tool, arguments, id=id)
        except (BadRequest, TooLarge):
            self._memory.collect(id)  # The refusal is all the result that there will be.
            raise
        return OutsideCall(self._client, view), False

    def _find(self, id: str) -> OutsideCall:
        if not self._memory.knows(id):
            raise NotFound("no_such_call", f"No call with the id {id!r} was made here.")
        self._wake(id)
        return OutsideCall(self._client, self._client.get(id).calls[0])

    def _tell(self, call: OutsideCall, *, is_repeat: bool) -> types.CallToolResult:
        view = call.view
        if not call.has_ended:
            advice = f'For its outcome, call {WAIT_TOOL} with the id "{view.run_id}".'
            return _reply(f"{describe(view)} {advice}")
        # Nothing is awaited from here on, so a request that is cancelled collects nothing.
        self._memory.collect(view.run_id)
        notes = [_SENT_BEFORE] if is_repeat else []
        return _reply(describe(view), *notes, is_error=view.status not in ("succeeded", "answered"))


def _read_wait(arguments: Json) -> Wait:
    try:
        return Wait.model_validate(arguments)
    except ValidationError as error:
        raise invalid_fields("invalid_arguments", "arguments", error) from None


def _reply(*texts: str, is_error: bool = False) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(text=text) for text in texts]
    return types.CallToolResult(content=content, is_error=is_error)
