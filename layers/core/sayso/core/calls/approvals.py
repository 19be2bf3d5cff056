"""Who may decide a call, and whether they have said enough. `Approvals.seat` answers both."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from math import inf
from typing import NamedTuple

from sayso.core.calls.policy import Grant, Policy, Rule
from sayso.core.events import Decision
from sayso.core.identity import API, Person, Voter, identify, names_of, owner


class Vote(NamedTuple):
    """A decision that was stored."""

    seq: int
    at: datetime
    decision: Decision


class Count(NamedTuple):
    """How far one gate is from being met."""

    rule: Rule
    people: list[Person]
    """Those whom it names, and who can decide now."""

    votes: dict[str, Vote]
    """The yeses that count, by name."""

    needed: int
    grant: Grant | None
    """The standing approval that meets it, if its votes do not."""

    @property
    def is_met(self) -> bool:
        return len(self.votes) >= self.needed or self.grant is not None

    @property
    def given(self) -> int:
        return self.needed if self.is_met else len(self.votes)

    @property
    def missing(self) -> list[str]:
        return [] if self.is_met else [n for n in names_of(self.people) if n not in self.votes]


@dataclass(frozen=True)
class Approvals:
    policy: Policy
    requesters: Collection[str]
    proposer: str | None = None
    editor: Voter | None = None
    """Who wrote the arguments, if a person did."""

    escalations: Mapping[Rule, int] = field(default_factory=dict)
    """The commit at which each rule's time to escalate came."""

    votes: Sequence[Vote] = ()
    grants: Sequence[Grant] = ()
    may_have_run: bool = False

    def seat(self, rule: Rule, voter: Voter, seq: float = inf) -> str | None:
        """The name under which a vote cast at commit `seq` counts for a rule, if it does."""
        if rule.audience == "requester":
            (requester,) = rule.approvers
            return requester.name if voter.is_same(requester.identities[0]) else None
        if self.is_proposer(voter):
            return None
        if not self.is_requester(voter) and (person := identify(voter, self._people(rule, seq))):
            return person.name
        is_listed = voter.is_listed and voter not in self.policy.delisted
        return voter.subject if rule.audience == "deployment" and is_listed else None

    def seat_at_once(self, rule: Rule, voter: Voter) -> str | None:
        """The voter's seat before any escalation, which is what a standing approval needs."""
        return self.seat(rule, voter, seq=0)

    def accepts(self, voter: Voter) -> bool:
        return any(self.seat(rule, voter) for rule in self.rules)

    def informs(self, voter: Voter) -> bool:
        """Whether the voter may see the call, and at least reject it."""
        is_told = self._needs_help and voter.is_listed and not self.is_proposer(voter)
        return is_told or self.accepts(voter)

    def is_proposer(self, voter: Voter) -> bool:
        """An outside agent often holds its user's credentials, so they cannot approve for it."""
        return voter.provider == API and owner(voter.subject) == owner(self.proposer or "")

    def is_requester(self, voter: Voter) -> bool:
        if owner(voter.subject) in map(owner, self.requesters):
            return True
        person = identify(voter, self.policy.people)
        return person is not None and person.is_among(self.requesters)

    def name_of(self, voter: Voter) -> str | None:
        person = identify(voter, self.policy.people)
        return person.name if person else None

    @cached_property
    def rules(self) -> list[Rule]:
        """Those in force. Once named approvers have to be asked, the deployment's are not."""
        rules = list(self.policy.rules) or [self._fallback()]
        if any(rule.audience == "named" and not self._grant(rule) for rule in rules):
            return [rule for rule in rules if rule.audience != "deployment"]
        return rules

    @cached_property
    def counts(self) -> list[Count]:
        return [self._count(rule) for rule in self.rules]

    @property
    def is_met(self) -> bool:
        return all(count.is_met for count in self.counts)

    @property
    def progress(self) -> tuple[int, int]:
        """Approvals given and needed, over all the gates."""
        return sum(c.given for c in self.counts), sum(c.needed for c in self.counts)

    @property
    def names(self) -> list[str]:
        """Everyone whose yes counts, in the order that they gave it."""
        votes = sorted((v.seq, name) for count in self.counts for name, v in count.votes.items())
        givers = (name for grant in self.grants_used for name in grant.names)
        return list(dict.fromkeys([*(name for _, name in votes), *givers]))

    @property
    def people(self) -> list[Person]:
        """The named approvers who can decide now."""
        return list(dict.fromkeys(person for count in self.counts for person in count.people))

    @property
    def is_stuck(self) -> bool:
        """Whether a gate's function has failed to find its approvers."""
        return any(rule.problem for rule in self.rules)

    @property
    def asks_deployment(self) -> bool:
        return self._needs_help or any(rule.audience == "deployment" for rule in self.rules)

    @property
    def _needs_help(self) -> bool:
        """Nobody was found to ask, or only the app's user, who cannot check on an outcome."""
        is_only_the_user = all(rule.audience == "requester" for rule in self.rules)
        return self.is_stuck or (self.may_have_run and is_only_the_user)

    @property
    def unreachable(self) -> list[Rule]:
        """The rules that could not be met even after escalation."""
        named = (rule for rule in self.rules if rule.audience == "named" and not rule.problem)
        return [r for r in named if not self._are_enough(r, r.approvers + r.escalate_to)]

    def set_aside(self, rule: Rule) -> list[Person]:
        return [p for p in rule.approvers + rule.escalate_to if p.is_among(self.requesters)]

    def is_escalated(self, rule: Rule, seq: float = inf) -> bool:
        """Deputies join at once if the approvers alone could never meet the rule."""
        is_short = rule.audience == "named" and not self._are_enough(rule, rule.approvers)
        return is_short or self.escalations.get(rule, inf) < seq

    @property
    def grants_used(self) -> list[Grant]:
        return [count.grant for count in self.counts if count.grant]

    def grants_given(self, call_id: str) -> list[Grant]:
        """A standing approval needs a gate's whole quorum to have asked for one."""
        grants = []
        for count in self.counts:
            votes = {
                name: vote
                for name, vote in count.votes.items()
                if vote.decision.standing_for and self.seat_at_once(count.rule, vote.decision.by)
            }
            if (offer := count.rule.offer) and len(votes) >= count.needed:
                ends = (
                    vote.at + min(vote.decision.standing_for or offer.up_to, offer.up_to)
                    for vote in votes.values()
                )
                grant = Grant(
                    id=offer.grant_id(call_id),
                    offer=offer,
                    until=min(ends),
                    givers=tuple(vote.decision.by for vote in votes.values()),
                    names=tuple(votes),
                )
                grants.append(grant)
        return grants

    def could_give(self, rule: Rule, grant: Grant) -> bool:
        """Whether its givers are all still the rule's approvers, and still make its quorum."""
        seats = {self.seat_at_once(rule, giver) for giver in grant.givers}
        return None not in seats and len(seats) >= rule.quorum

    def _count(self, rule: Rule) -> Count:
        votes: dict[str, Vote] = {}
        for vote in self.votes:
            if name := self.seat(rule, vote.decision.by, vote.seq):
                votes.setdefault(name, vote)
        people = self._people(rule)
        editors = [person.name for person in people if self._needs_a_second(rule, person)]
        needed = max(rule.quorum, 2) if votes.keys() & editors else rule.quorum
        grant = self._grant(rule) if len(votes) < needed else None
        return Count(rule, people, votes, needed, grant)

    def _grant(self, rule: Rule) -> Grant | None:
        given = (g for g in self.grants if rule.offer and g.offer.key == rule.offer.key)
        return next((grant for grant in given if self.could_give(rule, grant)), None)

    def _people(self, rule: Rule, seq: float = inf) -> list[Person]:
        if rule.audience == "requester":
            return list(rule.approvers)
        deputies = rule.escalate_to if self.is_escalated(rule, seq) else ()
        return [p for p in rule.approvers + deputies if not p.is_among(self.requesters)]

    def _are_enough(self, rule: Rule, people: Sequence[Person]) -> bool:
        eligible = [person for person in people if not person.is_among(self.requesters)]
        has_second = any(not self._needs_a_second(rule, person) for person in eligible)
        return has_second and len(names_of(eligible)) >= rule.quorum

    def _needs_a_second(self, rule: Rule, person: Person) -> bool:
        """Where a gate names several approvers, none of them can approve their own edit alone."""
        if self.editor is None or rule.edit_alone or len(rule.approvers) < 2:
            return False
        return person.is_among([self.editor.subject]) or identify(self.editor, [person]) is not None

    def _fallback(self) -> Rule:
        """The rule when no gate matches. If it names only requesters, the deployment decides."""
        rule = self.policy.fallback or Rule()
        is_empty = all(person.is_among(self.requesters) for person in rule.approvers)
        return Rule() if rule.audience == "named" and is_empty and not rule.problem else rule
