"""Plays the functions of whichever Sayso it imports, 0.1 or this one, on a shared state folder.

It takes one JSON command a line. Inside a tool or a model request, and before each write of a run,
it reports a pause and waits for a line, so that the test decides how two of these interleave.
"""

import json
import sys
from datetime import datetime
from pathlib import Path

import sayso
from sayso import Agent, Call
from sayso.errors import SaysoError
from sayso.models.scripted import scripted_transport
from sayso.script import call
from sayso.testing import stack as stepped

FOLDER = Path(sys.argv[1])


def tell(**message):
    published = [notice.to_json() for notice in stack.undelivered]
    stack.undelivered.clear()
    print(json.dumps(message | {"published": published}), flush=True)


def pause(where):
    tell(paused=where)
    sys.stdin.readline()


def pay(cents: int, call: Call) -> str:
    """Pay a supplier."""
    with (FOLDER / "payments").open("a") as payments:
        print(call.run_id, cents, file=payments)
    pause("tool")
    return f"Paid {cents}."


def say(request):
    pause("model")
    return "Done." if request.results else [call("pay", cents=1), call("pay", cents=2)]


def put_after_a_pause(key, body, version):
    if key.startswith("runs/"):
        pause("write")
    return put(key, body, version)


def wake():
    bus = stack.backend.bus
    for wake_up in bus.take_due(limit=1):
        stack.deliver(stepped.Notice(type="run.wake", run_id=wake_up.run_id))
        bus.done(wake_up)


COMMANDS = {
    "http": lambda *request: stack.http(*request),
    "deliver": lambda notice: stack.deliver(stepped.Notice.model_validate_json(notice)),
    "wake": wake,
    "where": lambda: sayso.__file__,
}

environ = {"SAYSO_TOOL_TIMEOUT": "400", "SAYSO_APPROVER_EMAILS": "ann@example.com"}
stack = stepped.SteppedStack([Agent("shop", gated=[pay])], FOLDER, scripted_transport(say), environ)
put, stack.backend.store.put = stack.backend.store.put, put_after_a_pause

while line := sys.stdin.readline():
    now, command, *arguments = json.loads(line)
    stack.clock.time = datetime.fromisoformat(now)
    try:
        tell(answer=COMMANDS[command](*arguments))
    except SaysoError as error:
        tell(error=error.code)
