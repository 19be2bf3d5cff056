"""Talking to an MCP server. Each call has a connection of its own, and is sent at most once."""

import asyncio
import inspect
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from tempfile import TemporaryFile
from typing import Any, TypeVar, cast

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from sayso.core.masking import mask
from sayso.core.values import Json
from sayso.errors import ToolError
from sayso.tools.mcp.address import Address
from sayso.tools.mcp.pins import Definition, Definitions
from sayso.tools.python import invoke

START_SECONDS = 30
CALL_SECONDS = 900  # No tool may run longer than a Lambda function.
_LOGGED_CHARACTERS = 2000

_T = TypeVar("_T")

logger = logging.getLogger(__name__)


def list_tools(address: Address) -> Definitions:
    async def keep(_: Client, offered: Definitions) -> Definitions:
        return offered

    return _Connection(address).use(keep)


def call_tool(address: Address, tool: str, pinned: Definition, arguments: Json, key: str) -> str:
    """Raises `ToolError` only if the call was not sent, or if the server says that it failed."""

    async def call(client: Client, offered: Definitions) -> types.CallToolResult:
        if tool not in offered or offered[tool].digest != pinned.digest:
            change = "changed" if tool in offered else "removed"
            raise ToolError(
                f"MCP server {address.name} has {change} {tool} since it was pinned, so it did "
                "not run. `sayso tools pin` shows the difference."
            )
        meta = cast(Any, {"sayso/idempotency_key": key})
        # Unlike the session, `Client.call_tool` sends a call again after some replies.
        return await client.session.call_tool(tool, arguments, meta=meta)

    result = _Connection(address).use(call)
    if result.is_error:
        raise ToolError(_text(result) or f"MCP server {address.name} says that {tool} failed.")
    return _text(result)


class _Connection:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._settings = address.read_settings()
        self._is_ready = False
        self._refusal = ""

    def use(self, work: Callable[[Client, Definitions], Awaitable[_T]]) -> _T:
        results: list[_T] = []

        async def connect_and_work() -> None:
            async with (
                asyncio.timeout(START_SECONDS) as limit,
                Client(self._transport(), cache=None, validate_tool_results=False) as client,
            ):
                offered = await _definitions(client)
                self._is_ready = True
                limit.reschedule(asyncio.get_running_loop().time() + CALL_SECONDS)
                results.append(await work(client, offered))

        try:
            invoke(connect_and_work, {})
        except Exception as error:
            if not self._is_ready:
                raise ToolError(self._why_unreachable(_first(error))) from None
            if not results:  # With one, only the closing failed, and the result stands.
                raise _first(error) from None
        return results[0]

    def _transport(self) -> AbstractAsyncContextManager[Any]:
        return self._http() if self._address.url else self._stdio()

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[object]:
        async def note_refusal(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._refusal = "" if response.is_success else f"HTTP {response.status_code}"

        hooks = {"response": [note_refusal]}
        async with (
            httpx2.AsyncClient(headers=self._settings, timeout=None, event_hooks=hooks) as http,
            streamable_http_client(self._address.url, http_client=http) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[object]:
        (program, *words), environ = self._address.process()
        server = StdioServerParameters(
            command=program, args=words, env=environ | self._settings, cwd=self._address.folder
        )
        with TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr:
            try:
                async with stdio_client(server, stderr) as streams:
                    yield streams
            finally:
                if not self._is_ready:  # After that, what it writes may quote a call's arguments.
                    stderr.seek(0)
                    if text := self._masked(stderr.read()).strip()[-_LOGGED_CHARACTERS:]:
                        logger.error("MCP server %s wrote: %s", self._address.name, text)

    def _why_unreachable(self, error: BaseException) -> str:
        """Most errors are only named, since their text may quote a header or the URL."""
        if isinstance(error, TimeoutError):
            reason = f"no answer within {START_SECONDS} seconds"
        elif isinstance(error, OSError) and error.filename:
            reason = f"{error.filename}: {error.strerror}"
        elif isinstance(error, MCPError | httpx2.ConnectError):
            reason = self._refusal or self._masked(str(error))
        else:
            reason = type(error).__name__
        verb = "reached" if self._address.url else "started"
        return f"MCP server {self._address.name} could not be {verb} ({reason}), so nothing ran."

    def _masked(self, text: str) -> str:
        return mask(text, set(filter(None, self._settings.values())))


async def _definitions(client: Client) -> Definitions:
    pages = [await client.list_tools()]
    while cursor := pages[-1].next_cursor:
        pages.append(await client.list_tools(cursor=cursor))
    return {
        # A docstring keeps its indentation before Python 3.13, and loses it from then on.
        tool.name: Definition(
            description=inspect.cleandoc(tool.description or "").strip(),
            input_schema=tool.input_schema,
        )
        for page in pages
        for tool in page.tools
    }


def _first(error: BaseException) -> BaseException:
    """The SDK's task groups wrap each error."""
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _text(result: types.CallToolResult) -> str:
    parts = list(map(_block_text, result.content))
    has_text = any(isinstance(block, types.TextContent) for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(parts)


def _block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(uri=uri):
            return f"[resource: {uri}]"
    return f"[left out: {block.type}, which is not text]"
