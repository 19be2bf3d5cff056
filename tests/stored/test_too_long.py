"""A run that 0.1 gave up on as too long goes on."""

import runpy

from sayso.models.scripted import scripted_transport
from sayso.testing.stack import SteppedStack
from tests.support import released

AGENTS = """
import json

from sayso import Agent
from sayso.script import Raw, call


def report() -> str:
    return "row," * 200_000


def small_model(request):
    if len(json.dumps(request.json)) > 100_000:
        return Raw({"error": {"code": "context_length_exceeded", "message": "Too long."}}, 400)
    return "Done." if request.results else call("report")


clerk = Agent("clerk", auto=[report], script=small_model)
"""


def test_resume_mends_a_run_that_failed_with_context_too_long(tmp_path):
    (checkout := tmp_path / "released").mkdir()
    (file := tmp_path / "agents.py").write_text(AGENTS)
    words = ["run", "clerk", "Report.", "--id", "r", "--agents", file, "--state", tmp_path]
    assert released.python(released.check_out(checkout), "-m", "sayso", *words).wait() == 1

    clerk = runpy.run_path(file)["clerk"]
    stack = SteppedStack([clerk], tmp_path, scripted_transport(clerk.script))
    assert stack.http("GET", "/runs/r").json["error"]["code"] == "context_too_long"
    stack.http("POST", "/runs/r/resume")
    stack.settle()
    run = stack.http("GET", "/runs/r").json
    assert (run["answer"], len(run["calls"])) == ("Done.", 1)
