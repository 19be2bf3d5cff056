"""The present of a run, folded from its commits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from pydantic import JsonValue

from sayso.core import events as e
from sayso.core import limits
from sayso.core.calls import order
from sayso.core.calls.state import CallState
from sayso.core.checkpoint import Checkpoint
from sayso.core.conversation import transcript
from sayso.core.conversation.exchange import Exchange
from sayso.core.conversation.files import latest
from sayso.core.conversation.outbox import Outbox, Reply
from sayso.core.identity import requester_names
from sayso.core.lease import Lease
from sayso.core.values import (
    Failure,
    Message,
    Origin,
    Status,
    Usage,
    fork,
    union,
)
from sayso.errors import Conflict

Transition = Callable[["State"], object]

LONG_AGO = datetime.min.replace(tzinfo=UTC)
WORKER_DIED = "worker_died"
OPENING_CHARS = 200

_ERASED = Failure(code="erased", message="The run was erased.")


class News(NamedTuple):
    """A change that subscribers are told of."""

    seq: int
    type: str
    call: CallState | None = None
    status: str | None = None


@dataclass(kw_only=True)
class State(Checkpoint):
    origin: Origin
    now: datetime = LONG_AGO
    """The time of the commit being made, or else of the last one."""

    ended: Literal["done", "failed", "cancelled"] | None = None
    deleted: bool = False
    erased: bool = False
    answer: JsonValue = None
    error: Failure | None = None
    lease: Lease | None = None
    """On the next model request."""

    is_streaming: bool = False
    retry_at: datetime | None = None
    has_told_parent: bool = False

    calls: dict[str, CallState] = field(default_factory=dict)
    turn: list[CallState] = field(default_factory=list)
    """The calls that were last proposed together, until every one has ended."""

    inbox: list[e.MessageReceived] = field(default_factory=list)
    """User messages that wait for the turn in progress to end."""

    transcript: list[Message] = field(default_factory=list)
    news: list[News] = field(default_factory=list)
    _recorded: list[e.Event] = field(default_factory=list)
    _last_text: str | None = None
    _last_message_seq: int = 0

    @classmethod
    def fold(cls, origin: Origin, start: Checkpoint, commits: Iterable[e.Commit]) -> "State":
        state = cls(origin=origin, **vars(start))
        state.replay(commits)
        return state

    def replay(self, commits: Iterable[e.Commit]) -> None:
        for commit in commits:
            self.now = commit.at
            for event in commit.events:
                self.record(event)
            self.close_commit()

    def copy(self) -> "State":
        """A state that can take more events and leave this one as it is."""
        twin = fork(self)
        twin.calls = {id: call.copy() for id, call in self.calls.items()}
        twin.turn = [twin.calls[call.id] for call in self.turn]
        twin.news = [
            News(seq, type, call and twin.calls[call.id], status)
            for seq, type, call, status in self.news
        ]
        return twin

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(**{part.name: getattr(self, part.name) for part in fields(Checkpoint)})

    @property
    def status(self) -> Status:
        return self.status_given(idle=())

    def status_given(self, idle: Iterable[str]) -> Status:
        """`idle` names the running calls whose sub-agents wait, which only their runs can tell."""
        return self.ended or ("waiting" if self.waits_given(idle) else "working")

    def waits_given(self, idle: Iterable[str]) -> bool:
        """A run that was cancelled can still wait, for a person to settle an unknown outcome."""
        stalled = {*order.blocked(self.turn), *idle}

        def waits(call: CallState) -> bool:
            is_unclaimed = call.status == "approved" and call.policy.runner == "outside"
            is_stalled = call.id in stalled and call.status != "proposed"
            return call.awaits_person or is_unclaimed or is_stalled

        open_calls = [call for call in self.turn if not call.has_ended]
        return bool(open_calls) and all(map(waits, open_calls))

    @property
    def is_busy(self) -> bool:
        """Whether any function has work to do or to finish. A busy run always has a wake-up."""
        return (
            self.deleted
            or not (self.ended or self.turn)
            or self.owes_parent
            or self.outbox is not None
            or any(call.awaits_check or call.is_in_a_function for call in self.turn)
            or bool(self.ready_to_run(datetime.max.replace(tzinfo=UTC)))
            or any(call.has_loose_ends for call in self.calls.values())
        )

    @property
    def owes_parent(self) -> bool:
        return bool(self.origin.parent and self.ended and not (self.turn or self.has_told_parent))

    def owes_reply(self, now: datetime) -> bool:
        return self.outbox is not None and self.outbox.is_due(now)

    def awaits_model(self, now: datetime) -> bool:
        backing_off = self.retry_at is not None and now < self.retry_at
        return not (self.ended or self.turn or self.lease or backing_off)

    def ready(self, now: datetime) -> list[CallState]:
        """The approved calls whose time has come."""
        blocked = order.blocked(self.turn)
        approved = (c for c in self.turn if c.status == "approved" and c.id not in blocked)
        return [call for call in approved if (call.retry_at or now) <= now]

    def ready_to_run(self, now: datetime) -> list[CallState]:
        """Those of them that Sayso starts. The rest wait to be claimed."""
        return [call for call in self.ready(now) if call.policy.runner != "outside"]

    def unfinished_messages(self) -> list[Message]:
        """What will follow the transcript once the turn in progress ends, as known so far."""
        results = transcript.tool_messages(call for call in self.turn if call.has_ended)
        return results + [transcript.user_message(message) for message in self.inbox]

    def record(self, event: e.Event) -> None:
        """Add an event to the commit being made, and apply it at once."""
        if self.erased and not isinstance(event, e.RunDeleted):
            raise Conflict(_ERASED.code, f"{_ERASED.message} It cannot go on.")
        self._recorded.append(event)
        if isinstance(event, e.CallEvent):
            self._apply_to_call(event)
        elif isinstance(event, e.CallProposed):
            self._add_call(event.call)
        elif isinstance(event, e.ReplyClaimed | e.ReplyPosted):
            self.outbox = self.outbox and self.outbox.after(event, self.seq)
        elif isinstance(event, e.RunErased):
            self.erased, self.ended = True, event.status
            self.error = _ERASED if event.status == "failed" else None
        else:
            self._apply(event)

    @property
    def has_recorded(self) -> bool:
        return bool(self._recorded)

    def close_commit(self) -> tuple[e.Event, ...]:
        """Draw the conclusions that wait for the end of a commit, and return its events."""
        events, self._recorded = tuple(self._recorded), []
        self._note_news_of_calls()
        closed = self._close_turn() if all(call.has_ended for call in self.turn) else []
        if self.origin.thread and (reply := self._reply_to(events)):
            self.outbox = (self.outbox or Outbox()).with_reply(reply)
        self.seq += 1
        if self.inbox and not (self.turn or self.lease):
            self.transcript += self.unfinished_messages()
            self.files = latest(self.files, (f for message in self.inbox for f in message.files))
            # A message cannot ask again for a call that had not ended when it was written.
            unforeseen = [call for call in closed if call.changed_seq >= self._last_message_seq]
            self.inbox, self.exchange = [], Exchange(start=self.seq).remembering(unforeseen)
        return events

    def _apply(self, event: e.Event) -> None:
        match event:
            case e.RunStarted():
                self._add_requesters(self.origin.requester, event.by)
            case e.HistoryImported():
                self.usage += event.usage
            case e.MessageReceived():
                self._add_message(event)
            case e.ModelClaimed():
                self.lease, self.retry_at = event.lease(self.seq), None
                self.is_streaming = bool(event.streams)
            case e.ModelMissed():
                self.lease, self.retry_at, self.error = None, event.retry_at, event.error
                self.misses += (event.error.code,)
                self.usage += event.usage or Usage()
            case e.ModelReplied():
                self._add_reply(event)
            case e.AnswerRefused():
                self.transcript.append(transcript.correction(event.correction))
                self.exchange = replace(self.exchange, corrections=self.exchange.corrections + 1)
            case e.RunDone():
                self._finish(self._last_text if event.output is None else event.output)
            case e.RunFailed():
                self.ended, self.error, self.lease = "failed", event.error, None
                self.usage += event.usage or Usage()
                self.news.append(News(self.seq, "run.failed"))
            case e.RunCancelled():
                self._cancel()
            case e.RunResumed():
                self.exchange = replace(self.exchange, steps=0, streak=0, corrections=0)
                self._reopen()
            case e.RunDeleted():
                self.deleted = True
            case e.ParentTold():
                self.has_told_parent = True

    def _apply_to_call(self, event: e.CallEvent) -> None:
        call = self.calls.get(event.call_id)
        if call is None:  # It was archived, and this is something like a late result.
            return
        call.apply(event, self.seq, self.now)
        match event:
            case e.CallRevised(arguments=arguments) if arguments:
                self.secrets = union(self.secrets, arguments.secrets)
            case e.CallApproved(by="policy") if call.policy.gated:
                unasked = (*self.exchange.unasked_tools, call.tool)
                self.exchange = replace(self.exchange, unasked_tools=unasked)
            case e.CallEnded(usage=usage, secrets=secrets) if usage:
                self.usage += usage
                self.secrets = union(self.secrets, secrets or ())

    def _add_message(self, message: e.MessageReceived) -> None:
        self.inbox.append(message)
        self._last_message_seq = self.seq
        if self.seq == 0:
            self.opening = (
                message.text[:OPENING_CHARS]
                or ", ".join(f.name for f in message.files)[:OPENING_CHARS]
            )
        for call in self.turn if message.interrupts else ():
            call.run_was_cancelled |= bool(call.child_id) and not call.has_ended
        self._add_requesters(message.by)
        self._reopen()

    def _add_reply(self, reply: e.ModelReplied) -> None:
        self.lease, self.error, self.misses = None, None, ()
        self.turns += 1
        self.fit = reply.fit or self.fit
        self.usage += reply.usage
        self.exchange = replace(self.exchange, steps=self.exchange.steps + 1)
        self.transcript.append(transcript.assistant_message(reply))
        self._last_text = reply.text

    def _add_call(self, proposal: e.Proposal) -> None:
        call = self.calls[proposal.id] = CallState(
            proposal=proposal,
            requesters=self.requesters,
            proposer=self.origin.root_proposer,
            arguments=proposal.arguments,
            policy=proposal.policy,
            changed_seq=self.seq,
            moved_at=self.now,
            ledger_keys=tuple(proposal.policy.ledger_keys),
        )
        self.turn.append(call)
        if proposal.arguments.secrets:
            self.secrets = union(self.secrets, proposal.arguments.secrets)
        if proposal.wire_id is not None:
            self.transcript[-1] = transcript.with_call(self.transcript[-1], proposal)

    def _note_news_of_calls(self) -> None:
        for call in self.turn:
            is_followed = call.policy.gated or call.requests or call.policy.runner == "outside"
            is_news = call.changed_seq == self.seq and call.status != "proposed"
            if is_followed and is_news and not call.ran_elsewhere:
                kind = "call.pending" if call.asked_seq == self.seq else "call.updated"
                self.news.append(News(self.seq, kind, call, call.status))

    def _reply_to(self, events: Iterable[e.Event]) -> Reply | None:
        """What the thread is to hear of one commit. A sub-agent's end goes only to its parent."""
        kinds = set(map(type, events))
        if self.ended and kinds & {e.RunDone, e.RunFailed, e.RunCancelled}:
            said = self.error.code if self.error else self.answer
            text = said if isinstance(said, str | None) else transcript.as_text(said)
            reply = Reply(self.seq, self.ended, limits.cut(text or "", limits.THREAD_REPLY_BYTES))
            return None if self.origin.parent else reply
        is_waiting = any(call.awaits_person for call in self.turn)
        is_news = kinds & {e.CallAsked, e.CallEscalated, e.MessageReceived}
        return Reply(self.seq, "waiting") if is_waiting and is_news else None

    def _close_turn(self) -> list[CallState]:
        closed, self.turn = self.turn, []
        if closed:
            self.transcript += transcript.tool_messages(closed)
            self.exchange = self.exchange.after_turn(closed)
            if self.origin.proposer and not self.ended:  # There is no model to go back to.
                self._finish(None)
        return closed

    def _finish(self, answer: JsonValue) -> None:
        self.ended, self.answer = "done", answer
        self.news.append(News(self.seq, "run.done"))

    def _cancel(self) -> None:
        self.ended, self.error, self.lease = "cancelled", None, None
        for call in self.turn:
            call.run_was_cancelled |= not call.has_ended

    def _reopen(self) -> None:
        if self.ended:
            self.ended, self.answer, self.error = None, None, None
            self.misses, self.retry_at = (), None
            self.reopenings += 1

    def _add_requesters(self, *subjects: str) -> None:
        names = [name for subject in subjects for name in requester_names(subject)]
        self.requesters = union(self.requesters, names)
