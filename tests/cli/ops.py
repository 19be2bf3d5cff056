"""An agent with a gate of each kind. As with the clerk, its model does as the message says."""

from datetime import timedelta

from sayso import REQUESTER, Agent, Approver, Call, External, Gate, Limit, Pending, Standing
from tests.cli.agents import _file, _log, bid, pay, script

HOUR = timedelta(hours=1)
ANN, BOB, CAT = (Approver(name, principal=f"user/{name}") for name in ("ann", "bob", "cat"))


def restart(service: str) -> str:
    _log(f"restart {service}")
    return "Restarted."


def cancel_plan() -> str:
    return "Cancelled."


def reindex(call: Call) -> Pending:
    return Pending(timeout=HOUR)


def ship(box: int) -> None: ...


def page() -> str:
    return "Paged."


def on_call():
    file = _file("on-call.txt")
    return [BOB if file.exists() else ANN]


payer = Agent("payer", gated=[pay, Gate(bid, expires=timedelta(seconds=1))], script=script)
ops = Agent(
    "ops",
    auto=[payer, reindex],
    gated=[
        Gate(pay, approvers=[ANN, BOB], quorum=2),
        Gate(pay, over=Limit(100, HOUR, lambda cents: cents, lambda to: to), approvers=[CAT]),
        Gate(restart, standing=Standing(HOUR, by=lambda service: service), allow=["approve"]),
        Gate(cancel_plan, approvers=REQUESTER),
        Gate(page, approvers=on_call),
        External(ship),
    ],
    script=script,
)
