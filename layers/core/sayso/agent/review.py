"""One call before its tool's gates. The order of the gates never matters."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, Protocol

from pydantic_core import to_json

from sayso.agent import functions, versions
from sayso.agent.gate import REQUESTER, Gate, Limit
from sayso.agent.standing import gate_digest
from sayso.core.calls.policy import DECISIONS, STANDING, TOTALS, Grant, Offer, Policy, Rule, Total
from sayso.core.identity import APP, Identity, Person
from sayso.core.values import MASK, Arguments, fingerprint
from sayso.tools.python import Function
from sayso.tools.tool import Call, Tool

_NOT_LOOKED_UP = "The approvers could not be looked up."
_LONGEST_SCOPE = 200

logger = logging.getLogger(__name__)


class Facts(Protocol):
    """What the gates depend on beyond the call itself."""

    approvers: Mapping[str, tuple[Person, ...] | str]
    """By `Review.gate_id`: what a gate's function found, or why it found nobody."""

    def total(self, key: str) -> Decimal | None:
        """Without this call. None if the ledger cannot be read."""

    def grants(self, key: str) -> Sequence[Grant]: ...


@dataclass
class Review:
    agent: str
    tool: Tool
    gates: Sequence[Gate]
    arguments: Arguments
    call: Call
    provider: str = APP
    """Who vouches for the requester, and so where they answer a REQUESTER gate."""

    def policy(self, facts: Facts | None) -> Policy:
        """Without `facts`, a policy that depends on any is provisional."""
        about: dict[str, Any] = {"runner": self.tool.runner, "definition": self.tool.digest}
        if not self.gates:
            return Policy(gated=False, idempotent=self.tool.runner == "agent", **about)
        totals = {id(g): self._total(g.over, facts) for g in self.gates if g.over}
        matching = [g for g in self._applicable if _is_over(totals.get(id(g)), facts)]
        denying = [g for g in matching if g.deny and not _is_unread(totals.get(id(g)))]
        in_force = matching or self._not_denying or self.gates
        rules = {self._rule(gate, facts) for gate in matching}
        if self.tool.runner == "person" and not rules:  # Policy can approve, but it cannot answer.
            rules = {self._fallback(facts) or Rule()}
        offers = [rule.offer for rule in rules if rule.offer]
        has_lookup = any(callable(gate.approvers) for gate in in_force)
        return Policy(
            gated=True,
            description=self.tool.description,
            rules=tuple(sorted(rules, key=repr)),
            fallback=None if rules else self._fallback(facts),
            denial=" ".join(sorted({gate.deny or "" for gate in denying})) or None,
            totals=tuple(sorted(set(totals.values()), key=repr)),
            grants=tuple(g for offer in offers for g in facts.grants(offer.key)) if facts else (),
            has_preview=bool(self.previews),
            has_lookup=has_lookup,
            is_provisional=facts is None and bool(totals or offers or has_lookup),
            **about,
            **self._options(in_force),
        )

    @cached_property
    def previews(self) -> list[Function]:
        """They do not depend on any total, so that a preview stays the same as the total moves."""
        return list(dict.fromkeys(gate.preview for gate in self._relevant if gate.preview))

    @cached_property
    def lookups(self) -> list[Gate]:
        return [gate for gate in self._relevant if callable(gate.approvers)]

    def gate_id(self, gate: Gate) -> str:
        """Names a gate to the worker, which a deploy may reach sooner or later than its caller."""
        place = next(n for n, each in enumerate(self.gates) if each is gate)
        return fingerprint(self.agent, self.tool.name, place, versions.of_code(gate.when))

    def evaluate(self, function: Function) -> Any:
        return functions.evaluate(function, self.tool, self.arguments, self.call)

    @cached_property
    def _applicable(self) -> list[Gate]:
        return [gate for gate in self.gates if gate.when is None or self._holds(gate.when)]

    @cached_property
    def _not_denying(self) -> list[Gate]:
        return [gate for gate in self.gates if not gate.deny]

    @cached_property
    def _relevant(self) -> list[Gate]:
        """The gates whose approvers may be asked. That is all of them if none is sure to match."""
        is_certain = any(not gate.over for gate in self._applicable)
        return self._applicable if is_certain else self._not_denying

    def _holds(self, when: Function) -> bool:
        """A `when` that raises, or forgets to return, makes its gate apply."""
        try:
            verdict = self.evaluate(when)
            return verdict is None or bool(verdict)
        except (Exception, SystemExit) as error:
            logger.warning("A gate's `when` raised %s, so it applies.", type(error).__name__)
            return True

    def _options(self, in_force: Sequence[Gate]) -> dict[str, Any]:
        allows = [gate.allow for gate in in_force if gate.allow is not None]
        timeouts = _timeouts(in_force) or _timeouts(self.gates)
        is_idempotent = bool(self._not_denying) and all(
            gate.idempotent for gate in self._not_denying
        )
        return {
            "allow": tuple(c for c in DECISIONS if all(c in a for a in allows)) if allows else None,
            "expires": min(gate.expires for gate in in_force),
            "remind": min((gate.remind for gate in in_force if gate.remind), default=None),
            "timeout": max(timeouts, default=None),
            "idempotent": is_idempotent or self.tool.runner == "agent",
        }

    def _rule(self, gate: Gate, facts: Facts | None) -> Rule:
        shared: dict[str, Any] = {"offer": self._offer(gate), "edit_alone": gate.edit_alone}
        if gate.approvers is REQUESTER:
            identity = Identity(provider=self.provider, subject=self.call.requester)
            requester = Person(name=self.call.requester, identities=(identity,))
            return Rule(audience="requester", approvers=(requester,), **shared)
        found: tuple[Person, ...] | str
        if callable(gate.approvers):
            found = (facts.approvers if facts else {}).get(self.gate_id(gate), _NOT_LOOKED_UP)
        else:
            found = tuple(approver.person for approver in gate.approvers or ())
        return Rule(
            audience="deployment" if gate.approvers is None else "named",
            approvers=() if isinstance(found, str) else found,
            problem=found if isinstance(found, str) else None,
            quorum=gate.quorum,
            escalate_after=gate.escalate_after,
            escalate_to=tuple(approver.person for approver in gate.escalate_to or ()),
            **shared,
        )

    def _fallback(self, facts: Facts | None) -> Rule | None:
        """If every gate names its approvers, the tool is theirs alone to allow."""
        rules = [self._rule(gate, facts) for gate in self._not_denying]
        if not rules or any(rule.audience == "deployment" for rule in rules):
            return None
        if not (named := [rule for rule in rules if rule.audience == "named"]):
            return Rule(audience="requester", approvers=rules[0].approvers)
        people = {person for rule in named for person in rule.approvers}
        return Rule(
            audience="named",
            approvers=tuple(sorted(people, key=lambda person: (person.name, repr(person)))),
            edit_alone=all(rule.edit_alone for rule in named),
            problem=None if people else named[0].problem,
        )

    def _total(self, limit: Limit, facts: Facts | None) -> Total:
        amount, scope = self._measure(limit)
        # The key leaves out the limit's amount, so that a deploy which changes it keeps the total.
        reads = [" ".join(functions.inputs(each, self.tool)) for each in (limit.of, limit.by)]
        # It ignores case and spacing, or a model could respell a vendor to get a new total.
        spelling = " ".join((scope or "").casefold().split())
        parts = (self.agent, self.tool.name, str(limit.per), *reads, spelling)
        key = TOTALS + fingerprint(*parts)
        return Total(
            key=key,
            scope=self._shown(scope),
            limit=Decimal(str(limit.amount)),
            per=limit.per,
            amount=amount,
            so_far=facts.total(key) if facts else None,
        )

    def _measure(self, limit: Limit) -> tuple[Decimal | None, str | None]:
        """A negative amount is not measured either, since it would make room for other calls."""
        try:
            amount = Decimal(str(self.evaluate(limit.of))) if limit.of else Decimal(1)
            return amount if amount.is_finite() and amount >= 0 else None, self._scope(limit.by)
        except (Exception, SystemExit) as error:
            logger.warning("Measuring a call raised %s, so it is over.", type(error).__name__)
            return None, None

    def _offer(self, gate: Gate) -> Offer | None:
        if not (standing := gate.standing):
            return None
        try:
            scope = self._scope(standing.by)
        except (Exception, SystemExit) as error:
            logger.warning("A Standing's `by` raised %s, so none applies.", type(error).__name__)
            return None
        shown = self._shown(scope)
        if shown == MASK or MASK in (scope or ""):  # Approvers could not see what it covers.
            return None
        digest = gate_digest(self.agent, self.tool, self.gates, gate)
        key = STANDING + fingerprint(digest, scope, self.call.requester)
        return Offer(
            key=key, gate_digest=digest, scope=shown, up_to=standing.up_to, times=standing.times
        )

    def _scope(self, by: Function | None) -> str | None:
        if by is None:
            return None
        value = self.evaluate(by)
        return value if isinstance(value, str) else to_json(value).decode()

    def _shown(self, scope: str | None) -> str | None:
        """A scope as approvers see it, so a secret in it has to stay hidden."""
        if scope is None:
            return None
        is_secret = any(secret in scope for secret in self.arguments.secrets)
        return MASK if is_secret else scope[:_LONGEST_SCOPE]


def _is_over(total: Total | None, facts: Facts | None) -> bool:
    """True for a gate with no limit."""
    return total is None or (facts is not None and total.is_exceeded)


def _is_unread(total: Total | None) -> bool:
    """A limit that cannot be read asks a person, even if its gate would deny."""
    return total is not None and total.so_far is None


def _timeouts(gates: Iterable[Gate]) -> list[timedelta]:
    return [gate.timeout for gate in gates if gate.timeout]
