"""What is counted across runs: one small book for each key, with entries named by call."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from typing import Literal, Self

from pydantic import Field

from sayso.core.calls.policy import Grant
from sayso.core.calls.state import CallState
from sayso.core.lease import LONGEST_INVOCATION
from sayso.core.values import Frozen, Origin


class Entry(Frozen):
    """A call's share of a total, or its use of a standing approval."""

    amount: Decimal
    until: datetime
    grant_id: str | None = None
    is_released: bool | None = None


class Standing(Frozen):
    """A standing approval, with what a listing says of it."""

    grant: Grant
    agent: str
    tool: str
    requester: str
    run_id: str
    call_id: str
    revoked_by: str | None = None
    """It is kept until its end, so that a repeat of the write that gave it cannot revive it."""


class Book(Frozen):
    format: Literal[2] = 2
    revision: int = 0
    """Grows with every write, so that no two versions of the object have the same content."""

    entries: dict[str, Entry] = Field(default_factory=dict)
    standing: dict[str, Standing] = Field(default_factory=dict)

    def total(self, now: datetime, without: str) -> Decimal:
        return sum((entry.amount for entry in self._others(now, without)), Decimal(0))

    def uses_left(self, grant: Grant, now: datetime, without: str = "") -> int:
        used = sum(entry.grant_id == grant.id for entry in self._others(now, without))
        return grant.offer.times - used

    def in_force(self, now: datetime, without: str = "") -> list[Standing]:
        live = (s for s in self.standing.values() if now < s.grant.until and not s.revoked_by)
        return [each for each in live if self.uses_left(each.grant, now, without) > 0]

    def with_entry(self, name: str, entry: Entry) -> Self:
        """A check that was slow may write after a newer one, so an entry never shrinks."""
        if (earlier := self.entries.get(name)) and earlier.is_released:
            return self
        if earlier and earlier.grant_id == entry.grant_id:
            most = {
                "amount": max(entry.amount, earlier.amount),
                "until": max(entry.until, earlier.until),
            }
            entry = entry.model_copy(update=most)
        return self.model_copy(update={"entries": self.entries | {name: entry}})

    def without_entry(self, name: str, now: datetime) -> Self:
        """An empty entry stays for a while, so that a slow check cannot reserve after this."""
        if name in self.entries and self.entries[name].is_released:
            return self
        empty = Entry(amount=Decimal(0), until=now + LONGEST_INVOCATION, is_released=True)
        return self.model_copy(update={"entries": self.entries | {name: empty}})

    def with_standing(self, standing: Standing) -> Self:
        return self.model_copy(update={"standing": self.standing | {standing.grant.id: standing}})

    def without_requester(self, requester: str, by: str) -> Self:
        """Revokes the standing approvals for a requester, and blanks whom and what they name."""

        def blank(standing: Standing) -> Standing:
            offer = standing.grant.offer.model_copy(update={"scope": None})
            grant = standing.grant.model_copy(update={"offer": offer, "givers": (), "names": ()})
            return standing.model_copy(update={"grant": grant, "requester": "", "revoked_by": by})

        theirs = {id: blank(s) for id, s in self.standing.items() if s.requester == requester}
        return self.model_copy(update={"standing": self.standing | theirs})

    def next_revision(self, now: datetime) -> Self:
        """Leaves out whatever has run out."""
        entries = {name: entry for name, entry in self.entries.items() if now < entry.until}
        standing = {id: each for id, each in self.standing.items() if now < each.grant.until}
        kept = {"entries": entries, "standing": standing, "revision": self.revision + 1}
        return self.model_copy(update=kept)

    def _others(self, now: datetime, without: str) -> Iterator[Entry]:
        return (e for name, e in self.entries.items() if name != without and now < e.until)


def reserve(book: Book, key: str, origin: Origin, call: CallState, now: datetime) -> Book:
    """The book at `key`, with all that has to be in it before the call starts."""
    name, approvals = origin.idempotency_key(call.id), call.approvals
    allowance = call.policy.allowance if call.passed_unasked else None
    for total in filter(None, (*call.policy.totals, allowance)):
        if total.key == key and total.amount is not None:
            book = book.with_entry(name, Entry(amount=total.amount, until=now + total.per))
    for grant in _under(key, approvals.grants_used):
        book = book.with_entry(name, Entry(amount=Decimal(1), until=grant.until, grant_id=grant.id))
    for grant in _under(key, approvals.grants_given(call.id)):
        if grant.id not in book.standing and now < grant.until:
            standing = Standing(
                grant=grant,
                agent=origin.agent,
                tool=call.tool,
                requester=origin.requester,
                run_id=origin.id,
                call_id=call.id,
            )
            book = book.with_standing(standing)
    return book


def _under(key: str, grants: Iterable[Grant]) -> list[Grant]:
    return [grant for grant in grants if grant.offer.key == key]
