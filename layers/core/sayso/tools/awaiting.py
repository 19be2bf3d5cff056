"""Running an async tool to its end from synchronous code."""

import asyncio
from collections.abc import Awaitable
from concurrent import futures
from contextvars import copy_context


def wait_for(value: Awaitable[object]) -> object:
    if not _is_in_a_loop():
        return _run(value)
    # An async test or a notebook. A thread runs only one loop, so this takes another.
    with futures.ThreadPoolExecutor(1) as thread:
        return thread.submit(copy_context().run, _run, value).result()


def _is_in_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _run(value: Awaitable[object]) -> object:
    try:
        return asyncio.run(asyncio.wait_for(value, timeout=None))
    except asyncio.CancelledError as error:  # Unlike its namesake, it is not an `Exception`.
        raise futures.CancelledError().with_traceback(error.__traceback__) from None
