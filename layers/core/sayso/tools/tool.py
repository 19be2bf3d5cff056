"""A tool as data: a name, a description and a JSON Schema, apart from whatever runs it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any

from pydantic import JsonValue

from sayso.core.values import Arguments, Runner, fingerprint
from sayso.tools.file import File


@dataclass(frozen=True, kw_only=True)
class Call:
    """Give a tool a parameter of this type to learn about the call. The model never sees it."""

    id: str
    run_id: str
    idempotency_key: str
    """The same for every attempt at this call, and for no other call."""

    context: Mapping[str, Any]
    requester: str = ""
    approved_by: tuple[str, ...] = ()
    """Empty when policy approved the call."""

    files: Sequence[File] = field(default=(), compare=False)
    """What users had sent when the call was made, oldest first. Approvers are shown the same."""

    token: str = field(default="", repr=False)
    """Lets whoever holds it report this attempt's result. Only a running tool gets one."""


@dataclass(frozen=True)
class Pending:
    """Return this from a tool whose work goes on elsewhere and reports with `call.token`."""

    timeout: timedelta


class Tool(ABC):
    name: str
    description: str
    schema: dict[str, Any]
    runner: Runner = "worker"

    @cached_property
    def digest(self) -> str:
        """An approval is bound to this, so a changed definition is asked about again."""
        return fingerprint(self.name, self.description, self.schema)

    @property
    def parameter_names(self) -> Sequence[str]:
        """What a gate's functions may take."""
        return list(self.schema.get("properties", ()))

    @property
    def takes_secrets(self) -> bool:
        return False

    @abstractmethod
    def validate(self, raw: str) -> Arguments:
        """Turn a caller's JSON into the value that is shown and run, or raise `BadRequest`."""

    @abstractmethod
    def bind(self, arguments: Arguments, call: Call) -> dict[str, Any]:
        """The value as keyword arguments, made afresh for each caller."""

    def spell_out(self, arguments: Arguments) -> JsonValue:
        """The value, with a null for each field that it leaves unset."""
        return arguments.value

    @abstractmethod
    def run(self, arguments: Arguments, call: Call) -> object:
        """Do the work. `ToolError` means that nothing changed, and any other error that it may."""
