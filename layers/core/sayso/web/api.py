"""The routes of the `api` function: all that an app does, short of deciding."""

import re
from contextlib import suppress
from datetime import datetime
from urllib.parse import unquote

from pydantic import BaseModel

from sayso.errors import BadRequest, no_such_run
from sayso.http.app import Reply, Request, Route, json_reply, validated
from sayso.schema import ID_PATTERN, SendMessage, StartRun
from sayso.steps import manage
from sayso.views import audit
from sayso.views import runs as read
from sayso.web.direct import start_from


class _MessagesQuery(BaseModel):
    cursor: str | None = None
    details: bool = False


def start_run(request: Request) -> Reply:
    run, is_new = start_from(request.deployment, request.json(StartRun), request.caller)
    return json_reply(read.run_view(request.deployment.engine, run), 202 if is_new else 200)


def list_runs(request: Request) -> Reply:
    return json_reply(read.run_page(request.deployment.engine, request.query.get("cursor")))


def get_run(request: Request) -> Reply:
    engine = request.deployment.engine
    return json_reply(read.run_view(engine, engine.runs.load(run_id(request))))


def delete_run(request: Request) -> Reply:
    manage.delete(request.deployment.engine, run_id(request))
    return Reply(204, "")


def list_messages(request: Request) -> Reply:
    engine, query = request.deployment.engine, validated(_MessagesQuery, request.query)
    run = engine.runs.load(run_id(request))
    return json_reply(read.message_page(engine, run, query.cursor, details=query.details))


def send_message(request: Request) -> Reply:
    engine = request.deployment.engine
    run = manage.send(engine, run_id(request), request.json(SendMessage), request.caller)
    return json_reply(read.run_view(engine, run), 202)


def cancel_run(request: Request) -> Reply:
    engine = request.deployment.engine
    return json_reply(read.run_view(engine, manage.cancel(engine, run_id(request), request.caller)))


def resume_run(request: Request) -> Reply:
    engine = request.deployment.engine
    return json_reply(read.run_view(engine, manage.resume(engine, run_id(request), request.caller)))


def list_waiting_calls(request: Request) -> Reply:
    return json_reply(read.waiting_page(request.deployment.engine, request.query.get("cursor")))


def audit_run(request: Request) -> Reply:
    engine, cursor = request.deployment.engine, request.query.get("cursor")
    return json_reply(audit.run_trail(engine, run_id(request), _period(request), cursor))


def audit_all(request: Request) -> Reply:
    engine, cursor = request.deployment.engine, request.query.get("cursor")
    return json_reply(audit.whole_trail(engine, _period(request), cursor))


def _period(request: Request) -> audit.Period:
    since, until = _instant(request, "since"), _instant(request, "until")
    if since and until and until <= since:
        raise BadRequest("invalid_request", "until: it must be later than `since`.")
    return audit.Period(since, until)


def _instant(request: Request, name: str) -> datetime | None:
    if not (text := request.query.get(name)):
        return None
    with suppress(ValueError):
        if (time := datetime.fromisoformat(text)).tzinfo:
            return time
    problem = "give a time with its zone, such as 2030-01-31T00:00:00Z. In a URL, + is %2B."
    raise BadRequest("invalid_request", f"{name}: {problem}")


def run_id(request: Request) -> str:
    id = unquote(request.params["id"])
    if not re.fullmatch(ID_PATTERN, id):
        raise no_such_run(id)
    return id


ROUTES = (
    Route("POST", "/runs", start_run),
    Route("GET", "/runs", list_runs, query=("cursor",)),
    Route("GET", "/runs/{id}", get_run),
    Route("DELETE", "/runs/{id}", delete_run),
    Route("GET", "/runs/{id}/messages", list_messages, query=("cursor", "details")),
    Route("POST", "/runs/{id}/messages", send_message),
    Route("POST", "/runs/{id}/cancel", cancel_run),
    Route("POST", "/runs/{id}/resume", resume_run),
    Route("GET", "/runs/{id}/audit", audit_run, query=("cursor", "since", "until")),
    Route("GET", "/audit", audit_all, query=("cursor", "since", "until")),
    Route("GET", "/calls", list_waiting_calls, query=("cursor",)),
)
