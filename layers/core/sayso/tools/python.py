"""A typed function as a tool: its name, its schema, and how it is called."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

from pydantic import BaseModel, JsonValue, ValidationError

from sayso.core import limits
from sayso.core.conversation.transcript import as_text
from sayso.core.masking import mask
from sayso.core.providers import TOOL_NAME
from sayso.core.validation import invalid_arguments, invalid_fields, refuse_at
from sayso.core.values import MASK, Arguments
from sayso.errors import BadRequest, SetupError, TooLarge, ToolError
from sayso.tools import signature
from sayso.tools.arguments.reading import read_json, texts_in, walk
from sayso.tools.arguments.round_trip import check_stored, normalize
from sayso.tools.arguments.writing import SECRET_TYPES, write
from sayso.tools.docstrings import describe
from sayso.tools.lazy import drain
from sayso.tools.schemas import decode_strings
from sayso.tools.tool import Call, Tool

Function = Callable[..., Any]

_EXTRA_KEY = ("extra_forbidden", "unexpected_keyword_argument")


def ask_human(question: str) -> str:
    """Ask a person a question, and wait for their answer.

    Args:
        question: The whole question, with all that the person needs in order to answer it.
    """
    raise ToolError(f"Only a person can answer: {question}")


class FunctionTool(Tool):
    def __init__(self, function: Function) -> None:
        self.function = function
        self.name = name_of(function)
        if function is ask_human:
            self.runner = "person"
        try:
            self._read_signature()
        except Exception as error:
            raise SetupError("bad_tool", f"Tool {self.name}: {error}") from error

    def _read_signature(self) -> None:
        if not TOOL_NAME.fullmatch(self.name):
            raise TypeError("a name has 1 to 64 ASCII letters, digits, '_' or '-'.")
        if inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(self.function):
            raise TypeError("a generator does nothing when called. Return the result.")
        parameters = signature.parameters_of(self.function)
        self._names = [parameter.name for parameter in parameters]
        self._call_names = [
            p.name for p in parameters if Call in signature.alternatives(p.annotation)
        ]
        visible = [parameter for parameter in parameters if parameter.name not in self._call_names]
        self._model = signature.model_of(self.name, visible)
        if signature.holds(self._model, (Call,), set()):
            raise TypeError("a Call must be a parameter of its own, or the model could forge it.")
        self.schema = signature.schema_of(self._model, visible)
        self.description = describe(self.function, self.schema["properties"])

    @property
    def parameter_names(self) -> list[str]:
        return self._names

    @cached_property
    def takes_secrets(self) -> bool:
        return signature.holds(self._model, SECRET_TYPES, set())

    def validate(self, raw: str) -> Arguments:
        """Turn a model's or an editor's JSON into the value that will be shown and run."""
        given = read_json(raw)
        try:
            return self._validate(given)
        except BadRequest:
            # Pydantic itself reads "5" as a number, unless the type was made strict on purpose.
            decoded = decode_strings(given, self.schema, kinds=(list, dict))
            if decoded == given:
                raise
        return self._validate(decoded)

    def bind(self, arguments: Arguments, call: Call) -> dict[str, Any]:
        """The function's keyword arguments, made afresh for each caller."""
        with _as_refusal():
            validated = self._parse(arguments.value)
            check_stored(arguments.value, validated)
        fields = self._model.model_fields
        values = {str(fields[name].alias): value for name, value in validated}
        return values | dict.fromkeys(self._call_names, call)

    def run(self, arguments: Arguments, call: Call) -> object:
        result = invoke(self.function, self.bind(arguments, call))
        with _cancellation_as_error():
            return drain(result)

    def spell_out(self, arguments: Arguments) -> JsonValue:
        """The value, with a null for each field that it leaves unset."""
        with _as_refusal():
            validated = self._parse(arguments.value)
            serialized = check_stored(arguments.value, validated)
            whole: JsonValue = write(validated, serialized=serialized, with_unset=True).real
        return whole

    def _validate(self, given: JsonValue) -> Arguments:
        with _as_refusal():
            arguments = normalize(given, self._parse)
            self._refuse_ignored_keys(given, arguments.value)
        # Defaults add to a value, and it must still be accepted when it is checked again.
        read_json(as_text(arguments.value))
        _check_secrets(set(arguments.secrets))
        return arguments

    def _refuse_ignored_keys(self, given: JsonValue, kept: JsonValue) -> None:
        """A nested model ignores a misspelt key, and then runs on the default of the right one."""
        paths = dict(walk(kept))
        if not (missing := [path for path, _ in walk(given) if path not in paths]):
            return
        try:
            # Not as JSON, in which pydantic 2.13 overlooks an aliased field's Python name.
            self._model.model_validate(deepcopy(given), strict=False, extra="forbid")
        except ValidationError as error:  # A key that is missing for another reason is an alias.
            extra = {each["loc"][-1] for each in error.errors() if each["type"] in _EXTRA_KEY}
            refuse_at((p for p in missing if p[-1] in extra), "Extra inputs are not permitted")

    def _parse(self, value: JsonValue) -> BaseModel:
        try:
            text = json.dumps(value, allow_nan=False)
        except ValueError:  # A nested model reads "inf" as a float.
            raise invalid_arguments("every number must be finite.") from None
        try:
            return self._model.model_validate_json(text)
        except ValidationError as error:
            # A validator may quote its input, and nothing says yet which part is the secret.
            hide = partial(mask, secrets=set(texts_in(value)) if self.takes_secrets else ())
            raise invalid_fields("invalid_arguments", "arguments", error, hide) from None
        except Exception as error:
            raise _fault(error) from None


def name_of(function: Function) -> str:
    if inspect.ismethod(function):
        owner = function.__self__
        owner_class = owner if inspect.isclass(owner) else type(owner)
        return f"{owner_class.__name__}-{function.__name__}"
    return function.__name__


def functions_of(entry: object) -> list[Function]:
    """A function stands for itself, and a plugin instance for all its public methods."""
    if inspect.isclass(entry):
        raise SetupError("bad_tool", f"Tool {entry.__name__}: pass an instance, not the class.")
    if isinstance(entry, partial):  # The model could override the arguments that it fixes.
        name = getattr(entry.func, "__name__", entry.func)
        raise SetupError("bad_tool", f"Tool {name}: write a function in place of the partial.")
    if callable(entry) and hasattr(entry, "__name__"):
        return [entry]
    if not (methods := _public_methods(entry)):
        problem = "is neither a named function nor an object with public methods."
        raise SetupError("bad_tool", f"Tool {entry!r} {problem}")
    return methods


def invoke(function: Function, arguments: Mapping[str, Any]) -> object:
    """Call a sync or an async function, and wait for its value."""
    with _cancellation_as_error():
        value = function(**arguments)
        if not inspect.isawaitable(value):
            return value
        from sayso.tools.awaiting import wait_for  # asyncio is slow to import.

        return wait_for(value)


@contextmanager
def _cancellation_as_error() -> Iterator[None]:
    """Asyncio's `CancelledError` is no `Exception`, so nothing would record it as a crash."""
    try:
        yield
    except Exception:
        raise
    except BaseException as error:
        import asyncio
        from concurrent import futures

        if isinstance(error, asyncio.CancelledError | BaseExceptionGroup):
            raise futures.CancelledError(str(error)).with_traceback(error.__traceback__) from error
        raise


def _check_secrets(secrets: set[str]) -> None:
    if len(secrets) > limits.SECRETS:
        problem = f"{len(secrets):,} secret values are over the limit of {limits.SECRETS:,}."
        raise TooLarge("too_many_secrets", f"arguments: {problem}")
    if any(MASK in secret for secret in secrets):
        problem = f"A secret argument is masked. Give the secret itself, not {MASK}."
        raise BadRequest("invalid_arguments", problem)


def _public_methods(plugin: object) -> list[Function]:
    own = [c for c in type(plugin).__mro__ if c.__module__ != "builtins" and c is not BaseModel]
    names = sorted({name for c in own for name in vars(c) if not name.startswith("_")})
    members = {name: getattr(type(plugin), name, None) for name in names}
    return [getattr(plugin, name) for name, member in members.items() if _is_method(member)]


def _is_method(member: object) -> bool:
    return callable(member) and inspect.isroutine(member)


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except BadRequest:
        raise
    except Exception as error:
        raise _fault(error) from None


def _fault(error: Exception) -> BadRequest:
    """Names only the type, since the text of a validator's own error may hold a secret."""
    return invalid_arguments(f"validating them raised {type(error).__name__}.")
