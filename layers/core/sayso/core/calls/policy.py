"""What the deployed gates demand of one call. It is stored, so that deciding needs no agent."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal

from sayso.core.identity import Person, Voter
from sayso.core.values import Frozen, Runner, Sparse, fingerprint

Choice = Literal["approve", "reject", "edit", "respond", "retry"]

DECISIONS: tuple[Choice, ...] = ("approve", "reject", "edit", "respond")
"""What a gate can allow. `retry` belongs to unknown outcomes, which no gate restricts."""

STANDING = "standing/"
TOTALS = "totals/"
"""The two kinds of key in the ledger begin with these."""


class Offer(Frozen):
    """The standing approval that a gate offers for calls like this one."""

    key: str
    """In the ledger. A digest of `gate_digest`, the value of the gate's `by` and the requester."""

    gate_digest: str = ""
    """A digest of the gate and its tool."""

    scope: str | None = None
    """The value of `by`, to show."""

    up_to: timedelta
    times: int

    def grant_id(self, call_id: str) -> str:
        """It holds the key, so that revoking needs no search."""
        return f"{self.key.removeprefix(STANDING)}-{fingerprint(call_id)[:8]}"


class Grant(Frozen):
    """A standing approval that was given."""

    id: str
    offer: Offer
    until: datetime
    givers: tuple[Voter, ...]
    names: tuple[str, ...]


class Total(Frozen):
    """A rolling total in the ledger, and what this call would add to it."""

    key: str
    scope: str | None = None
    limit: Decimal
    per: timedelta
    amount: Decimal | None = None
    """None if the gate's function failed to give one."""

    so_far: Decimal | None = None
    """Without this call. None if the ledger has not been read, or could not be."""

    @property
    def is_exceeded(self) -> bool:
        """What cannot be measured counts as over the limit."""
        return self.amount is None or self.so_far is None or self.so_far + self.amount > self.limit


class Rule(Frozen):
    """Whose approval one gate needs."""

    audience: Literal["deployment", "named", "requester"] = "deployment"
    approvers: Sparse[tuple[Person, ...]] = ()
    quorum: int = 1
    escalate_after: timedelta | None = None
    escalate_to: Sparse[tuple[Person, ...]] = ()
    edit_alone: Sparse[bool] = False
    offer: Offer | None = None
    problem: str | None = None
    """Why the gate's function gave no approvers."""


class Policy(Frozen):
    gated: bool
    runner: Runner = "worker"
    deploy: str | None = None
    """The version of the deployment that said this."""

    roster: str | None = None
    """A digest of the deployment's own approvers."""

    delisted: Sparse[tuple[Voter, ...]] = ()
    """Those who said yes as one of them, here or in a standing approval, and have since left."""

    definition: str | None = None
    """The digest of the tool's name, description and schema, to which approvals are bound."""

    description: str | None = None
    rules: Sparse[tuple[Rule, ...]] = ()
    """One for each gate that matches."""

    fallback: Rule | None = None
    """Who is asked if no gate matches and the call may still not pass. None is the deployment."""

    denial: str | None = None
    allow: tuple[Choice, ...] | None = None
    expires: timedelta = timedelta(days=3)
    remind: timedelta | None = None
    timeout: timedelta | None = None
    idempotent: Sparse[bool] = False
    max_unasked: Sparse[int] = 0
    allowance: Total | None = None
    """Counts `max_unasked` in the ledger, for calls that are spread over several runs."""

    totals: Sparse[tuple[Total, ...]] = ()
    grants: Sparse[tuple[Grant, ...]] = ()
    has_preview: Sparse[bool] = False
    has_lookup: Sparse[bool] = False
    """Whether a function finds some of the approvers."""

    is_provisional: Sparse[bool] = False
    """It was worked out without the ledger or a lookup that it depends on."""

    @property
    def people(self) -> list[Person]:
        rules = (*self.rules, *filter(None, [self.fallback]))
        return [person for rule in rules for person in rule.approvers + rule.escalate_to]

    @property
    def ledger_keys(self) -> list[str]:
        totals = (*self.totals, *filter(None, [self.allowance]))
        offers = (rule.offer for rule in self.rules if rule.offer)
        return list(dict.fromkeys([*(t.key for t in totals), *(offer.key for offer in offers)]))

    @property
    def needs_worker(self) -> bool:
        """Whether code has to run with the tools' rights before anyone can be asked."""
        return self.has_preview or self.has_lookup

    @property
    def demands(self) -> str:
        """A digest of who is asked, and of what they may say."""
        rules = sorted(rule.model_dump_json() for rule in self.rules)
        return fingerprint(
            *rules, self.fallback.model_dump_json() if self.fallback else None, str(self.allow)
        )

    def allows(self, choice: Choice) -> bool:
        return self.allow is None or choice in self.allow

    def asks_the_same(self, other: "Policy") -> bool:
        return set(self.rules) == set(other.rules) and self.fallback == other.fallback
