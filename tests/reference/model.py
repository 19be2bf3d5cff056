"""Who may approve what, written from docs/policy.md and docs/across-runs.md alone.

It shares no code with Sayso, and every value is immutable. Replay a call's history with `check`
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
    name: str
    when: Callable[[Mapping], bool] = lambda arguments: True
    approvers: tuple[Person, ...] | str = DEPLOYMENT  # For a function, today's answer.
    quorum: int = 1
    allow: frozenset[str] = CHOICES
    edit_alone: bool = False
    escalate_after: timedelta | None = None
    escalate_to: tuple[Person, ...] = ()
    over: Limit | None = None
    deny: bool = False
    standing: Standing | None = None

    @property
    def named(self):
        return self.approvers if isinstance(self.approvers, tuple) else ()


class Grant(NamedTuple):
    """A standing approval that has not been revoked."""

    gate: str
    requester: str
    givers: tuple[Actor, ...]
    until: datetime
    uses_left: int


@dataclass(frozen=True)
class Facts:
    """What holds when a call is checked. Totals and grants are those of its own value of `by`."""

    now: datetime
    gates: tuple[Gate, ...]
    totals: Mapping[str, int] = field(default_factory=dict)  # By gate, with this call added.
    grants: tuple[Grant, ...] = ()
    may_pass_unasked: bool = True  # It is within `max_unasked`, and no repeat.


@dataclass(frozen=True)
class Need:
    """A gate that a call has to meet, and how far it has come."""

    gate: Gate
    votes: tuple[Actor, ...] = ()
    is_escalated: bool = False
    grant: Grant | None = None


@dataclass(frozen=True)
class Call:
    arguments: Mapping
    requester: str
    callers: tuple[str, ...] = ()  # The IAM callers who started the run or wrote to it.
    proposer: str | None = None  # The IAM caller, if it is an outside call.
    needs: tuple[Need, ...] = ()
    allow: frozenset[str] = CHOICES
    editor: Actor | None = None
    asked_at: datetime | None = None
    refusal: str | None = None  # denied or quorum_unreachable
    needs_new_yes: bool = False


# Questions


def may_decide(call, actor, choice="approve"):
    is_accepted = any(accepts(call, need, actor) for need in call.needs)
    return is_waiting(call) and choice in call.allow and is_accepted


def may_edit(call, actor, arguments, facts):
    edited = edit(call, actor, arguments, facts)
    can_go_on = may_start(edited) or "approve" in edited.allow
    is_possible = not edited.refusal and "edit" in edited.allow and can_go_on
    return may_decide(call, actor, "edit") and is_possible


def may_start(call):
    is_met = all(_is_met(call, need) for need in call.needs)
    return is_met and not call.refusal and not call.needs_new_yes


def is_waiting(call):
    return not call.refusal and not may_start(call)


def accepts(call, need, actor):
    """Whether this gate takes this actor's word now."""
    if need.gate.approvers == REQUESTER:
        return actor.channel == "api" and actor.on_behalf_of == call.requester
    if actor.on_behalf_of:
        return False
    if actor.channel == "api" and call.proposer and _is_same(actor.subject, call.proposer):
        return False
    if need.gate.approvers == DEPLOYMENT and (actor.channel == "api" or actor.is_listed):
        return True
    is_named = any(_speaks_for(actor, person) for person in _people(call, need))
    return is_named and not _is_requester(call, actor.subject)


# History


def check(call, facts):
    """Put a call before today's gates."""
    matching = [gate for gate in facts.gates if _matches(gate, call, facts)]
    if any(gate.deny for gate in matching):
        return replace(call, refusal="denied")
    needs = tuple(_need(call, gate, facts) for gate in _to_meet(call, matching, facts))
    checked = replace(call, needs=needs, allow=CHOICES.intersection(*(g.allow for g in matching)))
    if not all(_is_reachable(checked, need) for need in needs):
        return replace(checked, refusal="quorum_unreachable")
    was_waiting = call.asked_at is not None and is_waiting(call)
    if was_waiting and [n.gate for n in needs] == [n.gate for n in call.needs]:
        return checked
    # No deploy ever starts a call that waits.
    checked = replace(checked, needs_new_yes=was_waiting)
    return checked if may_start(checked) else replace(checked, asked_at=facts.now)


def wait(call, now):
    def is_due(gate):
        return gate.escalate_after is not None and now >= call.asked_at + gate.escalate_after

    needs = (replace(n, is_escalated=n.is_escalated or is_due(n.gate)) for n in call.needs)
    return replace(call, needs=tuple(needs)) if is_waiting(call) else call


def approve(call, actor):
    """A yes counts for the gates that accept it at that moment, and for no others later."""
    needs = (
        replace(n, votes=(*n.votes, actor)) if accepts(call, n, actor) else n for n in call.needs
    )
    return replace(call, needs=tuple(needs), needs_new_yes=False)


def edit(call, actor, arguments, facts):
    """An edit is a fresh call, which no standing approval covers, and its author's yes to it."""
    fresh = Call(arguments, call.requester, call.callers, call.proposer, editor=actor)
    return approve(check(fresh, replace(facts, grants=())), actor)


# Gates


def _matches(gate, call, facts):
    is_over = gate.over is None or facts.totals[gate.name] > gate.over.amount
    return gate.when(call.arguments) and is_over


def _to_meet(call, matching, facts):
    if any(gate.named for gate in matching):
        return [gate for gate in matching if gate.approvers != DEPLOYMENT]
    if matching or (facts.may_pass_unasked and call.asked_at is None):
        return matching
    everyone = tuple(dict.fromkeys(person for gate in facts.gates for person in gate.named))
    are_all_named = all(gate.named for gate in facts.gates)
    is_anyone_left = any(not _is_set_aside(call, person) for person in everyone)
    return [Gate("no gate", approvers=everyone if are_all_named and is_anyone_left else DEPLOYMENT)]


def _need(call, gate, facts):
    """A gate that is unchanged stays as it was. Any other keeps the votes that it accepts."""
    if unchanged := next((need for need in call.needs if need.gate == gate), None):
        return unchanged
    need = Need(gate)
    need = replace(need, is_escalated=not _is_reachable(call, need))
    votes = (actor for old in call.needs for actor in old.votes if accepts(call, need, actor))
    grants = (grant for grant in facts.grants if _covers(grant, call, gate, facts.now))
    return replace(need, votes=tuple(votes), grant=next(grants, None))


def _covers(grant, call, gate, now):
    is_in_force = gate.standing and now < grant.until and grant.uses_left > 0
    is_for_this = (grant.gate, grant.requester) == (gate.name, call.requester)
    given = Need(gate, is_escalated=True)
    are_approvers = all(accepts(call, given, giver) for giver in grant.givers)
    has_quorum = len(grant.givers) >= gate.quorum
    return is_in_force and is_for_this and are_approvers and has_quorum and call.asked_at is None


def _is_met(call, need):
    if need.grant or not need.gate.named:
        return bool(need.grant or need.votes)
    voters = [p for p in _people(call, need) if any(_speaks_for(v, p) for v in need.votes)]
    return _suffice(call, need.gate, voters)


def _is_reachable(call, need):
    return not need.gate.named or _suffice(call, need.gate, _people(call, need))


def _suffice(call, gate, people):
    needs_another = call.editor and len(gate.named) > 1 and not gate.edit_alone
    has_another = not needs_another or any(not _speaks_for(call.editor, p) for p in people)
    return len(set(people)) >= gate.quorum and has_another


# People


def _people(call, need):
    people = need.gate.named + (need.gate.escalate_to if need.is_escalated else ())
    return [person for person in people if not _is_set_aside(call, person)]


def _is_set_aside(call, person):
    return any(_is_requester(call, name) for name in person if name)


def _is_requester(call, name):
    return any(_is_same(name, other) for other in (call.requester, *call.callers))


def _speaks_for(actor, person):
    if actor.channel != "api":
        return actor.subject.casefold() == (getattr(person, actor.channel) or "").casefold()
    return person.principal in (actor.subject, _role_of(actor.subject))


def _is_same(one, other):
    return _holder(one).casefold() == _holder(other).casefold()


def _holder(name):
    """An Identity Center user is the same person in every permission set."""
    return name.rpartition("/")[2] if ":assumed-role/AWSReservedSSO_" in name else name


def _role_of(principal):
    role = principal.rpartition("/")[0].replace(":sts:", ":iam:")
    return role.replace(":assumed-role/", ":role/") if ":assumed-role/" in role else principal
