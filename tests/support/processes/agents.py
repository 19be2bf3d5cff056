"""A payer whose tool writes down each start and each effect, where a kill cannot undo them."""

import os
import time
from pathlib import Path

from sayso import Agent, Call
from sayso.script import Request, call


def _write_down(*words):
    with Path(os.environ["SAYSO_STATE"], "ledger.txt").open("a") as ledger:
        ledger.write(" ".join(words) + "\n")


def pay(payee: str, seconds: float, call: Call) -> str:
    """Pay somebody, half-way through `seconds`."""
    _write_down("start", payee, call.idempotency_key)
    time.sleep(seconds / 2)
    _write_down("effect", payee, call.idempotency_key)
    time.sleep(seconds / 2)
    return f"Paid {payee}."


def script(request: Request):
    """A message gives the seconds that each payment takes, and then the payees."""
    seconds, *payees = request.user_text.split()
    if request.results:
        return " ".join(request.results)
    return [call("pay", payee=payee, seconds=float(seconds)) for payee in payees]


payer = Agent("payer", gated=[pay], script=script)
