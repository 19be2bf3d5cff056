"""Real processes, at sizes that are quick. tests/e2e/test_kills_and_load.py has the full ones."""

from tests.support.processes import trials


def test_a_real_kill_inside_a_tool_leaves_it_unknown(tmp_path):
    trials.kill_inside_a_tool(tmp_path)


def test_simultaneous_decisions_on_one_run_all_succeed(tmp_path):
    trials.decisions_at_once(tmp_path, calls=10)
