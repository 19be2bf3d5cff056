"""Which page answers which request. Nothing that only `sayso dev` can do is reachable from here."""

import logging
from collections.abc import Callable
from urllib.parse import urlencode

from sayso.errors import NotFound, SaysoError
from sayso.http.app import Reply, Request
from sayso.web.inbox import bulk, call, history, overview, runs, waiting
from sayso.web.inbox.visit import Visit
from sayso.web.pages import error_page, read_form
from sayso.web.signin import check_form, to_sign_in, viewer_of

_TITLES = {400: "That did not work", 403: "You cannot do that", 404: "Not found"}

logger = logging.getLogger(__name__)


def answer_signed_in(request: Request) -> Reply:
    form = read_form(request.body)
    try:
        if (viewer := viewer_of(request)) is None:
            return to_sign_in(_way_back(request))
        if request.method != "GET":
            check_form(viewer, form)
    except SaysoError as error:
        return error_page(error)
    return answer(Visit(request, viewer, form), route)


def answer(visit: Visit, router: Callable[[Visit, list[str]], Reply]) -> Reply:
    try:
        return router(visit, _path(visit.request))
    except SaysoError as error:
        if error.is_server_fault:
            logger.error("A page of the inbox failed: %s", error.code)
        title = _TITLES.get(error.status, "This page cannot be shown")
        return visit.page("notice", error.status, title=title, text=error.message)


def route(visit: Visit, path: list[str]) -> Reply:
    return _act(visit, path) if visit.request.method == "POST" else _show(visit, path)


def _way_back(request: Request) -> str:
    """A form is not sent again after signing in, so its sender starts from the first page."""
    if request.method != "GET":
        return "/inbox"
    path = "/".join(["/inbox", *_path(request)])
    return f"{path}?{urlencode(request.query)}" if request.query else path


def _path(request: Request) -> list[str]:
    return [part for part in request.params.get("proxy+", "").split("/") if part]


def _show(visit: Visit, path: list[str]) -> Reply:
    match path:
        case []:
            return waiting.waiting_page(visit)
        case ["decided"]:
            return history.decided_page(visit)
        case ["standing"]:
            return history.standing_page(visit)
        case ["overview"]:
            return overview.overview_page(visit)
        case ["runs"]:
            return runs.runs_page(visit)
        case ["runs", run_id]:
            return runs.run_page(visit, run_id)
        case ["runs", run_id, "messages", number]:
            return runs.message_page(visit, run_id, number)
        case ["runs", run_id, "calls", call_id]:
            return call.call_page(visit, run_id, call_id)
    raise _no_such_page()


def _act(visit: Visit, path: list[str]) -> Reply:
    match path:
        case ["bulk"]:
            return bulk.show(visit)
        case ["bulk", "decide"]:
            return bulk.decide(visit)
        case ["standing", "revoke"]:
            return history.revoke(visit)
        case ["runs", run_id, "cancel"]:
            return runs.cancel(visit, run_id)
        case ["runs", run_id, "resume"]:
            return runs.resume(visit, run_id)
        case ["runs", run_id, "calls", call_id]:
            return call.submit(visit, run_id, call_id)
    raise _no_such_page()


def _no_such_page() -> NotFound:
    return NotFound("no_such_route", "The inbox has no such page.")
