"""An agent: instructions, tools, and the policy on each tool."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from sayso.agent.gate import Gate, arguments_for
from sayso.agent.model import Model
from sayso.core.calls.policy import Person, Rule, Terms, bearer
from sayso.core.masking import mask
from sayso.core.values import Arguments
from sayso.errors import NotFound, SetupError, ToolError
from sayso.tools.python import Function, FunctionTool, ask_human, functions_of, invoke, name_of
from sayso.tools.tool import Call, Tool

_NAME = re.compile(r"[\w.-]{1,64}")


class Agent:
    """Every tool is listed as `auto` or as `gated`, so there is no default to forget.

    Args:
        auto: Functions and plugin instances that run without approval.
        gated: `Gate`s, and functions or plugin instances that always need approval.
        model: A model's name, or a `Model`. Without it, the deployment's model.
        max_steps: Model turns per user message.
        max_unasked: Calls that pass every gate unasked, per tool and user message.
        token_budget: Tokens that a run may use before it stops.
        window: How many recent messages the model sees. Without it, all.
        output: The type of a structured answer.
        script: A stand-in for the model, used only while no model is configured.
    """

    def __init__(
        self,
        name: str,
        instructions: str = "",
        auto: Sequence[object] = (),
        gated: Sequence[object] = (),
        model: str | Model | None = None,
        *,
        max_steps: int = 25,
        max_unasked: int = 3,
        token_budget: int | None = None,
        window: int | None = None,
        output: type[BaseModel] | None = None,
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
        self.script = script
        self.tools: dict[str, Tool] = {}
        self._gates: dict[str, list[Gate]] = {}
        self._check_options(auto, gated)
        for entry in gated:
            self._add_gate(entry if isinstance(entry, Gate) else Gate(entry))
        for entry in auto:
            self._add_auto(entry)
        self._check_people()

    @property
    def people(self) -> list[Person]:
        """Everyone whom a gate names."""
        gates = (gate for gates in self._gates.values() for gate in gates)
        return list(dict.fromkeys(person for gate in gates for person in gate.people))

    def tool(self, name: str) -> Tool:
        if name not in self.tools:
            known = ", ".join(self.tools) or "none"
            raise NotFound("unknown_tool", f"There is no tool {name!r}. The tools are: {known}.")
        return self.tools[name]

    def terms(self, tool_name: str, arguments: Arguments, call: Call) -> Terms:
        """What the gates demand of one call. Their order never matters."""
        tool = self.tool(tool_name)
        gates, matching = self._gates.get(tool.name), self._matching(tool, arguments, call)
        if not gates:
            tool.bind(arguments, call)  # A deploy may have changed the parameters.
            return Terms(gated=False)
        in_force = matching or gates  # A call that no gate matches may still be put to a person.
        rules = {gate.rule for gate in matching}
        is_question = tool.runner == "person"
        if is_question and not rules:  # Policy can approve, but it cannot answer.
            rules = {Rule(approvers=_sole_approvers(gates))}
        return Terms(
            gated=True,
            description=tool.description,
            rules=tuple(sorted(rules, key=repr)),
            fallback=() if rules else _sole_approvers(gates),
            expires=min(gate.expires for gate in in_force),
            remind=min((gate.remind for gate in in_force if gate.remind), default=None),
            has_preview=bool(self._previews(tool, matching)),
            idempotent=all(gate.idempotent for gate in gates),
            is_question=is_question,
        )

    def preview(self, tool_name: str, arguments: Arguments, call: Call) -> str | None:
        tool = self.tool(tool_name)
        previews = self._previews(tool, self._matching(tool, arguments, call))
        texts = {_describe(preview, tool.bind(arguments, call), arguments) for preview in previews}
        return "\n".join(sorted(texts)) or None

    def _matching(self, tool: Tool, arguments: Arguments, call: Call) -> list[Gate]:
        # Each gets values of its own, or a `when` that changed them would make order matter.
        gates = self._gates.get(tool.name, ())
        return [gate for gate in gates if gate.matches(tool.bind(arguments, call))]

    def _previews(self, tool: Tool, matching: list[Gate]) -> list[Function]:
        gates = matching or self._gates.get(tool.name, [])
        return list(dict.fromkeys(gate.preview for gate in gates if gate.preview))

    def _add_gate(self, gate: Gate) -> None:
        for function in _entries(gate.tool):
            tool = self._add_tool(function)
            gate.check(tool)
            self._gates.setdefault(tool.name, []).append(gate)

    def _add_auto(self, entry: object) -> None:
        if isinstance(entry, Gate):
            names = ", ".join(map(name_of, functions_of(entry.tool)))
            raise self._mistake(f"the Gate on {names} belongs in `gated`, not in `auto`.")
        for function in _entries(entry):
            name = self._add_tool(function).name
            if name in self._gates:
                raise self._mistake(f"tool {name} is listed as both `auto` and `gated`.")
            if function is ask_human:
                raise self._mistake("tool ask_human waits for a person, so it belongs in `gated`.")

    def _add_tool(self, function: Function | Tool) -> Tool:
        if isinstance(function, Tool):
            return self.tools.setdefault(function.name, function)
        name = name_of(function)
        if name not in self.tools:
            self.tools[name] = FunctionTool(function)
        elif getattr(self.tools[name], "function", None) != function:
            raise self._mistake(f"two different tools are named {name}.")
        return self.tools[name]

    def _check_options(self, auto: object, gated: object) -> None:
        if not (isinstance(self.name, str) and _NAME.fullmatch(self.name)):
            raise self._mistake("a name has 1 to 64 letters, digits, '_', '.' or '-'.")
        if not isinstance(self.instructions, str):
            raise self._mistake("`instructions` must be text.")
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

    def _check_people(self) -> None:
        """One person under two names would have two votes."""
        owners: dict[str, str] = {}
        named: dict[str, Person] = {}
        for person in self.people:
            if named.setdefault(person.name.casefold(), person) != person:
                raise self._mistake(f"approver {person.name} is defined in two different ways.")
            for address in filter(None, (person.email, person.slack, person.principal)):
                owner = owners.setdefault(bearer(address), person.name)
                if owner != person.name:
                    raise self._mistake(f"approvers {owner} and {person.name} share {address}.")

    def _mistake(self, problem: str) -> SetupError:
        return SetupError("bad_agent", f"Agent {self.name}: {problem}")


def _entries(entry: object) -> Sequence[Function | Tool]:
    return [entry] if isinstance(entry, Tool) else functions_of(entry)


def _sole_approvers(gates: list[Gate]) -> tuple[Person, ...]:
    """Nobody, unless every gate names approvers: then the tool is theirs alone to allow."""
    if not all(gate.approvers for gate in gates):
        return ()
    return tuple(sorted({person for gate in gates for person in gate.rule.approvers}, key=repr))


def _describe(preview: Function, bound: Mapping[str, Any], arguments: Arguments) -> str:
    given = arguments_for(preview, bound)
    # Masking a preview that saw no secret would only let the model blank out its words.
    sees_secrets = any(arguments.value.get(name) != arguments.shown.get(name) for name in given)
    secrets = arguments.secrets if sees_secrets else ()
    try:
        text = invoke(preview, given)
    except ToolError as error:
        raise ToolError(mask(str(error), secrets)) from None
    # An empty preview is still one, which has to be as empty when the call is about to run.
    return mask(str(text or "The preview is empty."), secrets)
