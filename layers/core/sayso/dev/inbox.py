"""The dev server's front page: runs, the calls that wait, and the mail that would have gone out."""

import email
import email.policy
import heapq
import json
import re
from collections.abc import Iterator, Mapping
from email.message import EmailMessage
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from sayso.channels.links import INBOX, review_path
from sayso.channels.summary import Summary, summarize
from sayso.core.calls import decisions
from sayso.core.calls.state import CallState
from sayso.core.identity import Identity
from sayso.dev.gateway import Answer
from sayso.dev.stack import LocalStack
from sayso.errors import NotFound, SaysoError
from sayso.http.app import Reply
from sayso.schema import ID_PATTERN
from sayso.storage import keys
from sayso.storage.heads import Run
from sayso.views import listings
from sayso.views import runs as read
from sayso.views.search import CallFilter
from sayso.web.conversation import recent_conversation
from sayso.web.pages import HTML, error_page, page, read_form, see_other

_RECENT = 15
_MOST_RUNS_SCANNED = 100_000
_MAIL_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
_TONES = {
    "working": "plain",
    "waiting": "waiting",
    "done": "good",
    "failed": "bad",
    "cancelled": "plain",
}


class _Request(NamedTuple):
    summary: Summary
    links: dict[str, str]
    failures: list[str]


def serve(
    stack: LocalStack, method: str, target: str, headers: Mapping[str, str], body: bytes
) -> Answer | None:
    """None when the path is not the inbox's. The server has already refused other origins."""
    path = target.partition("?")[0]
    if path not in ("/", "/inbox") and not path.startswith("/inbox/"):
        return None
    try:
        reply = _route(
            stack, method, [unquote(part) for part in path.split("/")[2:]], headers, body
        )
    except SaysoError as error:
        reply = error_page(error)
    answer = Answer.of(reply.payload())
    return answer._replace(body=b"") if method == "HEAD" else answer


def _route(
    stack: LocalStack, method: str, path: list[str], headers: Mapping[str, str], body: bytes
) -> Reply:
    match method, path:
        case "GET" | "HEAD", [] | [""] | ["runs"]:
            return _front_page(stack, {})
        case "GET" | "HEAD", ["runs", id] if re.fullmatch(ID_PATTERN, id):
            return _run_page(stack, id, {})
        case "GET" | "HEAD", ["mail", name]:
            return _mail_page(stack, name)
        case "POST", ["runs"]:
            form = read_form(body)
            outcome = _post(stack, "/runs", headers, form)
            return outcome if isinstance(outcome, Reply) else _front_page(stack, form, outcome)
        case "POST", ["runs", id] if re.fullmatch(ID_PATTERN, id):
            form = read_form(body)
            outcome = _post(stack, f"/runs/{id}/messages", headers, form)
            return outcome if isinstance(outcome, Reply) else _run_page(stack, id, form, outcome)
    raise NotFound("no_such_route", "The inbox has no such page.")


def _post(
    stack: LocalStack, path: str, headers: Mapping[str, str], form: Mapping[str, str]
) -> Reply | str:
    """Call the API as an app would. Returns the way to the run, or what was wrong."""
    reply = json.loads(stack.request("POST", path, headers, json.dumps(form).encode()).body)
    if "id" not in reply:
        return str(reply["error"]["message"])
    return see_other(f"/inbox/runs/{reply['id']}")


def _front_page(stack: LocalStack, form: Mapping[str, str], error: str | None = None) -> Reply:
    engine = stack.handlers.engine
    waiting = listings.waiting_page(engine, CallFilter())
    waiting_runs = (
        read.readable(engine, id) for id in dict.fromkeys(c.run_id for c in waiting.calls)
    )
    stored = engine.store.list(keys.RUNS, "", _MOST_RUNS_SCANNED)
    recent = heapq.nlargest(_RECENT, stored, key=lambda item: item.modified)
    files = sorted(_outbox(stack).glob("*.eml"), reverse=True)[:_RECENT]
    mails = {file.stem: _read_mail(file) for file in files}
    return page(
        "inbox.html",
        400 if error else 200,
        agents=list(engine.agents()),
        requests=[request for run in waiting_runs if run for request in _requests(stack, run)],
        has_more=waiting.next is not None,
        runs=[run for item in recent if (run := read.readable(engine, keys.run_id_of(item.key)))],
        mails=[{"name": n, "to": m["To"], "subject": m["Subject"]} for n, m in mails.items()],
        tones=_TONES,
        form=form,
        error=error,
    )


def _run_page(
    stack: LocalStack, run_id: str, form: Mapping[str, str], error: str | None = None
) -> Reply:
    engine = stack.handlers.engine
    run = engine.runs.load(run_id)
    return page(
        "run.html",
        400 if error else 200,
        run=read.run_view(engine, run),
        conversation=recent_conversation(engine, run),
        requests=list(_requests(stack, run)),
        has_more=False,
        tones=_TONES,
        form=form,
        error=error,
    )


def _requests(stack: LocalStack, run: Run) -> Iterator[_Request]:
    deployment, now = stack.handlers.deployment, stack.backend.clock.now()
    for call in (call for call in run.state.turn if decisions.choices(call, now)):
        links = {
            label: review_path(deployment, run.state, call, actor, INBOX)
            for label, actor in _reviewers(call)
        }
        failures = [
            f"Not sent to {delivery.recipient} ({delivery.channel}): {delivery.error}"
            for delivery in call.deliveries.values()
            if delivery.error and delivery.asked_seq == call.asked_seq
        ]
        yield _Request(summarize(run.state, call, now), links, failures)


def _reviewers(call: CallState) -> Iterator[tuple[str, Identity]]:
    """On their own machine a developer may be anyone, as with the principal's header."""
    if call.approvals.asks_deployment:
        yield "Review", Identity(provider="api", subject="local")
    for person in call.approvals.people:
        yield f"Review as {person.name}", person.identities[0]


def _mail_page(stack: LocalStack, name: str) -> Reply:
    file = next((file for file in _outbox(stack).glob("*.eml") if file.stem == name), None)
    html = _read_mail(file).get_body(("html",)) if file else None
    if html is None:
        raise NotFound("no_such_mail", "The outbox has no such mail.")
    return Reply(200, html.get_content(), HTML, {"Content-Security-Policy": _MAIL_POLICY})


def _outbox(stack: LocalStack) -> Path:
    return stack.settings.state / "outbox"


def _read_mail(file: Path) -> EmailMessage:
    return email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
