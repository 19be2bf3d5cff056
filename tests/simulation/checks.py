"""G1 to G6, judged from the ledger and from what the API says once all is at rest."""

from collections import Counter
from functools import partial
from itertools import pairwise

from sayso.steps.tidy import tidy
from sayso.storage.blobs import listed_under
from sayso.views.calls import call_view
from tests.simulation.agents import DIRECTOR, ESCALATES, FINANCE, MAX_UNASKED
from tests.simulation.ledger import require

_STARTS_PER_APPROVAL = 3
"""Of an idempotent tool."""

_LONGEST_WAIT = 1800
"""For a tool to start once faults have stopped. Less than any expiry, which would also wake it."""


def check(world):
    ledger = world.ledger
    for tag, proposal in ledger.proposals.items():
        for start in proposal.starts:
            _was_approved(tag, proposal, start, world.slack)
        _started_once(tag, proposal)
        _started_soon(tag, proposal, world.faults.stop_at)
        _first_decision_stood(tag, proposal)
        _nothing_started_after_the_end(tag, proposal)
    _small_calls_did_not_add_up(ledger)
    _keys_are_unique(ledger)
    for conversation in ledger.conversations.values():
        _requests_were_whole(conversation)
    latest = {conversation.run_id: conversation for conversation in ledger.conversations.values()}
    for conversation in latest.values():
        _came_to_rest(world, conversation)


def _ballots_before(proposal, time):
    ballots = (ballot for ballot in proposal.ballots if ballot.exchange.may_have_counted)
    return [ballot for ballot in ballots if ballot.exchange.sent_at <= time]


def _was_approved(tag, proposal, start, slack):
    needed, from_finance = start.deploy.needs(start.tool, start.arguments["cents"])
    yeses = [
        ballot
        for ballot in _ballots_before(proposal, start.at)
        if ballot.approves == start.arguments and _was_in_time(ballot, slack)
    ]
    # Each attempt that a person sets off needs approvals of its own.
    if start is not proposal.starts[0] and start.tool != "sync":
        yeses = [ballot for ballot in yeses if ballot.choice == "retry"]
    voters = {ballot.by for ballot in yeses if _saw_the_facts(ballot, start)}
    if from_finance:
        is_short = needed > len({*FINANCE} - {proposal.conversation.requester})
        is_escalated = is_short or start.at >= proposal.at + ESCALATES - slack
        seated = {*FINANCE, DIRECTOR} if is_escalated else {*FINANCE}
        voters &= seated - {proposal.conversation.requester}
    require(len(voters) >= needed, "G1", f"{tag} needed {needed} and ran with {sorted(voters)}")


def _was_in_time(ballot, slack):
    deadline = ballot.sight.expires_at
    return deadline is None or ballot.exchange.sent_at < deadline + slack / 2


def _saw_the_facts(ballot, start):
    _, is_computed, facts = (ballot.sight.preview or "").partition(" of ")
    return not is_computed or int(facts) == start.facts


def _small_calls_did_not_add_up(ledger):
    unasked = Counter(
        (proposal.conversation.name, proposal.user_messages)
        for proposal in ledger.proposals.values()
        if proposal.starts and proposal.starts[0].tool == "refund" and not proposal.ballots
    )
    require(max(unasked.values(), default=0) <= MAX_UNASKED, "G1", f"ran unasked: {unasked}")


def _first_decision_stood(tag, proposal):
    endings = [
        ballot
        for ballot in proposal.ballots
        if ballot.exchange.is_acknowledged and ballot.choice in ("reject", "respond")
    ]
    said = {(ballot.choice, ballot.body.get("result")) for ballot in endings}
    require(len(said) <= 1, "G2", f"{tag} was acknowledged as each of {said}")
    for ballot in endings:
        since = ballot.exchange.answered_at if ballot.sight.status == "unknown" else 0
        is_over = all(start.at < since for start in proposal.starts)
        require(is_over, "G2", f"{tag} ran in spite of a {ballot.choice}")


def _started_once(tag, proposal):
    for number, start in enumerate(proposal.starts):
        ballots = _ballots_before(proposal, start.at)
        retries = {ballot.sight.digest for ballot in ballots if ballot.choice == "retry"}
        most = (1 + len(retries)) * (_STARTS_PER_APPROVAL if start.tool == "sync" else 1)
        require(number < most, "G3", f"{tag} started {number + 1} times")
        if number and not retries:
            require(start.deploy.sync_is_idempotent, "G3", f"{tag} is no longer idempotent")


def _keys_are_unique(ledger):
    pairs = {
        (tag, start.call.idempotency_key)
        for tag, proposal in ledger.proposals.items()
        for start in proposal.starts
    }
    tags, keys = {tag for tag, _ in pairs}, {key for _, key in pairs}
    require(len(tags) == len(keys) == len(pairs), "G3", "calls and keys are not one to one")


def _started_soon(tag, proposal, faults_stop_at):
    turn = [*proposal.earlier, proposal]
    for start in proposal.starts:
        causes = [b.exchange.sent_at for p in turn for b in _ballots_before(p, start.at)]
        causes += [s.at for p in proposal.earlier for s in p.starts if s.at < start.at]
        waited = start.at - max(faults_stop_at, proposal.at, *causes)
        require(waited < _LONGEST_WAIT, "G4", f"{tag} was forgotten for {waited:.0f} s")


def _nothing_started_after_the_end(tag, proposal):
    conversation = proposal.conversation
    for cancel in conversation.cancels:
        if cancel.is_acknowledged and cancel.reply["status"] == "cancelled":
            calls = [call for call in cancel.reply["calls"] if call["arguments"].get("tag") == tag]
            later = sum(start.at > cancel.answered_at for start in proposal.starts)
            is_within = all(later <= (call["status"] == "running") for call in calls)
            require(is_within, "G6", f"{tag} started after a cancel")
    if conversation.deletion and conversation.deletion.is_acknowledged:
        is_over = all(start.at < conversation.deletion.answered_at for start in proposal.starts)
        require(is_over, "G6", f"{tag} started after its run was deleted")


def _requests_were_whole(conversation):
    histories = sorted((request.history for request in conversation.requests), key=len)
    for earlier, later in pairwise(histories):
        require(later[: len(earlier)] == earlier, "G4", f"{conversation.name} lost history")
    for history in histories:
        owed = []
        for message in history:
            expected = owed.pop(0) if owed else None
            require(message.get("tool_call_id") == expected, "G5", f"no result for {expected}")
            owed += [call["id"] for call in message.get("tool_calls", ())]
        require(not owed, "G5", f"no result for {owed}")


def _came_to_rest(world, conversation):
    run_id = conversation.run_id
    status, run = world.http("GET", f"/runs/{run_id}")
    if status == 404:
        is_explained = conversation.may_be_deleted or not conversation.start.is_acknowledged
        require(is_explained, "G4", f"{run_id} is lost")
        _left_nothing(world, conversation)
        return
    is_deleted = conversation.deletion and conversation.deletion.is_acknowledged
    require(not is_deleted, "DELETE", f"{run_id} came back")
    require(run["status"] != "working", "G4", f"{run_id} is stranded")
    unknown = {call["id"] for call in run["calls"] if call["status"] == "unknown"}
    for call in run["calls"]:
        if call["status"] == "approved" and unknown.intersection(call["waits_for"]):
            continue
        require(call["status"] not in ("pending", "approved", "running"), "G4", f"left: {call}")
        if call["status"] == "unknown":
            _people_know(world, call)
    if run["status"] in ("done", "failed"):
        news = {(notice.run_id, notice.type) for notice in world.ledger.notices}
        require((run_id, f"run.{run['status']}") in news, "G4", f"nobody heard of {run_id}'s end")
    messages = world.http("GET", f"/runs/{run_id}/messages")[1]["messages"]
    _kept_every_message(conversation, run, messages)
    results = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
    for tag, proposal in world.ledger.proposals.items():
        if proposal.conversation is conversation and (proposal.starts or proposal.sights):
            call = _final_view(world, proposal)
            _kept_every_decision(tag, proposal, call, world.slack)
            _told_the_truth(tag, proposal, call)
            if call.status not in ("unknown", "approved"):
                told = world.ledger.results[tag] | {results[tag]}
                is_true = len(told) == 1 and results[tag].startswith(call.result)
                require(is_true, "G5", f"the model was told {told} of {tag}")


def _left_nothing(world, conversation):
    """The hints of a commit that never landed are left to the sweep's daily tidying."""
    world.timeline.time += 3600
    hints = partial(listed_under, world.store, "index/")
    world.invoke("wake", lambda handlers: tidy(handlers.engine, list(hints()), None))
    left = [key for key in world.store.objects if conversation.run_id in key]
    require(not left, "DELETE", f"left behind: {left}")


def _people_know(world, call):
    sights = world.ledger.proposals[call["arguments"]["tag"]].sights
    require(call["digest"] in {sight.digest for sight in sights}, "G4", f"nobody was told: {call}")
    listed = world.http("GET", "/calls")[1]["calls"]
    require(call["id"] in {other["id"] for other in listed}, "G4", f"not listed: {call}")


def _kept_every_message(conversation, run, messages):
    texts = Counter(message["content"] for message in messages if message["role"] == "user")
    sent = [text for text, exchange in conversation.messages.items() if exchange.is_acknowledged]
    require(set(texts) >= {conversation.name, *sent}, "G4", f"of {sent}, {texts} are kept")
    require(set(texts.values()) == {1}, "G4", f"a message is stored twice: {texts}")
    if run["status"] == "done":
        longest = max(len(request.history) for request in conversation.requests)
        require(longest == len(messages) - 1, "G5", "the model never saw the last message")


def _final_view(world, proposal):
    """The API has no route for one old call, so this is what a late decision would be shown."""
    call_id = proposal.sights[0].call_id if proposal.sights else proposal.starts[0].call.id

    def look(handlers):
        engine = handlers.engine
        run = engine.runs.load(proposal.conversation.run_id)
        return call_view(engine, run, engine.call(run, call_id))

    return world.invoke("check", look, is_reading=True)


def _kept_every_decision(tag, proposal, call, slack):
    kept = [(d.reason, d.decision, d.digest) for d in call.decisions]
    for ballot in proposal.ballots:
        if ballot.exchange.is_acknowledged:
            shown = ballot.exchange.reply["decisions"]
            shown = [(d["reason"], d["decision"], d["digest"]) for d in shown]
            require(kept[: len(shown)] == shown, "G2", f"{tag}: {shown} became {kept}")
            is_there = any(choice == ballot.choice for _, choice, _ in shown)
            is_repeat = ballot.choice in ("approve", "retry") and call.decisions
            require(is_there or is_repeat, "G4", f"{tag}: {ballot.body} is not in its reply")
    counted = [
        b for b in proposal.ballots if b.exchange.may_have_counted and _was_in_time(b, slack)
    ]
    possible = {(b.body["reason"], b.choice, b.sight.digest) for b in counted}
    require(possible >= set(kept), "G6", f"{tag}: a refused or late ballot is among {kept}")
    require(len(set(kept)) == len(kept), "G2", f"{tag}: a ballot counted twice in {kept}")


def _told_the_truth(tag, proposal, call):
    returned = {start.returned for start in proposal.starts}
    ruling = call.decisions[-1] if call.decisions else None
    if call.status == "succeeded" or (call.error and call.error.code == "tool_error"):
        require(call.result in returned, "G3", f"{tag} never returned {call.result!r}")
    elif call.status in ("rejected", "answered"):
        asked_as = {s.status for s in proposal.sights if s.digest == ruling.digest}
        require(not proposal.starts or asked_as == {"unknown"}, "G3", f"{tag} ran, unknown to all")
    elif proposal.starts and call.status != "unknown":
        is_auto = proposal.starts[0].tool == "lookup" and not proposal.sights
        is_frank = call.status == "failed" and "did not run" not in call.result
        require(is_auto and is_frank, "G3", f"{tag} may have run, and is {call.status}")
