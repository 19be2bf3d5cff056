"""These start the real MCP server, and read its log to see what ran."""

from datetime import timedelta
from pathlib import Path

import jobs
import pytest

from agents import on_call
from sayso.testing import Rehearsal

LOG = Path(__file__).with_name("fleet.log")


@pytest.fixture(autouse=True)
def fresh_fleet(tmp_path, monkeypatch):
    LOG.write_text("")
    monkeypatch.setattr(jobs, "QUEUE", tmp_path)


def test_a_restart_waits_for_the_drain_before_it():
    run = Rehearsal(on_call).send("Drain and restart checkout")
    drain, restart = run.waiting
    assert run.approve(restart).status == "approved"
    assert LOG.read_text() == ""
    run.approve(drain)
    assert LOG.read_text() == "Drained checkout.\nRestarted checkout.\n"


def test_a_rejected_drain_voids_the_yes_to_the_restart():
    run = Rehearsal(on_call).send("Drain and restart checkout")
    drain, restart = run.waiting
    run.approve(restart)
    run.reject(drain)
    assert [(made.tool, made.asked_because) for made in run.waiting] == [
        ("restart", "earlier_call")
    ]
    assert LOG.read_text() == ""


def test_a_standing_approval_covers_one_service_for_an_hour():
    first = Rehearsal(on_call).send("Restart checkout")
    first.approve(standing_for=timedelta(hours=1))
    assert first.another().send("Restart checkout").answer == "Restarted checkout."
    assert first.another().send("Restart search").status == "waiting"
    first.skip(hours=1, minutes=1)
    assert first.another().send("Restart checkout").status == "waiting"


def test_a_long_job_holds_the_run_until_it_reports():
    run = Rehearsal(on_call).send("Reindex orders")
    assert run.approve().status == "running"
    run.skip(hours=1)
    run.report("Rebuilt orders.")
    assert run.answer == "Rebuilt orders."


def test_a_job_that_never_reports_goes_to_a_person():
    run = Rehearsal(on_call).send("Reindex orders")
    run.approve()
    run.skip(hours=3)
    assert [made.status for made in run.waiting] == ["unknown"]


def test_the_model_is_not_offered_a_tool_that_is_not_listed():
    run = Rehearsal(on_call, "Hello.").send("Hello")
    offered = {tool.name for tool in run.requests[0].tools}
    assert offered == {"recent_changes", "drain", "restart", "reindex"}
