"""Agents whose model does as the message says: each of its lines is a tool and its arguments."""

import json
import os
import time
from datetime import timedelta
from pathlib import Path
from threading import Event

from pydantic import SecretStr

from sayso import Agent, Gate, ask_human
from sayso.script import Say, call


def _file(name):
    return Path(os.environ["SAYSO_STATE"], name)


def _log(line):
    with _file("ran.txt").open("a") as log:
        print(line, file=log)


def pay(to: str, cents: int) -> str:
    """Pay somebody."""
    print("a tool that prints")
    _log(f"pay {to} {cents}")
    return f"Paid {cents} to {to}."


def describe_payment(cents: int) -> str:
    balance = _file("balance.txt")
    return f"Pay {cents} out of {balance.read_text() if balance.exists() else 900}"


def log_in(user: str, password: SecretStr) -> str:
    """Log in."""
    _log(f"log_in {user} {password.get_secret_value()}")
    return "In."


def crash_once() -> str:
    """Die the first time."""
    is_first = not _file("ran.txt").exists()
    _log("crash_once")
    if is_first:
        raise RuntimeError("a secret")
    return "Worked."


def hold() -> str:
    """Run until the test lets go."""
    _log("hold")
    while not _file("let-go").exists():
        time.sleep(0.02)
    return "Let go."


def hang(number: int) -> None:
    """Never end."""
    _log(f"hang {number}")
    Event().wait()


def post(text: str, copies: int = 1) -> str:
    """Post a letter."""
    _log(f"post {len(text)} {copies}")
    return "Posted."


def bid() -> str:
    """Bid in an auction that is about to close."""
    _log("bid")
    return "Bid."


def wander() -> str:
    """Change the working directory."""
    os.chdir(_file(""))
    return "Moved."


def script(request):
    if request.results:
        return " ".join(request.results)
    lines = [line.partition(" ") for line in request.user_text.splitlines()]
    return Say(None, tuple(call(tool, **json.loads(rest or "{}")) for tool, _, rest in lines))


clerk = Agent(
    "clerk",
    instructions="Do as you are told.",
    auto=[wander],
    gated=[
        Gate(pay, preview=describe_payment),
        Gate(bid, expires=timedelta(seconds=1)),
        Gate(hang, idempotent=True, independent=True),
        post,
        log_in,
        crash_once,
        hold,
        ask_human,
    ],
    script=script,
)
