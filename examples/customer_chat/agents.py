"""An agent that pays invoices. The customer confirms each, and over $1,000 staff approve too."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import Field

from sayso import REQUESTER, Agent, Call, Gate, ToolError
from sayso.script import Line, Request, Say, call


def pay_invoice(vendor: str, cents: Annotated[int, Field(gt=0)], call: Call) -> str:
    """Pay the invoice that the customer sent last."""
    if not call.files:
        raise ToolError("Ask the customer for a photo of the invoice first.")
    invoice = call.files[-1]
    # A real tool would call the bank here, with `call.idempotency_key`.
    return f"Paid {_dollars(cents)} to {vendor}, and filed {invoice.name} with the payment."


def describe(vendor: str, cents: int) -> str:
    return f"Pay {_dollars(cents)} to {vendor}?"


def _dollars(cents: int) -> str:
    return f"${Decimal(cents) / 100:,.2f}"


def script(request: Request) -> Line:
    """Stands in for the model. It cannot read a photo, so it takes the amount from the words."""
    if request.results:
        result = request.results[-1]
        return result.splitlines()[0] if result.startswith("Paid") else "I have paid nothing."
    if "[File:" not in request.user_text:
        return "Hello! Send me a photo of an invoice, and I will pay it once you have confirmed."
    amount = re.search(r"\$(\d[\d,]*(?:\.\d\d?)?)", request.user_text)
    cents = int(Decimal(amount[1].replace(",", "")) * 100) if amount else 12_000
    payment = call("pay_invoice", vendor="Harbor Plumbing", cents=cents)
    return Say(f"That is an invoice from Harbor Plumbing for {_dollars(cents)}.", (payment,))


billing = Agent(
    "billing",
    instructions="You pay invoices. Read the vendor and the total from the customer's photo.",
    gated=[
        Gate(pay_invoice, approvers=REQUESTER, preview=describe),
        Gate(pay_invoice, when=lambda cents: cents > 100_000),
    ],
    stream=True,
    script=script,
)
