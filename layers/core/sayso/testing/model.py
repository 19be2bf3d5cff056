"""A model that says its lines in turn, and is as strict as a real one about what it is sent."""

from collections import deque
from collections.abc import Mapping, Sequence

from sayso.agent.agent import Agent
from sayso.core.text import visible
from sayso.models.script import Line, Request, Script
from sayso.testing.strict import objections

Lines = Sequence[Line | Script]

_LONGEST_QUOTE = 500


class ScriptError(AssertionError):
    """The script ran out, or a strict provider would have refused the request."""


class ScriptedModel:
    def __init__(self, lines: Lines, title: str = "The script") -> None:
        """A line that is a function answers its request and every later one."""
        if any(map(callable, lines[:-1])):
            raise TypeError("A function answers every later request, so it must be the last line.")
        self.requests: list[Request] = []
        self.lines = deque(lines)
        self._title = title

    def __call__(self, request: Request) -> Line:
        self.requests.append(request)
        number = len(self.requests)
        if problems := objections(request):
            reasons = "".join(f"\n  {problem}" for problem in problems)
            raise ScriptError(f"A strict provider would refuse request {number}:{reasons}")
        if not self.lines:
            last = request.messages[-1]
            quote = visible(str(last["content"])[:_LONGEST_QUOTE])
            raise ScriptError(
                f"{self._title} ran out: it has no line for request {number}, "
                f"which ends with this {last['role']} message: {quote}"
            )
        line = self.lines[0]
        if callable(line):
            return line(request)
        self.lines.popleft()
        return line


class Cast:
    """The model of each agent in one rehearsal. One that was given no lines follows its script."""

    def __init__(self, lead: Agent, lines: Lines, sub_agents: Mapping[str, Lines]) -> None:
        known = [agent.name for agent in lead.family() if agent is not lead]
        for name, given in sub_agents.items():
            if name not in known:
                names = ", ".join(known) or "none"
                raise ValueError(f"{lead.name} has no sub-agent {name!r}. It has: {names}.")
            if not isinstance(given, list | tuple):
                raise TypeError(f"Give the lines of {name} as a list.")
        self._lines = sub_agents
        self.lead = ScriptedModel(lines or _own_script(lead))
        self._models = {lead.name: self.lead}

    def model_of(self, agent: Agent) -> ScriptedModel:
        if agent.name not in self._models:
            lines = self._lines.get(agent.name) or _own_script(agent)
            title = f"The script of the sub-agent {agent.name}"
            self._models[agent.name] = ScriptedModel(lines, title)
        return self._models[agent.name]


def _own_script(agent: Agent) -> Lines:
    return [agent.script] if agent.script else []
