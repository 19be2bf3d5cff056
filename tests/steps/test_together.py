"""Things that arrive at the same moment, on real threads."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from threading import Barrier

import pytest

from sayso import Agent, Gate
from sayso.client import Client
from sayso.dev.stack import LocalStack
from sayso.errors import Conflict
from sayso.script import call
from tests.support.desk import ANN, BOB, CAT, FINANCE, refund_of, refund_tool

PATIENCE = 120


@pytest.fixture
def start(tmp_path):
    """`start(gated, line)` gives a maker of clients, the waiting run, and the model's requests."""
    agents, requests = {}, []
    stack = LocalStack({"SAYSO_STATE": str(tmp_path)}, lambda: agents)

    def client(principal=None):
        return Client(stack.request, principal=principal)

    def start(gated, line):
        def script(request):
            requests.append(request)
            return "Done." if request.results else line

        agents["a"] = Agent("a", gated=[gated], script=script)
        stack.workers.watch_wake_ups()
        return client, client().wait(client().start("a", "Go.").id, timeout=PATIENCE), requests

    with closing(stack):
        yield start


def at_once(actions):
    barrier = Barrier(len(actions))

    def act(action):
        barrier.wait(PATIENCE)
        try:
            return action()
        except Conflict as error:
            return error

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(act, actions))


def test_twenty_approvals_run_a_call_once_and_all_learn_the_outcome(start):
    refund, paid = refund_tool()
    client, run, requests = start(refund, refund_of(1))
    answers = at_once([partial(client(f"p{n}").decide, run.calls[0], "approve") for n in range(20)])
    (decision,) = client().wait(run.id, timeout=PATIENCE).calls[0].decisions
    assert [answer.decisions for answer in answers] == [[decision]] * 20
    assert {answer.status for answer in answers} <= {"approved", "running", "succeeded"}
    assert (paid, len(requests)) == ([1], 2)


def test_of_rival_decisions_one_stands_and_the_rest_are_told_which(start):
    refund, paid = refund_tool()
    client, run, _ = start(refund, refund_of(1))
    decide = partial(client().decide, run.calls[0])
    edits = [partial(decide, "edit", arguments={"cents": cents}) for cents in range(2, 8)]
    answers = at_once([*edits, partial(decide, "approve"), partial(decide, "reject")])
    (winner,) = [answer for answer in answers if not isinstance(answer, Conflict)]
    stands = winner.decisions[0].decision
    assert all(stands in answer.message for answer in answers if answer is not winner)
    client().wait(run.id, timeout=PATIENCE)
    assert paid == ([] if stands == "reject" else [winner.arguments["cents"]])


def test_votes_that_arrive_together_each_count_once(start):
    refund, paid = refund_tool()
    client, run, _ = start(Gate(refund, approvers=FINANCE, quorum=3), refund_of(1))
    votes = at_once([partial(client(by).decide, run.calls[0], "approve") for by in [ANN, BOB] * 5])
    assert {vote.status for vote in votes} == {"pending"}
    client(CAT).decide(run.calls[0], "approve")
    decisions = client().wait(run.id, timeout=PATIENCE).calls[0].decisions
    assert (sorted(decision.by for decision in decisions), paid) == (["ann", "bob", "cat"], [1])


@pytest.mark.parametrize("calls", [2, 8])
def test_results_that_land_together_cause_one_request_after_all(start, calls):
    barrier = Barrier(calls)

    def meet(n: int) -> int:
        barrier.wait(PATIENCE)
        return n

    client, run, requests = start(
        Gate(meet, independent=True), [call("meet", n=n) for n in range(calls)]
    )
    at_once([partial(client().decide, waiting, "approve") for waiting in run.calls])
    assert client().wait(run.id, timeout=PATIENCE).answer == "Done."
    assert [request.results for request in requests] == [[], [str(n) for n in range(calls)]]
