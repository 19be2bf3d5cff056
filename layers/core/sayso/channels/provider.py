"""What a channel says about the identities that it vouches for."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from sayso.core.identity import Voter
from sayso.deployment.settings import Settings


class Provider(NamedTuple):
    name: str
    route: str
    """How a decision came, as in "approved by email"."""

    is_listed: Callable[[Settings, Voter], bool]
    """Whether the settings now list someone as one of the deployment's approvers."""

    label: str = "{}"
    """How to name someone whom no gate names."""

    def voter(self, settings: Settings, subject: str, place: str | None = None) -> Voter:
        voter = Voter(provider=self.name, subject=subject, place=place)
        return voter.model_copy(update={"is_listed": self.is_listed(settings, voter)})


def is_among(subject: str, listed: Iterable[str]) -> bool:
    return subject.casefold() in map(str.casefold, listed)
