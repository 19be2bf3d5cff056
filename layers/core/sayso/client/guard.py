"""A function of your own, which runs only once Sayso has approved the call."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, cast, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from sayso.client.outside import Answered, Failed, NoResult, NotRun, OutsideCall, StillOpen
from sayso.core.conversation.transcript import as_text
from sayso.core.validation import invalid_fields
from sayso.core.values import Json
from sayso.errors import BadRequest, NotFound, SaysoError, SetupError, ToolError
from sayso.schema import CallView, ClaimView, RunView
from sayso.tools import signature
from sayso.tools.arguments.writing import write
from sayso.tools.lazy import drain
from sayso.tools.python import Function, FunctionTool, invoke
from sayso.tools.tool import Call

if TYPE_CHECKING:
    from sayso.client.client import Client

__all__ = ["Answered", "Failed", "Guard", "NoResult", "NotRun", "Options", "StillOpen"]

F = TypeVar("F", bound=Function)

_DETAILS = ("id", "requester", "context", "reason")


class Options(TypedDict, total=False):
    """Each but `timeout` is a value, or a function that takes the call's arguments by name."""

    id: str | Callable[..., str]
    """Calls with the same id are one call, in any process. Without it, each is a new one."""

    requester: str | Callable[..., str]
    context: Json | Callable[..., Json]
    reason: str | Callable[..., str]
    timeout: float | None
    """Seconds to wait before raising `StillOpen`. By default, until the call has ended."""


class Guard:
    """A decorator, for functions that have the names of an agent's tools."""

    def __init__(self, client: "Client", agent: str, options: Options) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"guard() has no option {min(unknown)!r}.")
        self.client, self.agent, self.options = client, agent, options
        self.timeout = options.get("timeout")
        self._functions: dict[str, _Guarded] = {}

    def __call__(self, function: F) -> F:
        guarded = _Guarded(self, function)
        self._functions[guarded.tool.name] = guarded

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            call = guarded.propose(args, kwargs)
            result = call.finish(functools.partial(guarded.run, call.view), self.timeout)
            return result if call.has_run_here else guarded.read_result(call)

        async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
            call = await asyncio.to_thread(guarded.propose, args, kwargs)
            work = functools.partial(guarded.run_async, call.view)
            result = await call.finish_async(work, self.timeout)
            return result if call.has_run_here else guarded.read_result(call)

        chosen = async_wrapper if inspect.iscoroutinefunction(function) else wrapper
        return cast(F, functools.wraps(function)(chosen))

    def propose(
        self,
        tool: str,
        arguments: Json,
        *,
        id: str | None = None,
        values: Mapping[str, Any] | None = None,
    ) -> OutsideCall:
        """`values` are the arguments as the options' functions get them. Their `id` comes first."""
        details = self._details(arguments if values is None else values)
        details.setdefault("id", id)
        view = self.client.propose(self.agent, tool, arguments, **details)
        return OutsideCall(self.client, view)

    def run_approved(self, run_id: str) -> RunView:
        """Run a model's approved calls to the guarded functions, until the run ends or waits.

        The guard's agent may be the run's own, or a sub-agent at any depth.
        """
        while True:
            run = self.client.wait(run_id, timeout=self.timeout)
            if not any(map(self._run_if_approved, self._own_calls(run))):
                return run

    def _own_calls(self, run: RunView) -> Iterator[CallView]:
        """Another agent's tool of the same name is another tool, with gates of its own."""
        for call in run.calls:
            if call.child_run_id and call.status == "running":
                with suppress(NotFound):  # It is being started.
                    yield from self._own_calls(self.client.get(call.child_run_id))
            elif run.agent == self.agent and call.tool in self._functions:
                yield call

    def _run_if_approved(self, view: CallView) -> bool:
        call = OutsideCall(self.client, view)
        if claim := call.claim():
            with suppress(ToolError):  # The model is told.
                call.run(claim, functools.partial(self._functions[view.tool].run, view))
        return claim is not None

    def _details(self, values: Mapping[str, Any]) -> dict[str, Any]:
        given = {name: option for name, option in self.options.items() if name in _DETAILS}
        return {name: _evaluate(name, option, values) for name, option in given.items()}


class _Guarded:
    """Turns a function's arguments and result into JSON and back."""

    def __init__(self, guard: Guard, function: Function) -> None:
        self._guard = guard
        self.tool = FunctionTool(function)
        parameters = signature.parameters_of(function)
        visible = [p for p in parameters if Call not in signature.alternatives(p.annotation)]
        self._signature = inspect.Signature(visible)
        self._model = signature.model_of(self.tool.name, visible)

    def propose(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> OutsideCall:
        given = self._signature.bind(*args, **kwargs).arguments
        try:
            validated = self._model.model_validate(given)
        except ValidationError as error:
            raise invalid_fields("invalid_arguments", "arguments", error) from None
        try:
            written = write(validated, serialized=False).real
        except (PydanticSerializationError, UnicodeDecodeError):
            written = write(validated, serialized=True).real
        # A default such as the time would differ in a resumed process, so Sayso fills those in.
        arguments = {name: written[name] for name in given}
        values = dict(zip(self._signature.parameters, dict(validated).values(), strict=True))
        return self._guard.propose(self.tool.name, arguments, values=values)

    def run(self, view: CallView, claim: ClaimView) -> object:
        return drain(invoke(self.tool.function, self._bind(view, claim)))

    async def run_async(self, view: CallView, claim: ClaimView) -> object:
        return drain(await self.tool.function(**self._bind(view, claim)))

    def read_result(self, call: OutsideCall) -> object:
        """The stored result, as the function's return type. With no annotation, it stays text."""
        text = call.stored_result()
        try:
            hint = get_type_hints(self.tool.function, include_extras=True).get("return", str)
            adapter = TypeAdapter[object](hint)
            with suppress(ValidationError):
                if hint is not str:  # Text is stored as it is, and anything else as JSON.
                    return adapter.validate_json(text)
            return adapter.validate_python(text)
        except (NameError, PydanticUserError, ValidationError):
            problem = f"The call of run {call.view.run_id} succeeded, but its stored result"
            raise SaysoError("unreadable_result", f"{problem} is not of the return type.") from None

    def _bind(self, view: CallView, claim: ClaimView) -> dict[str, Any]:
        call = Call(
            id=view.id,
            run_id=view.run_id,
            idempotency_key=claim.idempotency_key,
            context=claim.context,
            requester=view.requester or "",
            approved_by=tuple(claim.approved_by),
            token=claim.token,
        )
        try:
            return self.tool.bind(self.tool.validate(as_text(claim.arguments)), call)
        except BadRequest as error:
            raise ToolError(f"The function does not take what was approved. {error}") from None


def _evaluate(name: str, option: object, values: Mapping[str, Any]) -> object:
    if not callable(option):
        return option
    wanted = inspect.signature(option).parameters
    for parameter in wanted.values():
        if parameter.name not in values and parameter.default is parameter.empty:
            problem = f"`{name}` takes {parameter.name}, which is not an argument of the call."
            raise SetupError("bad_guard", problem)
    return option(**{key: values[key] for key in wanted if key in values})
