"""Recorded calls, played in time order through the engine's own rules and a ledger in memory.

People are taken to decide as they did: a call that is asked about adds to a total if it ran.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from sayso.agent.agent import Agent
from sayso.cli.policy.judging import CannotTell, Case, Totals, WouldFail, case_of, is_masked
from sayso.cli.policy.records import Record
from sayso.core import events as e
from sayso.core.calls import checks, ledger
from sayso.core.calls.state import CallState
from sayso.core.conversation.exchange import Exchange
from sayso.core.state import LONG_AGO, State
from sayso.core.values import Json, Origin, Parent, Result
from sayso.schema import AuditEntry
from sayso.steps.propose import OUTSIDE_PERIOD

Verdict = Literal["asked", "passed", "denied", "failed", "cannot_tell"]

_NO_PREVIEW = checks.Preview(None)
# The engine frees a failed call's share in a step of its own, so the next call still meets it.
_TIME_TO_RELEASE = timedelta(seconds=2)


@dataclass
class Finding:
    at: datetime
    run_id: str
    call_id: str
    agent: str
    tool: str
    arguments: Json
    was: Verdict | None
    """None if it never met the gates: it was withdrawn first, or ran before an import."""

    now: Verdict = "cannot_tell"
    why: str | None = None


@dataclass
class _Trial:
    """One call, alone in a run's state."""

    finding: Finding
    case: Case
    state: State

    @property
    def call(self) -> CallState:
        return self.state.calls[self.finding.call_id]


@dataclass
class _Conversation:
    state: State
    """Holds only who has written to the run, and what is remembered since they last did."""

    may_have_imports: bool
    messages: int = 0
    trials: dict[str, _Trial] = field(default_factory=dict)


def memory_of(agents: Iterable[Agent]) -> timedelta:
    """For how long a call can bear on a later one in another run."""
    gates = (gate for agent in agents for tool in agent.tools for gate in agent.gates_of(tool))
    return max([OUTSIDE_PERIOD, *(gate.over.per for gate in gates if gate.over)])


class Replay:
    def __init__(self, agents: Mapping[str, Agent], records: Mapping[str, Record]) -> None:
        self.findings: list[Finding] = []
        self._agents = agents
        self._records = records
        self._books: defaultdict[str, ledger.Book] = defaultdict(ledger.Book)
        self._conversations: dict[str, _Conversation] = {}
        self._stories: defaultdict[str, list[AuditEntry]] = defaultdict(list)
        self._last_unmeasured: dict[tuple[str, str], datetime] = {}
        self._to_release: deque[_Trial] = deque()
        entries = sorted((x for r in records.values() for x in r.trail), key=lambda x: x.at)
        for entry in entries:
            self._stories[entry.call_id or ""].append(entry)
        for entry in entries:
            self._play(entry)

    def _play(self, entry: AuditEntry) -> None:
        while self._to_release and self._to_release[0].state.now + _TIME_TO_RELEASE <= entry.at:
            self._release(self._to_release.popleft())
        talk = self._conversation(entry.run_id)
        if entry.event in ("run_started", "message"):
            talk.state.record(e.RunStarted(by=entry.address or ""))  # A requester cannot vote.
            talk.state.exchange, talk.messages = Exchange(), talk.messages + 1
            talk.may_have_imports &= not talk.trials
        elif entry.event == "proposed":
            self._propose(talk, entry)
        elif trial := talk.trials.get(entry.call_id or ""):
            trial.state.now = entry.at
            if trial.call.status == "approved" and _has_its_turn(entry):
                self._start_unasked(talk, trial)
            self._follow_people(talk, trial, entry)

    def _conversation(self, run_id: str) -> _Conversation:
        if run_id not in self._conversations:
            record = self._records[run_id]
            state = State(origin=record.origin)
            if (parent_id := record.run.parent_run_id) and parent_id in self._records:
                above = self._conversation(parent_id)
                top = above.state.origin.parent
                exchange = top.exchange if top else f"{parent_id} {above.messages}"
                parent = Parent(
                    run_id=parent_id,
                    incarnation="",
                    call_id="",
                    agent=above.state.origin.agent,
                    exchange=exchange,
                )
                state.origin = state.origin.model_copy(update={"parent": parent})
                state.requesters = above.state.requesters
            self._conversations[run_id] = _Conversation(state, record.basis.is_imported)
        return self._conversations[run_id]

    def _propose(self, talk: _Conversation, entry: AuditEntry) -> None:
        origin, id, tool = talk.state.origin, entry.call_id or "", entry.tool or ""
        shown, was = entry.arguments or {}, _as_recorded(self._stories[id])
        finding = Finding(entry.at, origin.id, id, origin.agent, tool, shown, was)
        self.findings += [finding] if was else []
        try:
            case = case_of(self._agents, origin, id, tool, shown)
        except WouldFail as error:
            finding.now, finding.why = "failed", str(error)
            return
        except CannotTell as error:
            finding.why, self._last_unmeasured[origin.agent, tool] = str(error), entry.at
            return
        trial = _Trial(finding, case, self._state_with(case, talk.state, entry.at))
        if was:  # A call that never met the gates is only remembered, to recognise a repeat.
            talk.trials[id] = trial
            checks.route(trial.state, trial.call, "proposed", _NO_PREVIEW)
            self._conclude(talk, trial)
        talk.state.exchange = trial.state.exchange.remembering([trial.call])

    def _state_with(self, case: Case, known: State, now: datetime) -> State:
        state = known.copy()
        state.now, policy = now, case.policy(self._totals(known.origin, case.call_id, now))
        proposal = e.Proposal(
            id=case.call_id,
            tool=case.tool,
            arguments=case.arguments,
            policy=policy,
            order="in_turn",
        )
        state.record(e.CallProposed(call=proposal))
        return state

    def _start_unasked(self, talk: _Conversation, trial: _Trial) -> None:
        """As in the engine, a call meets the totals again when it is about to start."""
        state, call = trial.state, trial.call
        policy = trial.case.policy(self._totals(state.origin, call.id, state.now))
        checks.check(state, call, checks.Findings(call.arguments, policy, _NO_PREVIEW))
        if call.status == "approved":
            state.record(e.CallStarted(call_id=call.id, until=state.now))
            self._reserve(trial)
        else:
            self._conclude(talk, trial)

    def _follow_people(self, talk: _Conversation, trial: _Trial, entry: AuditEntry) -> None:
        state, call = trial.state, trial.call
        if entry.event == "started" and call.status == "pending":
            with suppress(WouldFail, CannotTell):  # An edit may have changed what it adds.
                ran = case_of(self._agents, state.origin, call.id, call.tool, entry.arguments or {})
                policy = ran.policy(self._totals(state.origin, call.id, state.now))
                state.record(e.CallRevised(call_id=call.id, policy=policy))
            self._reserve(trial)
        elif entry.event in ("failed", "rejected") and _has_started(self._stories[call.id]):
            self._to_release.append(trial)
        elif entry.event == "rejected" and call.status == "pending" and not entry.detail:
            state.record(e.CallEnded(call_id=call.id, outcome="rejected", result=Result(text="")))
            talk.state.exchange = talk.state.exchange.remembering([call])

    def _conclude(self, talk: _Conversation, trial: _Trial) -> None:
        call, finding = trial.call, trial.finding
        verdicts: dict[str, Verdict] = {
            "approved": "passed",
            "pending": "asked",
            "rejected": "denied",
        }
        finding.now, finding.why = (
            verdicts.get(call.status, "failed"),
            call.result.text if call.result else None,
        )
        if doubt := self._doubt(talk, trial):
            finding.now, finding.why = "cannot_tell", doubt

    def _doubt(self, talk: _Conversation, trial: _Trial) -> str | None:
        call, finding = trial.call, trial.finding
        if call.policy.rules or not call.policy.gated:
            return None
        if finding.now != "passed":
            looks_repeated = call.is_among(trial.state.exchange.proposed_hashes)
            is_unsure = looks_repeated and is_masked(finding.arguments)
            return "It may differ from an earlier call in its secret." if is_unsure else None
        unmeasured = self._last_unmeasured.get((finding.agent, finding.tool), LONG_AGO)
        if any(finding.at - unmeasured < total.per for total in call.policy.totals):
            return "Its total may hold an earlier call that could not be judged."
        if talk.may_have_imports and finding.was == "asked":
            return "It may repeat a call of the history that its run was imported from."
        return None

    def _reserve(self, trial: _Trial) -> None:
        state, call = trial.state, trial.call
        for key in call.policy.ledger_keys:
            book = self._books[key].next_revision(state.now)
            self._books[key] = ledger.reserve(book, key, state.origin, call, state.now)

    def _release(self, trial: _Trial) -> None:
        """A sub-agent that failed may still have acted, so its call stays counted."""
        name, call = trial.state.origin.idempotency_key(trial.call.id), trial.call
        for key in call.ledger_keys if call.policy.runner != "agent" else ():
            self._books[key] = self._books[key].without_entry(name, trial.state.now)

    def _totals(self, origin: Origin, call_id: str, now: datetime) -> Totals:
        name = origin.idempotency_key(call_id)
        return Totals(lambda key: self._books[key].total(now, without=name))


def _as_recorded(story: Sequence[AuditEntry]) -> Verdict | None:
    """A call under a standing approval counts as asked, since it rested on a person's word."""
    for entry in story:
        if entry.event == "asked" or (entry.event == "approved" and entry.by != "policy"):
            return "asked"
        if entry.event == "started":
            return "passed"
        if entry.event in ("rejected", "failed"):
            return "denied" if entry.event == "rejected" else "failed"
    return "passed" if any(entry.event == "approved" for entry in story) else None


def _has_its_turn(entry: AuditEntry) -> bool:
    """The first sign that a call was about to start, or was stopped on the way."""
    return entry.event in ("started", "asked", "rejected", "failed")


def _has_started(story: Sequence[AuditEntry]) -> bool:
    return any(entry.event == "started" for entry in story)
