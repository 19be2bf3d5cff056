"""Signing in through an OpenID Connect issuer: the way there, and the way back."""

from datetime import timedelta

from sayso.channels.provider import is_among
from sayso.deployment.settings import Settings
from sayso.errors import Forbidden
from sayso.http.app import Reply, Request
from sayso.web.pages import see_other
from sayso.web.signin.browser import CALLBACK, Seal, return_address, with_cookies
from sayso.web.signin.issuer import Attempt, Claims, Issuer, refusal
from sayso.web.signin.people import is_address, is_known, is_named_by_a_gate
from sayso.web.signin.sessions import start_session

_ATTEMPT = Seal("sayso-attempt", timedelta(minutes=15))


def leave(request: Request) -> Reply:
    deployment = request.deployment
    origin = deployment.settings.public_url or f"https://{request.domain}"
    attempt = Attempt.new(origin.rstrip("/") + CALLBACK, return_address(request.query.get("next")))
    reply = see_other(Issuer.of(deployment).authorization_url(attempt))
    return with_cookies(reply, _ATTEMPT.cookie(deployment, attempt))


def come_back(request: Request) -> Reply:
    deployment, query, fields = request.deployment, request.query, _ATTEMPT.read(request)
    attempt = Attempt(*fields) if fields else None
    if attempt is None or query.get("state") != attempt.state:
        raise Forbidden("bad_state", "That sign-in took too long, or began in another browser.")
    if "code" not in query:
        raise refusal(query.get("error") or "no code")
    claims = Issuer.of(deployment).claims(attempt, query["code"])
    address = _verified_address(deployment.settings, claims)
    if not (is_known(deployment, address) or is_named_by_a_gate(deployment, address)):
        raise Forbidden("not_an_approver", f"{address} is not an approver or an operator here.")
    session = start_session(deployment, address)
    return with_cookies(see_other(attempt.back), session, _ATTEMPT.removal(deployment))


def _verified_address(settings: Settings, claims: Claims) -> str:
    """At many issuers, people can type any address into their own profile."""
    address = claims.get("email")
    if not (isinstance(address, str) and is_address(address)):
        raise Forbidden("no_address", "The issuer gave no plain email address for you.")
    # Entra says it with `xms_edov`, and Cognito with a string.
    verdict = claims.get("email_verified", claims.get("xms_edov"))
    is_trusted = is_among(address.rpartition("@")[2], settings.oidc_trusted_domains)
    if not (is_trusted if verdict is None else str(verdict).lower() in ("true", "1")):
        raise Forbidden("unverified_address", f"The issuer has not verified {address}.")
    return address
