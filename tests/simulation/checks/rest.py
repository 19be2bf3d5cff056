"""What the API says of each run, once nothing is left to happen."""

import re
from collections import Counter
from functools import partial
from itertools import pairwise

from sayso.steps.tidy import tidy
from sayso.storage.blobs import listed_under
from sayso.views.calls import call_view
from tests.simulation.checks.starts import LONGEST_WAIT
from tests.simulation.record import require, tag_of

_OPEN = ("pending", "approved", "running", "unknown")


def check(world):
    """Returns the last view of each call that was ever seen, by tag, if its run still exists."""
    conversations, views = world.record.conversations.values(), {}
    latest = {each.run_id: each for each in conversations if not each.parent}
    _tidy(world)
    children = _find_children(world, latest)
    for conversation in conversations:
        _requests_were_whole(conversation)
        if conversation.parent:
            _a_cancel_reached_it(world, conversation)
    for conversation in [*latest.values(), *children]:
        if run := _find(world, conversation):
            _came_to_rest(world, run)
            views |= _kept_everything(world, conversation, run)
    return views


def _tidy(world):
    """The hints of a commit that never landed are left to the sweep's daily tidying."""
    world.timeline.time += 3600
    hints = partial(listed_under, world.store, "index/")
    world.invoke("wake", lambda handlers: tidy(handlers.engine, list(hints()), None))


def _find_children(world, latest):
    """Each sub-agent's call has one run at most, which goes when its parent goes."""
    runs, children = {run["id"]: run for run in world.http("GET", "/runs")[1]["runs"]}, []
    for run in (run for run in runs.values() if run["parent_run_id"]):
        child = world.record.conversations[_messages(world, run)[0]["content"]]
        require(child.run_id is None, "G3", f"{child.name} has two runs")
        has_parent = run["parent_run_id"] in runs and latest[run["parent_run_id"]] is child.root
        require(has_parent, "DELETE", f"{run['id']} outlived its parent")
        child.run_id = run["id"]
        children.append(child)
    named = {
        id for key in world.store.objects for id in re.findall(r"sub_[0-9a-f]+_[0-9a-f]+", key)
    }
    require(named <= set(runs), "DELETE", f"left behind: {named - set(runs)}")
    return children


def _a_cancel_reached_it(world, child):
    last = max((request.at for request in child.requests), default=0)
    for cancel in (each for each in child.root.cancels if each.is_acknowledged):
        is_open = any(
            tag_of(call["arguments"]) == child.name and call["status"] in _OPEN
            for call in cancel.reply["calls"]
        )
        deadline = max(cancel.answered_at, world.faults.stop_at) + LONGEST_WAIT
        require(not is_open or last < deadline, "G6", f"{child.name} went on after a cancel")


def _find(world, conversation):
    run_id = conversation.run_id
    status, run = world.http("GET", f"/runs/{run_id}")
    if status == 404:
        is_explained = conversation.may_be_deleted or not conversation.start.is_acknowledged
        require(is_explained, "G4", f"{run_id} is lost")
        left = [key for key in world.store.objects if run_id in key]
        require(not left, "DELETE", f"left behind: {left}")
        return None
    is_deleted = conversation.deletion and conversation.deletion.is_acknowledged
    require(not is_deleted, "DELETE", f"{run_id} came back")
    return run


def _came_to_rest(world, run):
    """Whatever is still open waits, in the end, for a person to settle an unknown outcome."""
    run_id = run["id"]
    require(run["status"] != "working", "G4", f"{run_id} is stranded")
    for call in run["calls"]:
        if call["status"] == "unknown":
            _people_know(world, call)
        elif call["status"] == "running" and call["child_run_id"]:
            below = world.http("GET", f"/runs/{call['child_run_id']}")[1].get("calls", ())
            require(any(c["status"] == "unknown" for c in below), "G4", f"no answer: {call}")
        elif not (call["status"] == "approved" and call["waits_for"]):
            require(call["status"] not in _OPEN, "G4", f"left: {call}")
    if run["status"] in ("done", "failed"):
        news = {(notice.run_id, notice.type) for notice in world.record.notices}
        require((run_id, f"run.{run['status']}") in news, "G4", f"nobody heard of {run_id}'s end")


def _kept_everything(world, conversation, run):
    messages, views = _messages(world, run), {}
    if not conversation.proposer:
        _kept_every_message(conversation, run, messages)
    results = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
    for tag, proposal in world.record.proposals.items():
        if proposal.conversation is conversation and proposal.tool == "helper":
            _passed_on_the_answer(proposal, results.get(tag))
        elif proposal.conversation is conversation and (proposal.starts or proposal.sights):
            call = views[tag] = _final_view(world, proposal)
            _kept_every_decision(tag, proposal, call, world.slack)
            _kept_the_report(proposal, call)
            _told_the_truth(tag, proposal, call)
            if call.status not in _OPEN and not conversation.proposer:
                told = world.record.results[tag] | {results[tag]}
                is_true = len(told) == 1 and results[tag].startswith(call.result)
                require(is_true, "G5", f"the model was told {told} of {tag}")
    return views


def _messages(world, run):
    return world.http("GET", f"/runs/{run['id']}/messages")[1]["messages"]


def _passed_on_the_answer(proposal, result):
    if result and proposal.starts and not proposal.sights:
        is_true = result == proposal.starts[0].returned or "may have taken effect" in result
        require(is_true, "G3", f"the sub-agent {proposal.tag} ran, and is said to be {result!r}")


def _kept_the_report(proposal, call):
    """Unless people settled the call or had it run again, a reported result is its result."""
    start = proposal.starts[0] if proposal.starts else None
    is_untouched = all(ballot.sight.status != "unknown" for ballot in proposal.ballots)
    if start and start.report and start.report.is_acknowledged and is_untouched:
        require(call.result == start.returned, "G4", f"the result of {start.name} is lost")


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


def _people_know(world, call):
    sights = world.record.proposals[tag_of(call["arguments"])].sights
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
    counted = [b for b in proposal.ballots if b.exchange.may_have_counted and b.was_in_time(slack)]
    possible = {(b.body["reason"], b.choice, b.sight.digest) for b in counted}
    require(possible >= set(kept), "G6", f"{tag}: a refused or late ballot is among {kept}")
    require(len(set(kept)) == len(kept), "G2", f"{tag}: a ballot counted twice in {kept}")


def _told_the_truth(tag, proposal, call):
    returned = {start.returned for start in proposal.starts}
    ruling = call.decisions[-1] if call.decisions else None
    if call.status == "succeeded" or (call.error and call.error.code == "tool_error"):
        require(call.result in returned, "G3", f"{tag} never returned {call.result!r}")
    elif call.status in ("rejected", "answered") and not call.error:
        asked_as = {s.status for s in proposal.sights if s.digest == ruling.digest}
        require(not proposal.starts or asked_as == {"unknown"}, "G3", f"{tag} ran, unknown to all")
    elif proposal.starts and call.status != "unknown":
        is_auto = proposal.tool == "lookup" and not proposal.sights
        is_frank = call.status == "failed" and "did not run" not in call.result
        require(is_auto and is_frank, "G3", f"{tag} may have run, and is {call.status}")
