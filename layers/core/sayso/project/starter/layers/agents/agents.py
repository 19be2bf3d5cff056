"""Your agents. Every `Agent` at module level here can be run by its name."""

from datetime import timedelta

from sayso import Agent, Call, Gate, Limit, ToolError
from sayso.script import Line, Request, call

ORDERS = {"A-1001": 48_000}


def order_total(order_id: str) -> int:
    """Give what was paid for an order, in cents."""
    if order_id not in ORDERS:
        raise ToolError(f"There is no order {order_id}.")
    return ORDERS[order_id]


def refund(order_id: str, cents: int, call: Call) -> str:
    """Refund part or all of an order."""
    if not 0 < cents <= order_total(order_id):
        raise ToolError(f"Order {order_id} cannot be refunded {cents} cents.")
    # Call your payment provider here, and pass it this key.
    return f"Refunded {cents} cents of order {order_id}, with reference {call.idempotency_key}."


def script(request: Request) -> Line:
    """Stands in for the model until one is set."""
    if request.results:
        return request.results[-1]
    return call("refund", order_id="A-1001", cents=12_000)


# Small refunds need nobody, until a day's refunds add up to $500.
daily = Limit(50_000, per=timedelta(days=1), of=lambda cents: cents)

refunds = Agent(
    "refunds",
    instructions="You handle refunds. Check what was paid first, and refund only what is asked.",
    auto=[order_total],
    gated=[Gate(refund, when=lambda cents: cents > 5_000), Gate(refund, over=daily)],
    script=script,
)
