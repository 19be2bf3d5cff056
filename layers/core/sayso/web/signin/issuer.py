"""Talking to an OpenID Connect issuer, as the client in its authorization code flow."""

import hashlib
import secrets
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from urllib.parse import quote, urlsplit

import httpx2
from cachetools.func import ttl_cache
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from pydantic import ConfigDict, ValidationError

from sayso.core.text import shorten
from sayso.core.values import Frozen
from sayso.deployment import Deployment
from sayso.errors import Forbidden, SetupError, Unavailable

Claims = dict[str, Any]

_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_SECONDS_TO_ANSWER = 5  # A sign-in makes up to four requests, and Lambda allows it 29 seconds.
_SECONDS_OF_SKEW = 60
_SECONDS_KEPT = 300


class Attempt(NamedTuple):
    """One trip to the issuer. It is kept in a cookie, so only the browser that left can finish."""

    state: str
    nonce: str
    verifier: str
    redirect_uri: str
    back: str

    @classmethod
    def new(cls, redirect_uri: str, back: str) -> Self:
        state, nonce, verifier = (secrets.token_urlsafe(32) for _ in range(3))
        return cls(state, nonce, verifier, redirect_uri, back)


class _Metadata(Frozen):
    model_config = ConfigDict(extra="ignore")

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)


@dataclass(frozen=True)
class Issuer:
    deployment: Deployment
    client_id: str
    metadata: _Metadata

    @classmethod
    def of(cls, deployment: Deployment) -> Self:
        url, client_id = deployment.settings.oidc_issuer, deployment.settings.oidc_client_id
        if not (url and client_id):
            raise SetupError("bad_setting", "Set both SAYSO_OIDC_ISSUER and SAYSO_OIDC_CLIENT_ID.")
        return cls(deployment, client_id, _discover(url))

    def authorization_url(self, attempt: Attempt) -> str:
        challenge = urlsafe_b64encode(hashlib.sha256(attempt.verifier.encode()).digest())
        query = {
            "response_type": "code",
            "scope": "openid email",
            "client_id": self.client_id,
            "redirect_uri": attempt.redirect_uri,
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        endpoint = httpx2.URL(_secure(self.metadata.authorization_endpoint))
        return str(endpoint.copy_merge_params(query))

    def claims(self, attempt: Attempt, code: str) -> Claims:
        """What the issuer says of the person who came back with this code."""
        tokens = self._redeem(attempt, code)
        if "id_token" not in tokens:
            raise refusal(tokens.get("error") or "no ID token")
        claims = self._verified(str(tokens["id_token"]), attempt.nonce)
        endpoint = self.metadata.userinfo_endpoint
        if not endpoint or ("email" in claims and {"email_verified", "xms_edov"} & claims.keys()):
            return claims
        # An issuer may keep the address, or whether it is verified, out of the ID token.
        more = _ask(
            "GET", endpoint, headers={"Authorization": f"Bearer {tokens.get('access_token')}"}
        )
        is_theirs = more.get("sub") == claims["sub"]
        return claims | more if is_theirs and "email" in more else claims

    def check(self, redirect_uri: str) -> None:
        """An issuer judges the client before the code, so a made-up code tries the secret."""
        self._keys()
        error = self._redeem(Attempt.new(redirect_uri, ""), "checkup").get("error")
        if error in ("invalid_client", "unauthorized_client"):
            problem = "The issuer refuses SAYSO_OIDC_CLIENT_ID with this OIDC_CLIENT_SECRET."
            raise SetupError("bad_setting", problem)

    def _redeem(self, attempt: Attempt, code: str) -> Claims:
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": attempt.redirect_uri,
            "code_verifier": attempt.verifier,
            "client_id": self.client_id,
        }
        secret, auth = self.deployment.backend.secret("OIDC_CLIENT_SECRET"), None
        if secret and "client_secret_post" in self.metadata.token_endpoint_auth_methods_supported:
            form["client_secret"] = secret
        elif secret:
            auth = (quote(self.client_id, safe=""), quote(secret, safe=""))
        return _ask("POST", self.metadata.token_endpoint, data=form, auth=auth)

    def _verified(self, id_token: str, nonce: str) -> Claims:
        expected = jwt.JWTClaimsRegistry(
            now=int(self.deployment.backend.clock.now().timestamp()),
            leeway=_SECONDS_OF_SKEW,
            iss={"essential": True, "value": self.metadata.issuer},
            aud={"essential": True, "value": self.client_id},
            azp={"value": self.client_id},
            nonce={"essential": True, "value": nonce},
            sub={"essential": True},
            exp={"essential": True},
        )
        # Some issuers add headers of their own, which JOSE says to ignore.
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        try:
            claims = jwt.decode(id_token, self._keys(), registry=registry).claims
            expected.validate(claims)
        except (JoseError, ValueError) as error:
            raise Forbidden("bad_id_token", f"The issuer's token is not valid: {error}") from None
        return claims

    def _keys(self) -> KeySet:
        """Fetched for each sign-in, so that a new key works and a withdrawn one fails at once."""
        published = _ask("GET", self.metadata.jwks_uri)
        try:
            return KeySet.import_key_set({"keys": published.get("keys", [])})
        except (JoseError, ValueError):
            problem = f"{self.metadata.jwks_uri} holds no keys that can be used."
            raise Unavailable("issuer_unavailable", problem) from None


def refusal(error: object) -> Forbidden:
    return Forbidden(
        "issuer_refused", f"The issuer did not sign you in: {shorten(str(error), 60)}."
    )


@ttl_cache(ttl=_SECONDS_KEPT)
def _discover(issuer: str) -> _Metadata:
    url = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
    try:
        metadata = _Metadata.model_validate(_ask("GET", url))
    except ValidationError:
        problem = f"{url} does not describe an issuer. Check SAYSO_OIDC_ISSUER."
        raise SetupError("bad_setting", problem) from None
    if metadata.issuer.rstrip("/") != issuer.rstrip("/"):
        problem = f"The issuer calls itself {metadata.issuer}, and SAYSO_OIDC_ISSUER must match."
        raise SetupError("bad_setting", problem)
    return metadata


def _ask(method: str, url: str, **options: Any) -> Claims:
    """A refusal is returned like any answer, since its JSON says why."""
    try:
        reply = httpx2.request(method, _secure(url), timeout=_SECONDS_TO_ANSWER, **options)
        answer = None if reply.is_server_error else reply.json()
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError):
        answer = None
    if not isinstance(answer, dict):
        raise Unavailable("issuer_unavailable", f"The issuer gave no usable answer at {url}.")
    return answer


def _secure(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise SetupError("bad_setting", f"The issuer's address {url} must begin with https://.")
    return url
