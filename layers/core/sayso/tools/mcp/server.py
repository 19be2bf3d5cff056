"""An MCP server as the agents file declares it, and each of its tools."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sayso.core.providers import as_tool_name
from sayso.core.values import Arguments, fingerprint
from sayso.errors import BadRequest, SetupError, ToolError
from sayso.tools.json_schema import JsonSchemaTool
from sayso.tools.mcp.address import Address, Settings, option_problem
from sayso.tools.mcp.pins import Definition, Definitions, Pins, folder_of_pins, read_pins
from sayso.tools.tool import Call


@dataclass
class _Pinning:
    folder: Path
    offered: Pins = field(default_factory=dict)
    addresses: dict[str, Address] = field(default_factory=dict)

    def ask(self, address: Address) -> Definitions:
        from sayso.tools.mcp.session import list_tools

        if self.addresses.setdefault(address.name, address) != address:
            raise SetupError("bad_tool", f"Two different MCP servers are named {address.name}.")
        try:
            self.offered[address.name] = list_tools(address)
        except ToolError as error:
            raise SetupError("bad_tool", str(error)) from None
        return self.offered[address.name]


_pinning: ContextVar[_Pinning | None] = ContextVar("pinning", default=None)


@contextmanager
def asking_servers(folder: Path) -> Iterator[Pins]:
    """In this block an `MCP` asks its server instead of the pin file. Yields what they offer."""
    token = _pinning.set(pinning := _Pinning(folder))
    try:
        yield pinning.offered
    finally:
        _pinning.reset(token)


class MCP:
    """A server whose tools an agent lists one by one, as in `gated=[git["git_commit"]]`.

    Args:
        name: What the pin file and error messages call the server.
        command: A program and its arguments, for a server that speaks over stdio.
        env: The program's environment, or a function that returns it for each call.
        url: The endpoint of a server that speaks Streamable HTTP.
        headers: The requests' headers, or a function that returns them for each call.
    """

    def __init__(
        self,
        name: str,
        *,
        command: Sequence[str | Path] | None = None,
        env: Settings | None = None,
        url: str | None = None,
        headers: Settings | None = None,
    ) -> None:
        if problem := option_problem(name, command, env, url, headers):
            raise SetupError("bad_tool", f"MCP server {name}: {problem}")
        pinning = _pinning.get()
        folder = pinning.folder if pinning else folder_of_pins()
        words = tuple(map(str, command or ()))
        self._address = Address(name, folder, words, url or "", env or headers or {})
        self._definitions = pinning.ask(self._address) if pinning else read_pins(folder).get(name)
        self._tools: dict[str, McpTool] = {}

    def __getitem__(self, tool: str) -> "McpTool":
        if not self._definitions or tool not in self._definitions:
            raise SetupError("bad_tool", self._why_missing(tool))
        if tool not in self._tools:
            name = as_tool_name(tool)  # MCP allows more than model APIs do.
            self._tools[tool] = McpTool(name, self._address, tool, self._definitions[tool])
            if _pinning.get():
                self._tools[tool].check_schema()
        return self._tools[tool]

    def __repr__(self) -> str:
        return f"MCP({self._address.name!r})"

    def _why_missing(self, tool: str) -> str:
        server = f"MCP server {self._address.name}"
        if self._definitions is None:
            return f"{server} is not pinned yet. Run `sayso tools pin`."
        problem = f"{server} has no tool {tool!r}. It has: {', '.join(self._definitions)}."
        return problem if _pinning.get() else f"{problem} If it is new, run `sayso tools pin`."


class McpTool(JsonSchemaTool):
    def __init__(self, name: str, address: Address, own_name: str, pinned: Definition) -> None:
        super().__init__(name, pinned.description, pinned.input_schema)
        self._own_name = own_name
        self._address = address
        self._pinned = pinned

    def named(self, name: str) -> "McpTool":
        """The same tool under another name, for when two servers use the same one."""
        return McpTool(name, self._address, self._own_name, self._pinned)

    @cached_property
    def digest(self) -> str:
        """An approval for one server's tool does not cover its twin on another."""
        return fingerprint(self.name, self._address.name, self._own_name, self._pinned.digest)

    def run(self, arguments: Arguments, call: Call) -> str:
        from sayso.tools.mcp.session import call_tool  # The SDK takes half a second to import.

        try:
            value = self.checked(arguments)
        except BadRequest as error:
            raise ToolError(error.message) from None
        return call_tool(self._address, self._own_name, self._pinned, value, call.idempotency_key)
