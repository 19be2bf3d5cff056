"""Check again: gather today's facts about a call, reserve in the ledger, and take its lease."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from functools import partial

from sayso.core import lease
from sayso.core.calls import attempts, checks, ledger
from sayso.core.calls.policy import Grant, Policy
from sayso.core.calls.state import CallState
from sayso.core.conversation.transcript import as_text
from sayso.core.identity import Person
from sayso.core.notices import due_work
from sayso.core.state import State
from sayso.core.values import Arguments, Failure
from sayso.errors import (
    BadRequest,
    NotFound,
    SaysoError,
    SetupError,
    TooLarge,
    Unavailable,
    Unreadable,
)
from sayso.steps.engine import Engine
from sayso.steps.propose import job_for, policy_for
from sayso.storage import keys
from sayso.storage.heads import Run
from sayso.storage.ledger import StoredBook
from sayso.storage.runs import Committed

_NO_PREVIEW = "The preview could not be computed: it timed out or died."
_TIME_IN_A_REQUEST = timedelta(seconds=15)  # API Gateway gives up after 30.

logger = logging.getLogger(__name__)


def check(engine: Engine, run: Run, call: CallState) -> Committed:
    """Check a call, and start it if it is ready and Sayso's to run."""
    committed = _Check(engine, run, call, engine.timing.tool_timeout, starts=True).commit()
    state = committed.run.state
    is_changed = _version(state.calls.get(call.id, call)) != _version(call)
    if is_changed and committed.seq is None:
        # Another commit overtook the check, and commits publish only work that is newly due.
        due = [n for n in due_work(state, engine.clock.now()) if n.call_id == call.id]
        if due:
            engine.bus.publish(due)
    return committed


def check_in_request(engine: Engine, run: Run, call: CallState, claim: str | None = None) -> Run:
    """Check a call while an HTTP caller waits. With a `claim`, start it for that caller to run."""
    patience = min(engine.timing.tool_timeout, _TIME_IN_A_REQUEST)
    return _Check(engine, run, call, patience, starts=bool(claim), claim=claim).commit().run


def check_gates(engine: Engine, run: Run, call: CallState) -> Run:
    """For a function that cannot reach the worker. It leaves alone a call that would need to."""
    try:
        return _Check(engine, run, call, patience=None, starts=False).commit().run
    except SetupError:  # People can still decide, since the call is checked again before it starts.
        return run


def policy_of_edit(engine: Engine, run: Run, call: CallState, arguments: Arguments) -> Policy:
    """With today's totals, but provisional if a function has yet to find the approvers."""
    policy = _Check(engine, run, call, patience=None, starts=False).find(arguments).policy
    return policy.model_copy(update={"is_provisional": policy.has_lookup})


@dataclass
class _Check:
    engine: Engine
    run: Run
    call: CallState
    patience: timedelta | None
    """How long the worker may take. None if it cannot be asked."""

    starts: bool
    claim: str | None = None
    approvers: Mapping[str, tuple[Person, ...] | str] = field(default_factory=dict)
    _preview: checks.Preview | None = None
    _books: dict[str, StoredBook | Exception] = field(default_factory=dict)

    def commit(self) -> Committed:
        engine, origin = self.engine, self.run.origin
        stale_at = lease.deadline(engine.clock.now(), engine.timing.tool_timeout)
        try:
            tool = engine.agent(origin.agent).tool(self.call.tool)
            arguments = tool.validate(as_text(self.call.arguments.value))
        except (BadRequest, NotFound, TooLarge) as error:
            # Not `SetupError`: if the agents file does not load, the call waits until it does.
            why = Failure(code="tool_changed", message=_describe_change(error, self.call))
            return self._commit(partial(checks.lose_tool, why=why, deploy=engine.deploy()))
        found = self.find(arguments)
        if found.policy.has_lookup and self.patience is None:
            return Committed(self.run, None)
        if self.patience and checks.needs_worker(self._present(), self.call, found):
            self._inspect(arguments, self.patience)
            found = self.find(arguments)
        found, is_reserved = self._reserve(found)
        nonce = engine.runs.token(20)

        def conclude(state: State, call: CallState) -> None:
            if state.now < stale_at:
                checks.check(state, call, found)
                if is_reserved:
                    self._start(state, call, nonce)

        return self._commit(conclude)

    def total(self, key: str) -> Decimal | None:
        book = self._book(key)
        return book.total(self.engine.clock.now(), without=self._entry) if book else None

    def grants(self, key: str) -> Sequence[Grant]:
        book, now = self._book(key), self.engine.clock.now()
        return [standing.grant for standing in book.in_force(now, self._entry)] if book else []

    def find(self, arguments: Arguments) -> checks.Findings:
        call = self.call
        policy = policy_for(self.engine, self.run.origin, call.id, call.tool, arguments, self)
        voters = [vote.decision.by for vote in call.votes]
        voters += [giver for grant in policy.grants for giver in grant.givers]
        policy = policy.model_copy(update={"delisted": self.engine.delisted(voters)})
        return checks.Findings(arguments, checks.keep_gated(call, policy), self._preview)

    def _inspect(self, arguments: Arguments, patience: timedelta) -> None:
        request = self.call.request
        # After an edit, the facts are unchanged if the preview that the editor saw still holds.
        is_edited = request and request.preview and request.arguments != self.call.arguments
        until = self.engine.clock.now() + patience
        job = job_for(self.engine, self.run, self.call, "inspect", until)
        earlier = request.arguments if request and is_edited else None
        report = self.engine.worker(
            job.model_copy(update={"arguments": arguments, "earlier_arguments": earlier})
        )
        if report.outcome == "not_started":
            raise Unavailable("worker_unavailable", report.text)
        text = (report.text or None) if report.outcome == "succeeded" else _NO_PREVIEW
        seen_again = report.earlier_preview if is_edited else text
        has_changed = bool(request and request.preview and seen_again != request.preview)
        self.approvers, self._preview = report.approvers, checks.Preview(text, has_changed)

    def _reserve(self, found: checks.Findings) -> tuple[checks.Findings, bool]:
        """Write the call into the ledger before it starts, on condition that no total has moved.

        Returns the findings that the write rests on, and whether the call may now be started.
        """
        if not found.policy.ledger_keys:
            return found, True
        for is_retry in self.engine.runs.tries():
            if is_retry:
                self._books.clear()
                found = self.find(found.arguments)
            trial = self._present()
            call = trial.calls[self.call.id]
            checks.check(trial, call, found)
            self._start(trial, call, nonce="")
            if call.status != "running":
                return found, False
            if all(self._write(key, call) for key in call.policy.ledger_keys):
                break
        return found, True

    def _write(self, key: str, call: CallState) -> bool:
        self._book(key)
        read = self._books[key]
        if isinstance(read, Exception):
            # Every call that meets a damaged book is asked about, so none relies on this entry.
            return isinstance(read, Unreadable)
        book = ledger.reserve(read.book, key, self.run.origin, call, self.engine.clock.now())
        return self.engine.runs.ledger.write(read, book)

    def _start(self, state: State, call: CallState, nonce: str) -> None:
        runner = call.policy.runner
        if self.starts and (runner == "outside") == (self.claim is not None):
            holder = keys.child_id(state.origin, call.id) if runner == "agent" else self.claim
            attempts.start(state, call, self.engine.timing, nonce, holder)

    def _commit(self, step: Callable[[State, CallState], None]) -> Committed:
        """What was found out applies only to the call as it was."""

        def transition(state: State) -> None:
            call = state.calls.get(self.call.id)
            if call and _version(call) == _version(self.call):
                step(state, call)

        return self.engine.runs.commit(self.run, transition)

    def _book(self, key: str) -> ledger.Book | None:
        if key not in self._books:
            try:
                self._books[key] = self.engine.runs.ledger.read(key)
            except (Unavailable, Unreadable) as error:
                logger.error("The ledger could not be read: %s", error)
                self._books[key] = error
        read = self._books[key]
        return None if isinstance(read, Exception) else read.book

    def _present(self) -> State:
        state = self.run.state.copy()
        state.now = self.engine.clock.now()
        return state

    @property
    def _entry(self) -> str:
        return self.run.origin.idempotency_key(self.call.id)


def _version(call: CallState) -> tuple[object, ...]:
    return call.status, call.changed_seq, len(call.attempts)


def _describe_change(error: SaysoError, call: CallState) -> str:
    if error.code in ("unknown_agent", "unknown_tool"):
        gone = "its agent" if error.code == "unknown_agent" else f"the tool {call.tool}"
        return f"A deploy removed {gone}."
    return f"A deploy changed the tool, and the arguments no longer fit ({error.message})."
