"""A waiting call follows the deployed gates, and today's answer of an approvers function."""

from contextlib import suppress
from datetime import timedelta

import pytest

from sayso import REQUESTER, Agent, Gate, Standing
from sayso.core.calls.requests import refresh
from sayso.core.identity import Identity
from sayso.errors import SetupError
from sayso.script import call
from tests.support.desk import (
    ANN,
    BOB,
    CAT,
    approver,
    refund_of,
    refund_tool,
    refusal,
    then_done,
    vote,
)


@pytest.fixture
def desk(world):
    refund, paid = refund_tool()

    def agent(*names, **gate):
        people = {"approvers": list(map(approver, names))} if names else {}
        return Agent("a", gated=[Gate(refund, **people, **gate)])

    def start(*names, **gate):
        w = world(agent(*names, **gate), then_done(refund_of(5)))
        w.paid, w.agent, w.refund = paid, agent, refund
        w.start()
        return w

    return start


def deploy(w, *agents):
    w.deploy(*agents)
    w.settle()


def asked(w):
    return [sent["recipient"] for sent in w.call["deliveries"] if sent["channel"] == "email"]


def test_the_leaver_loses_the_call_and_the_new_approver_is_asked(desk):
    w = desk("ann")
    deploy(w, w.agent("bob"))
    assert asked(w) == ["ann@example.com", "bob@example.com"]
    assert refusal(vote(w, ANN, "reject")) == (403, "not_an_approver")
    vote(w, BOB)
    assert w.paid == [5]


def test_the_leaver_cannot_get_in_before_the_check(desk):
    w = desk("ann")
    w.deploy(w.agent("bob"))
    assert refusal(vote(w, ANN, "reject")) == (409, "stale")


def test_a_deploy_that_changes_nothing_for_a_call_asks_nobody_again(desk):
    w = desk("ann")
    before = w.call
    deploy(w, w.agent("ann"))
    w.skip(timedelta(hours=1))
    assert w.call == before


def test_votes_that_still_count_are_kept(desk):
    w = desk("ann", "bob", quorum=2)
    vote(w, ANN)
    deploy(w, w.agent("ann", "cat", quorum=2))
    vote(w, CAT)
    assert w.paid == [5]


@pytest.mark.parametrize("loosened", ["quorum", "threshold", "auto"])
def test_no_deploy_starts_a_call_that_waits(desk, loosened):
    w = desk("ann", "bob", quorum=2)
    vote(w, ANN)
    agents = {
        "quorum": w.agent("ann", "bob"),
        "threshold": w.agent("ann", "bob", when=lambda: False),
        "auto": Agent("a", auto=[w.refund]),
    }
    deploy(w, agents[loosened])
    w.skip(timedelta(hours=1))
    assert (w.paid, w.call["status"]) == ([], "pending")
    vote(w, ANN)
    assert w.paid == [5]


@pytest.mark.parametrize("is_swept", [True, False])
def test_a_new_optional_parameter_is_asked_about_with_every_vote_void(world, is_swept):
    paid = []

    def pay(cents: int) -> str: ...

    w = world(Agent("a", gated=[pay]), then_done(call("pay", cents=5)))
    w.start()

    def pay(cents: int, currency: str = "JPY") -> str:
        paid.append((cents, currency))

    if is_swept:
        deploy(w, Agent("a", gated=[pay]))
    else:
        w.agents["a"] = Agent("a", gated=[pay])
        vote(w)
    assert (paid, w.call["asked_because"]) == ([], "tool_changed")
    assert w.call["arguments"] == {"cents": 5, "currency": "JPY"}
    vote(w)
    assert paid == [(5, "JPY")]


@pytest.mark.parametrize(
    ("agent", "gone"), [(Agent("a"), "the tool refund"), (Agent("b"), "its agent")]
)
def test_a_call_whose_tool_or_agent_is_gone_ends_at_once(desk, agent, gone):
    w = desk("ann")
    deploy(w, agent)
    assert w.call["result"] == f"A deploy removed {gone}. The call did not run."


def test_approvers_from_a_table_are_looked_up_again_before_the_call_starts(desk):
    owners = ["ann"]
    w = desk(approvers=lambda order, call: list(map(approver, owners)))
    owners[:] = ["bob"]
    vote(w, ANN)
    assert (w.paid, w.call["asked_because"]) == ([], "facts_changed")
    vote(w, BOB)
    assert w.paid == [5]


def test_a_recheck_hands_a_call_over(desk):
    owners = ["ann"]
    w = desk(approvers=lambda: list(map(approver, owners)))
    owners[:] = ["bob"]
    assert w.post("recheck").json["calls"][0]["gates"][0]["missing"] == ["bob"]
    assert asked(w) == ["ann@example.com", "bob@example.com"]


@pytest.mark.parametrize("answer", [[], None, ["ann"], KeyError()])
def test_a_lookup_that_fails_lets_nobody_approve_until_it_is_mended(desk, answer):
    answers = [answer]

    def owners():
        if isinstance(answers[0], Exception):
            raise answers[0]
        return answers[0]

    w = desk(approvers=owners)
    assert (w.call["choices"], "Looking up" in w.call["gates"][0]["problem"]) == (["reject"], True)
    assert refusal(vote(w)) == (409, "wrong_decision")
    answers[0] = [approver("ann")]
    w.post("recheck")
    vote(w, ANN)
    assert w.paid == [5]


def test_an_unasked_call_that_crashes_goes_to_the_approvers_in_the_table(world):
    def pay() -> str:
        raise ConnectionError

    gate = Gate(pay, when=lambda: False, approvers=lambda: [approver("ann")])
    w = world(Agent("a", gated=[gate]), call("pay"))
    w.start()
    assert (w.call["status"], asked(w)) == ("unknown", ["ann@example.com"])


def test_a_leavers_yes_does_not_start_a_call_that_is_past_max_unasked(world):
    refund, paid = refund_tool()
    owners = [approver("ann")]
    gate = Gate(refund, when=lambda cents: cents > 10, approvers=lambda: owners)
    w = world(Agent("a", gated=[gate], max_unasked=1), refund_of(1), refund_of(2), "Done.")
    w.start()
    owners[:] = [approver("bob")]
    vote(w, ANN)
    assert (w.call["status"], len(paid)) == ("pending", 1)
    vote(w, BOB)
    assert len(paid) == 2


def test_a_yes_that_no_longer_counts_spends_max_unasked_if_no_gate_matches(world):
    refund, paid = refund_tool()

    def agent(name, floor):
        gate = Gate(refund, when=lambda cents: cents > floor, approvers=[approver(name)])
        return Agent("a", gated=[gate], max_unasked=1)

    w = world(agent("ann", 0), refund_of(1), refund_of(2), "Done.")
    w.start()
    vote(w, ANN, settle=False)
    deploy(w, agent("bob", 10))
    assert (paid, w.call["status"]) == ([1], "pending")


def test_an_edit_that_the_table_did_not_accept_stays_void_once_the_call_has_run(desk):
    w = desk(approvers=lambda cents: [approver("ann" if cents == 5 else "bob")])
    vote(w, ANN, "edit", arguments={"cents": 6})
    vote(w, BOB)
    assert (w.paid, [each["is_void"] for each in w.call["decisions"]]) == ([6], [True, False])


def test_a_check_that_is_overtaken_is_made_again_with_no_wake_up(world):
    refund, paid = refund_tool()
    meanwhile = []

    def preview(cents):
        while meanwhile:
            meanwhile.pop()()
        return f"{cents} cents"

    w = world(Agent("a", gated=[Gate(refund, preview=preview)]), then_done(refund_of(5)))
    w.start()
    runs = w.handlers.engine.runs
    vote(w, settle=False)
    meanwhile.append(lambda: runs.commit(runs.load(w.run_id), lambda s: refresh(s, s.turn[0])))
    w.settle()
    assert paid == [5]


class TestTheDeploymentsOwnApprovers:
    @pytest.fixture
    def start(self, world):
        def start(*gates):
            refund, paid = refund_tool()
            agent = Agent("a", gated=[Gate(refund, **gate) for gate in gates])
            listed = {"SAYSO_APPROVER_EMAILS": "ann@example.com, cat@example.com"}
            w = world(agent, then_done(refund_of(5)), environ=listed)
            w.paid = paid
            w.start(requester="kim")
            return w

        return start

    def replace_ann_with_bob(self, w):
        w.change_approvers("bob@example.com", "cat@example.com")

    def approve_by_mail(self, w, name, **options):
        client = w.approver(Identity(provider="email", subject=f"{name}@example.com"))
        client.decide((w.run_id, w.call["id"]), "approve", digest=w.call["digest"], **options)

    def test_a_new_one_is_asked_and_the_others_are_left_alone(self, start):
        w = start({})
        self.replace_ann_with_bob(w)
        assert asked(w) == ["ann@example.com", "cat@example.com", "bob@example.com"]
        self.approve_by_mail(w, "bob")
        w.settle()
        assert w.paid == [5]

    def test_a_leavers_yes_starts_nothing(self, start):
        w = start({})
        self.approve_by_mail(w, "ann")
        self.replace_ann_with_bob(w)
        assert (w.paid, w.call["asked_because"]) == ([], "rules_changed")

    def test_a_leavers_yes_is_void_on_a_call_that_still_waits(self, start):
        w = start({}, {"approvers": REQUESTER})
        self.approve_by_mail(w, "ann")
        self.replace_ann_with_bob(w)
        assert w.call["decisions"][0]["is_void"]
        vote(w, "app", on_behalf_of="kim")
        assert (w.paid, w.call["status"]) == ([], "pending")

    def test_a_leavers_standing_approval_ends(self, start):
        w = start({"standing": Standing(timedelta(hours=1))})
        self.approve_by_mail(w, "ann", standing_for=600)
        w.settle()
        assert w.start(requester="kim")["status"] == "done"
        self.replace_ann_with_bob(w)
        assert w.start(requester="kim")["status"] == "waiting"
        assert w.pages("/standing", "standing") == []


def test_a_deploy_whose_agents_file_does_not_load_ends_no_call(desk):
    def broken():
        raise SetupError("bad_agents_file", "agents.py, line 1: ModuleNotFoundError")

    w = desk()
    engine = w.handlers.engine
    mended, engine.agents = engine.agents, broken
    w.deploy(w.agent())
    with suppress(SetupError):
        w.settle()
    assert w.call["status"] == "pending"
    assert w.decide(w.call, settle=False).status == 200
    with suppress(SetupError):
        w.settle()
    assert (w.call["status"], w.paid) == ("approved", [])
    engine.agents = mended
    w.skip(timedelta(minutes=5))
    assert (w.call["status"], len(w.paid)) == ("succeeded", 1)
