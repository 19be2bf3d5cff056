"""All that is known of one call, folded from its events."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from sayso.core import events as e
from sayso.core.calls import lifecycle
from sayso.core.calls.approvals import Approvals, Vote
from sayso.core.calls.policy import Grant, Policy, Rule
from sayso.core.identity import Voter
from sayso.core.lease import Lease
from sayso.core.values import Arguments, Failure, Result, fork, seq_of, union

_VOIDS_VOTES = ("tool_changed", "preview_changed", "earlier_call", "unknown")
"""The reasons for asking again which mean that earlier votes rested on facts that are gone."""

_YES = ("approve", "edit", "retry")


@dataclass
class ApprovalRequest:
    """One occasion on which people were asked, with exactly what they were shown."""

    reason: e.Reason
    digest: str
    at: datetime
    arguments: Arguments
    policy: Policy
    preview: str | None
    expires_at: datetime | None
    may_have_run: bool
    escalations: dict[Rule, int]
    reminded: list[datetime] = field(default_factory=list)
    decisions: list[Vote] = field(default_factory=list)


@dataclass(eq=False)
class CallState:
    proposal: e.Proposal
    requesters: tuple[str, ...]
    proposer: str | None
    arguments: Arguments
    policy: Policy
    changed_seq: int
    """The last commit that changed what an approver should see."""

    moved_at: datetime
    status: lifecycle.Status = "proposed"
    result: Result | None = None
    error: Failure | None = None

    held_for: e.Reason = "proposed"
    is_outdated: bool = False
    requests: list[ApprovalRequest] = field(default_factory=list)
    votes: list[Vote] = field(default_factory=list)
    spent_votes: list[Vote] = field(default_factory=list)
    """Those on which an attempt was started."""

    editor: Voter | None = None
    escalations: dict[Rule, int] = field(default_factory=dict)
    passed_unasked: bool = False

    attempts: list[Lease] = field(default_factory=list)
    lease: Lease | None = None
    """The last attempt's, for as long as its result would still settle the call."""

    reports: dict[int | None, tuple[lifecycle.Outcome, Result]] = field(default_factory=dict)
    reruns: int = 0
    deferrals: int = 0
    retry_at: datetime | None = None
    ran_elsewhere: bool = False
    may_have_run: bool = False
    run_was_cancelled: bool = False
    """Holds even if a later message reopens the run: this call is not started again.

    For a sub-agent's call, a message that interrupts counts as a cancel.
    """

    ledger_keys: tuple[str, ...] = ()
    """Every total in which a check may have made a reservation for this call."""

    chores_done: tuple[e.Chore, ...] = ()

    asked_seq: int = -1
    """The last commit that called for new messages to approvers."""

    notified_seq: int = -1
    notify_lease: Lease | None = None
    notify_at: datetime | None = None
    failed_notifications: int = 0
    deliveries: dict[tuple[str, str, int], e.Delivery] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.proposal.id

    @property
    def tool(self) -> str:
        return self.proposal.tool

    @property
    def first_seq(self) -> int:
        return seq_of(self.id) or 0

    @property
    def request(self) -> ApprovalRequest | None:
        return self.requests[-1] if self.requests else None

    @property
    def decisions(self) -> list[e.Decision]:
        return [vote.decision for request in self.requests for vote in request.decisions]

    @property
    def approvals(self) -> Approvals:
        parties = (self.requesters, self.proposer, self.editor)
        said = (self.votes, self._grants)
        return Approvals(self.policy, *parties, self.escalations, *said, self.may_have_run)

    @property
    def _grants(self) -> list[Grant]:
        """A standing approval covers no edit or retry, and no call that waited before it came."""
        if self.editor or (self.request and self.request.may_have_run):
            return []
        first = self.requests[0].policy if self.requests else self.policy
        in_time = {grant.id for grant in first.grants}
        return [grant for grant in self.policy.grants if grant.id in in_time]

    @property
    def approved_by(self) -> list[str]:
        """Empty when policy approved the call."""
        return [] if self.passed_unasked or not self.policy.gated else self.approvals.names

    def approvals_at(self, request: ApprovalRequest) -> Approvals:
        """Who could decide an earlier request."""
        parties = (self.requesters, self.proposer, None)
        return Approvals(
            request.policy, *parties, request.escalations, (), (), request.may_have_run
        )

    def has_recorded(self, ending: e.CallEnded) -> bool:
        """Whether its attempt has already reported just this."""
        if ending.attempt not in self.reports:
            return False
        outcome, result = self.reports[ending.attempt]
        return (outcome, result.as_reference()) == (ending.outcome, ending.result.as_reference())

    def is_void(self, vote: Vote) -> bool:
        """Whether a yes has stopped counting without ever having started the call."""
        if vote.decision.choice not in _YES or vote in self.spent_votes:
            return False
        if self.status == "proposed" or self.passed_unasked:
            return vote not in self.votes
        approvals = self.approvals
        seats = (approvals.seat(rule, vote.decision.by, vote.seq) for rule in approvals.rules)
        return not (vote in self.votes and any(seats))

    @property
    def fingerprints(self) -> list[str]:
        """Of the call as it was proposed, and as it was edited."""
        proposed = self.proposal.arguments.fingerprints_for(self.tool)
        is_changed = self.arguments is not self.proposal.arguments
        return proposed + self.arguments.fingerprints_for(self.tool) if is_changed else proposed

    def is_among(self, fingerprints: Iterable[str]) -> bool:
        return not set(self.fingerprints).isdisjoint(fingerprints)

    @property
    def has_ended(self) -> bool:
        return self.result is not None

    @property
    def took_effect(self) -> bool:
        """A person's answer counts if it was to a question, or said that the call did happen."""
        if self.status == "answered":
            return self.may_have_run or self.policy.runner == "person"
        return self.status == "succeeded"

    @property
    def is_known_to_have_done_nothing(self) -> bool:
        """After an interrupted attempt, only a person's finding can establish that."""
        if self.may_have_run or self.child_id:
            return self.status == "rejected"
        return self.has_ended and not self.took_effect

    @property
    def awaits_person(self) -> bool:
        return self.status in ("pending", "unknown")

    @property
    def awaits_check(self) -> bool:
        is_waiting = self.awaits_person or self.status == "approved"
        return self.status == "proposed" or (is_waiting and self.is_outdated)

    @property
    def awaits_notification(self) -> bool:
        is_followed = any(d.handle or d.will_retry for d in self.deliveries.values())
        is_news = (self.awaits_person or is_followed) and self.notified_seq < self.changed_seq
        return is_news or self.notify_lease is not None

    @property
    def child_id(self) -> str | None:
        return self.attempts[0].holder if self.attempts and self.policy.runner == "agent" else None

    @property
    def chores(self) -> list[e.Chore]:
        """What has to be done outside this run's object because of what became of the call."""
        chores: list[e.Chore] = []
        if self.ledger_keys and self.is_known_to_have_done_nothing:
            chores.append("release")
        if self.run_was_cancelled and self.child_id and not self.is_in_a_function:
            chores.append("cancel_child")
        return [chore for chore in chores if chore not in self.chores_done]

    @property
    def is_in_a_function(self) -> bool:
        return self.status == "running" and not (self.lease and self.lease.is_detached)

    @property
    def has_loose_ends(self) -> bool:
        """Whether it needs more work, which can be so even after it has ended."""
        return self.awaits_notification or bool(self.chores)

    def is_overdue(self, now: datetime) -> bool:
        """True from the deadline on, though the wake-up that records it may be a minute away."""
        deadline = self.request.expires_at if self.request and self.awaits_person else None
        return deadline is not None and now >= deadline

    def copy(self) -> "CallState":
        twin = fork(self)
        twin.requests[-1:] = map(fork, self.requests[-1:])  # Only the last can still change.
        return twin

    def apply(self, event: e.CallEvent, seq: int, at: datetime) -> None:
        before = self.status
        if not self._apply_unseen(event, seq):
            self._apply_visible(event, seq, at)
            self.changed_seq, self.notify_at = seq, None
        if self.status != before:
            self.moved_at = at

    def _apply_unseen(self, event: e.CallEvent, seq: int) -> bool:
        """Apply an event that changes no message to an approver, if this is one."""
        match event:
            case e.CallRevised():
                self.arguments, self.policy = event.arguments or self.arguments, event.policy
                self.ledger_keys = union(self.ledger_keys, event.policy.ledger_keys)
                self.is_outdated = False
            case e.CallOutdated():
                self.is_outdated = True
            case e.CallStarted():
                self._move("running")
                self.lease = event.lease(seq)
                self.attempts.append(self.lease)
                self.spent_votes += [vote for vote in self.votes if not self.is_void(vote)]
            case e.CallDetached() if self.lease:
                self.lease = self.lease._replace(until=event.until, is_detached=True)
            case e.CallDeferred():
                self._move("approved")
                self.lease, self.retry_at = None, event.retry_at
                self.deferrals += 1
            case e.NotificationClaimed():
                self.notify_lease = event.lease(seq)
            case e.CallNotified():
                self._note_deliveries(event)
            case e.ResultCameLate():
                self.reports[event.attempt] = (event.outcome, event.result)
            case e.ChoreDone():
                self.chores_done += (event.chore,)
            case _:
                return False
        return True

    def _apply_visible(self, event: e.CallEvent, seq: int, at: datetime) -> None:
        match event:
            case e.CallHeld():
                self._move("proposed")
                self._reopen(event.reason)
            case e.CallAsked():
                self._open_request(event, seq, at)
            case e.CallReminded():
                self.requests[-1].reminded.append(at)
                self.asked_seq = seq
            case e.CallEscalated(after=after):
                due = (
                    r for r in self.policy.rules if r.escalate_after and r.escalate_after <= after
                )
                self.escalations = dict.fromkeys(due, seq) | self.escalations
                self.requests[-1].escalations = self.escalations
            case e.CallDecided():
                self._note_decision(Vote(seq, at, event.decision))
            case e.CallApproved():
                self._move("approved")
                self.lease, self.deferrals = None, 0
                self.reruns = self.reruns + 1 if event.by == "idempotence" else 0
                self.passed_unasked |= event.by == "policy" and self.policy.gated
            case e.CallInterrupted():
                self.may_have_run, self.error = True, event.error
            case e.CallEnded(code=code):
                self._move(event.outcome)
                self.result, self.ran_elsewhere = event.result, bool(event.imported)
                self.error = Failure(code=code, message=event.result.text) if code else None
                self.reports[event.attempt] = (event.outcome, event.result)

    def _move(self, status: lifecycle.Status) -> None:
        self.status = lifecycle.move(self.status, status)

    def _reopen(self, reason: e.Reason) -> None:
        self.held_for, self.passed_unasked = reason, False
        if reason in _VOIDS_VOTES:
            self.votes = []

    def _open_request(self, event: e.CallAsked, seq: int, at: datetime) -> None:
        self._move("unknown" if self.may_have_run else "pending")
        self._reopen(event.reason)
        self.asked_seq = seq
        request = ApprovalRequest(
            reason=event.reason,
            digest=event.digest,
            at=at,
            arguments=self.arguments,
            policy=self.policy,
            preview=event.preview,
            expires_at=event.expires_at,
            may_have_run=self.may_have_run,
            escalations=self.escalations,
        )
        self.requests.append(request)

    def _note_decision(self, vote: Vote) -> None:
        self.requests[-1].decisions.append(vote)
        if vote.decision.choice == "edit":  # It is a new request, so all starts again.
            self.votes, self.escalations, self.editor = [], {}, vote.decision.by
        if vote.decision.choice in _YES:
            self.votes.append(vote)

    def _note_deliveries(self, event: e.CallNotified) -> None:
        self.notify_lease, self.notify_at = None, event.retry_at
        self.deliveries |= {d.key: d for d in event.deliveries}
        if event.retry_at:
            self.failed_notifications += any(d.error for d in event.deliveries)
        else:
            self.notified_seq, self.failed_notifications = event.shown_seq, 0
