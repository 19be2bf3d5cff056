"""Signing in by a mailed link.

The form only publishes a notice, which takes as long for one address as for another. The `notify`
function, which knows the stack's URL and may send mail, then decides whether to send a link.
"""

import logging
import secrets
from datetime import datetime, timedelta
from typing import NamedTuple
from urllib.parse import urlencode

from sayso.channels.email.rate import send_within_rate
from sayso.channels.links import public_url
from sayso.channels.rendering import templates
from sayso.core.notices import SIGN_IN as SIGN_IN_NOTICE
from sayso.core.notices import LinkRequest, Notice
from sayso.core.values import Frozen
from sayso.deployment import Backend, Deployment, Mail
from sayso.errors import NotFound
from sayso.steps.ports import DeliveryError, NotYet
from sayso.storage import keys
from sayso.storage.ports import Store
from sayso.web.signin.browser import SIGN_IN, Seal
from sayso.web.signin.people import as_listed, is_known, is_named_by_a_gate

_LINK = Seal("sayso-link", timedelta(hours=1))
_QUICK_LINKS, _QUICK_GAP = 3, timedelta(minutes=1)
_REMEMBERED = timedelta(days=1)
_MOST_TRIES = 20

logger = logging.getLogger(__name__)


class Link(NamedTuple):
    address: str
    nonce: str
    back: str


class _Unused(Frozen):
    """The links that one address was sent since it last signed in. Only these work."""

    sent: dict[str, datetime]
    """By nonce."""

    def allows_another(self, now: datetime) -> bool:
        """No gap outlasts a link, so a stranger who keeps asking cannot lock anyone out."""
        gap = _QUICK_GAP if len(self.sent) < _QUICK_LINKS else _LINK.lifetime
        return all(now - time >= gap for time in self.sent.values())


def ask_for_link(deployment: Deployment, address: str, back: str) -> None:
    is_named = is_named_by_a_gate(deployment, address)  # `notify` has no agents to look at.
    wanted = LinkRequest(address=address, back=back, is_named=is_named)
    deployment.backend.bus.publish([Notice(type=SIGN_IN_NOTICE, link=wanted)])


def send_link(deployment: Deployment, wanted: LinkRequest) -> None:
    """Nothing is stored or sent for a stranger's address."""
    store, now = deployment.backend.store, deployment.backend.clock.now()
    link = Link(
        as_listed(deployment.settings, wanted.address), secrets.token_urlsafe(), wanted.back
    )
    before, version = _load(store, link.address, now)
    if not (before.allows_another(now) and (wanted.is_named or is_known(deployment, link.address))):
        return
    after = _Unused(sent=before.sent | {link.nonce: now})
    if not (version := _save(store, link.address, after, version)):
        return
    try:
        _deliver(deployment.backend, _compose(deployment, link))
    except DeliveryError as error:
        _save(store, link.address, before, version)
        logger.error("A sign-in link was not sent: %s", error.message)


def look_at_link(deployment: Deployment, token: str) -> Link:
    """This uses nothing up, since mail scanners open every link."""
    return _find(deployment, token)[0]


def use_link(deployment: Deployment, token: str) -> Link:
    """Ends all of the address's links. Of two uses at once, only one gets to write."""
    link, version = _find(deployment, token)
    if not _save(deployment.backend.store, link.address, _Unused(sent={}), version):
        raise _spent()
    return link


def _find(deployment: Deployment, token: str) -> tuple[Link, str | None]:
    if fields := _LINK.loads(deployment, token):
        link, backend = Link(*fields), deployment.backend
        unused, version = _load(backend.store, link.address, backend.clock.now())
        if link.nonce in unused.sent:
            return link, version
    raise _spent()


def _spent() -> NotFound:
    return NotFound("spent_link", "That link has been used, has expired or is incomplete.")


def _load(store: Store, address: str, now: datetime) -> tuple[_Unused, str | None]:
    if not (stored := store.get(keys.sign_in_links(address))):
        return _Unused(sent={}), None
    sent = _Unused.model_validate_json(stored.body).sent
    recent = {nonce: time for nonce, time in sent.items() if now - time < _REMEMBERED}
    return _Unused(sent=recent), stored.version


def _save(store: Store, address: str, unused: _Unused, version: str | None) -> str | None:
    return store.put(keys.sign_in_links(address), unused.model_dump_json().encode(), version)


def _compose(deployment: Deployment, link: Link) -> Mail:
    query = urlencode({"token": _LINK.dumps(deployment, link)})
    url = f"{public_url(deployment)}{SIGN_IN}/link?{query}"
    text, html = (
        templates("sayso.web").get_template(f"signin/mail.{kind}").render(url=url)
        for kind in ("txt", "html")
    )
    return Mail(link.address, "Sign in to Sayso", text, html)


def _deliver(backend: Backend, mail: Mail) -> None:
    for _ in range(_MOST_TRIES):
        try:
            return send_within_rate(backend, mail)
        except NotYet as busy:
            backend.clock.sleep(busy.wait)
    raise DeliveryError("Other mail is using all of the mailer's rate.")
