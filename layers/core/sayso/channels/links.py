"""Signed links to the review page. Whoever holds one acts as its recipient, so none is logged."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from itsdangerous import BadData, URLSafeSerializer

from sayso.core.calls.state import CallState
from sayso.core.identity import Identity
from sayso.core.state import State
from sayso.deployment import Deployment
from sayso.errors import NotFound, SetupError
from sayso.steps.ports import DeliveryError

LIFETIME = timedelta(days=30)
_PURPOSE = "sayso.review.1"


@dataclass(frozen=True)
class Link:
    run_id: str
    incarnation: str
    call_id: str
    digest: str
    recipient: Identity
    place: str | None
    """Where it was handed out, if not in a message: a Slack channel's id."""

    until: datetime


def review_path(
    deployment: Deployment,
    run: State,
    call: CallState,
    recipient: Identity,
    place: str | None = None,
    lifetime: timedelta = LIFETIME,
) -> str:
    """A link to the call's current request, for one recipient."""
    assert call.request
    until = int((deployment.backend.clock.now() + lifetime).timestamp())
    subject = [run.origin.id, run.origin.incarnation, call.id, call.request.digest]
    fields = [*subject, recipient.provider, recipient.subject, place, until]
    return f"/review/{serializer(deployment, _PURPOSE).dumps(fields)}"


def review_url(deployment: Deployment, run: State, call: CallState, recipient: Identity) -> str:
    """The link for a message."""
    try:
        return public_url(deployment) + review_path(deployment, run, call, recipient)
    except SetupError as error:
        raise DeliveryError(error.message) from None


def public_url(deployment: Deployment) -> str:
    if not (url := deployment.settings.public_url):
        raise DeliveryError("SAYSO_PUBLIC_URL is not set, so there is no page to link to.")
    return url.rstrip("/")


def read_link(deployment: Deployment, token: str) -> Link:
    """What a token says, even if it has expired."""
    try:
        fields = serializer(deployment, _PURPOSE).loads(token)
    except BadData:
        raise NotFound("bad_link", "The link is incomplete or was not made here.") from None
    run_id, incarnation, call_id, digest, channel, who, place, until = fields
    recipient, expiry = Identity(provider=channel, subject=who), datetime.fromtimestamp(until, UTC)
    return Link(run_id, incarnation, call_id, digest, recipient, place, expiry)


def serializer(deployment: Deployment, purpose: str) -> URLSafeSerializer:
    """What is signed for one purpose is refused for any other."""
    key = deployment.backend.secret("SAYSO_LINK_KEY")
    if not key:
        raise SetupError("bad_setting", "SAYSO_LINK_KEY is not set, so no link can be signed.")
    signing = {"digest_method": hashlib.sha256, "key_derivation": "hmac"}
    return URLSafeSerializer(key, salt=purpose, signer_kwargs=signing)
