"""Real kills and load at full size. Run with `-s` to see the figures."""

import pytest

from tests.support.processes import trials

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(900)]


def test_kills_at_random_moments_lose_nothing_and_repeat_nothing(tmp_path):
    print(trials.kill_at_random(tmp_path, runs=200))


def test_a_kill_inside_a_tool_shows_unknown_after_the_restart(tmp_path):
    print(trials.kill_inside_a_tool(tmp_path))


def test_a_thousand_runs_in_flight_all_finish(tmp_path):
    print(trials.many_runs_in_flight(tmp_path, runs=1000))


def test_fifty_simultaneous_decisions_on_one_run_all_succeed(tmp_path):
    print(trials.decisions_at_once(tmp_path, calls=50))
