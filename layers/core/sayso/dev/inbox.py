"""The inbox on the developer's own machine.

Nobody signs in. The developer is an operator, who can also start runs, send messages, read the
outbox and act as any approver.
"""

import email
import email.policy
import heapq
import re
import secrets
from dataclasses import replace
from datetime import timedelta
from email.message import EmailMessage
from functools import partial
from pathlib import Path

from sayso.channels.audience import provider
from sayso.core.identity import API, APP, INBOX
from sayso.core.values import fingerprint
from sayso.dev.gateway import LOCAL_PRINCIPAL
from sayso.dev.stack import LocalStack
from sayso.errors import BadRequest, NotFound, SaysoError
from sayso.http.app import App, Reply, Request, validated
from sayso.http.cookies import Cookie
from sayso.http.routes import Routes
from sayso.schema import SendMessage, StartRun, new_run_id
from sayso.steps import manage
from sayso.steps.start import start
from sayso.web.inbox import routes, runs
from sayso.web.inbox.visit import Local, Visit
from sayso.web.pages import HTML, read_form, see_other
from sayso.web.signin import Viewer

# Not the local principal, which could not approve the outside calls that it proposed.
_DEVELOPER = f"{API}:developer"
_ACTING_AS = "sayso_acting_as"
_MAILS_PER_PAGE = 50
_MAIL_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


def local_inbox(stack: LocalStack) -> App:
    """It checks no form's origin, because the server has refused every other site."""
    own = Routes()
    for path in ("/", "/inbox", "/inbox/", "/inbox/{proxy+}"):
        own.public(["GET", "HEAD", "POST"], path, "The inbox")(partial(_answer, stack))
    return App(stack.handlers.deployment, own)


def _answer(stack: LocalStack, request: Request) -> Reply:
    identity = request.cookies.get(_ACTING_AS) or _DEVELOPER
    channel, _, subject = identity.partition(":")
    # A REQUESTER gate is confirmed in the app, here as on a stack.
    voters = () if channel == APP else (provider(channel).voter(stack.settings, subject, INBOX),)
    agents, error = list(stack.engine.agents()), stack.agents_error()
    local = Local(
        agents=agents,
        scripted=list(filter(stack.is_scripted, agents)),
        agents_error=error.message if error else None,
        is_acting=identity != _DEVELOPER,
        nonce=new_run_id(stack.engine.clock.now(), secrets.token_hex(3)),
    )
    viewer = Viewer(name=subject, voters=voters, is_operator=True, csrf="")
    return routes.answer(Visit(request, viewer, read_form(request.body), local), _route)


def _route(visit: Visit, path: list[str]) -> Reply:
    match visit.request.method == "POST", path:
        case False, ["mail"]:
            return _outbox_page(visit)
        case False, ["mail", name]:
            return _mail_page(visit, name)
        case False, ["as"]:
            return _act_as_page(visit)
        case True, ["as"]:
            return _act_as(visit)
        case True, ["runs"]:
            return _start(visit)
        case True, ["runs", run_id]:
            return _send(visit, run_id)
    return routes.route(visit, path)


def _start(visit: Visit) -> Reply:
    try:
        body = validated(StartRun, _once(visit, "agent", "message"))
        run, _ = start(visit.engine, body, LOCAL_PRINCIPAL)
    except SaysoError as error:
        return visit.page("start", error.status, error=error.message)
    return see_other(f"/inbox/runs/{run.origin.id}")


def _send(visit: Visit, run_id: str) -> Reply:
    visit.load(run_id)
    try:
        body = validated(SendMessage, _once(visit, "message"))
        manage.send(visit.engine, run_id, body, LOCAL_PRINCIPAL)
    except SaysoError as error:
        return runs.run_page(visit, run_id, error.message)
    return see_other(f"/inbox/runs/{run_id}#end")


def _once(visit: Visit, *names: str) -> dict[str, str]:
    """Some fields, with an id that a second click repeats and that other text does not."""
    fields = {name: visit.form.get(name, "") for name in names}
    nonce = visit.form.get("nonce")
    return fields | ({"id": nonce + fingerprint(*fields.values())[:4]} if nonce else {})


def _act_as_page(visit: Visit) -> Reply:
    people = (person for agent in visit.engine.agents().values() for person in agent.people)
    listed = visit.request.deployment.settings.approver_emails
    return visit.page("act_as", people=list(dict.fromkeys(people)), listed=listed)


def _act_as(visit: Visit) -> Reply:
    address = visit.form.get("email", "").strip()
    identity = visit.form.get("identity", address and f"email:{address}")
    if identity and not re.fullmatch(r"\w+:.{1,512}", identity):
        raise BadRequest("invalid_request", "Give a provider and a subject, such as email:a@b.c.")
    back = visit.form.get("back", "")
    reply = see_other(back if re.fullmatch(r"/inbox[\w/.:-]*", back, re.ASCII) else "/inbox")
    lifetime = timedelta(hours=8 if identity else 0)
    return replace(reply, cookies=[Cookie(_ACTING_AS, identity, lifetime, needs_https=False)])


def _outbox_page(visit: Visit) -> Reply:
    before = visit.asked("cursor") or "~"
    files = (file for file in _outbox(visit).glob("*.eml") if file.stem < before)
    newest = heapq.nlargest(_MAILS_PER_PAGE + 1, files)
    mails = {file.stem: _read_mail(file) for file in newest[:_MAILS_PER_PAGE]}
    next = list(mails)[-1] if len(newest) > len(mails) else None
    return visit.page("mail", mails=mails, next=next)


def _mail_page(visit: Visit, name: str) -> Reply:
    file = next((file for file in _outbox(visit).glob("*.eml") if file.stem == name), None)
    html = _read_mail(file).get_body(("html",)) if file else None
    if html is None:
        raise NotFound("no_such_mail", "The outbox has no such mail.")
    return Reply(200, html.get_content(), HTML, {"Content-Security-Policy": _MAIL_POLICY})


def _outbox(visit: Visit) -> Path:
    return visit.request.deployment.settings.state / "outbox"


def _read_mail(file: Path) -> EmailMessage:
    return email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
