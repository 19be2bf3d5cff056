"""An agent: instructions, tools, and the policy on each tool."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

from pydantic import BaseModel

from sayso.agent import mistakes
from sayso.agent.gate import Gate
from sayso.agent.model import Model
from sayso.agent.review import Review
from sayso.agent.subagent import SubAgent
from sayso.core import limits
from sayso.core.conversation.shortening import READ_MORE
from sayso.core.events import Order
from sayso.core.identity import APP, Person
from sayso.core.values import Arguments, Json
from sayso.errors import NotFound, SetupError, log_fault
from sayso.tools.python import Function, FunctionTool, functions_of, name_of
from sayso.tools.tool import Call, Tool

_NAME = re.compile(r"[\w.-]{1,64}")


class Agent:
    """Every tool is listed as `auto` or as `gated`, so there is no default to forget.

    Args:
        instructions: Text, or a function from the run's `context` to text, called for each turn.
        auto: Tools that run without approval.
        gated: `Gate`s, and tools that always need approval.
        model: A model's name, or a `Model`. Without it, the deployment's model.
        max_steps: Model turns per user message.
        max_unasked: Calls that pass every gate unasked, per tool and user message.
        token_budget: Tokens that a run may use before it stops.
        window: How many recent messages the model sees. Without it, all.
        output: The type of a structured answer.
        stream: Whether readers get a reply while the model is still writing it.
        slack: Whether mentioning the Slack app starts a run, with the thread as its conversation.
        description: What another agent is told of this one, if it has it as a tool.
        script: A stand-in for the model, used only while no model is configured.
    """

    def __init__(
        self,
        name: str,
        instructions: str | Callable[[dict[str, Any]], str] = "",
        auto: Sequence[object] = (),
        gated: Sequence[object] = (),
        model: str | Model | None = None,
        *,
        max_steps: int = 25,
        max_unasked: int = 3,
        token_budget: int | None = None,
        window: int | None = None,
        output: type[BaseModel] | None = None,
        stream: bool = False,
        slack: bool = False,
        description: str = "",
        script: Function | None = None,
    ) -> None:
        self.name = name
        self.instructions = instructions
        self.model = model if isinstance(model, Model) else Model(model)
        self.max_steps = max_steps
        self.max_unasked = max_unasked
        self.token_budget = token_budget
        self.window = window
        self.output = output
        self.stream = stream
        self.slack = slack
        self.description = description
        self.script = script
        self.tools: dict[str, Tool] = {}
        self._sources: dict[str, object] = {}
        self._gates: dict[str, list[Gate]] = {}
        self._check_options(auto, gated)
        for entry in gated:
            self._add_gate(entry if isinstance(entry, Gate) else Gate(entry))
        for entry in auto:
            self._add_auto(entry)
        for problem in mistakes.double_votes(self.people):
            raise self._mistake(problem)
        self.depth: int = max((agent.depth + 1 for agent in self.sub_agents), default=0)
        if self.depth > limits.SUB_AGENT_DEPTH:
            raise self._mistake(f"sub-agents can be nested {limits.SUB_AGENT_DEPTH} deep at most.")

    @property
    def sub_agents(self) -> list["Agent"]:
        return [tool.agent for tool in self.tools.values() if isinstance(tool, SubAgent)]

    def family(self) -> Iterator["Agent"]:
        """This agent, and its sub-agents at any depth."""
        yield self
        for agent in self.sub_agents:
            yield from agent.family()

    @property
    def people(self) -> list[Person]:
        """Everyone whom a gate names."""
        gates = (gate for gates in self._gates.values() for gate in gates)
        return list(dict.fromkeys(person for gate in gates for person in gate.people))

    def instructions_for(self, context: Json) -> str:
        if isinstance(self.instructions, str):
            return self.instructions
        try:
            text = self.instructions(deepcopy(context))
        except Exception as error:  # Its text may quote the context, which the run does not show.
            log_fault(f"The instructions of agent {self.name}", error)
            raise self._mistake(f"`instructions` raised {type(error).__name__}.") from None
        if not isinstance(text, str):
            raise self._mistake(f"`instructions` returned {type(text).__name__}, and not text.")
        return text

    def tool(self, name: str) -> Tool:
        if name not in self.tools:
            known = ", ".join(self.tools) or "none"
            raise NotFound("unknown_tool", f"There is no tool {name!r}. The tools are: {known}.")
        return self.tools[name]

    def gates_of(self, tool_name: str) -> Sequence[Gate]:
        return self._gates.get(tool_name, ())

    def review(
        self, tool_name: str, arguments: Arguments, call: Call, provider: str = APP
    ) -> Review:
        tool, gates = self.tool(tool_name), self.gates_of(tool_name)
        return Review(self.name, tool, gates, arguments, call, provider)

    def order_of(self, tool_name: str) -> Order:
        """How a tool's calls are ordered among those of their turn."""
        if tool_name not in self._gates:
            return "auto" if tool_name in self.tools else "in_turn"
        deciding = [gate for gate in self._gates[tool_name] if not gate.deny or gate.independent]
        return "independent" if deciding and all(g.independent for g in deciding) else "in_turn"

    def _add_gate(self, gate: Gate) -> None:
        for tool in self._add_tools(gate.tool):
            mistakes.check_gate(gate, tool, self.gates_of(tool.name))
            self._gates.setdefault(tool.name, []).append(gate)

    def _add_auto(self, entry: object) -> None:
        if isinstance(entry, Gate):
            names = ", ".join(tool.name for tool in self._add_tools(entry.tool))
            raise self._mistake(f"the Gate on {names} belongs in `gated`, not in `auto`.")
        for tool in self._add_tools(entry):
            if tool.name in self._gates:
                raise self._mistake(f"tool {tool.name} is listed as both `auto` and `gated`.")
            if tool.runner == "person":
                raise self._mistake("tool ask_human waits for a person, so it belongs in `gated`.")

    def _add_tools(self, entry: object) -> list[Tool]:
        if isinstance(entry, Agent | Tool):
            return [self._add_tool(entry.name, entry)]
        return [self._add_tool(name_of(function), function) for function in functions_of(entry)]

    def _add_tool(self, name: str, source: "Agent | Tool | Function") -> Tool:
        if name == READ_MORE:
            raise self._mistake(f"the name {name} belongs to a tool of Sayso's own.")
        if self._sources.setdefault(name, source) != source:
            raise self._mistake(f"two different tools are named {name}.")
        if name not in self.tools:
            self.tools[name] = _as_tool(source)
        return self.tools[name]

    def _check_options(self, auto: object, gated: object) -> None:
        if not (isinstance(self.name, str) and _NAME.fullmatch(self.name)):
            raise self._mistake("a name has 1 to 64 letters, digits, '_', '.' or '-'.")
        if not (isinstance(self.instructions, str) or _takes_context(self.instructions)):
            raise self._mistake("`instructions` must be text, or a plain function of the context.")
        for switch in ("stream", "slack"):
            if not isinstance(getattr(self, switch), bool):
                raise self._mistake(f"`{switch}` must be True or False.")
        if not isinstance(self.description, str):
            raise self._mistake("`description` must be text.")
        if not (isinstance(auto, list | tuple) and isinstance(gated, list | tuple)):
            raise self._mistake("`auto` and `gated` must be lists.")
        least: Mapping[str, int] = {
            "max_steps": 1,
            "max_unasked": 0,
            "token_budget": 1,
            "window": 1,
        }
        for option, minimum in least.items():
            value: Any = getattr(self, option)
            is_unset = value is None and option in ("token_budget", "window")
            if not is_unset and (type(value) is not int or value < minimum):
                raise self._mistake(f"`{option}` must be a whole number, {minimum} or more.")
        is_model = isinstance(self.output, type) and issubclass(self.output, BaseModel)
        if self.output is not None and not is_model:
            raise self._mistake("`output` must be a pydantic model class.")
        if self.script is not None and not callable(self.script):
            raise self._mistake("`script` must be a function that takes the model's request.")

    def _mistake(self, problem: str) -> SetupError:
        return SetupError("bad_agent", f"Agent {self.name}: {problem}")


def _takes_context(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function).bind({})
    except (TypeError, ValueError):
        return False
    return not inspect.iscoroutinefunction(function)


def _as_tool(source: Agent | Tool | Function) -> Tool:
    if isinstance(source, Agent):
        return SubAgent(source)
    return source if isinstance(source, Tool) else FunctionTool(source)
