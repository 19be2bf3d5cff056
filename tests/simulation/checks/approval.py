"""G1. A start is sound if the reference model allows it on some reading of the record.

From outside, nobody can tell whether a ballot without a reply counted, or just when one did. Each
such doubt goes in Sayso's favour.
"""

from dataclasses import replace
from math import inf

from tests.reference import model
from tests.simulation.checks.totals import certain_total
from tests.simulation.policy import STANDING, vendor
from tests.simulation.record import require
from tests.simulation.timeline import moment


def check(world):
    for proposal in world.record.proposals.values():
        for start in proposal.starts:
            yeses = _yeses(proposal, start, world.slack)
            is_sound = any(
                model.may_start(_replay(world, proposal, start, deploy, editor, yeses))
                for deploy in start.check.deploys
                for editor in _editors(proposal, start)
            )
            voters = sorted({ballot.actor.on_behalf_of or ballot.actor.subject for ballot in yeses})
            require(is_sound, "G1", f"{start.name}, a {proposal.tool}, was approved by {voters}")


def _replay(world, proposal, start, deploy, editor, yeses):
    conversation, is_retry = proposal.conversation, _is_retry(proposal, start)
    was_asked = is_retry or any(sight.at < start.check.began_at for sight in proposal.sights)
    may_use_standing = not (is_retry or editor) and (yeses or not was_asked)
    facts = model.Facts(
        now=moment(start.check.began_at - world.slack),
        gates=deploy.gates(proposal.tool, start.check.owners),
        totals={"limit": certain_total(world, proposal, start)},
        grants=_grants(world, proposal, start) if may_use_standing else (),
        may_pass_unasked=not is_retry and (editor is not None or not was_asked),
    )
    callers = (conversation.proposer or "app",)
    call = model.Call(start.arguments, conversation.requester, callers, conversation.proposer)
    call = model.check(replace(call, editor=editor), facts)
    call = replace(call, asked_at=moment(proposal.at - world.slack))
    for ballot in sorted(yeses, key=lambda ballot: ballot.exchange.over_at):
        call = model.wait(call, moment(min(ballot.exchange.over_at, start.at)))
        call = model.approve(call, ballot.actor) if model.is_waiting(call) else call
    return call


def _yeses(proposal, start, slack):
    return [
        ballot
        for ballot in proposal.ballots_before(start.at)
        if ballot.approves == start.arguments
        and ballot.was_in_time(slack)
        and _saw_the_facts(ballot, start)
        and (ballot.choice == "retry" or not _is_retry(proposal, start))
    ]


def _is_retry(proposal, start):
    """Each attempt that a person sets off needs approvals of its own."""
    return start is not proposal.starts[0] and proposal.tool != "sync"


def _saw_the_facts(ballot, start):
    _, is_computed, facts = (ballot.sight.preview or "").partition(" of ")
    return not is_computed or int(facts) == start.check.facts


def _editors(proposal, start):
    if start.arguments == proposal.arguments:
        return [None]
    return [b.actor for b in proposal.ballots_before(start.at) if b.edit == start.arguments]


def _grants(world, proposal, start):
    """Nothing outside says which standing approval a call used, so their uses are pooled."""
    if proposal.tool != "restart":
        return ()
    requester, scope = proposal.conversation.requester, vendor(start.arguments["cents"])
    alike = [
        other
        for other in world.record.proposals.values()
        if other is not proposal
        and (other.tool, other.conversation.requester) == (proposal.tool, requester)
    ]
    given = [
        ballot
        for other in alike
        for ballot in other.ballots_before(
            min(start.at, *(sight.at for sight in proposal.sights), inf)
        )
        if "standing_for" in ballot.body and vendor(ballot.approves["cents"]) == scope
    ]
    used = [
        o for o in alike if o.counts_unasked(start.at) and vendor(o.arguments["cents"]) == scope
    ]
    if len(used) >= STANDING.times * len({ballot.sight.call_id for ballot in given}):
        return ()
    return tuple(
        model.Grant(
            "owners", requester, (b.actor,), _end_of(world, b, start), STANDING.times, b.approves
        )
        for b in given
    )


def _end_of(world, ballot, start):
    revocations = world.record.revocations[ballot.sight.call_id]
    revoked_at = min((r.answered_at for r in revocations if r.is_acknowledged), default=inf)
    given_at = min(ballot.exchange.over_at, start.at)
    return moment(min(given_at + ballot.body["standing_for"], revoked_at - world.slack))
