"""Who someone is: a provider that vouches for them, and the subject that it knows them as."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from sayso.core.values import Frozen

API = "api"
"""The provider of IAM callers. Each channel names its own."""

APP = "app"
"""The provider of an app's own users, whose decisions the app relays."""

INBOX = "inbox"
"""The place of someone who has signed in."""

_ROLE = re.compile(r"arn:([^:]+):iam::(\d+):role/(?:.*/)?([^/]+)")
_SESSION = re.compile(r"arn:([^:]+):sts::(\d+):assumed-role/([^/]+)/.+")
_MAILBOX = re.compile(r'"?([^"<>]*)(?:"\s*)?<([^<>]+)>')
_IDENTITY_CENTER = "awsreservedsso_"


class Identity(Frozen):
    provider: str
    subject: str

    def is_same(self, other: "Identity") -> bool:
        return (self.provider, self.subject) == (other.provider, other.subject)


class Voter(Identity):
    """The sender of a decision, with all that their channel knows of them."""

    is_listed: bool = False
    """Whether they are one of the deployment's own approvers."""

    place: str | None = None
    """Where they acted: in the inbox, or in a Slack channel, on which being listed can depend."""

    relayed_by: str | None = None
    """The IAM caller that spoke for them."""

    @property
    def channel(self) -> str:
        """How their decision came."""
        return INBOX if self.place == INBOX else self.provider


class Person(Frozen):
    """A named approver, who has one vote through however many identities."""

    name: str
    identities: tuple[Identity, ...]

    def subject(self, provider: str) -> str | None:
        return next((each.subject for each in self.identities if each.provider == provider), None)

    def is_among(self, subjects: Collection[str]) -> bool:
        known_as = (self.name, *(identity.subject for identity in self.identities))
        return not set(map(owner, subjects)).isdisjoint(map(owner, known_as))


def identify(identity: Identity, people: Collection[Person]) -> Person | None:
    """Someone who is named both in person and through their role is taken as the former."""
    for alias in aliases(identity.subject):
        for person in people:
            subject = person.subject(identity.provider)
            if subject and aliases(subject)[0] == alias:
                return person
    return None


def aliases(subject: str) -> tuple[str, ...]:
    """What a name, address or ARN proves about its holder, the most specific first.

    Whoever assumes a role picks the session's name, so a session proves only the role. Identity
    Center is the exception: it sets the name itself, to the user's.
    """
    subject = unicodedata.normalize("NFC", subject.strip().casefold())
    match = _SESSION.fullmatch(subject) or _ROLE.fullmatch(subject)
    if not match:
        return (subject,)
    role = "arn:{}:iam::{}:role/{}".format(*match.groups())
    names_a_person = match.re is _SESSION and match[3].startswith(_IDENTITY_CENTER)
    return (subject, role) if names_a_person else (role,)


def owner(subject: str) -> str:
    """The same for all subjects that are known to be one person's.

    An Identity Center user has a session for each account and permission set. All are named after
    the user, and that name is often their email address.
    """
    specific, *role = aliases(subject)
    return specific.rpartition("/")[2] if role else specific


def requester_names(subject: str) -> list[str]:
    """The names that a requester cannot vote under: for `Ann Lee <ann@example.com>`, both."""
    mailbox = _MAILBOX.fullmatch(subject.strip())
    return [aliases(part)[0] for part in (subject, *(mailbox.groups() if mailbox else ())) if part]


def is_shared_role(subject: str) -> bool:
    """Whether this is an Identity Center role, which many people hold under their own names."""
    match = _ROLE.fullmatch(subject.strip().casefold())
    return bool(match and match[3].startswith(_IDENTITY_CENTER))


def names_of(people: Iterable[Person]) -> list[str]:
    return list(dict.fromkeys(person.name for person in people))
