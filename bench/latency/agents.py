"""A model that does as the message says, and notes when each thing happens."""

from sayso import Agent, Gate
from sayso.script import Line, Request, call


def shop(note) -> Agent:
    def look_up(order: int) -> str:
        """Look an order up."""
        return f"Order {order} is late."

    def refund(order: int) -> str:
        """Refund an order."""
        note("tool")
        return f"Refunded order {order}."

    def credit(order: int) -> str:
        """Give a voucher."""
        return f"Credited order {order}."

    def script(request: Request) -> Line:
        note("model")
        if request.results or request.user_text == "Hello":
            return "Done."
        tool, times = request.user_text.split()
        return [call(tool, order=number) for number in range(int(times))]

    gate = Gate(refund, preview=lambda order: f"Refund order {order}.")
    return Agent("shop", auto=[look_up], gated=[gate, credit], script=script)
