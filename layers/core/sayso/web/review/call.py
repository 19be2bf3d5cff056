"""One call before one person: what they are shown, and what their form decides."""

import hmac
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sayso.channels.circumstances import Quote, quotes_from_above
from sayso.channels.offers import choice_of
from sayso.channels.phrases import name_of
from sayso.channels.summary import (
    Placeholder,
    Summary,
    request_with,
    summarize,
    withheld,
)
from sayso.core.calls.decisions import has_voted, refuse_strangers
from sayso.core.calls.state import CallState
from sayso.core.identity import Voter
from sayso.core.text import shorten
from sayso.core.values import Arguments, Json, fingerprint
from sayso.deployment import Deployment
from sayso.errors import (
    BadRequest,
    Conflict,
    Forbidden,
    InvalidFields,
    SaysoError,
    SetupError,
    no_such_run,
)
from sayso.http.app import validated
from sayso.schema import Decide
from sayso.steps.decide import decide
from sayso.steps.manage import waiting_parent
from sayso.storage.heads import Run
from sayso.tools.tool import Tool
from sayso.views.calls import call_view
from sayso.web.conversation import Conversation, recent_conversation
from sayso.web.review.card import Card
from sayso.web.review.confirmation import Confirmation, confirm
from sayso.web.review.edit_form import EditForm
from sayso.web.review.files import Files
from sayso.web.review.inputs import Form

_LONGEST_RESULT = 20_000
_NOT_AS_CHECKED = (
    "What would run is not what you checked. Perhaps a secret was not typed the same way twice."
)


@dataclass(frozen=True)
class Review:
    """The caller has established who `voter` is, and shows nothing if there is a `refusal`."""

    deployment: Deployment
    run: Run
    call: CallState
    digest: str
    """Of the request that the person was sent or shown. Only that one can be decided."""

    voter: Voter

    @property
    def refusal(self) -> Forbidden | None:
        try:
            refuse_strangers(self.call, self.voter)
        except Forbidden as error:
            return error
        return Forbidden("not_an_approver", notice.text) if (notice := self.notice) else None

    @property
    def notice(self) -> Placeholder | None:
        """All that someone is told who was asked, and has since lost their seat."""
        return withheld(self.run.state, self.call, self.deployment.engine.clock.now(), self.voter)

    @property
    def has_decided(self) -> bool:
        decisions = request_with(self.call, self.digest).decisions
        return any(vote.decision.by.is_same(self.voter) for vote in decisions)

    @property
    def has_voted(self) -> bool:
        """Whether the call now waits only for other people's yes."""
        return has_voted(self.call, self.voter)

    def conversation(self) -> Conversation:
        return recent_conversation(self.deployment.engine, self.run)

    def card(self, view: str | None = None, form: Form | None = None) -> Card:
        """`view` asks for the `edit` or the `respond` form, which `form` fills in."""
        engine, call = self.deployment.engine, self.call
        now = engine.clock.now()
        summary = summarize(self.run.state, call, now, self.digest, self.voter)
        if summary.is_open:
            summary = replace(summary, quotes=[*summary.quotes, *self._written_above()])
        if not (summary.status == "pending" and view in {"edit", "respond"} & {*summary.choices}):
            view = summary.status if summary.is_open else None
        return Card(
            id=f"c{fingerprint(self.run.origin.id, call.id)[:8]}",
            run_id=self.run.origin.id,
            call_id=call.id,
            digest=self.digest,
            call=summary,
            now=now,
            viewer=name_of(self.voter, call.approvals.name_of(self.voter)),
            has_voted=self.has_voted,
            has_decided=self.has_decided,
            is_outdated=request_with(call, self.digest) is not call.request,
            result=self._result(summary),
            idempotency_key=self.run.origin.idempotency_key(call.id),
            view=view,
            files=Files.of(engine, self.run, is_open=summary.is_open),
            form=form or {},
            editor=self._editor(form or {}) if view == "edit" else None,
        )

    def submit(self, form: Form) -> Card | None:
        """The card to show next, or None once a decision is recorded."""
        view = "edit" if "change" in form else form.get("view")
        try:
            if view == "confirm":
                return self._confirming(form)
            if view:
                return self.card(view, form)
            if late := decide(self.deployment.engine, self._decision(form), self.voter).too_late:
                raise Conflict("already_decided", late)
        except SaysoError as error:
            view = "edit" if view == "confirm" else view or form.get("decision")
            current = self._reloaded()
            if refusal := current.refusal:
                raise refusal from None
            return replace(current.card(view, form), error=error)
        return None

    def _written_above(self) -> Iterator[Quote]:
        run = self.run
        while parent := waiting_parent(self.deployment.engine, run.origin):
            run = parent.run
            yield from quotes_from_above(run.state, self.run.state)

    def _confirming(self, form: Form) -> Card:
        card = self.card("edit", form)
        if card.editor is None:
            return card
        confirmation = confirm(self._tool, self._arguments, card.editor)
        return replace(
            card, view="confirm", confirmation=confirmation, seal=self._seal(confirmation)
        )

    def _decision(self, form: Form) -> Decide:
        choice, reason, result = (
            form.get("decision"),
            form.get("comment", ""),
            form.get("result", ""),
        )
        body: dict[str, object] = {"run_id": self.run.origin.id, "call_id": self.call.id}
        if not choice:
            raise BadRequest("no_decision", "Press one of the buttons to decide.")
        if choice == "edit":
            body["arguments"] = self._confirmed_arguments(form)
        elif choice == "respond":
            if not result.strip():
                raise InvalidFields("no_result", {"result": "Write what the agent should be told."})
            body["result"] = result
        else:
            # Whoever fills in the answer and then declines has written their reason there.
            reason = "\n\n".join(text for text in (result, reason) if text.strip())
        return validated(
            Decide, body | choice_of(choice) | {"reason": reason, "digest": self.digest}
        )

    def _confirmed_arguments(self, form: Form) -> Json:
        confirmation = confirm(self._tool, self._arguments, self._editor(form))
        if not hmac.compare_digest(
            form.get("seal", "").encode(), self._seal(confirmation).encode()
        ):
            raise BadRequest("not_confirmed", _NOT_AS_CHECKED)
        return confirmation.edited

    def _seal(self, confirmation: Confirmation) -> str:
        key = self.deployment.backend.secret("SAYSO_LINK_KEY")
        if not key:
            raise SetupError("bad_setting", "SAYSO_LINK_KEY is not set, so no edit can be signed.")
        return confirmation.seal(key)

    @property
    def _tool(self) -> Tool:
        return self.deployment.engine.agent(self.run.origin.agent).tool(self.call.tool)

    @property
    def _arguments(self) -> Arguments:
        """Those of the request with this digest, whatever they have become since."""
        return request_with(self.call, self.digest).arguments

    def _editor(self, form: Form) -> EditForm:
        return EditForm(self._tool, self._arguments.shown, form)

    def _result(self, summary: Summary) -> str | None:
        has_failed_running = summary.status == "failed" and self.call.attempts
        if not (has_failed_running or summary.status in ("succeeded", "answered")):
            return None
        result = call_view(self.deployment.engine, self.run, self.call).result
        return result and shorten(result, _LONGEST_RESULT)

    def _reloaded(self) -> "Review":
        """A decision is often refused because the call has just changed."""
        engine = self.deployment.engine
        run = engine.runs.load(self.run.origin.id)
        if run.origin.incarnation != self.run.origin.incarnation:
            raise no_such_run(run.origin.id)
        return replace(self, run=run, call=engine.call(run, self.call.id))
