"""`Client` for async code. Each request runs on a thread, so the event loop is never blocked."""

import math
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from sayso.client.client import Client
from sayso.client.transport import Transport
from sayso.schema import RunView

if TYPE_CHECKING:
    import boto3

    from sayso.client.guard import Guard, Options

_P = ParamSpec("_P")
_T = TypeVar("_T")


async def _on_thread(work: Callable[[], _T]) -> _T:
    from anyio import CapacityLimiter, to_thread

    # The shared limiter has 40 places, and long waits would keep the app's other work out of them.
    return await to_thread.run_sync(work, abandon_on_cancel=True, limiter=CapacityLimiter(math.inf))


def _awaited(
    method: Callable[Concatenate[Client, _P], _T],
) -> Callable[Concatenate["AsyncClient", _P], Coroutine[Any, Any, _T]]:
    @wraps(method)
    async def call(self: "AsyncClient", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await _on_thread(partial(method, self._client, *args, **kwargs))

    return call


def _iterated(
    method: Callable[Concatenate[Client, _P], Iterator[_T]],
) -> Callable[Concatenate["AsyncClient", _P], AsyncIterator[_T]]:
    @wraps(method)
    async def each(
        self: "AsyncClient", /, *args: _P.args, **kwargs: _P.kwargs
    ) -> AsyncIterator[_T]:
        items = ([item] for item in method(self._client, *args, **kwargs))
        while found := await _on_thread(lambda: next(items, None)):
            yield found[0]

    return each


class AsyncClient:
    """Every method of `Client`. Await it, or where it gives an iterator, use `async for`."""

    def __init__(self, to: str | Transport | Client, **options: Any) -> None:
        """Takes what `Client` does, or a `Client`."""
        self._client = to if isinstance(to, Client) else Client(to, **options)

    @classmethod
    def for_stack(cls, name: str, session: "boto3.Session | None" = None) -> Self:
        """This blocks while it reads the stack, so call it as the app starts."""
        return cls(Client.for_stack(name, session))

    @classmethod
    def for_api(cls, url: str, session: "boto3.Session | None" = None) -> Self:
        return cls(Client.for_api(url, session))

    start = _awaited(Client.start)
    get = _awaited(Client.get)
    send = _awaited(Client.send)
    decide = _awaited(Client.decide)
    propose = _awaited(Client.propose)
    claim = _awaited(Client.claim)
    report = _awaited(Client.report)
    recheck = _awaited(Client.recheck)
    revoke = _awaited(Client.revoke)
    cancel = _awaited(Client.cancel)
    resume = _awaited(Client.resume)
    delete = _awaited(Client.delete)
    erase = _awaited(Client.erase)
    events = _awaited(Client.events)
    file = _awaited(Client.file)
    request = _awaited(Client.request)
    close = _awaited(Client.close)

    stream = _iterated(Client.stream)
    watch = _iterated(Client.watch)
    standing = _iterated(Client.standing)
    runs = _iterated(Client.runs)
    waiting_calls = _iterated(Client.waiting_calls)
    messages = _iterated(Client.messages)
    audit = _iterated(Client.audit)
    pages = _iterated(Client.pages)
    _waits = _iterated(Client._waits)

    async def wait(self, run_id: str, *, timeout: float | None = 300) -> RunView:
        """As `Client.wait`, a request at a time, so that a cancelled task sends no more."""
        return [run async for run in self._waits(run_id, timeout) if run.is_at_rest].pop()

    def guard(self, agent: str, **options: "Unpack[Options]") -> "Guard":
        """As `Client.guard`, and not awaited: an async function gets an async wrapper."""
        return self._client.guard(agent, **options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.close()
