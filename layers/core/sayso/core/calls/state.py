"""One tool call, folded from its events.

proposed ──▶ pending ──▶ approved ──▶ running ──▶ succeeded, failed
    │           │         ▲  ▲           │
    └─ policy ──┼─────────┘  └─ retry ─ unknown ──▶ answered, rejected
                └──▶ rejected, answered, expired, cancelled
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from sayso.core import events as e
from sayso.core.calls.policy import Actor, Panel, Terms
from sayso.core.values import Arguments, Failure, Result, fork

Status = Literal["proposed", "pending", "approved", "running", "unknown"] | e.Outcome


class Claim(NamedTuple):
    """The right to do one piece of work, held by whoever wrote the commit `seq`."""

    seq: int
    until: datetime


@dataclass
class Asking:
    """One occasion on which people were asked, with exactly what they were shown."""

    occasion: e.Occasion
    digest: str
    at: datetime
    arguments: Arguments
    terms: Terms
    preview: str | None
    expires_at: datetime | None
    reminded: list[datetime] = field(default_factory=list)
    decisions: list[tuple[datetime, e.Decision]] = field(default_factory=list)


@dataclass
class CallState:
    proposal: e.Proposal
    claim_seq: int
    """The commit that claimed the model request which made this call."""

    requesters: tuple[str, ...]
    arguments: Arguments
    terms: Terms
    changed: int
    """The last commit that changed what an approver should see."""

    status: Status = "proposed"
    result: Result | None = None
    error: Failure | None = None

    held_for: e.Occasion = "proposed"
    askings: list[Asking] = field(default_factory=list)
    votes: list[Actor] = field(default_factory=list)
    escalated_after: timedelta = timedelta(0)

    preview_claim: Claim | None = None
    lapsed_previews: int = 0
    attempt: Claim | None = None
    reruns: int = 0
    ran_elsewhere: bool = False
    may_have_run: bool = False
    run_was_cancelled: bool = False
    """Holds even if a later message reopens the run: this call is not started again."""

    summoned: int = -1
    """The last commit that called for new messages to approvers."""

    announced: int = -1
    announcement_claim: Claim | None = None
    announce_at: datetime | None = None
    failed_announcements: int = 0
    deliveries: dict[tuple[str, str, int], e.Delivery] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.proposal.id

    @property
    def tool(self) -> str:
        return self.proposal.tool

    @property
    def fingerprints(self) -> list[str]:
        """Of the call as it was proposed, and as it was edited."""
        proposed = self.proposal.arguments.fingerprints_for(self.tool)
        is_edited = self.arguments is not self.proposal.arguments
        return proposed + self.arguments.fingerprints_for(self.tool) if is_edited else proposed

    def is_among(self, fingerprints: Iterable[str]) -> bool:
        return not set(self.fingerprints).isdisjoint(fingerprints)

    @property
    def is_settled(self) -> bool:
        return self.result is not None

    @property
    def awaits_person(self) -> bool:
        return self.status in ("pending", "unknown")

    @property
    def awaits_worker(self) -> bool:
        return self.status in ("proposed", "approved") and not self.preview_claim

    @property
    def awaits_announcement(self) -> bool:
        is_followed = any(d.handle or d.will_retry for d in self.deliveries.values())
        has_audience = self.awaits_person or is_followed
        return bool(self.announcement_claim) or (has_audience and self.announced < self.changed)

    @property
    def asking(self) -> Asking | None:
        return self.askings[-1] if self.askings else None

    @property
    def decisions(self) -> list[e.Decision]:
        return [decision for asking in self.askings for _, decision in asking.decisions]

    @property
    def approved_by(self) -> list[str]:
        return self.panel.voters(self.votes)

    @property
    def panel(self) -> Panel:
        return self.panel_under(self.terms)

    def is_overdue(self, now: datetime) -> bool:
        """True from the deadline on, though the wake-up that records it may be a minute away."""
        deadline = self.asking.expires_at if self.asking and self.awaits_person else None
        return deadline is not None and now >= deadline

    def terms_after(self, deployed: Terms) -> Terms:
        """A call that was gated stays so, even if a deploy has made its tool `auto`."""
        return deployed if deployed.gated else self.terms

    def panel_under(self, terms: Terms) -> Panel:
        return Panel(terms, self.requesters, self.escalated_after)

    def copy(self) -> "CallState":
        twin = fork(self)
        twin.askings[-1:] = map(fork, self.askings[-1:])  # Only the last can still change.
        return twin

    def apply(self, event: e.CallEvent, seq: int, at: datetime) -> None:
        match event:
            case e.PreviewClaimed():
                self.preview_claim = Claim(seq, event.until)
            case e.PreviewLapsed():
                self.preview_claim = None
                self.lapsed_previews += 1
            case e.CallStarted():
                self.status, self.attempt = "running", Claim(seq, event.until)
                self.preview_claim = None
            case e.AnnouncementClaimed():
                self.announcement_claim = Claim(seq, event.until)
            case e.CallAnnounced():
                self._note_announcement(event)
            case e.ResultCameLate():
                pass
            case _:
                self._change(event, seq, at)
                self.changed, self.announce_at, self.preview_claim = seq, None, None

    def _change(self, event: e.CallEvent, seq: int, at: datetime) -> None:
        match event:
            case e.CallRevised():
                self.arguments, self.terms = event.arguments or self.arguments, event.terms
            case e.CallHeld():
                self.status, self.held_for = "proposed", event.occasion
            case e.CallAsked():
                self._open_asking(event, seq, at)
            case e.CallReminded():
                self.askings[-1].reminded.append(at)
                self.summoned = seq
            case e.CallEscalated():
                self.escalated_after = event.after
            case e.CallDecided(decision=decision):
                self.askings[-1].decisions.append((at, decision))
                if decision.choice == "edit":
                    self.votes = [decision.by]
                elif decision.choice in ("approve", "retry"):
                    self.votes.append(decision.by)
            case e.CallApproved():
                self.status, self.attempt = "approved", None
                self.reruns = self.reruns + 1 if event.by == "idempotence" else 0
            case e.CallInterrupted():
                self.may_have_run, self.error = True, event.error
            case e.CallEnded(code=code):
                self.status, self.result = event.outcome, event.result
                self.ran_elsewhere = bool(event.imported)
                self.error = Failure(code=code, message=event.result.text) if code else None

    def _open_asking(self, event: e.CallAsked, seq: int, at: datetime) -> None:
        self.status = "unknown" if self.may_have_run else "pending"
        self.summoned, self.lapsed_previews = seq, 0
        shown = (self.arguments, self.terms, event.preview)
        self.askings.append(Asking(event.occasion, event.digest, at, *shown, event.expires_at))
        if event.occasion in ("preview_changed", "unknown"):
            self.votes = []  # They were given on facts that no longer hold.

    def _note_announcement(self, event: e.CallAnnounced) -> None:
        self.announcement_claim, self.announce_at = None, event.retry_at
        self.deliveries |= {(d.channel, d.recipient, d.asked_seq): d for d in event.deliveries}
        if event.retry_at:
            self.failed_announcements += 1
        else:
            self.announced, self.failed_announcements = event.shown_seq, 0
