"""Kills and load, at any size. Each trial checks its outcome and returns its figures."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Barrier

from tests.support.processes.server import Server
from tests.support.shell import wait_for

_RUNS_PER_LIFE = 5


def kill_inside_a_tool(folder):
    with Server(folder, SAYSO_TOOL_TIMEOUT="3") as server:
        server.begin("r", ["ann"], seconds=600)
        server.decide(server.at_rest("r")["calls"][0], "approve")
        wait_for(lambda: server.ledger("start"))
        server.kill()
        restarted_at = time.monotonic()
        server.start()
        (call,) = server.at_rest("r")["calls"]
        seconds = time.monotonic() - restarted_at
        assert call["status"] == "unknown"
        server.decide(call, "respond", result="The bank shows it.")
        assert server.at_rest("r")["answer"].startswith("The bank shows it.")
        assert server.ledger("start") == {"ann": 1}
    return {"seconds from restart to unknown": round(seconds, 1)}


def kill_at_random(folder, runs):
    random, lives = Random(0), range(0, runs, _RUNS_PER_LIFE)
    timeouts = {"SAYSO_TOOL_TIMEOUT": "10", "SAYSO_MODEL_TIMEOUT": "10"}
    with Server(folder, **timeouts) as server, ThreadPoolExecutor(runs) as pool:
        outcomes = []
        for first in lives:
            for n in range(first, first + _RUNS_PER_LIFE):
                outcomes.append(pool.submit(_see_through, server, f"r{n}", approve=n % 8 != 7))
            # Counted in progress and not in time, so that kills land in work on any machine.
            all(server.acknowledged.acquire(timeout=2) for _ in range(random.randint(1, 20)))
            time.sleep(random.uniform(0, 0.1))
            server.kill()
            server.start()
        return {"kills": len(lives), **sum((outcome.result() for outcome in outcomes), Counter())}


def _see_through(server, run_id, approve):
    """Act as an app and an approver would, and settle each `unknown` from the ledger."""
    server.begin(run_id, [run_id], seconds=0.1)
    acknowledged, figures = [], Counter(runs=1)
    while (run := server.at_rest(run_id))["status"] != "done":
        if run["status"] == "failed":
            assert run["error"]["code"] == "worker_died"
            server.request("POST", f"/runs/{run_id}/resume")
            figures["resumed"] += 1
            continue
        (call,) = run["calls"]
        if call["status"] == "pending":
            decision = {"decision": "approve" if approve else "reject"}
        elif server.ledger("effect")[run_id]:
            decision = {"decision": "respond", "result": f"Paid {run_id}."}
        else:
            decision = {"decision": "retry"}
        server.decide(call, **decision)
        acknowledged.append(decision["decision"])
        assert acknowledged.count("approve") <= 1, "An acknowledged approval was lost."
    (call,) = run["calls"]
    assert [decision["decision"] for decision in call["decisions"]] == acknowledged
    assert server.ledger("effect")[run_id] == approve
    assert server.ledger("start")[run_id] <= approve + acknowledged.count("retry")
    assert run["answer"].startswith(f"Paid {run_id}." if approve else "Rejected by user.")
    return figures + Counter(acknowledged)


def many_runs_in_flight(folder, runs):
    """All of them wait on a person before any is decided."""
    ids = [f"r{n}" for n in range(runs)]
    with Server(folder) as server, ThreadPoolExecutor(32) as pool:
        began = time.monotonic()
        list(pool.map(lambda run_id: server.begin(run_id, [run_id]), ids))
        calls = [run["calls"][0] for run in pool.map(server.at_rest, ids)]
        list(pool.map(lambda call: server.decide(call, "approve"), calls))
        answers = [run["answer"] for run in pool.map(server.at_rest, ids)]
        assert answers == [f"Paid {run_id}." for run_id in ids]
        assert server.ledger("start") == Counter(ids)
        return {"runs": runs, "seconds": round(time.monotonic() - began, 1)}


def decisions_at_once(folder, calls):
    payees, together = [f"p{n}" for n in range(calls)], Barrier(calls)
    with Server(folder) as server, ThreadPoolExecutor(calls) as pool:

        def approve(call):
            together.wait()
            began = time.monotonic()
            server.decide(call, "approve")
            return time.monotonic() - began

        server.begin("r", payees)
        slowest = max(pool.map(approve, server.at_rest("r")["calls"]))
        assert server.at_rest("r")["answer"] == " ".join(f"Paid {payee}." for payee in payees)
        assert server.ledger("start") == Counter(payees)
    return {"decisions": calls, "seconds for the slowest": round(slowest, 1)}
