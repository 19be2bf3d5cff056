"""How often, in what order and how soon calls started."""

from tests.simulation.record import require, tag_of

_STARTS_PER_APPROVAL = 3
"""Of an idempotent tool."""

LONGEST_WAIT = 1800
"""For work to be done once faults have stopped. Less than any expiry, which would also wake it."""


def check(world):
    proposals = world.record.proposals.values()
    for proposal in proposals:
        _started_once(proposal)
        _started_soon(proposal, world.faults.stop_at)
        _first_decision_stood(proposal, world.slack)
        _nothing_started_after_the_end(proposal)
        _an_interruption_withdrew_it(proposal)
        for earlier in proposal.follows if proposal.starts else ():
            _started_in_order(earlier, proposal, world.slack)
    _keys_are_unique(proposals)


def _retries(proposal, time):
    return len({b.sight.digest for b in proposal.ballots_before(time) if b.choice == "retry"})


def _started_once(proposal):
    tag = proposal.tag
    for number, start in enumerate(proposal.starts):
        retries = _retries(proposal, start.at)
        most = (1 + retries) * (_STARTS_PER_APPROVAL if proposal.tool == "sync" else 1)
        require(number < most, "G3", f"{tag} started {number + 1} times")
        if number and not retries:
            is_idempotent = start.check.deploys[0].sync_is_idempotent
            require(is_idempotent, "G3", f"{tag} is no longer idempotent")
    for number, claim in enumerate(proposal.claims):
        require(number <= _retries(proposal, claim.answered_at), "G3", f"{tag} was claimed twice")


def _keys_are_unique(proposals):
    pairs = {(p.tag, s.call.idempotency_key) for p in proposals for s in p.starts if s.call}
    tags, keys = {tag for tag, _ in pairs}, {key for _, key in pairs}
    require(len(tags) == len(keys) == len(pairs), "G3", "calls and keys are not one to one")


def _started_soon(proposal, faults_stop_at):
    for start in proposal.starts if proposal.tool != "wire" else ():  # A claimant takes its time.
        exchanges = [b.exchange for p in (*proposal.follows, proposal) for b in p.ballots]
        earlier = [each for call in proposal.follows for each in call.starts]
        exchanges += [each.report for each in earlier if each.report]
        causes = [e.answered_at or e.sent_at for e in exchanges if e.sent_at <= start.at]
        causes += [each.finished_at or each.at for each in earlier]
        waited = start.at - max(faults_stop_at, proposal.at, *causes)
        require(waited < LONGEST_WAIT, "G4", f"{proposal.tag} was forgotten for {waited:.0f} s")


def _first_decision_stood(proposal, slack):
    endings = [
        ballot for ballot in proposal.ballots if ballot.ends and ballot.exchange.is_acknowledged
    ]
    said = {(ballot.choice, ballot.body.get("result")) for ballot in endings}
    require(len(said) <= 1, "G2", f"{proposal.tag} was acknowledged as each of {said}")
    for ballot in endings if proposal.tool != "helper" else ():
        since = ballot.exchange.answered_at + slack if ballot.sight.status == "unknown" else 0
        is_over = all(start.at < since for start in proposal.starts)
        require(is_over, "G2", f"{proposal.tag} ran in spite of a {ballot.choice}")


def _nothing_started_after_the_end(proposal):
    conversation, tag = proposal.conversation, proposal.tag
    if proposal.tool == "helper":  # A cancel or a deletion takes a moment to reach a sub-agent.
        return
    for cancel in conversation.cancels:
        if cancel.is_acknowledged and cancel.reply["status"] == "cancelled":
            calls = [call for call in cancel.reply["calls"] if tag_of(call["arguments"]) == tag]
            later = sum(start.at > cancel.answered_at for start in proposal.starts)
            is_within = all(later <= (call["status"] == "running") for call in calls)
            require(is_within, "G6", f"{tag} started after a cancel")
    if (deletion := conversation.root.deletion) and deletion.is_acknowledged:
        # A sub-agent may start a call just as its parent is deleted, and that call runs on.
        times = [s.check.began_at if conversation.parent else s.at for s in proposal.starts]
        is_over = all(time < deletion.answered_at for time in times)
        require(is_over, "G6", f"{tag} started after its run was deleted")


def _an_interruption_withdrew_it(proposal):
    for message in proposal.conversation.interruptions:
        if message.is_acknowledged and not proposal.ballots_before(message.answered_at):
            was_waiting = any(
                s.status == "pending" and s.at < message.sent_at for s in proposal.sights
            )
            require(
                not (was_waiting and proposal.starts),
                "G6",
                f"{proposal.tag} outlived an interruption",
            )


def _started_in_order(earlier, later, slack):
    first, pair = later.starts[0], f"{later.tag} follows {earlier.tag}"
    is_after = all(start.at <= first.at + slack for start in earlier.starts)
    require(is_after, "ORDER", f"{pair}, and started first")
    if not _may_have_taken_effect(earlier, first.at):
        since = _earliest_setback(earlier)
        yeses = [
            b for b in later.ballots_before(first.at) if b.approves and b.exchange.over_at >= since
        ]
        require(yeses, "ORDER", f"{pair}, which had not worked, and nobody was asked again")


def _may_have_taken_effect(call, time):
    has_worked = any(s.returned and not s.has_failed and s.finished_at <= time for s in call.starts)
    findings = (b for b in call.ballots_before(time) if b.sight.status == "unknown")
    return has_worked or any(ballot.choice == "respond" for ballot in findings)


def _earliest_setback(call):
    """Before this time, nobody could have known that the call would not take effect."""
    endings = [ballot.exchange for ballot in call.ballots if ballot.ends]
    if any(ending.is_acknowledged for ending in endings):
        return min(ending.sent_at for ending in endings)
    return call.starts[0].at if call.starts else 0
