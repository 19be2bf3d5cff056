from pathlib import Path
from typing import get_args

import pytest

from sayso.core.calls import lifecycle


def test_a_call_runs_only_from_approved():
    assert [source for source, moves in lifecycle.MOVES.items() if "running" in moves] == [
        "approved"
    ]
    with pytest.raises(ValueError, match="cannot go from pending to running"):
        lifecycle.move("pending", "running")


@pytest.mark.parametrize("outcome", get_args(lifecycle.Outcome))
def test_an_outcome_is_final(outcome):
    with pytest.raises(ValueError, match="cannot go"):
        lifecycle.move(outcome, outcome)


@pytest.mark.parametrize("status", ["running", "unknown"])
def test_a_call_that_may_have_run_neither_expires_nor_is_cancelled(status):
    assert not {"expired", "cancelled"} & lifecycle.MOVES[status].keys()


def test_the_docs_show_this_diagram():
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    assert f"```mermaid\n{lifecycle.diagram()}\n```" in page
