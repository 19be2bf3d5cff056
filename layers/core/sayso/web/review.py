"""The review page. Looking changes nothing: only a form with a pressed button decides."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

from sayso.channels.audience import awaiting_others, is_listed
from sayso.channels.links import INBOX, Link, read_link
from sayso.channels.summary import Summary, asking_with, name_of, summarize
from sayso.core.calls import notifications
from sayso.core.calls.decisions import MOVED_ON, admit, was_asked
from sayso.core.calls.state import CallState
from sayso.core.text import shorten
from sayso.errors import BadRequest, Forbidden, InvalidFields, SaysoError, no_such_run
from sayso.http.app import Reply, Request, validated
from sayso.schema import Decide
from sayso.steps.decide import decide
from sayso.storage.heads import Run
from sayso.views.runs import call_view
from sayso.web.conversation import recent_conversation
from sayso.web.edit_form import EditForm
from sayso.web.pages import error_page, notice, page, read_form, see_other

_GONE = 410
_LONGEST_RESULT = 20_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Visit:
    """A link, and the call that it leads to as it is now."""

    request: Request
    link: Link
    run: Run
    call: CallState

    @property
    def listed(self) -> bool:
        return is_listed(self.request.deployment.settings, self.link.actor, self.link.place)

    @property
    def refusal(self) -> Forbidden | None:
        try:
            admit(self.call, self.link.actor, listed=self.listed)
        except Forbidden as error:
            return error
        return None

    @property
    def is_replaced(self) -> bool:
        return self.summary(self.link.digest).status == "replaced"

    @property
    def has_decided(self) -> bool:
        asking = asking_with(self.call, self.link.digest)
        return any(decision.by == self.link.actor for _, decision in asking.decisions)

    @property
    def has_voted(self) -> bool:
        """Whether the call now waits only for other people's yes."""
        person = self.call.panel.identify(self.link.actor)
        return person is not None and person.name in awaiting_others(self.call)

    def summary(self, digest: str | None) -> Summary:
        now = self.request.deployment.backend.clock.now()
        return summarize(self.run.state, self.call, now, digest)

    def edit_form(self) -> EditForm:
        """For the arguments that the link was sent about, whatever they have become."""
        shown = asking_with(self.call, self.link.digest).arguments.shown
        tool = self.request.deployment.engine.agent(self.run.origin.agent).tool(self.call.tool)
        return EditForm(tool.schema, shown)


def answer(request: Request) -> Reply:
    try:
        reply = _answer(_visit(request, read_link(request.deployment, request.params["token"])))
    except SaysoError as error:
        if error.status >= SaysoError.status:
            logger.error("The review page failed: %s", error.code)
        reply = error_page(error)
    return replace(reply, body="") if request.method == "HEAD" else reply


def _visit(request: Request, link: Link) -> _Visit:
    engine = request.deployment.engine
    run = engine.runs.load(link.run_id)
    if run.origin.incarnation != link.incarnation:
        raise no_such_run(link.run_id)
    return _Visit(request, link, run, engine.call(run, link.call_id))


def _answer(visit: _Visit) -> Reply:
    request = visit.request
    form = read_form(request.body) if request.method == "POST" else {}
    if request.deployment.backend.clock.now() >= visit.link.until:
        return _expired(visit, renew="renew" in form)
    if refusal := visit.refusal:
        return _turn_away(visit, refusal)
    if request.method != "POST":
        return _show(visit, {}, None)
    try:
        _decide(visit, form)
    except SaysoError as error:
        return _show(_visit(request, visit.link), form, error)
    return see_other(f"./{request.params['token']}")


def _decide(visit: _Visit, form: Mapping[str, str]) -> None:
    link, choice = visit.link, form.get("decision")
    body: dict[str, object] = {"decision": choice, "reason": form.get("comment")}
    if not choice:
        raise BadRequest("no_decision", "Press one of the buttons to decide.")
    if choice == "respond":
        if not form.get("result", "").strip():
            raise InvalidFields("no_result", {"result": "Write what the agent should be told."})
        body["result"] = form["result"]
    elif choice == "edit":
        edited = visit.edit_form().read(form)
        body |= {"decision": "approve"} if edited is None else {"arguments": edited}
    body |= {"run_id": link.run_id, "call_id": link.call_id, "digest": link.digest}
    engine = visit.request.deployment.engine
    decide(engine, validated(Decide, body), link.actor, listed=visit.listed)


def _show(visit: _Visit, form: Mapping[str, str], error: SaysoError | None) -> Reply:
    request, link, call = visit.request, visit.link, visit.call
    engine = request.deployment.engine
    # An old link never leads to the buttons of a newer asking, but it does show how all ended.
    is_decided = not (call.awaits_person or call.status == "proposed")
    summary = visit.summary(None if is_decided else link.digest)
    view = _view(request, form, summary)
    editor = visit.edit_form() if view == "edit" else None
    problems = error.fields if isinstance(error, InvalidFields) else {}
    result = call_view(engine, visit.run, call).result if _has_result(summary) else None
    person = call.panel.identify(link.actor)
    return page(
        "review.html",
        error.status if error else 409 if summary.status == "replaced" else 200,
        call=summary,
        now=engine.clock.now(),
        view=view,
        form=form,
        editor=editor,
        problems=editor.place(problems) if editor else {k: [v] for k, v in problems.items()},
        error=error,
        result=result and shorten(result, _LONGEST_RESULT),
        conversation=recent_conversation(engine, visit.run) if summary.choices else None,
        viewer=name_of(link.actor, person.name if person else None),
        has_voted=visit.has_voted,
        has_decided=visit.has_decided,
        is_old_link=is_decided and visit.is_replaced,
        link=link,
        is_from_inbox=link.place == INBOX,
        idempotency_key=visit.run.origin.idempotency_key(visit.call.id)
        if view == "unknown"
        else None,
    )


def _view(request: Request, form: Mapping[str, str], summary: Summary) -> str | None:
    """Which form to show: `edit`, `respond`, or the usual one for the call's status."""
    wanted = form.get("decision") or request.query.get("view")
    if summary.status == "pending" and wanted in ("edit", "respond"):
        return wanted
    return summary.status if summary.choices else None


def _has_result(summary: Summary) -> bool:
    return summary.status in ("succeeded", "failed", "answered")


def _turn_away(visit: _Visit, refusal: Forbidden) -> Reply:
    """An edit or a new rule can take a call out of the hands of those who were first asked."""
    if not was_asked(visit.call, visit.link.actor, listed=visit.listed):
        raise refusal
    recorded = "Your decision was recorded. " if visit.has_decided else ""
    return notice(409, "This request has moved on", recorded + MOVED_ON)


def _expired(visit: _Visit, *, renew: bool) -> Reply:
    """A call can wait for longer than any link should work, so an old one can ask for the next."""
    was_sent = visit.link.place is None
    can_renew = was_sent and visit.call.awaits_person and not (visit.refusal or visit.has_voted)
    if can_renew and renew:
        runs = visit.request.deployment.engine.runs
        runs.accept(visit.run, lambda state: notifications.ask_again(state, visit.call.id))
        text = "Look for the newest message about this request. At most one is sent each hour."
        return notice(200, "A new link has been sent", text)
    if can_renew:
        text = "The request is still waiting. A new link can be sent to its approvers."
    else:
        text = "It can no longer show or decide the request."
        text += "" if was_sent else " If that is still waiting, press Review again."
    return notice(_GONE, "This link has expired", text, offers_new_link=can_renew)
