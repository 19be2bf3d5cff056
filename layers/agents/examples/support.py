"""Refunds in tiers: up to $50 runs, more needs one yes, and over $1,000 needs two from finance.

Small refunds cannot add up unseen: past $200 a day for one order, each of them needs a yes.
"""

import re
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from examples import scratch_file
from sayso import Agent, Approver, Call, Gate, Limit, ToolError
from sayso.script import Line, Request, call


class Order(BaseModel):
    id: str
    item: str
    cents: int


ORDERS = {
    order.id: order
    for order in (
        Order(id="A-1001", item="Espresso machine", cents=48_000),
        Order(id="A-1002", item="Coffee beans", cents=2_400),
        Order(id="A-1003", item="Coffee roaster", cents=640_000),
    )
}


def find_order(order_id: str) -> Order:
    """Look up an order."""
    if order_id not in ORDERS:
        raise ToolError(f"There is no order {order_id}.")
    return ORDERS[order_id]


def refund(order_id: str, cents: Annotated[int, Field(gt=0)], call: Call) -> str:
    """Refund part or all of an order.

    Args:
        order_id: The order's number, such as A-1001.
        cents: The amount to refund, in cents.
    """
    left = find_order(order_id).cents - sum(_earlier_refunds(order_id, call))
    if cents > left:
        raise ToolError(f"Only {_dollars(left)} of order {order_id} is left to refund.")
    with _ledger(call).open("a") as ledger:
        print(order_id, cents, call.idempotency_key, file=ledger)
    return f"Refunded {_dollars(cents)} of order {order_id}."


def describe_refund(order_id: str, cents: int, call: Call) -> str:
    earlier = sum(_earlier_refunds(order_id, call))
    history = f"{_dollars(earlier)} refunded earlier" if earlier else "no earlier refunds"
    return f"Refund {_dollars(cents)} of {_dollars(find_order(order_id).cents)}; {history}"


def _earlier_refunds(order_id: str, call: Call) -> list[int]:
    lines = _ledger(call).read_text().splitlines() if _ledger(call).exists() else []
    return [int(cents) for id, cents, _ in map(str.split, lines) if id == order_id]


def _ledger(call: Call) -> Path:
    """One for each run, so that the example can be tried again and again."""
    return scratch_file(f"refunds-{call.run_id}.txt")


def _dollars(cents: int) -> str:
    return f"${Decimal(cents) / 100:,.2f}"


def script(request: Request) -> Line:
    order = re.search(r"A-\d+", request.user_text.upper())
    amount = re.search(r"\$(\d[\d,]*(?:\.\d\d?)?)", request.user_text)
    match request.results:
        case [] if order:
            return call("find_order", order_id=order[0])
        case []:
            return f"Which order is it? I know {', '.join(ORDERS)}."
        case [found] if order and found.startswith("{"):
            whole = Order.model_validate_json(found).cents
            cents = int(Decimal(amount[1].replace(",", "")) * 100) if amount else whole
            return call("refund", order_id=order[0], cents=cents)
        case [*_, last] if last.startswith("Refunded"):
            return f"{last.splitlines()[0]} It will reach your card within five days."
        case results:
            return f"I am sorry, I could not make that refund. {results[-1]}"


finance = [
    Approver(role, email=f"{role}@example.com", principal=f"arn:aws:iam::123456789012:user/{role}")
    for role in ("cfo", "controller", "treasurer")
]

daily = Limit(20_000, per=timedelta(days=1), of=lambda cents: cents, by=lambda order_id: order_id)

support = Agent(
    "support",
    instructions="You handle refunds. Look the order up first, and refund only what is asked for.",
    auto=[find_order],
    gated=[
        Gate(refund, when=lambda cents: cents > 5_000, preview=describe_refund),
        Gate(refund, when=lambda cents: cents > 100_000, approvers=finance, quorum=2),
        Gate(refund, over=daily, preview=describe_refund),
    ],
    script=script,
)
