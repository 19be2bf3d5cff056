"""Where Sayso runs: what AWS and a laptop each provide, and all of it put together."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Literal, NamedTuple, Protocol

from sayso.deployment.settings import Settings
from sayso.steps.engine import Engine
from sayso.steps.ports import Worker
from sayso.storage.ports import Bus, Clock, InParallel, SignedUrl, Store, Versions, one_by_one

SecretName = Literal[
    "OPENAI_API_KEY",
    "SLACK_BOT_TOKEN",
    "SLACK_SIGNING_SECRET",
    "SLACK_WEBHOOK_URL",
    "SAYSO_LINK_KEY",
    "OIDC_CLIENT_SECRET",
]


class Mail(NamedTuple):
    to: str
    subject: str
    text: str
    html: str


class Mailer(Protocol):
    def send(self, mail: Mail) -> None:
        """Hand over one mail, or raise `DeliveryError`."""


@dataclass(frozen=True)
class Backend:
    store: Store
    bus: Bus
    clock: Clock
    pace: timedelta
    secret: Callable[[SecretName], str | None]
    mailer: Callable[[], Mailer]
    _: KW_ONLY
    worker: Worker | None = None
    auto_worker: Worker | None = None
    """One that refuses all but `auto` calls, so that `advance` can be trusted with it."""

    announces_early: bool = False
    versions: Versions | None = None
    signed_url: SignedUrl | None = None
    in_parallel: InParallel = one_by_one
    mails_per_second: int | None = None
    """Over all runs, if the mailer cannot take more."""


@dataclass(frozen=True)
class Deployment:
    settings: Settings
    backend: Backend
    engine: Engine
