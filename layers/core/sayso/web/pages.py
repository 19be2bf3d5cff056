"""HTML replies, which load nothing from other sites and do not tell them their address.

Only the inbox's pages run a script, which keeps them current.
"""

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
    assets, policy = _assets(is_inbox=template.startswith("inbox/"))
    body = templates("sayso.web").get_template(template).render(context, **assets)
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
def _assets(*, is_inbox: bool) -> tuple[dict[str, Markup], str]:
    """A page's style and script, and the policy that allows them and nothing else."""
    root = files("sayso.web") / "templates"
    style = (root / "style.css").read_text("utf-8")
    script, may_run = "", ""
    if is_inbox:
        style += (root / "inbox/style.css").read_text("utf-8")
        script = (root / "inbox/script.js").read_text("utf-8")
        may_run = f"script-src {_hash_of(script)}; connect-src 'self'; "
    return {"style": Markup(style), "script": Markup(script)}, (
        f"default-src 'none'; style-src {_hash_of(style)}; {may_run}form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    )


def _hash_of(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
