"""Which gates apply to a call, and what previews and time do to it."""

from datetime import timedelta
from itertools import permutations

import pytest

from sayso import Agent, Gate, ToolError, ask_human
from sayso.script import call
from tests.support.desk import (
    ANN,
    BOB,
    CAT,
    DAN,
    FINANCE,
    approver,
    refund_of,
    refund_tool,
    refusal,
)

HOUR = timedelta(hours=1)


def over(limit):
    return lambda cents: cents > limit


def statuses(w):
    return [call["status"] for call in w.run["calls"]]


def summonses(w):
    return len({notice.id for notice in w.published if notice.type == "call.pending"})


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_every_matching_tier_applies_in_any_order(world, order):
    refund, paid = refund_tool()
    tiers = [
        Gate(refund, over(10)),
        Gate(refund, over(100), approvers=FINANCE, quorum=2),
        Gate(refund, over(1000), approvers=[approver("dan")]),
    ]
    line = [refund_of(cents) for cents in (10, 11, 101, 1001)]
    w = world(Agent("a", gated=[tiers[n] for n in order]), line, "Done.")
    _, small, large, largest = w.start()["calls"]
    assert paid == [10]
    w.decide(small)
    for voter in ("local", ANN, BOB):
        assert paid == [10, 11]
        w.decide(largest, by=voter)
        w.decide(large, by=voter)
    assert paid == [10, 11, 101]
    w.decide(largest, by=DAN)
    assert paid == [10, 11, 101, 1001]


def test_a_when_that_changes_its_arguments_affects_no_other_gate_and_not_the_call(world):
    def pay(amounts: list[int]) -> list[int]:
        return amounts

    gates = [Gate(pay, lambda amounts: amounts.pop() < 0), Gate(pay, lambda amounts: amounts)]
    w = world(Agent("a", gated=gates), call("pay", amounts=[5]), "Done.")
    assert w.start()["status"] == "waiting"
    w.decide(w.call)
    assert w.call["result"] == "[5]"


async def slow_yes(cents):
    return True


@pytest.mark.parametrize(
    "when",
    [lambda cents: cents > "5", lambda cents: None, lambda cents: exit(), slow_yes],
    ids=["raises", "forgets to return", "exits", "is async"],
)
def test_a_when_that_goes_wrong_asks_its_own_approvers(world, when):
    refund, paid = refund_tool()
    w = world(Agent("a", gated=[Gate(refund, when, approvers=FINANCE)]), refund_of(1))
    assert w.start()["status"] == "waiting"
    assert (refusal(w.decide(w.call)), paid) == ((403, "not_an_approver"), [])


def test_fifty_small_refunds_in_one_turn_do_not_slip_under_the_threshold(world):
    refund, paid = refund_tool()
    w = world(Agent("a", gated=[Gate(refund, over(100))]), [refund_of(n) for n in range(50)])
    w.start()
    assert (paid, statuses(w).count("pending")) == ([0, 1, 2], 47)


def test_small_refunds_count_across_turns_until_the_user_writes_again(world):
    refund, paid = refund_tool()
    agent = Agent("a", gated=[Gate(refund, over(100))], max_unasked=2, max_steps=2)
    w = world(agent, *map(refund_of, (1, 2, 3)), "Done.", refund_of(4), "Done.")
    w.start()
    w.post("resume")
    assert (paid, w.call["status"]) == ([1, 2], "pending")
    w.decide(w.call, "reject")
    w.post("messages", {"message": "Another."})
    assert paid == [1, 2, 4]


@pytest.mark.parametrize("lines", [[[refund_of(1)] * 2], [refund_of(1), refund_of("1")]])
def test_one_small_refund_repeated_is_put_to_a_person(world, lines):
    refund, paid = refund_tool()
    w = world(Agent("a", gated=[Gate(refund, over(100))]), *lines)
    w.start()
    assert (paid, statuses(w)) == ([1], ["succeeded", "pending"])


@pytest.mark.parametrize(
    ("decision", "repeat", "payments"),
    [("reject", "rejected", [1]), ("approve", "pending", [1, 2])],
)
def test_a_message_sent_while_a_call_waits_does_not_clear_its_decision(
    world, decision, repeat, payments
):
    refund, paid = refund_tool()
    agent = Agent("a", gated=[Gate(refund, over(100))], max_unasked=1)
    w = world(agent, [refund_of(1), refund_of(2)], refund_of(2), "Done.")
    waiting = w.start()["calls"][1]
    w.post("messages", {"message": "Any news?"})
    w.decide(waiting, decision)
    assert (statuses(w), paid) == ([repeat], payments)


def test_a_message_sent_after_a_rejection_may_ask_for_the_call_again(world):
    refund, paid = refund_tool()
    w = world(Agent("a", gated=[refund]), [refund_of(1), refund_of(2)], refund_of(1))
    first, second = w.start()["calls"]
    w.decide(first, "reject")
    w.post("messages", {"message": "That was a mistake. Ask again."})
    w.decide(second)
    assert (statuses(w), paid) == (["pending"], [2])


def test_nor_does_a_message_that_comes_with_an_import_clear_a_decision(world):
    refund, paid = refund_tool()
    w = world(Agent("a", gated=[Gate(refund, over(100))]), refund_of(2), "Done.")
    function = {"name": "refund", "arguments": '{"cents": 2}'}
    history = [{"role": "assistant", "tool_calls": [{"id": "c", "function": function}]}]
    w.start("Any news?", messages=[{"role": "user", "content": "Pay."}, *history])
    w.decide(w.call, "reject")
    assert (statuses(w), paid) == (["rejected"], [])


def test_too_many_small_refunds_go_to_the_named_approvers_if_every_gate_has_them(world):
    refund, paid = refund_tool()
    gates = [Gate(refund, over(100), approvers=FINANCE, quorum=2)]
    w = world(Agent("a", gated=gates, max_unasked=1), [refund_of(1), refund_of(2)], "Done.")
    w.start(requester="ann")
    assert refusal(w.decide(w.call)) == (403, "not_an_approver")
    assert (refusal(w.decide(w.call, by=ANN)), paid) == ((403, "own_request"), [1])
    w.decide(w.call, by=BOB)
    assert paid == [1, 2]


def test_small_refunds_still_run_for_the_only_named_approver(world):
    refund, paid = refund_tool()
    gates = [Gate(refund, over(100), approvers=[approver("ann")])]
    w = world(Agent("a", gated=gates, max_unasked=1), [refund_of(1), refund_of(2)], "Done.")
    w.start(requester="ann")
    assert paid == [1]
    w.decide(w.call)
    assert paid == [1, 2]


def test_a_rule_tightened_during_the_wait_applies(world):
    refund, paid = refund_tool()
    w = world(Agent("a", gated=[refund]), refund_of(1), "Done.")
    (first,) = w.start()["calls"]
    w.agents["a"] = Agent("a", gated=[Gate(refund, approvers=FINANCE, quorum=2)])
    w.decide(first, by=ANN)
    assert (paid, w.call["approvals"]) == ([], {"given": 1, "needed": 2})
    assert refusal(w.decide(first, by=BOB)) == (409, "stale")
    assert refusal(w.decide(first, digest=w.call["digest"])) == (403, "not_an_approver")
    w.decide(first, by=BOB, digest=w.call["digest"])
    assert paid == [1]


def test_the_vote_of_an_approver_whom_a_deploy_removed_does_not_count(world):
    refund, paid = refund_tool()
    w = world(Agent("a", gated=[Gate(refund, approvers=FINANCE)]), refund_of(1))
    w.start()
    w.agents["a"] = Agent("a", gated=[Gate(refund, approvers=FINANCE[1:])])
    w.decide(w.call, by=ANN)
    assert (paid, w.call["approvals"]) == ([], {"given": 0, "needed": 1})


@pytest.mark.parametrize("was_auto", [False, True])
def test_a_call_that_policy_approved_is_checked_again_before_it_runs(world, was_auto):
    refund, paid = refund_tool()

    def deploy_meanwhile(_request):
        w.agents["a"] = Agent("a", gated=[Gate(refund, over(0))])
        return refund_of(1)

    policy = {"auto": [refund]} if was_auto else {"gated": [Gate(refund, over(100))]}
    w = world(Agent("a", **policy), deploy_meanwhile)
    assert (w.start()["status"], paid) == ("waiting", [])


def test_a_rule_loosened_during_the_wait_frees_nothing(world):
    refund, paid = refund_tool()
    w = world(Agent("a", gated=[Gate(refund, approvers=FINANCE, quorum=2)]), refund_of(1))
    w.start()
    w.agents["a"] = Agent("a", auto=[refund])
    w.decide(w.call, by=ANN)
    w.skip(HOUR)
    assert (w.call["status"], paid) == ("pending", [])


@pytest.mark.parametrize(
    ("preview", "fault"), [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: exit(), "SystemExit")]
)
def test_a_preview_that_goes_wrong_says_so_and_people_are_still_asked(world, preview, fault):
    w = world(Agent("a", gated=[Gate(refund_tool()[0], preview=preview)]), refund_of(1))
    assert w.start()["status"] == "waiting"
    assert w.call["preview"] == f"The preview could not be computed: it raised {fault}."


def test_the_preview_is_computed_by_the_worker_before_anyone_is_asked(world):
    w = world(
        Agent("a", gated=[Gate(refund_tool()[0], preview=lambda cents: f"Pay {cents}")]),
        refund_of(1),
    )
    w.run_id = w.http("POST", "/runs", {"agent": "a", "message": "Go."}).json["id"]
    w.deliver(w.undelivered.popleft())
    assert (summonses(w), w.call["preview"]) == (0, None)
    assert refusal(w.decide(w.call)) == (409, "not_asked_yet")
    assert (summonses(w), w.call["preview"]) == (1, "Pay 1")


@pytest.mark.parametrize("later", ["9 left", None, ToolError("Gone."), OSError()], ids=repr)
def test_a_changed_preview_voids_every_vote_and_asks_again(world, later):
    refund, paid = refund_tool()
    facts = ["10 left"]

    def preview():
        if isinstance(facts[-1], Exception):
            raise facts[-1]
        return facts[-1]

    gate = Gate(refund, approvers=FINANCE, quorum=2, preview=preview)
    w = world(Agent("a", gated=[gate]), refund_of(1), "Done.")
    (first,) = w.start()["calls"]
    w.decide(first, by=ANN)
    facts.append(later)
    w.decide(first, by=BOB)
    assert (paid, w.call["approvals"]["given"], summonses(w)) == ([], 0, 2)
    assert w.call["preview"] not in (None, first["preview"])
    for digest in (None, first["digest"]):
        assert refusal(w.decide(first, by=CAT, digest=digest)) == (409, "stale")
    for voter in (ANN, BOB):
        w.decide(first, by=voter, digest=w.call["digest"])
    assert paid == [1]


@pytest.mark.parametrize("quorum", [1, 2])
def test_an_edit_does_not_carry_a_vote_past_a_changed_fact(world, quorum):
    refund, paid = refund_tool()
    left = [10]
    gate = Gate(
        refund, approvers=FINANCE, quorum=quorum, preview=lambda cents: f"{cents} of {left[-1]}"
    )
    w = world(Agent("a", gated=[gate]), refund_of(5))
    w.start()
    left.append(9)
    w.decide(w.call, "edit", ANN, arguments={"cents": 4})
    assert (paid, w.call["preview"], w.call["approvals"]["given"]) == ([], "4 of 9", 0)


def test_reminders_come_until_the_soonest_expiry_and_a_late_yes_is_refused(world):
    refund, paid = refund_tool()
    gates = [Gate(refund, remind=2 * HOUR), Gate(refund, expires=5 * HOUR)]
    w = world(Agent("a", gated=gates), refund_of(1), "Nobody answered.")
    (asked,) = w.start()["calls"]
    w.skip(4.5 * HOUR)
    assert (summonses(w), w.call["digest"]) == (3, asked["digest"])
    w.clock.time += HOUR  # The wake-up is late.
    assert (w.call["choices"], w.pages("/calls", "calls")) == ([], [])
    assert refusal(w.decide(asked)) == (409, "expired")
    w.skip(24 * HOUR)
    assert (summonses(w), w.call["status"], paid) == (3, "expired", [])
    assert w.requests[1].results == ["Expired: nobody approved it in time. The call did not run."]


def test_escalation_seats_more_approvers_and_keeps_the_votes_and_the_quorum(world):
    refund, paid = refund_tool()
    gate = Gate(
        refund, approvers=FINANCE, quorum=2, escalate_after=HOUR, escalate_to=[approver("dan")]
    )
    w = world(Agent("a", gated=[gate]), [refund_of(1), refund_of(2)])
    seconded, ignored = w.start()["calls"]
    w.decide(seconded, by=ANN)
    assert refusal(w.decide(seconded, by=DAN)) == (403, "not_an_approver")
    w.skip(HOUR + timedelta(minutes=1))
    w.decide(seconded, by=DAN)
    w.decide(ignored, by=DAN)
    assert (paid, statuses(w)) == ([1], ["succeeded", "pending"])


def test_respond_gives_a_result_without_running_the_tool(world):
    refund, paid = refund_tool()
    w = world(Agent("a", gated=[refund]), refund_of(1), "Done.")
    w.start()
    w.decide(w.call, "respond", result={"返金": "済み"})
    assert (w.call["status"], paid) == ("answered", [])
    assert w.requests[1].results == [
        '{"返金": "済み"}\n\nA person gave this result, and the tool did not run.'
    ]


@pytest.mark.parametrize("gate", [ask_human, Gate(ask_human, lambda question: "tax" in question)])
def test_ask_human_takes_an_answer_and_no_approval(world, gate):
    w = world(Agent("a", gated=[gate]), call("ask_human", question="Which card?"), "Done.")
    w.start()
    assert w.call["choices"] == ["respond", "reject"]
    assert refusal(w.decide(w.call)) == (409, "wrong_decision")
    w.decide(w.call, "respond", result="The blue one.")
    assert w.requests[1].results == ["The blue one."]
