"""HTML replies, which load nothing, run nothing and tell no other site their address."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from urllib.parse import parse_qsl

from markupsafe import Markup

from sayso.channels.rendering import templates
from sayso.errors import SaysoError
from sayso.http.app import Reply

HTML = "text/html; charset=utf-8"

_TITLES = {
    "bad_link": "This link is not valid",
    "no_such_run": "This request no longer exists",
    "not_an_approver": "You cannot decide this request",
    "own_request": "You cannot decide this request",
}


def page(template: str, status: int = 200, **context: object) -> Reply:
    style, policy = _style()
    body = templates("sayso.web").get_template(template).render(context, style=style)
    headers = {
        "Content-Security-Policy": policy,
        "Referrer-Policy": "no-referrer",
        "X-Robots-Tag": "noindex",
    }
    return Reply(status, body, HTML, headers)


def notice(status: int, title: str, text: str, *, offers_new_link: bool = False) -> Reply:
    return page("notice.html", status, title=title, text=text, offers_new_link=offers_new_link)


def error_page(error: SaysoError) -> Reply:
    return notice(error.status, _TITLES.get(error.code, "This page cannot be shown"), error.message)


def see_other(location: str) -> Reply:
    """After a form, so that reloading the page does not send it again."""
    return Reply(303, "", HTML, {"Location": location, "Referrer-Policy": "no-referrer"})


def read_form(body: bytes) -> dict[str, str]:
    """A browser sends every line end as CRLF, whatever the page held."""
    fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    return {name: value.replace("\r\n", "\n") for name, value in fields}


@cache
def _style() -> tuple[Markup, str]:
    """The style sheet, and the policy that allows it and nothing else."""
    style = (files("sayso.web") / "templates/style.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return Markup(style), (
        f"default-src 'none'; style-src 'sha256-{digest}'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    )
