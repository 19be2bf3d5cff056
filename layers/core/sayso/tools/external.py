"""A tool that Sayso decides on, and that whoever claims the approved call runs."""

from collections.abc import Sequence
from typing import Any, NoReturn

from pydantic import JsonValue

from sayso.core.values import Arguments
from sayso.errors import SetupError, ToolError
from sayso.tools.json_schema import JsonSchemaTool
from sayso.tools.python import Function, FunctionTool
from sayso.tools.tool import Call, Tool


class External(Tool):
    """`External(function)` takes only the signature and the docstring, and never calls it.

    `External(name, schema=..., description=...)` takes a JSON Schema instead.
    """

    runner = "outside"

    def __init__(
        self,
        tool: Function | str,
        *,
        schema: dict[str, Any] | None = None,
        description: str | None = None,
    ) -> None:
        self._definition = _definition(tool, schema, description or "")
        self.name = self._definition.name
        self.description = description or self._definition.description
        self.schema = self._definition.schema

    def __eq__(self, other: object) -> bool:
        """Each of a tool's gates may wrap the same function anew."""
        return isinstance(other, External) and other.digest == self.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def parameter_names(self) -> Sequence[str]:
        return self._definition.parameter_names

    @property
    def takes_secrets(self) -> bool:
        return self._definition.takes_secrets

    def validate(self, raw: str) -> Arguments:
        return self._definition.validate(raw)

    def bind(self, arguments: Arguments, call: Call) -> dict[str, Any]:
        return self._definition.bind(arguments, call)

    def spell_out(self, arguments: Arguments) -> JsonValue:
        return self._definition.spell_out(arguments)

    def run(self, arguments: Arguments, call: Call) -> NoReturn:  # noqa: ARG002
        raise ToolError(f"{self.name} is external: only whoever claims the call can run it.")


def _definition(tool: Function | str, schema: dict[str, Any] | None, description: str) -> Tool:
    if isinstance(tool, str) and schema is not None:
        described = JsonSchemaTool(tool, description, schema)
        described.check_schema()
        return described
    if callable(tool) and hasattr(tool, "__name__") and schema is None:
        return FunctionTool(tool)
    raise SetupError("bad_tool", f"External({tool!r}): give a function, or a name and `schema`.")
