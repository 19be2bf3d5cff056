"""A run is scripted or real from its start, whatever the settings of a later process."""

from sayso import Agent
from sayso.models.scripted import scripted_transport
from sayso.script import Raw
from sayso.testing.stack import SteppedStack

AGENT = Agent("a", script=lambda request: "From the script.")
REAL = {"SAYSO_MODEL": "m", "OPENAI_API_KEY": "dummy"}


def post(stack, path, body=None):
    assert stack.http("POST", path, body).status < 300
    stack.settle()
    return stack.http("GET", "/runs/r").json


def test_a_real_run_whose_first_request_was_refused_never_goes_on_with_the_script(tmp_path):
    refusing = scripted_transport(lambda request: Raw({"error": {"message": "No."}}, 401))
    real = SteppedStack([AGENT], tmp_path, refusing, REAL)
    run = post(real, "/runs", {"agent": "a", "id": "r", "message": "Go."})
    assert run["error"]["code"] == "model_auth"
    run = post(SteppedStack([AGENT], tmp_path), "/runs/r/resume")
    assert (run["error"]["code"], run["answer"]) == ("other_model", None)


def test_a_scripted_run_never_goes_on_with_a_real_model(tmp_path):
    run = post(SteppedStack([AGENT], tmp_path), "/runs", {"agent": "a", "id": "r", "message": "Go"})
    assert run["answer"] == "From the script."
    asked = []
    real = SteppedStack([AGENT], tmp_path, scripted_transport(asked.append), REAL)
    run = post(real, "/runs/r/messages", {"message": "Again."})
    assert (run["error"]["code"], asked) == ("other_model", [])
