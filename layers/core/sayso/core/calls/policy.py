"""Who may decide a call, and when they have said enough."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import Literal

from sayso.core.values import Frozen

_ROLE = re.compile(r"arn:([^:]+):iam::(\d+):role/(?:.*/)?([^/]+)")
_SESSION = re.compile(r"arn:([^:]+):sts::(\d+):assumed-role/([^/]+)/.+")
_MAILBOX = re.compile(r'"?([^"<>]*)"?\s*<([^<>]+)>')
_IDENTITY_CENTER = "awsreservedsso_"


def aliases(identity: str) -> tuple[str, ...]:
    """What a name, address or ARN proves about its bearer, the most specific first.

    Whoever assumes a role picks the session's name, so a session proves only the role. Identity
    Center is the exception: it sets the name itself, to the user's.
    """
    identity = unicodedata.normalize("NFC", identity.strip().casefold())
    match = _SESSION.fullmatch(identity) or _ROLE.fullmatch(identity)
    if not match:
        return (identity,)
    role = "arn:{}:iam::{}:role/{}".format(*match.groups())
    names_a_person = match.re is _SESSION and match[3].startswith(_IDENTITY_CENTER)
    return (identity, role) if names_a_person else (role,)


def requester_aliases(identity: str) -> list[str]:
    """These only ever bar a vote, so both halves of `Ann Lee <ann@example.com>` count."""
    mailbox = _MAILBOX.fullmatch(identity.strip())
    parts = (identity, *(mailbox.groups() if mailbox else ()))
    return [alias for part in parts if part for alias in aliases(part)]


def bearer(identity: str) -> str:
    """The same for every identity that is known to be one person's.

    An Identity Center user has a session for each account and permission set, all named after
    the user, which is often their email address.
    """
    specific, *role = aliases(identity)
    return specific.rpartition("/")[2] if role else specific


def is_shared_role(identity: str) -> bool:
    match = _ROLE.fullmatch(identity.strip().casefold())
    return bool(match and match[3].startswith(_IDENTITY_CENTER))


class Actor(Frozen):
    """Whoever sent a decision, as far as the channel proves it."""

    channel: Literal["api", "email", "slack", "slack_webhook"]
    id: str


class Person(Frozen):
    """A named approver, who is one vote through however many channels."""

    name: str
    email: str | None = None
    slack: str | None = None
    principal: str | None = None

    def address(self, channel: str) -> str | None:
        return {"api": self.principal, "email": self.email, "slack": self.slack}.get(channel)

    @property
    def actor(self) -> Actor:
        """The person as they arrive through one of their channels."""
        for channel in ("api", "email", "slack"):
            if address := self.address(channel):
                return Actor(channel=channel, id=address)
        return Actor(channel="api", id=self.name)

    def is_among(self, identities: Collection[str]) -> bool:
        known_as = (self.name, self.email, self.slack, self.principal)
        return not set(map(bearer, identities)).isdisjoint(map(bearer, filter(None, known_as)))


def identify(actor: Actor, people: Collection[Person]) -> Person | None:
    for alias in aliases(actor.id):
        for person in people:
            address = person.address(actor.channel)
            if address and aliases(address)[0] == alias:
                return person
    return None


class Rule(Frozen):
    """One gate that matched. With no `approvers` it goes to the deployment's."""

    approvers: tuple[Person, ...] = ()
    quorum: int = 1
    escalate_after: timedelta | None = None
    escalate_to: tuple[Person, ...] = ()


class Terms(Frozen):
    """What the deployed agent says about one call, stored so that deciding it needs no agent."""

    gated: bool
    description: str = ""
    rules: tuple[Rule, ...] = ()
    fallback: tuple[Person, ...] = ()
    """Who is asked about a call that no gate matches, in place of the deployment's approvers."""

    expires: timedelta = timedelta(days=3)
    remind: timedelta | None = None
    has_preview: bool = False
    idempotent: bool = False
    is_question: bool = False

    @property
    def people(self) -> list[Person]:
        named = (person for rule in self.rules for person in rule.approvers + rule.escalate_to)
        return [*named, *self.fallback]


class Panel:
    """The people who count for a call, once it has waited for `waited`."""

    def __init__(self, terms: Terms, requesters: Collection[str], waited: timedelta) -> None:
        def seated(rule: Rule) -> tuple[Person, ...]:
            escalated = rule.escalate_after is not None and waited >= rule.escalate_after
            return rule.approvers + rule.escalate_to if escalated else rule.approvers

        named = [rule for rule in terms.rules if rule.approvers]
        # A call that policy may run must never be left with nobody who can settle it.
        if not all(person.is_among(requesters) for person in terms.fallback):
            named = [Rule(approvers=terms.fallback)]
        everyone = [person for rule in named or terms.rules for person in seated(rule)]
        barred = {person.name for person in everyone if person.is_among(requesters)}
        self._everyone = everyone
        self._quorums = [({p.name for p in seated(rule)} - barred, rule.quorum) for rule in named]
        self.people = list(dict.fromkeys(p for p in everyone if p.name not in barred))
        self.named_rules = named
        self.admits_deployment = not named

    def identify(self, actor: Actor) -> Person | None:
        """The approver behind an actor, even one who is barred as the requester."""
        return identify(actor, self._everyone)

    def voters(self, votes: Iterable[Actor]) -> list[str]:
        """Each whose vote counts. An edit can take a call to a gate where its author has none."""
        cast = [(self.identify(vote), vote) for vote in votes]
        counted = [pair for pair in cast if self.admits_deployment or pair[0] in self.people]
        return list(dict.fromkeys(person.name if person else vote.id for person, vote in counted))

    def progress(self, votes: Iterable[Actor]) -> tuple[int, int]:
        """Approvals given and needed, for the rule that is furthest from met."""
        if self.admits_deployment:
            return (1 if list(votes) else 0, 1)
        voters = set(self.voters(votes))
        counts = [(min(len(voters & names), quorum), quorum) for names, quorum in self._quorums]
        return max(counts, key=lambda count: (count[1] - count[0], count[1]))

    def is_met(self, votes: Iterable[Actor]) -> bool:
        given, needed = self.progress(votes)
        return given >= needed

    @property
    def can_be_met(self) -> bool:
        return all(len(names) >= quorum for names, quorum in self._quorums)
