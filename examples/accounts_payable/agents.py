"""An agent that pays invoices, under the controls that a finance team would set for a clerk."""

import csv
import re
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated

import books
from pydantic import Field

from sayso import Agent, Approver, Call, Gate, Limit, ToolError
from sayso.script import Line, Request, call

OWNERS = Path(__file__).with_name("owners.csv")
TREASURY = [Approver(name, email=f"{name}@example.com") for name in ("cfo", "controller")]


def open_invoices() -> list[dict]:
    """List the invoices that are not paid in full, with the cents that are due."""
    return [
        {"invoice_id": id, "vendor": invoice.vendor, "cents": invoice.due}
        for id, invoice in books.invoices.items()
        if invoice.due
    ]


def pay(invoice_id: str, vendor: str, cents: Annotated[int, Field(gt=0)], call: Call) -> str:
    """Pay part or all of an invoice."""
    invoice = books.invoices.get(invoice_id)
    # The model names the vendor, and that chooses the approvers and the limits. So check it.
    if not invoice or invoice.vendor != vendor:
        raise ToolError(f"{vendor} has no invoice {invoice_id}.")
    if call.idempotency_key not in invoice.payments and cents > invoice.due:
        raise ToolError(f"Only {dollars(invoice.due)} of {invoice_id} is due.")
    invoice.payments[call.idempotency_key] = cents
    return f"Paid {dollars(cents)} of {invoice_id}."


def change_account(vendor: str, account: str) -> str:
    """Change the bank account that a vendor is paid into."""
    if vendor not in books.accounts:
        raise ToolError(f"There is no vendor {vendor}.")
    books.accounts[vendor] = account
    return f"{vendor} is now paid into {account}."


def describe_payment(invoice_id: str, vendor: str, cents: int) -> str:
    """If the account or the amount due changes after a yes, people are asked again."""
    due, account = books.invoices[invoice_id].due, books.accounts[vendor]
    return f"Pay {vendor} {dollars(cents)} of the {dollars(due)} due, into {account}"


def describe_change(vendor: str, account: str) -> str:
    return f"Change the account of {vendor}\n-{books.accounts[vendor]}\n+{account}"


def owners_of(vendor: str) -> list[Approver]:
    with OWNERS.open(encoding="utf-8-sig", newline="") as table:
        rows = [row for row in csv.DictReader(table) if row["vendor"] == vendor]
    return [Approver(row["name"], email=row["email"]) for row in rows]


def per_vendor(cents: int, days: int) -> Limit:
    return Limit(cents, per=timedelta(days=days), of=lambda cents: cents, by=lambda vendor: vendor)


def dollars(cents: int) -> str:
    return f"${cents / 100:,.2f}"


def script(request: Request) -> Line:
    """Stands in for the model until one is set. It pays each invoice that the message names."""
    if request.results:
        return " ".join(request.results)
    if change := re.search(r"account of (\w+) to (.+)", request.user_text):
        return call("change_account", vendor=change[1], account=change[2])
    named = [each for each in open_invoices() if each["invoice_id"] in request.user_text]
    return [call("pay", **invoice) for invoice in named] or "Name an open invoice, such as INV-1."


# One invoice that waits or is rejected should not hold up the rest of a batch.
payment_gate = partial(Gate, pay, independent=True)

payables = Agent(
    "payables",
    instructions="You pay invoices. List the open ones first, and pay only what is asked.",
    auto=[open_invoices],
    gated=[
        # Past $1,000 a day, one of the vendor's owners agrees, and may correct the amount alone.
        payment_gate(
            over=per_vendor(100_000, days=1),
            approvers=owners_of,
            edit_alone=True,
            preview=describe_payment,
        ),
        # Over $10,000, so does treasury.
        payment_gate(when=lambda cents: cents > 1_000_000, approvers=TREASURY),
        payment_gate(over=per_vendor(5_000_000, days=7), deny="A vendor gets $50,000 a week."),
        # A new account takes two people, and neither can type in another.
        Gate(
            change_account,
            approvers=TREASURY,
            quorum=2,
            allow=["approve", "reject"],
            preview=describe_change,
        ),
    ],
    script=script,
)
