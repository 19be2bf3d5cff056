"""Gates: when a tool needs approval, and whose."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from typing import Final

from sayso.core.calls.policy import Choice
from sayso.core.identity import API, Identity, Person, aliases
from sayso.errors import SetupError
from sayso.tools.python import Function

_EMAIL = re.compile(r"[^@\s,;<>]+@[^@\s,;<>]+")
_SLACK_ID = re.compile(r"[A-Za-z0-9_]+")


class Requester(Enum):
    REQUESTER = "REQUESTER"


REQUESTER: Final = Requester.REQUESTER
"""As a gate's `approvers`: the run's own requester confirms, through the app."""


@dataclass(frozen=True)
class Approver:
    """One person, who has one vote whichever of these they decide through."""

    name: str
    _: KW_ONLY
    email: str | None = None
    slack: str | None = None
    principal: str | None = None

    def __post_init__(self) -> None:
        for field, value in vars(self).items():
            is_left_out = value is None and field != "name"
            if not (is_left_out or (isinstance(value, str) and value.strip())):
                self._refuse(f"{field} must be text, and not empty.")
        principal, email, slack = ((s or "").strip() for s in self._subjects.values())
        if not (email or slack or principal):
            self._refuse("give an email, a Slack user id or a principal.")
        if email and not _EMAIL.fullmatch(email):
            self._refuse(f"{email!r} is not one email address.")
        if slack and not _SLACK_ID.fullmatch(slack):
            self._refuse(f"{slack!r} is not a Slack member id, such as U012AB3CD.")
        if ":sts::" in principal and len(aliases(principal)) == 1:
            self._refuse(
                "whoever starts a session picks its name. "
                "Give an IAM user, an Identity Center session, or the role itself."
            )

    @property
    def person(self) -> Person:
        known = [Identity(provider=p, subject=s.strip()) for p, s in self._subjects.items() if s]
        return Person(name=self.name.strip(), identities=tuple(known))

    @property
    def _subjects(self) -> dict[str, str | None]:
        return {API: self.principal, "email": self.email, "slack": self.slack}

    def _refuse(self, problem: str) -> None:
        raise SetupError("bad_gate", f"Approver {self.name}: {problem}")


@dataclass(frozen=True)
class Limit:
    """A rolling total over all runs, such as $1,000 a day for each vendor."""

    amount: int | float | Decimal
    per: timedelta
    of: Function | None = None
    """What one call adds. Without it, 1."""

    by: Function | None = None
    """Which total the call adds to. Without it, the tool has one total."""


@dataclass(frozen=True)
class Standing:
    """Lets approvers say "yes, and for the next hour"."""

    up_to: timedelta
    by: Function | None = None
    """It covers only later calls for which this gives the same value."""

    times: int = 10


@dataclass(frozen=True)
class Gate:
    tool: object
    """A function, a plugin instance for all its public methods, an `Agent`, or any other tool."""

    when: Function | None = None
    _: KW_ONLY
    over: Limit | None = None
    deny: str | None = None
    approvers: Sequence[Approver] | Callable[..., Sequence[Approver]] | Requester | None = None
    quorum: int = 1
    allow: Collection[Choice] | None = None
    edit_alone: bool = False
    standing: Standing | None = None
    expires: timedelta = timedelta(days=3)
    remind: timedelta | None = None
    escalate_after: timedelta | None = None
    escalate_to: Sequence[Approver] | None = None
    preview: Function | None = None
    timeout: timedelta | None = None
    idempotent: bool = False
    independent: bool = False

    @property
    def people(self) -> list[Person]:
        """Those whom it names in so many words."""
        named = self.approvers if isinstance(self.approvers, Sequence) else ()
        return [approver.person for approver in (*named, *(self.escalate_to or ()))]
