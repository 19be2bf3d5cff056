"""The present of a run, folded from its commits."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from pydantic import JsonValue

from sayso.core import events as e
from sayso.core.calls.policy import requester_aliases
from sayso.core.calls.state import CallState, Claim
from sayso.core.conversation import transcript
from sayso.core.conversation.exchange import Exchange
from sayso.core.values import Failure, Message, Origin, Usage, fork, union

Status = Literal["working", "waiting", "done", "failed", "cancelled"]
Events = Iterator[e.Event]
Transition = Callable[["State"], Iterable[e.Event]]

LONG_AGO = datetime.min.replace(tzinfo=UTC)
WORKER_DIED = "worker_died"


@dataclass(kw_only=True)
class Checkpoint:
    """All that the rules remember of archived commits. Its values are immutable."""

    seq: int = 0
    turns: int = 0
    usage: Usage = field(default_factory=Usage)
    requesters: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    exchange: Exchange = field(default_factory=Exchange)
    misses: tuple[str, ...] = ()
    """The error code of each model request since the last one that brought a reply."""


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
    answer: JsonValue = None
    error: Failure | None = None
    claim: Claim | None = None
    retry_at: datetime | None = None

    calls: dict[str, CallState] = field(default_factory=dict)
    turn: list[CallState] = field(default_factory=list)
    """The calls of the model's last turn, until every one has a result."""

    inbox: list[str] = field(default_factory=list)
    """User messages that wait for the turn in progress to end."""

    transcript: list[Message] = field(default_factory=list)
    news: list[News] = field(default_factory=list)
    _last_text: str | None = None
    _last_message_seq: int = 0

    @classmethod
    def fold(cls, origin: Origin, start: Checkpoint, commits: Iterable[e.Commit]) -> "State":
        state = cls(origin=origin, **vars(start))
        for commit in commits:
            state.record(commit.events, commit.at)
        return state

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
        if self.ended:
            return self.ended
        open_calls = [call for call in self.turn if not call.is_settled]
        return "waiting" if open_calls and all(c.awaits_person for c in open_calls) else "working"

    @property
    def is_busy(self) -> bool:
        """Whether any function has work to do or to finish. A busy run always has a wake-up."""
        return (
            self.deleted
            or self.status == "working"
            or any(call.status == "running" for call in self.turn)
            or any(call.awaits_announcement for call in self.calls.values())
        )

    def awaits_model(self, now: datetime) -> bool:
        backing_off = self.retry_at is not None and now < self.retry_at
        return not (self.ended or self.turn or self.claim or backing_off)

    def unfinished_messages(self) -> list[Message]:
        """What will follow the transcript once the turn in progress ends, as known so far."""
        results = [transcript.tool_message(call) for call in self.turn if call.is_settled]
        return results + [transcript.user_message(text) for text in self.inbox]

    def record(self, events: Iterable[e.Event], at: datetime) -> tuple[e.Event, ...]:
        """Apply one commit, each event before the next is drawn, and return its events."""
        self.now = at
        recorded = []
        for event in events:
            recorded.append(event)
            if isinstance(event, e.CallEvent):
                self._apply_to_call(event)
            else:
                self._apply(event)
        if recorded:
            self._finish_commit()
        return tuple(recorded)

    def _apply(self, event: e.Event) -> None:
        match event:
            case e.RunStarted():
                self._add_requesters(self.origin.requester, event.by)
            case e.HistoryImported():
                self.usage += event.usage
            case e.MessageReceived():
                self.inbox.append(event.text)
                self._last_message_seq = self.seq
                self._add_requesters(event.by)
                self._reopen()
            case e.ModelClaimed():
                self.claim, self.retry_at = Claim(self.seq, event.until), None
            case e.ModelMissed():
                self.claim, self.retry_at, self.error = None, event.retry_at, event.error
                self.misses += (event.error.code,)
            case e.ModelReplied():
                self._open_turn(event)
            case e.AnswerRefused():
                self.transcript.append(transcript.user_message(event.correction))
                self.exchange = replace(self.exchange, corrections=self.exchange.corrections + 1)
            case e.RunDone():
                self.ended = "done"
                self.answer = self._last_text if event.output is None else event.output
                self.news.append(News(self.seq, "run.done"))
            case e.RunFailed():
                self.ended, self.error, self.claim = "failed", event.error, None
                self.usage += event.usage or Usage()
                self.news.append(News(self.seq, "run.failed"))
            case e.RunCancelled():
                self.ended, self.error, self.claim = "cancelled", None, None
                for call in self.turn:
                    call.run_was_cancelled = True
            case e.RunResumed():
                self.exchange = replace(self.exchange, steps=0, streak=0, corrections=0)
                self._reopen()
            case e.RunDeleted():
                self.deleted = True

    def _apply_to_call(self, event: e.CallEvent) -> None:
        call = self.calls.get(event.call_id)
        if call is None:  # An afterword on an archived call, such as a late result.
            return
        call.apply(event, self.seq, self.now)
        match event:
            case e.CallRevised():
                self._add_secrets(call)
            case e.CallApproved(by="policy") if call.terms.gated:
                unasked = (*self.exchange.unasked_tools, call.tool)
                self.exchange = replace(self.exchange, unasked_tools=unasked)

    def _open_turn(self, reply: e.ModelReplied) -> None:
        claimed = self.claim.seq if self.claim else self.seq
        self.turn = [
            CallState(call, claimed, self.requesters, call.arguments, call.terms, self.seq)
            for call in reply.calls
        ]
        for call in self.turn:
            self.calls[call.id] = call
            self._add_secrets(call)
        self.claim, self.error, self.misses = None, None, ()
        self.turns += 1
        self.usage += reply.usage
        self.exchange = replace(self.exchange, steps=self.exchange.steps + 1)
        self.transcript.append(transcript.assistant_message(reply))
        self._last_text = reply.text

    def _finish_commit(self) -> None:
        for call in self.turn:
            is_news = call.terms.gated and call.status != "proposed" and not call.ran_elsewhere
            if is_news and call.changed == self.seq:
                summons = call.summoned == self.seq
                kind = "call.pending" if summons else "call.updated"
                self.news.append(News(self.seq, kind, call, call.status))
        closed = self._close_turn() if all(call.is_settled for call in self.turn) else []
        self.seq += 1
        if self.inbox and not (self.turn or self.claim):
            self.transcript += self.unfinished_messages()
            # A message cannot ask again for a call that had not ended when it was written.
            unforeseen = [call for call in closed if call.changed >= self._last_message_seq]
            self.inbox, self.exchange = [], Exchange(start=self.seq).remembering(unforeseen)

    def _close_turn(self) -> list[CallState]:
        closed, self.turn = self.turn, []
        if closed:
            self.transcript += [transcript.tool_message(call) for call in closed]
            self.exchange = self.exchange.after_turn(closed)
        return closed

    def _reopen(self) -> None:
        if self.ended:
            self.ended, self.answer, self.error = None, None, None
            self.misses, self.retry_at = (), None

    def _add_requesters(self, *identities: str) -> None:
        known_as = [alias for identity in identities for alias in requester_aliases(identity)]
        self.requesters = union(self.requesters, known_as)

    def _add_secrets(self, call: CallState) -> None:
        self.secrets = union(self.secrets, call.arguments.secrets)
