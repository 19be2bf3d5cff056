"""A tool that returns `Pending`, and a worker that does not start or is lost."""

import json
from datetime import timedelta

import pytest

from sayso import Agent, Call, Gate, Pending
from sayso.errors import Unavailable
from sayso.script import call
from sayso.tools.jobs import Report
from tests.support.desk import refusal, then_done, vote

TWO_HOURS = timedelta(hours=2)


@pytest.fixture
def job(world):
    def start(*, gate=True, meanwhile=None, **options):
        tokens = []

        def reindex(call: Call) -> Pending:
            tokens.append(call.token)
            if meanwhile:
                report(w, **meanwhile)
            return Pending(timeout=TWO_HOURS)

        tools = {"gated": [Gate(reindex, **options)]} if gate else {"auto": [reindex]}
        w = world(Agent("a", **tools), then_done(call("reindex")))
        w.tokens = tokens
        w.start()
        return w

    return start


def report(w, token=None, **outcome):
    return w.http("POST", "/results", {"token": token or w.tokens[-1], **outcome}, by="job")


def events(w):
    return [entry["event"] for entry in w.pages(f"/runs/{w.run_id}/audit", "entries")]


def test_a_job_reports_once_and_the_run_goes_on(job):
    w = job()
    vote(w)
    w.skip(timedelta(hours=1))
    assert w.backend.bus.next_due() > w.clock.now() + timedelta(minutes=50)  # Nothing polls.
    assert [report(w, result={"rows": 3}).status for _ in range(2)] == [200, 200]
    assert refusal(report(w, result="Other.")) == (409, "already_reported")
    w.settle()
    assert (w.requests[1].results, "late_result" in events(w)) == (['{"rows": 3}'], False)


def test_a_large_result_that_could_not_be_stored_apart_can_be_reported_again(job, monkeypatch):
    def refuse(*_):
        raise Unavailable("store_error", "Down.")

    w, large = job(), "é" * 5000
    vote(w)
    with monkeypatch.context() as outage:
        outage.setattr("sayso.storage.blobs.put_once", refuse)
        assert report(w, result=large).status == 200
    assert report(w, result=large).status == 200
    assert refusal(report(w, result=large + "!")) == (409, "already_reported")
    w.settle()
    assert (w.requests[1].results, "late_result" in events(w)) == ([large], False)


def test_a_result_can_arrive_before_the_tool_returns(job):
    w = job(meanwhile={"result": "Early."})
    vote(w)
    assert (w.run["status"], w.call["result"]) == ("done", "Early.")


def test_an_error_means_that_nothing_changed(job):
    w = job()
    vote(w)
    assert report(w, error="The disk is full.").json["error"]["code"] == "tool_error"


def test_a_result_after_a_cancel_is_kept(job):
    w = job()
    vote(w)
    w.post("cancel")
    assert (report(w, result="Done.").json["status"], w.run["status"]) == ("succeeded", "cancelled")


def test_with_no_result_even_an_idempotent_call_is_unknown_until_one_comes(job):
    w = job(idempotent=True)
    vote(w)
    w.skip(TWO_HOURS + timedelta(minutes=1))
    assert (w.call["status"], len(w.tokens)) == ("unknown", 1)
    assert report(w, result="Late.").json["status"] == "succeeded"


def test_an_old_token_cannot_finish_a_retry(job):
    w = job()
    vote(w)
    w.skip(TWO_HOURS + timedelta(minutes=1))
    vote(w, decision="retry")
    assert report(w, w.tokens[0], result="First.").json["status"] == "running"
    assert report(w, result="Second.").json["result"] == "Second."
    assert events(w).count("late_result") == 1


def test_an_auto_job_that_never_reports_fails(job):
    w = job(gate=False)
    w.skip(TWO_HOURS + timedelta(minutes=1))
    assert (w.call["status"], w.run["status"]) == ("failed", "done")


@pytest.mark.parametrize(
    "forge", [lambda t: t[:-1] + "x", lambda t: "other" + t, lambda t: "../~é"]
)
def test_only_the_token_that_was_given_out_works(job, forge):
    w = job()
    vote(w)
    assert refusal(report(w, forge(w.tokens[0]), result="Forged.")) == (403, "bad_token")


def test_the_token_is_in_no_view_or_notice_even_if_the_result_repeats_it(job):
    w = job()
    vote(w)
    report(w, result=f"Job {w.tokens[0]} is done.")
    w.settle()
    trail = w.pages(f"/runs/{w.run_id}/audit", "entries")
    shown = json.dumps([w.run, w.messages, trail, [n.to_json() for n in w.published]])
    assert "is done" in shown
    assert w.tokens[0].rpartition("~")[2] not in shown


def test_a_gates_timeout_is_the_workers_deadline(job):
    w, jobs = job(timeout=timedelta(minutes=5)), []
    w.handlers.engine.worker = lambda job: jobs.append(job) or Report(outcome="lost")
    vote(w)
    assert (jobs[0].until - w.clock.now(), w.call["status"]) == (timedelta(minutes=5), "unknown")


@pytest.mark.parametrize(("refusals", "status", "runs"), [(3, "running", 1), (99, "failed", 0)])
def test_a_worker_that_did_not_start_is_tried_again(job, refusals, status, runs):
    w = job()
    worker, throttled = w.handlers.engine.worker, [Report(outcome="not_started")] * refusals
    w.handlers.engine.worker = lambda job: throttled.pop() if throttled else worker(job)
    vote(w)
    w.skip(timedelta(hours=1))
    assert (w.call["status"], len(w.tokens)) == (status, runs)
