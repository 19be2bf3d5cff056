"""What is counted across runs: limits, and the allowance of unasked calls."""

from collections import defaultdict

from tests.simulation.outsiders import propose
from tests.simulation.policy import DEPLOYS, LIMIT, MAX_UNASKED, vendor
from tests.simulation.record import require

_HOUR = 3600
_MAY_PASS_UNASKED = ("refund", "reindex", "payout", "wire")


def certain_total(world, proposal, start):
    """What a payout's total must have been, with it added.

    That is all that had started before its check began. Of calls that raced each other unasked,
    the last to reserve saw the rest, so together they have to fit as well.
    """
    if proposal.tool != "payout":
        return 0
    total = start.arguments["cents"]
    for other in _payouts(world, proposal.conversation.agent, vendor(total)):
        has_raced = not proposal.ballots and other.counts_unasked(start.at)
        if other is not proposal and (has_raced or other.counts(start.check.began_at)):
            total += other.starts[0].arguments["cents"]
    return total


def check_allowances(world):
    """Many small calls do not add up unseen: in one message, or from outside in one hour."""
    unasked = defaultdict(list)
    for call in world.record.proposals.values():
        if call.tool in _MAY_PASS_UNASKED and call.starts and not call.ballots:
            conversation, cause = call.conversation, call.conversation.parent or call
            scope = conversation.proposer or (cause.conversation.name, cause.user_messages)
            is_in_the_ledger = conversation.proposer or conversation.parent
            if call.counts() or not is_in_the_ledger:
                unasked[conversation.agent, call.tool, scope].append(call.starts[0])
    for (_, tool, scope), starts in unasked.items():
        for last in starts:
            since = last.at - _HOUR + world.slack if isinstance(scope, str) else -1
            names = [s.name for s in starts if since < s.check.began_at and s.at <= last.at]
            require(len(names) <= MAX_UNASKED, "G1", f"{tool} ran unasked: {names}")


def check_released(world, views):
    """The total that approvers are shown holds what ran or may have, and nothing else."""
    calls = [p for p in world.record.proposals.values() if p.tool == "payout"]
    calls = [call for call in calls if call.conversation.agent == "clerk"]
    if not calls:
        return
    least = sum(p.starts[0].arguments["cents"] for p in _payouts(world, "clerk", 0) if p.counts())
    lost = {notice.call_id for notice in world.record.notices if notice.status == "unknown"}
    most = sum(_largest(call) for call in calls if _may_count(call, views.get(call.tag), lost))
    total = _shown_total(world)
    require(least <= total, "G1", f"{least} was paid out, and the total is {total}")
    require(total <= most, "LEDGER", f"at most {most} was paid out, and the total is {total}")


def _payouts(world, agent, scope):
    return [
        call
        for call in world.record.proposals.values()
        if (call.tool, call.conversation.agent) == ("payout", agent)
        and call.starts
        and vendor(call.starts[0].arguments["cents"]) == scope
    ]


def _may_count(call, view, lost):
    """A late result can settle an `unknown` call before any message shows it."""
    was_lost = any(sight.status == "unknown" for sight in call.sights)
    was_lost |= any(start.call and start.call.id in lost for start in call.starts)
    if view and view.status in ("rejected", "expired", "cancelled"):
        return False
    return was_lost or len(call.starts) > 1 or any(not start.has_failed for start in call.starts)


def _largest(call):
    """A call that ran keeps the most that was reserved for it, before an edit or after."""
    amounts = [each["cents"] for each in (call.arguments, *(b.edit for b in call.ballots)) if each]
    return max((cents for cents in amounts if vendor(cents) == 0), default=0)


def _shown_total(world):
    """Propose a payout that is over the limit, and leave it to expire."""
    world.approvers.are_away = True
    world.release_deploy(DEPLOYS[0])
    world.timeline.after(0, propose, world, "probe", "payout", LIMIT.amount + 2, False)
    world.play()
    (call,) = world.http("GET", "/runs/probe")[1]["calls"]
    return int(call["totals"][0]["so_far"])
