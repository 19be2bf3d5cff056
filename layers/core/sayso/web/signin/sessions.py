"""Sessions. The cookie names an object in the store, so that signing out ends every copy of it."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from sayso.channels.email.identity import EMAIL
from sayso.channels.provider import is_among
from sayso.core.identity import INBOX, Voter
from sayso.core.values import Frozen
from sayso.deployment import Deployment
from sayso.http.app import Request
from sayso.http.cookies import Cookie
from sayso.storage import keys
from sayso.storage.blobs import put_once
from sayso.web.signin.browser import Seal
from sayso.web.signin.people import as_listed

_COOKIE = Seal("sayso-session", timedelta(hours=12))


@dataclass(frozen=True)
class Viewer:
    name: str
    voters: tuple[Voter, ...]
    is_operator: bool
    csrf: str
    """For the field `csrf` of each form."""


class _Session(Frozen):
    """It holds no rights. Those are judged by today's settings, on every request."""

    address: str
    issuer: str | None
    csrf: str


def viewer_of(request: Request) -> Viewer | None:
    settings, store = request.deployment.settings, request.deployment.backend.store
    secret = _COOKIE.read(request)
    stored = store.get(keys.session(secret)) if secret else None
    session = _Session.model_validate_json(stored.body) if stored else None
    if session is None or session.issuer != settings.oidc_issuer:
        return None
    address = as_listed(settings, session.address)
    is_operator = is_among(address, settings.operator_emails)
    return Viewer(address, (EMAIL.voter(settings, address, INBOX),), is_operator, session.csrf)


def start_session(deployment: Deployment, address: str) -> Cookie:
    """For someone who has just proved that an address is theirs."""
    secret, csrf = secrets.token_urlsafe(), secrets.token_urlsafe()
    session = _Session(address=address, issuer=deployment.settings.oidc_issuer, csrf=csrf)
    put_once(deployment.backend.store, keys.session(secret), session.model_dump_json().encode())
    return _COOKIE.cookie(deployment, secret)


def end_session(request: Request) -> Cookie:
    if secret := _COOKIE.read(request):
        request.deployment.backend.store.delete(keys.session(secret))
    return _COOKIE.removal(request.deployment)
