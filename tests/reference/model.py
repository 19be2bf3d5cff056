"""Who may approve what, as docs/policy.md and docs/across-runs.md have it.

It shares no code with Sayso, and changes nothing in place. Replay a call's history with `check`
(its proposal, a deploy or a recheck), `wait`, `approve` and `edit`. Then ask `may_decide`,
`may_edit` and `may_start`. To judge a start, `check` the call once more with that moment's facts.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

DEPLOYMENT, REQUESTER = "the deployment's approvers", "the requester"
CHOICES = frozenset({"approve", "reject", "edit", "respond"})


class Person(NamedTuple):
    name: str
    email: str | None = None
    slack: str | None = None
    principal: str | None = None


class Actor(NamedTuple):
    """Whoever sends a decision. `is_listed` says that the settings list this address."""

    channel: str  # api, email or slack
    subject: str
    is_listed: bool = False
    on_behalf_of: str | None = None


class Limit(NamedTuple):
    amount: int
    per: timedelta


class Standing(NamedTuple):
    up_to: timedelta
    times: int


@dataclass(frozen=True)
class Gate:
    name: str  # The same for as long as its `when` and its place in the list are.
    when: Callable[[Mapping], bool] = lambda arguments: True
    approvers: tuple[Person, ...] | str = DEPLOYMENT
    is_looked_up: bool = False  # `approvers` is a function's answer, and empty if that failed.
    quorum: int = 1
    allow: frozenset[str] = CHOICES
    edit_alone: bool = False
    escalate_after: timedelta | None = None
    escalate_to: tuple[Person, ...] = ()
    over: Limit | None = None
    deny: bool = False
    standing: Standing | None = None

    @property
    def names_people(self):
        return self.approvers not in (DEPLOYMENT, REQUESTER)

    @property
    def named(self):
        return self.approvers if self.names_people else ()

    @property
    def terms(self):
        """A deploy has changed a gate, for a call that matches it, if it has changed these."""
        people = (self.approvers, self.quorum, self.escalate_to, self.escalate_after)
        return *people, self.edit_alone, self.standing and (self.name, self.standing)


class Grant(NamedTuple):
    """A standing approval."""

    gate: str
    requester: str
    givers: tuple[Actor, ...]
    until: datetime
    times: int
    given_with: Mapping  # The arguments of the call whose approval gave it.


class Vote(NamedTuple):
    by: Actor
    escalated: frozenset = frozenset()  # The terms of the gates whose deputies had joined by then.
    standing_until: datetime | None = None


@dataclass(frozen=True)
class Facts:
    """What holds when a call is checked. Totals and grants are those of its own value of `by`."""

    now: datetime
    gates: tuple[Gate, ...]
    totals: Mapping[str, int] = field(default_factory=dict)  # By gate, with this call added.
    grants: tuple[Grant, ...] = ()  # Those that are neither revoked nor used up.
    may_pass_unasked: bool = True  # It is within `max_unasked`, and no repeat.
    leavers: frozenset[Actor] = frozenset()  # Those whom a deploy has taken out of the settings.


@dataclass(frozen=True)
class Call:
    arguments: Mapping
    requester: str
    callers: tuple[str, ...] = ()  # The IAM callers who started the run or wrote to it.
    proposer: str | None = None  # The IAM caller, if it is an outside call.
    editor: Actor | None = None

    status: str = "new"  # Then waiting, approved, denied or quorum_unreachable.
    gates: tuple[Gate, ...] = ()
    allow: frozenset[str] = CHOICES
    grants: tuple[Grant, ...] = ()
    grants_when_asked: tuple[Grant, ...] | None = None
    votes: tuple[Vote, ...] = ()
    leavers: frozenset[Actor] = frozenset()
    escalated: frozenset = frozenset()
    asked_at: datetime | None = None
    is_unasked: bool = False


# Questions


def may_start(call):
    return call.status == "approved"


def is_waiting(call):
    return call.status == "waiting"


def may_decide(call, actor, choice="approve"):
    gates = _to_meet(call)
    if any(_seat(call, gate, actor, call.escalated) for gate in gates):
        return is_waiting(call) and choice in call.allow
    is_told = any(map(_is_stuck, gates)) and _seat(call, Gate("anyone listed"), actor)
    return is_waiting(call) and choice == "reject" and bool(is_told)


def may_edit(call, actor, arguments, facts):
    edited = edit(call, actor, arguments, facts)
    can_go_on = edited.status in ("waiting", "approved") and "edit" in edited.allow
    return may_decide(call, actor, "edit") and can_go_on


def may_give_standing(call, actor):
    offers = (gate.standing and _seat(call, gate, actor) for gate in _to_meet(call))
    return may_decide(call, actor) and not call.editor and any(offers)


def may_claim(call, caller):
    is_theirs = _is_same(caller, call.proposer) if call.proposer else _is_requester(call, caller)
    return may_start(call) and is_theirs


def grants_used(call):
    short = (gate for gate in _to_meet(call) if not _suffice(call, gate, _counted(call, gate)))
    return [grant for gate in short if (grant := _grant(call, gate))]


def grants_given(call):
    """The standing approvals that come into force as this call starts."""
    for gate in _to_meet(call):
        counted = _counted(call, gate).values()
        votes = [vote for vote in counted if vote.standing_until and _seat(call, gate, vote.by)]
        if gate.standing and len(votes) >= gate.quorum:
            givers, until = tuple(v.by for v in votes), min(v.standing_until for v in votes)
            times = gate.standing.times
            yield Grant(gate.name, call.requester, givers, until, times, call.arguments)


# History


def check(call, facts):
    """Put a call before today's gates."""
    matching = [gate for gate in facts.gates if _matches(gate, call, facts)]
    if any(gate.deny for gate in matching):
        return replace(call, status="denied")
    asking = [gate for gate in facts.gates if not gate.deny]
    checked = replace(
        call,
        gates=tuple(matching) or (_last_resort(call, asking),),
        leavers=facts.leavers,
        allow=CHOICES.intersection(*(gate.allow for gate in matching or asking)),
        grants=tuple(g for g in facts.grants if _is_for(g, call, matching) and facts.now < g.until),
    )
    if is_waiting(call):  # No deploy ever starts a call that waits.
        is_same = {gate.terms for gate in call.gates} == {gate.terms for gate in checked.gates}
        return checked if is_same else _ask(checked, facts.now)
    if _is_met(checked):
        return replace(checked, status="approved")
    had_only_a_standing_approval = call.status == "approved" and not (call.votes or call.is_unasked)
    if not matching and facts.may_pass_unasked and not had_only_a_standing_approval:
        return replace(checked, status="approved", is_unasked=True)
    return _ask(checked, facts.now)


def wait(call, now):
    if not is_waiting(call):
        return call
    waited = now - call.asked_at
    due = {g.terms for g in call.gates if g.escalate_after and waited >= g.escalate_after}
    return replace(call, escalated=call.escalated | due)


def approve(call, actor, standing_until=None):
    seats = [(_seat(call, g, actor, call.escalated), _counted(call, g)) for g in _to_meet(call)]
    if not _is_met(call) and all(seat in counted for seat, counted in seats if seat):
        return call  # A second click changes nothing.
    voted = replace(call, votes=(*call.votes, Vote(actor, call.escalated, standing_until)))
    return replace(voted, status="approved") if _is_met(voted) else voted


def edit(call, actor, arguments, facts):
    """An edit is a fresh call, which no standing approval covers, with its author's yes."""
    fresh = Call(arguments, call.requester, call.callers, call.proposer, editor=actor)
    return check(replace(fresh, votes=(Vote(actor),), grants_when_asked=()), facts)


def _ask(call, now):
    for gate in _to_meet(call):
        everyone = _eligible(call, gate.named + gate.escalate_to)
        if gate.names_people and not (_is_stuck(gate) or _suffice(call, gate, everyone)):
            return replace(call, status="quorum_unreachable")
    grants = call.grants if call.grants_when_asked is None else call.grants_when_asked
    return replace(call, status="waiting", asked_at=now, is_unasked=False, grants_when_asked=grants)


# Gates


def _matches(gate, call, facts):
    is_over = gate.over is None or facts.totals[gate.name] > gate.over.amount
    return gate.when(call.arguments) and is_over


def _last_resort(call, gates):
    """Who decides a call that matches no gate, if policy may not."""
    if not gates or any(gate.approvers == DEPLOYMENT for gate in gates):
        return Gate("no gate")
    if not (named := [gate for gate in gates if gate.names_people]):
        return Gate("no gate", approvers=REQUESTER)
    everyone = tuple(sorted({person for gate in named for person in gate.named}))
    if everyone and not _eligible(call, everyone):
        return Gate("no gate")
    return Gate("no gate", approvers=everyone, edit_alone=all(g.edit_alone for g in named))


def _to_meet(call):
    """A gate whose named approvers are asked takes the place of any that names none."""
    if any(gate.names_people and not _grant(call, gate) for gate in call.gates):
        return [gate for gate in call.gates if gate.approvers != DEPLOYMENT]
    return call.gates


def _is_met(call):
    return all(_grant(call, g) or _suffice(call, g, _counted(call, g)) for g in _to_meet(call))


def _is_stuck(gate):
    return gate.approvers == ()


def _counted(call, gate):
    """The first yes from each seat. One that was given before its deputy joined never counts."""
    seats = {}
    for vote in call.votes:
        if seat := _seat(call, gate, vote.by, vote.escalated):
            seats.setdefault(seat, vote)
    return seats


def _suffice(call, gate, seats):
    needs_another = call.editor and len(gate.named) > 1 and not gate.edit_alone
    has_another = not needs_another or any(not _speaks_for(call.editor, seat) for seat in seats)
    return len(seats) >= gate.quorum and has_another


def _is_for(grant, call, gates):
    """A standing approval does not reach a call that was already waiting when it was given."""
    is_in_time = call.grants_when_asked is None or grant in call.grants_when_asked
    is_offered = any(gate.standing and gate.name == grant.gate for gate in gates)
    return is_in_time and is_offered and grant.requester == call.requester


def _grant(call, gate):
    for grant in (grant for grant in call.grants if grant.gate == gate.name):
        seats = {_seat(call, gate, giver) for giver in grant.givers}
        if None not in seats and len(seats) >= gate.quorum:
            return grant
    return None


# People


def _seat(call, gate, actor, escalated=frozenset()):
    """As whom this gate counts this actor, if it does."""
    if gate.approvers == REQUESTER:
        return REQUESTER if actor.on_behalf_of == call.requester else None
    is_proposer = actor.channel == "api" and _is_same(actor.subject, call.proposer or "")
    if actor.on_behalf_of or is_proposer:
        return None
    is_short = gate.names_people and not _suffice(call, gate, _eligible(call, gate.named))
    deputies = gate.escalate_to if is_short or gate.terms in escalated else ()
    for person in _eligible(call, gate.named + deputies):
        if _speaks_for(actor, person) and not _is_requester(call, actor.subject):
            return person
    is_listed = actor.channel == "api" or (actor.is_listed and actor not in call.leavers)
    return actor if gate.approvers == DEPLOYMENT and is_listed else None


def _eligible(call, people):
    return [p for p in people if not any(_is_requester(call, name) for name in p if name)]


def _is_requester(call, name):
    return any(_is_same(name, other) for other in (call.requester, *call.callers))


def _speaks_for(actor, person):
    if actor.channel != "api":
        return actor.subject.casefold() == (getattr(person, actor.channel) or "").casefold()
    return not actor.on_behalf_of and person.principal in (actor.subject, _role_of(actor.subject))


def _is_same(one, other):
    return _holder(one).casefold() == _holder(other).casefold()


def _holder(name):
    """An Identity Center user is the same person in every permission set."""
    return name.rpartition("/")[2] if ":assumed-role/AWSReservedSSO_" in name else name


def _role_of(principal):
    role = principal.rpartition("/")[0].replace(":sts:", ":iam:")
    return role.replace(":assumed-role/", ":role/") if ":assumed-role/" in role else principal
