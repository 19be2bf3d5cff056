"""What passes through a browser: signed cookies, tokens against forged forms, return addresses."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from secrets import compare_digest
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlencode

from itsdangerous import BadData

from sayso.channels.links import serializer
from sayso.deployment import Deployment
from sayso.errors import Forbidden
from sayso.http.app import Reply, Request
from sayso.http.cookies import Cookie
from sayso.web.pages import see_other

HOME, SIGN_IN = "/inbox", "/inbox/signin"
CALLBACK = f"{SIGN_IN}/callback"

_INBOX_PAGE = re.compile(r"/inbox(?!/sign)(/[\w:%~-][\w.:%~-]*)*/?(\?[!-~]*)?", re.ASCII)
_LONGEST_RETURN = 1000


class Seal(NamedTuple):
    """Signs values for one purpose and a limited time. It does not hide them."""

    purpose: str
    lifetime: timedelta

    def dumps(self, deployment: Deployment, value: object) -> str:
        until = deployment.backend.clock.now() + self.lifetime
        return serializer(deployment, self.purpose).dumps([value, int(until.timestamp())])

    def loads(self, deployment: Deployment, token: str) -> Any:
        """None if the token has expired, or was not made here for this purpose."""
        try:
            value, until = serializer(deployment, self.purpose).loads(token)
        except BadData:
            return None
        return value if deployment.backend.clock.now().timestamp() < until else None

    def cookie(self, deployment: Deployment, value: object) -> Cookie:
        return self._cookie(deployment, self.dumps(deployment, value), self.lifetime)

    def removal(self, deployment: Deployment) -> Cookie:
        return self._cookie(deployment, "", timedelta(0))

    def read(self, request: Request) -> Any:
        token = request.cookies.get(self.removal(request.deployment).name)
        return self.loads(request.deployment, token) if token else None

    def _cookie(self, deployment: Deployment, value: str, lifetime: timedelta) -> Cookie:
        is_https = not (deployment.settings.public_url or "").startswith("http://")
        # A browser lets no other host, not even a sibling, set a cookie with this prefix.
        name = f"__Host-{self.purpose}" if is_https else self.purpose
        return Cookie(name, value, lifetime, needs_https=is_https)


class _HasToken(Protocol):
    @property
    def csrf(self) -> str: ...


def check_form(viewer: _HasToken, form: Mapping[str, str]) -> None:
    """Refuse a form that did not come from a page that was served to this browser."""
    if not compare_digest(form.get("csrf", "").encode(errors="replace"), viewer.csrf.encode()):
        problem = "This form is out of date, so nothing was done. Reload its page and try again."
        raise Forbidden("bad_form", problem)


def with_cookies(reply: Reply, *cookies: Cookie) -> Reply:
    return replace(reply, cookies=cookies)


def return_address(wanted: str | None) -> str:
    """A page of the inbox. Anything else could lead to another site, and becomes its first page."""
    if wanted and len(wanted) <= _LONGEST_RETURN and _INBOX_PAGE.fullmatch(wanted):
        return wanted
    return HOME


def to_sign_in(back: str = HOME) -> Reply:
    """Send a visitor to sign in, and then `back` to a path of the inbox, with its query."""
    return see_other(SIGN_IN if back == HOME else f"{SIGN_IN}?{urlencode({'next': back})}")
