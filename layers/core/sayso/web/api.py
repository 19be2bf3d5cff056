"""The routes of the `api` function: all that an app does, short of deciding."""

import json
import re
from functools import partial

from sayso.core.validation import refuse_unseen_rounding, unrounded
from sayso.errors import no_such_run
from sayso.http.app import Request
from sayso.http.routes import Routes
from sayso.schema import (
    ID_PATTERN,
    AuditPage,
    CallPage,
    CallView,
    ClaimCall,
    ClaimView,
    Erase,
    ErasurePage,
    EventPage,
    FileView,
    MessagePage,
    ProposeCall,
    ReportResult,
    RunPage,
    RunView,
    SendMessage,
    StandingPage,
    StartRun,
    ToolList,
    UploadPart,
)
from sayso.steps import files, manage, outside, standing
from sayso.storage.files import put_part
from sayso.views import audit, listings
from sayso.views import runs as read
from sayso.views.basis import basis_of
from sayso.views.calls import call_view
from sayso.views.events import event_page
from sayso.views.waiting import wait_for_rest
from sayso.web.direct import start_from
from sayso.web.queries import (
    AgentQuery,
    CallsQuery,
    EventsQuery,
    MessagesQuery,
    PageQuery,
    PeriodQuery,
    RunQuery,
    RunsQuery,
)

ROUTES = Routes()


@ROUTES.signed(
    "POST",
    "/runs",
    "Start a run from `message`, from the history `messages`, or from both",
    statuses={202: "Started.", 200: "A repeat: this `id` and body started it earlier."},
    errors=[409],
)
def start_run(request: Request, body: StartRun) -> tuple[RunView, int]:
    if isinstance(body.messages, list | dict):  # Its calls' numbers must keep all their digits.
        messages = json.loads(request.body, parse_float=unrounded)["messages"]
        body = body.model_copy(update={"messages": messages})
    run, is_new = start_from(request.deployment, body, request.caller)
    return read.run_view(request.deployment.engine, run, request.caller), 202 if is_new else 200


@ROUTES.signed("GET", "/runs", "List runs, newest first")
def list_runs(request: Request, query: RunsQuery) -> RunPage:
    return listings.run_page(request.deployment.engine, query.as_filter(), query.cursor)


@ROUTES.signed("GET", "/runs/{id}", "Read a run")
def get_run(request: Request, query: RunQuery) -> RunView:
    engine = request.deployment.engine
    run = wait_for_rest(engine, run_id(request), query.wait)
    basis = basis_of(engine, run) if query.basis else None
    return read.run_view(engine, run, request.caller).model_copy(update={"basis": basis})


@ROUTES.signed("GET", "/runs/{id}/events", "Follow a run's messages, text and calls")
def list_events(request: Request, query: EventsQuery) -> EventPage:
    engine = request.deployment.engine
    return event_page(engine, run_id(request), query.cursor, query.wait, request.caller)


@ROUTES.signed(
    "DELETE",
    "/runs/{id}",
    "Delete a run that has no running or unknown call",
    statuses={204: "Deleted."},
    errors=[409],
)
def delete_run(request: Request) -> None:
    manage.delete(request.deployment.engine, run_id(request))


@ROUTES.signed("GET", "/runs/{id}/messages", "List a run's messages in OpenAI chat form")
def list_messages(request: Request, query: MessagesQuery) -> MessagePage:
    engine = request.deployment.engine
    run = engine.runs.load(run_id(request))
    return read.message_page(engine, run, query.cursor, details=query.details)


@ROUTES.signed(
    "POST",
    "/runs/{id}/messages",
    "Send a run another message",
    statuses={202: "Stored, now or under the same `id` earlier."},
    errors=[409],
)
def send_message(request: Request, body: SendMessage) -> RunView:
    engine = request.deployment.engine
    return read.run_view(
        engine, manage.send(engine, run_id(request), body, request.caller), request.caller
    )


@ROUTES.signed(
    "POST",
    "/uploads",
    "Send one part of a file that is too large to go inside its message",
    statuses={204: "Stored, now or earlier."},
    errors=[409],
)
def upload_part(request: Request, body: UploadPart) -> None:
    put_part(request.deployment.engine.store, body.id, body.part, body.data)


@ROUTES.signed("GET", "/runs/{id}/files/{file}", "Read a file that a message names by its id")
def get_file(request: Request) -> FileView:
    engine = request.deployment.engine
    return files.for_app(engine, engine.runs.load(run_id(request)), request.params["file"])


@ROUTES.signed("POST", "/runs/{id}/cancel", "Stop all that has not started")
def cancel_run(request: Request) -> RunView:
    engine = request.deployment.engine
    return read.run_view(
        engine, manage.cancel(engine, run_id(request), request.caller), request.caller
    )


@ROUTES.signed("POST", "/runs/{id}/resume", "Resume a failed run", errors=[409])
def resume_run(request: Request) -> RunView:
    engine = request.deployment.engine
    return read.run_view(
        engine, manage.resume(engine, run_id(request), request.caller), request.caller
    )


@ROUTES.signed("GET", "/runs/{id}/audit", "List a run's audit trail")
def audit_run(request: Request, query: PeriodQuery) -> AuditPage:
    period = audit.Period(query.since, query.until)
    return audit.run_trail(request.deployment.engine, run_id(request), period, query.cursor)


@ROUTES.signed("GET", "/audit", "List the audit trail of every run")
def audit_all(request: Request, query: PeriodQuery) -> AuditPage:
    period = audit.Period(query.since, query.until)
    return audit.whole_trail(request.deployment.engine, period, query.cursor)


@ROUTES.signed("GET", "/calls", "List the calls that wait on a person")
def list_waiting_calls(request: Request, query: CallsQuery) -> CallPage:
    engine, caller = request.deployment.engine, request.caller
    return listings.waiting_page(engine, query.as_filter(caller), query.cursor, caller)


@ROUTES.signed("POST", "/runs/{id}/recheck", "Put a run's waiting calls before today's gates")
def recheck_run(request: Request) -> RunView:
    engine = request.deployment.engine
    return read.run_view(engine, manage.recheck(engine, run_id(request)), request.caller)


@ROUTES.signed(
    "POST",
    "/calls",
    "Propose one call, in a run that has no conversation",
    statuses={202: "Proposed.", 200: "A repeat: this `id` and body proposed it earlier."},
    errors=[409],
)
def propose_call(request: Request, body: ProposeCall) -> tuple[CallView, int]:
    engine = request.deployment.engine
    refuse_unseen_rounding(request.body)
    run, call, is_new = outside.propose(engine, body, request.caller)
    return call_view(engine, run, call, request.caller), 202 if is_new else 200


@ROUTES.signed(
    "POST",
    "/claims",
    "Claim an approved External call, in order to run it",
    statuses={200: "Claimed, now or under the same `id` earlier."},
    errors=[404, 409],
)
def claim_call(request: Request, body: ClaimCall) -> ClaimView:
    return outside.claim(request.deployment.engine, body, request.caller)


@ROUTES.signed("POST", "/results", "Finish a claim or a Pending call", errors=[409])
def report_result(request: Request, body: ReportResult) -> CallView:
    engine = request.deployment.engine
    return call_view(engine, *outside.report(engine, body), request.caller)


@ROUTES.signed("GET", "/tools", "List the tools that can be proposed to an agent")
def list_tools(request: Request, query: AgentQuery) -> ToolList:
    return outside.tools_of(request.deployment.engine, query.agent)


@ROUTES.signed("GET", "/standing", "List the standing approvals in force")
def list_standing(request: Request, query: PageQuery) -> StandingPage:
    return standing.standing_page(request.deployment.engine, query.cursor)


@ROUTES.signed("DELETE", "/standing/{id}", "Revoke a standing approval", statuses={204: "Revoked."})
def revoke_standing(request: Request) -> None:
    standing.revoke(request.deployment.engine, request.params["id"], request.caller)


@ROUTES.signed(
    "POST",
    "/erasures",
    "Erase some of a requester's runs, and keep who decided what and when",
    errors=[409],
)
def erase_runs(request: Request, body: Erase) -> ErasurePage:
    from sayso.steps.erase import erase_requester
    from sayso.views.erasure import kept_trail

    engine = request.deployment.engine
    return erase_requester(engine, body, request.caller, partial(kept_trail, engine))


def run_id(request: Request) -> str:
    id = request.params["id"]
    if not re.fullmatch(ID_PATTERN, id):
        raise no_such_run(id)
    return id
