"""Stands in for your accounting system. It is in memory, so each process starts afresh."""

from dataclasses import dataclass, field


@dataclass
class Invoice:
    vendor: str
    cents: int
    payments: dict[str, int] = field(default_factory=dict)
    """Cents by idempotency key, so that a payment that is sent again counts once."""

    @property
    def due(self) -> int:
        return self.cents - sum(self.payments.values())


invoices: dict[str, Invoice] = {}
accounts: dict[str, str] = {}


def reset() -> None:
    invoices.update(
        {
            "INV-1": Invoice("Acme", 60_000),
            "INV-2": Invoice("Acme", 75_000),
            "INV-3": Invoice("Globex", 2_400_000),
            "INV-4": Invoice("Globex", 9_000_000),
        }
    )
    accounts.update(Acme="DE00 1111 1111", Globex="FR00 2222 2222")


reset()
