"""One event loop for every async tool of the process.

A client that a tool keeps between calls belongs to the loop that first used it. The loop has a
thread of its own, so any thread can wait for it, even one that is running another loop.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from functools import cache
from threading import Lock, Thread, current_thread

_starting = Lock()


def wait_for(work: Awaitable[object]) -> object:
    with _starting:
        loop, thread = _start_loop(os.getpid())
    if current_thread() is thread:
        raise RuntimeError("An async tool cannot wait for another here. Use asyncio.to_thread.")
    value, error = asyncio.run_coroutine_threadsafe(_outcome(work), loop).result()
    if error is not None:
        raise error
    return value


async def collect(items: AsyncIterator[object], most: int) -> list[object]:
    """An iterator's items, up to `most` of them."""
    kept: list[object] = []
    async for item in items:
        kept.append(item)
        if len(kept) == most:
            break
    return kept


async def _outcome(work: Awaitable[object]) -> tuple[object, BaseException | None]:
    """Asyncio would replace a cancellation or a timeout, and lose the tool's traceback."""
    try:
        return await work, None
    except BaseException as error:
        return None, error


@cache
def _start_loop(_process: int) -> tuple[asyncio.AbstractEventLoop, Thread]:
    """Once for each process, because a fork has no copy of the thread."""
    loop = asyncio.new_event_loop()
    thread = Thread(target=_keep_running, args=[loop], name="sayso-async-tools", daemon=True)
    thread.start()
    return loop, thread


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:  # One tool's `sys.exit()` or `loop.stop()` must not strand all the others.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
