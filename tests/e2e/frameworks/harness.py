"""What the frameworks' apps share. Each runs in its framework's environment.

`APP SAYSO_URL MODEL_URL start|resume THREAD...` takes each thread one step, and prints how each
stands. `resume` reads what `start` saved, and saves nothing.
"""

import asyncio
import json
import sys
from pathlib import Path

from sayso import ToolError
from sayso.client import Client

SAYSO_URL, MODEL_URL, STEP, *THREADS = sys.argv[1:]
PAUSED = "paused"

guard = Client(SAYSO_URL, principal="app").guard("shop")


def refund(order_id: str, cents: int, note: str | None = None) -> str:
    """Refund an order."""
    with Path("ran.txt").open("a") as file:
        print(order_id, repr(cents), repr(note), file=file)
    if order_id == "missing":
        raise ToolError("No such order.")
    if order_id == "crash":
        raise OSError("Reset.")
    return f"Refunded {cents}."


def message_of(thread):
    """`edit` and `edit.2` are two threads that say the same."""
    return thread.partition(".")[0]


def main(start, resume):
    """`start(message, file)` and `resume(file)` give the answer, or PAUSED."""

    async def step(thread):
        file = Path(f"{thread}.saved")
        try:
            return await (start(message_of(thread), file) if STEP == "start" else resume(file))
        except Exception as error:
            if thread != "crash":
                raise
            return f"Raised: {error}"

    async def steps():
        return {thread: await step(thread) for thread in THREADS}

    print(json.dumps(asyncio.run(steps())))
