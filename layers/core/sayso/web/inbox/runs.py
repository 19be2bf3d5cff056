"""An operator's pages of runs: the list, and one run with its whole conversation."""

import re
from datetime import UTC, date, datetime, time

from sayso.core.values import Frozen, Status
from sayso.errors import BadRequest, NotFound
from sayso.http.app import Reply, validated
from sayso.steps import manage
from sayso.views import listings
from sayso.views.audit import Period
from sayso.views.runs import draft_of, summary
from sayso.views.search import RunFilter
from sayso.web.inbox import transcript
from sayso.web.inbox.visit import Visit
from sayso.web.pages import see_other

_NUMBER = re.compile("[1-9][0-9]{0,8}")


class _Filters(Frozen):
    status: Status | None
    agent: str | None
    requester: str | None
    since: date | None
    until: date | None


def runs_page(visit: Visit) -> Reply:
    visit.require_operator()
    asked = validated(_Filters, {name: visit.asked(name) for name in _Filters.model_fields})
    since = datetime.combine(asked.since, time.min, UTC) if asked.since else None
    until = datetime.combine(asked.until, time.max, UTC) if asked.until else None
    wanted = RunFilter(asked.status, asked.agent, asked.requester, Period(since, until))
    page = listings.run_page(visit.engine, wanted, visit.asked("cursor"))
    return visit.page("runs", runs=page.runs, next=page.next, is_filtered=wanted != RunFilter())


def run_page(visit: Visit, run_id: str, error: str | None = None) -> Reply:
    """`error` says why the message in the visit's form was not sent."""
    visit.require_operator()
    engine, run, until = visit.engine, visit.load(run_id), visit.asked("until")
    if until and not _NUMBER.fullmatch(until):
        raise BadRequest("invalid_request", "until: give the number of a message.")
    if run.state.erased:
        text = "Who decided what, and when, is still in the audit trail."
        return visit.page("notice", title="This run was erased", text=text)
    return visit.page(
        "run",
        400 if error else 200,
        run=summary(engine, run),
        title=listings.first_message(engine, run),
        is_scripted=run.origin.is_scripted and not run.origin.proposer,
        proposer=run.origin.proposer,
        part=transcript.part_of(engine, run, int(until) if until else None),
        draft=draft_of(engine, run),
        error=error,
    )


def message_page(visit: Visit, run_id: str, number: str) -> Reply:
    visit.require_operator()
    run = visit.load(run_id)
    text = transcript.in_full(visit.engine, run, int(number)) if _NUMBER.fullmatch(number) else None
    if text is None:
        raise NotFound("no_such_message", f"Run {run_id} has no such message.")
    return Reply(200, text, "text/plain; charset=utf-8")


def cancel(visit: Visit, run_id: str) -> Reply:
    visit.require_operator()
    manage.cancel(visit.engine, visit.load(run_id).origin.id, visit.viewer.name)
    return see_other(f"/inbox/runs/{run_id}")


def resume(visit: Visit, run_id: str) -> Reply:
    visit.require_operator()
    manage.resume(visit.engine, visit.load(run_id).origin.id, visit.viewer.name)
    return see_other(f"/inbox/runs/{run_id}")
