"""One method for each thing that an app does."""

import re
import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Self, Unpack
from urllib.parse import quote

from pydantic import JsonValue

from sayso.client.connection import Connection
from sayso.client.files import attach, history
from sayso.client.patience import Patience, poll_pause
from sayso.client.transport import HttpTransport
from sayso.core import limits
from sayso.core.calls.policy import Choice
from sayso.core.conversation.files import attachment_in
from sayso.core.values import Attachment, Json, Message
from sayso.errors import Conflict, Unavailable, no_such_run
from sayso.schema import (
    ID_PATTERN,
    LATEST,
    AuditEntry,
    CallView,
    ClaimView,
    Erasure,
    ErasurePage,
    EventPage,
    FileView,
    ListedRun,
    RunEvent,
    RunView,
    StandingView,
    new_run_id,
)
from sayso.tools.file import File, download

if TYPE_CHECKING:
    import boto3

    from sayso.client.guard import Guard, Options


class Client(Connection):
    """`Client(url)` talks to `sayso dev`. `for_stack` and `for_api` sign for a deployed stack."""

    @classmethod
    def for_stack(cls, name: str, session: "boto3.Session | None" = None) -> Self:
        from sayso.client.aws import api_url

        return cls.for_api(api_url(name, session), session)

    @classmethod
    def for_api(cls, url: str, session: "boto3.Session | None" = None) -> Self:
        """For an app that knows the stack's `ApiUrl`, and so needs no right to read the stack."""
        from sayso.client.aws import signer

        return cls(HttpTransport(url, signer(url, session)))

    def start(
        self,
        agent: str,
        message: str | None = None,
        *,
        files: Iterable[File] = (),
        messages: str | list[Any] | dict[str, Any] | None = None,
        id: str | None = None,
        requester: str | None = None,
        context: Json | None = None,
    ) -> RunView:
        """Give an `id` of your own, and even a repeat from another process starts one run."""
        id = new_run_id(datetime.now(UTC), secrets.token_hex(6)) if id is None else id
        body = _given(requester=requester, context=context) | history(self, messages)
        body |= self._said(message, files, room=limits.INLINE_BYTES if messages is None else 0)
        try:
            return self._run("POST", "/runs", {"agent": agent, "id": id, **body})
        except Unavailable as error:
            raise Unavailable(error.code, f"{error.message} If it started, it is {id}.") from error

    def get(self, run_id: str, *, wait: float = 0, basis: bool = False) -> RunView:
        """With `wait`, a run that is working gets up to that many seconds to come to rest."""
        query = {"wait": _seconds(wait), "basis": "true" if basis else None}
        run = self.request("GET", run_path(run_id), query=query)
        return RunView.model_validate(run)

    def send(
        self,
        run_id: str,
        message: str | None = None,
        *,
        files: Iterable[File] = (),
        id: str | None = None,
        interrupt: bool = False,
    ) -> RunView:
        body = self._said(message, files) | _given(id=_new_id(id), interrupt=interrupt or None)
        return self._run("POST", f"{run_path(run_id)}/messages", body)

    def wait(self, run_id: str, *, timeout: float | None = 300) -> RunView:
        """The run once it has ended or waits on a person. Raises `TimeoutError` after seconds."""
        return deque(self._waits(run_id, timeout), maxlen=1).pop()

    def stream(
        self, run_id: str, *, cursor: str | None = None, timeout: float | None = 300
    ) -> Iterator[RunEvent]:
        """Events as they happen, until the run has ended or waits on a person.

        They begin after the last user message, or after the event whose `cursor` is given.
        """
        patience, cursor = Patience(run_id, timeout), cursor or LATEST
        while True:
            page = self.events(run_id, cursor=cursor, wait=(hold := patience.next_hold))
            yield from page.events
            if page.is_at_rest:
                return
            patience.check(held=0 if page.events else hold)
            cursor = page.next

    def events(self, run_id: str, *, cursor: str | None = None, wait: float = 0) -> EventPage:
        """One page of events. Without a `cursor`, they begin with the run."""
        query = {"cursor": cursor, "wait": _seconds(wait)}
        page = self.request("GET", f"{run_path(run_id)}/events", query=query)
        return EventPage.model_validate(page)

    def watch(self, run_id: str, *, timeout: float | None = 300) -> Iterator[RunView]:
        """The run as it is at each poll, until it has ended or waits on a person."""
        patience = Patience(run_id, timeout)
        while True:
            yield (run := self.get(run_id))
            if run.is_at_rest:
                return
            patience.check()
            time.sleep(poll_pause(patience.waited))

    def decide(
        self,
        call: CallView | tuple[str, str],
        decision: Choice,
        *,
        reason: str | None = None,
        arguments: Json | None = None,
        result: JsonValue = None,
        digest: str | None = None,
        standing_for: timedelta | float | None = None,
        on_behalf_of: str | None = None,
    ) -> CallView:
        """Decide the call as it was shown, or `(run_id, call_id)` with the digest that was."""
        if isinstance(call, CallView):
            digest = call.digest if digest is None else digest
            if digest is None and call.is_partial:
                problem = f"Call {call.id} was cut. Decide it as `waiting_calls` gives it."
                raise Conflict("call_was_cut", problem)
            if digest is None:  # Without one, this would answer a request that nobody has seen.
                raise Conflict("not_asked_yet", f"Nobody had been asked about call {call.id}.")
        run_id, call_id = (call.run_id, call.id) if isinstance(call, CallView) else call
        details = _given(reason=reason, arguments=arguments, result=result, digest=digest)
        seconds = (
            standing_for.total_seconds() if isinstance(standing_for, timedelta) else standing_for
        )
        details |= _given(standing_for=seconds, on_behalf_of=on_behalf_of)
        body = {"run_id": run_id, "call_id": call_id, "decision": decision, **details}
        return CallView.model_validate(self.request("POST", "/decisions", body))

    def propose(
        self,
        agent: str,
        tool: str,
        arguments: Mapping[str, object],
        *,
        id: str | None = None,
        requester: str | None = None,
        context: Json | None = None,
        reason: str | None = None,
    ) -> CallView:
        """Give an `id` of your own, and even a repeat from another process is the same call."""
        id = new_run_id(datetime.now(UTC), secrets.token_hex(6)) if id is None else id
        details = _given(id=id, requester=requester, context=context, reason=reason)
        body = {"agent": agent, "tool": tool, "arguments": arguments, **details}
        return CallView.model_validate(self.request("POST", "/calls", body))

    def claim(self, call: CallView | tuple[str, str], *, id: str | None = None) -> ClaimView:
        """Take the right to run an approved `External` call. Any other claim gets `Conflict`."""
        run_id, call_id = (call.run_id, call.id) if isinstance(call, CallView) else call
        body = {"run_id": run_id, "call_id": call_id, "id": _new_id(id)}
        return ClaimView.model_validate(self.request("POST", "/claims", body))

    def report(self, token: str, result: object = None, *, error: str | None = None) -> CallView:
        """Finish a claim or a `Pending` call. An `error` says that it changed nothing."""
        outcome = {"result": result} if error is None else _given(result=result, error=error)
        return CallView.model_validate(
            self.request("POST", "/results", {"token": token, **outcome})
        )

    def guard(self, agent: str, **options: "Unpack[Options]") -> "Guard":
        """A decorator. Its function proposes each call, and runs only as Sayso approves it."""
        from sayso.client.guard import Guard

        return Guard(self, agent, options)

    def recheck(self, run_id: str) -> RunView:
        return self._run("POST", f"{run_path(run_id)}/recheck")

    def standing(self) -> Iterator[StandingView]:
        return map(StandingView.model_validate, self.pages("/standing", "standing"))

    def revoke(self, standing_id: str) -> None:
        self.request("DELETE", f"/standing/{quote(standing_id, safe='')}")

    def cancel(self, run_id: str) -> RunView:
        return self._run("POST", f"{run_path(run_id)}/cancel")

    def resume(self, run_id: str) -> RunView:
        return self._run("POST", f"{run_path(run_id)}/resume")

    def delete(self, run_id: str) -> None:
        self.request("DELETE", run_path(run_id))

    def erase(self, requester: str) -> Erasure:
        """Remove a person's conversations and arguments for good. Check what was `skipped`."""
        done, cursor = Erasure(erased=[], skipped=[]), None
        while True:
            body = {"requester": requester, "cursor": cursor}
            page = ErasurePage.model_validate(self.request("POST", "/erasures", body))
            done.erased.extend(page.erased)
            done.skipped.extend(page.skipped)
            if not (cursor := page.next):
                return done

    def runs(
        self,
        *,
        status: str | None = None,
        agent: str | None = None,
        requester: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[ListedRun]:
        """Newest first. The period is that in which they started."""
        query = {"status": status, "agent": agent, "requester": requester} | _period(since, until)
        return map(ListedRun.model_validate, self.pages("/runs", "runs", query=query))

    def waiting_calls(
        self,
        *,
        mine: bool = False,
        agent: str | None = None,
        tool: str | None = None,
        q: str | None = None,
    ) -> Iterator[CallView]:
        """Soonest deadline first. `q` is text to find in the arguments or the preview."""
        query = {"mine": "true" if mine else None, "agent": agent, "tool": tool, "q": q}
        return map(CallView.model_validate, self.pages("/calls", "calls", query=query))

    def messages(self, run_id: str, *, details: bool = False) -> Iterator[Message]:
        """In OpenAI chat form. With `details`, the assistant's also give `model` and `usage`."""
        query = {"details": "true" if details else None}
        return self.pages(f"{run_path(run_id)}/messages", "messages", query=query)

    def file(self, run_id: str, file: Attachment | Message) -> File:
        """Fetch what an `attachment` part of a message names, or one of an event's `files`."""
        named = file if isinstance(file, Attachment) else attachment_in(file)
        path = f"{run_path(run_id)}/files/{quote(named.id, safe='')}"
        view = FileView.model_validate(self.request("GET", path))
        return File(named.name, named.media_type, view.data or download(view.url or "", named.id))

    def audit(
        self,
        run_id: str | None = None,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[AuditEntry]:
        """The trail of one run or of all, from `since` up to but not including `until`."""
        path = "/audit" if run_id is None else f"{run_path(run_id)}/audit"
        return map(
            AuditEntry.model_validate, self.pages(path, "entries", query=_period(since, until))
        )

    def _said(
        self, message: str | None, files: Iterable[File], room: int = limits.INLINE_BYTES
    ) -> dict[str, object]:
        """Files need no words to go with them."""
        attached = attach(self, files, room)
        is_wordless = attached and not (message or "").strip()
        return _given(message=None if is_wordless else message, files=attached)

    def _waits(self, run_id: str, timeout: float | None) -> Iterator[RunView]:
        patience = Patience(run_id, timeout)
        while True:
            yield (run := self.get(run_id, wait=(hold := patience.next_hold)))
            if run.is_at_rest:
                return
            patience.check(held=hold)

    def _run(self, method: str, path: str, body: object = None) -> RunView:
        return RunView.model_validate(self.request(method, path, body))


def run_path(run_id: str) -> str:
    """Checked, so that an id from an app's user can never lead to another route."""
    if not re.fullmatch(ID_PATTERN, run_id):
        raise no_such_run(run_id)
    return f"/runs/{run_id}"


def _seconds(wait: float) -> str | None:
    return str(wait) if wait else None


def _new_id(given: str | None) -> str:
    return secrets.token_hex(12) if given is None else given


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _period(since: datetime | None, until: datetime | None) -> dict[str, str]:
    return {name: time.isoformat() for name, time in (("since", since), ("until", until)) if time}
