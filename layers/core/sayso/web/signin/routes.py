"""The pages for signing in and out. With an issuer, no mailed link signs anyone in."""

import logging
import secrets
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple
from urllib.parse import urlsplit

from sayso.errors import NotFound, SaysoError
from sayso.http.app import Reply, Request
from sayso.web.pages import error_page, page, read_form, see_other
from sayso.web.signin import mailed
from sayso.web.signin.browser import SIGN_IN, Seal, check_form, return_address, with_cookies
from sayso.web.signin.people import is_address
from sayso.web.signin.sessions import end_session, start_session, viewer_of

_VISIT = Seal("sayso-visit", timedelta(days=1))

logger = logging.getLogger(__name__)


class _Visitor(NamedTuple):
    """Someone with no session yet. Their token keeps other sites from signing them in."""

    csrf: str


def sign_in(request: Request) -> Reply:
    has_issuer = request.deployment.settings.oidc_issuer is not None
    steps = _THROUGH_ISSUER if has_issuer else _BY_MAIL
    try:
        return steps.get((request.method, request.params.get("step")), _no_such_step)(request)
    except SaysoError as error:
        if not error.is_server_fault:
            return _page(request, "start", error.status, problem=error.message)
        logger.error("Signing in failed: %s", error.message)
        return error_page(error)


def sign_out(request: Request) -> Reply:
    """Another site's form comes without the cookie, and must not get it removed."""
    try:
        if not (viewer := viewer_of(request)):
            return see_other(SIGN_IN)
        check_form(viewer, read_form(request.body))
        return with_cookies(see_other(f"{SIGN_IN}?out=1"), end_session(request))
    except SaysoError as error:
        return error_page(error)


def _start(request: Request) -> Reply:
    return see_other(_back(request)) if viewer_of(request) else _page(request, "start")


def _ask_for_link(request: Request) -> Reply:
    form = read_form(request.body)
    check_form(_visitor(request), form)
    address = form.get("email", "").strip()
    if not is_address(address):
        problem = "Enter one email address, such as ann@example.com."
        return _page(request, "start", 400, problem=problem, address=address)
    mailed.ask_for_link(request.deployment, address, _back(request))
    return _page(request, "sent", address=address)


def _show_link(request: Request) -> Reply:
    link = mailed.look_at_link(request.deployment, request.query.get("token", ""))
    return _page(request, "confirm", address=link.address)


def _use_link(request: Request) -> Reply:
    check_form(_visitor(request), read_form(request.body))
    link = mailed.use_link(request.deployment, request.query.get("token", ""))
    session = start_session(request.deployment, link.address)
    return with_cookies(see_other(return_address(link.back)), session)


def _leave(request: Request) -> Reply:
    from sayso.web.signin.oidc import leave  # Only these two need HTTP and cryptography.

    return leave(request)


def _come_back(request: Request) -> Reply:
    from sayso.web.signin.oidc import come_back

    return come_back(request)


def _no_such_step(_: Request) -> Reply:
    raise NotFound("no_such_route", "That is not how people sign in here.")


def _page(
    request: Request, name: str, status: int = 200, *, problem: str = "", address: str = ""
) -> Reply:
    visitor, issuer = _visitor(request), request.deployment.settings.oidc_issuer
    reply = page(
        f"signin/{name}.html",
        status,
        csrf=visitor.csrf,
        back=_back(request),
        issuer=issuer and (urlsplit(issuer).hostname or issuer),
        has_signed_out="out" in request.query,
        problem=problem,
        address=address,
    )
    return with_cookies(reply, _VISIT.cookie(request.deployment, visitor.csrf))


def _visitor(request: Request) -> _Visitor:
    return _Visitor(_VISIT.read(request) or secrets.token_urlsafe())


def _back(request: Request) -> str:
    return return_address(request.query.get("next"))


_Steps = dict[tuple[str, str | None], Callable[[Request], Reply]]
_BY_MAIL: _Steps = {
    ("GET", None): _start,
    ("POST", None): _ask_for_link,
    ("GET", "link"): _show_link,
    ("POST", "link"): _use_link,
}
_THROUGH_ISSUER: _Steps = {
    ("GET", None): _start,
    ("GET", "issuer"): _leave,
    ("GET", "callback"): _come_back,
}
