"""Human approval of an LLM agent's tool calls."""

from importlib import import_module
from typing import TYPE_CHECKING

from sayso.errors import SaysoError, ToolError

if TYPE_CHECKING:
    from sayso.agent.agent import Agent
    from sayso.agent.gate import REQUESTER, Approver, Gate, Limit, Standing
    from sayso.agent.model import Model
    from sayso.tools.external import External
    from sayso.tools.file import File
    from sayso.tools.mcp.server import MCP
    from sayso.tools.python import ask_human
    from sayso.tools.tool import Call, Pending

__all__ = [
    "MCP",
    "REQUESTER",
    "Agent",
    "Approver",
    "Call",
    "External",
    "File",
    "Gate",
    "Limit",
    "Model",
    "Pending",
    "SaysoError",
    "Standing",
    "ToolError",
    "ask_human",
]

# Importing any submodule runs this file, and most functions never load an agent.
_MODULES = {
    "Agent": "agent.agent",
    "Approver": "agent.gate",
    "Call": "tools.tool",
    "External": "tools.external",
    "File": "tools.file",
    "Gate": "agent.gate",
    "MCP": "tools.mcp.server",
    "Limit": "agent.gate",
    "REQUESTER": "agent.gate",
    "Standing": "agent.gate",
    "Model": "agent.model",
    "Pending": "tools.tool",
    "ask_human": "tools.python",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'sayso' has no attribute {name!r}")
    return getattr(import_module(f"sayso.{_MODULES[name]}"), name)
