"""An agent as another's tool."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from sayso.core.providers import TOOL_NAME
from sayso.errors import SetupError
from sayso.tools.python import FunctionTool

if TYPE_CHECKING:
    from sayso.agent.agent import Agent


class SubAgent(FunctionTool):
    """Sayso starts a run of the agent for each call, so no worker ever runs this."""

    runner = "agent"

    def __init__(self, agent: "Agent") -> None:
        if not TOOL_NAME.fullmatch(agent.name):
            problem = "as a tool, its name may have only ASCII letters, digits, '_' and '-'."
            raise SetupError("bad_tool", f"Agent {agent.name}: {problem}")
        super().__init__(_delegate)
        self.agent = agent
        self.name = agent.name
        self.description = agent.description or f"Give the {agent.name} agent a task."


def _delegate(message: Annotated[str, Field(min_length=1)]) -> str:
    """Give another agent a task.

    Args:
        message: The whole task. The agent sees nothing else of this conversation.
    """
    return message
