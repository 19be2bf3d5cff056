"""What `sam build` makes, run by Lambda's own runtime client with nothing else installed."""

import json
from hashlib import sha256
from importlib.metadata import distributions

import pytest

from tests.e2e.sam import ROOT, invoke, sam

pytestmark = pytest.mark.e2e

SAMPLES = sorted(file.stem for file in (ROOT / "events").glob("*.json") if file.stem != "env")


@pytest.fixture
def send(built, tmp_path):
    """Invoke the function that a sample is named after. All share one state."""

    def send(sample, call_id="CALL_ID", **environ):
        event = (built / f"events/{sample}.json").read_text().replace("CALL_ID", call_id)
        function = f"{sample.partition('-')[0].title()}Function"
        return invoke(built, function, json.loads(event), tmp_path, **environ)

    return send


def test_the_template_is_valid(built):
    assert "is a valid SAM Template" in sam(built, "validate", "--lint")


def test_the_documented_invocation_prints_a_pending_call(send):
    kind, run, log = send("advance-start")
    assert (kind, run["status"]) == ("response", "waiting")
    assert [(c["tool"], c["status"]) for c in run["calls"]] == [
        ("TimePlugin-get_local_now", "pending")
    ]
    assert run["id"] in log
    assert "天気" not in log


def test_the_samples_take_a_run_through_approval(send):
    sent = {"advance-start"}

    def answer(sample, *call_id):
        sent.add(sample)
        kind, reply, log = send(sample, *call_id)
        assert kind == "response", log
        return reply

    assert {finding["verdict"] for finding in answer("advance-checkup")} == {"note"}
    assert answer("api-start")["statusCode"] == 202
    answer("advance-ready")
    (call,) = json.loads(answer("api-get")["body"])["calls"]
    for sample in ("execute-proposed", "notify-pending", "execute-approved", "wake", "wake-sweep"):
        answer(sample, call["id"])
    assert answer("approve-review")["statusCode"] in range(400, 500)
    assert answer("approve-slack")["statusCode"] in range(400, 500)
    assert json.loads(answer("api-get")["body"])["calls"][0]["status"] == "pending"

    assert answer("approve-decision", call["id"])["statusCode"] == 200
    answer("execute-approved", call["id"])
    answer("notify-updated", call["id"])
    assert [c["status"] for c in answer("advance-run-id")["calls"]] == ["succeeded", "pending"]
    assert answer("worker-run")["outcome"] == "succeeded"
    assert sent == set(SAMPLES)


def test_real_lambda_refuses_the_local_back_end(send):
    kind, reply, _ = send("advance-start", AWS_SAM_LOCAL="")
    assert kind == "error"
    assert "would lose every run" in reply["errorMessage"]


def test_the_layers_are_compiled_and_hold_only_what_runs(built):
    core, agents = (built / f".aws-sam/build/{name}Layer/python" for name in ("Core", "Agents"))
    for source in (*core.rglob("*.py"), *agents.rglob("*.py")):
        header = (source.parent / f"__pycache__/{source.stem}.cpython-313.pyc").read_bytes()[:8]
        assert header[4] == 0b01, "The hash is not checked, and there is no date to go stale."
    packages = {package.name.lower() for package in distributions(path=[str(core)])}
    assert "boto3" in packages
    assert not packages & {"click", "rich", "werkzeug", "pygments", "pytest"}
    assert not (agents / ".env").exists()
    assert sum(file.stat().st_size for file in core.rglob("*")) < 125e6  # Half of Lambda's limit.


def test_building_again_makes_no_new_layer_version(built):
    def digests(folder):
        files = (file for file in folder.glob("*Layer/**/*") if file.is_file())
        return {file.relative_to(folder): sha256(file.read_bytes()).digest() for file in files}

    sam(built, "build", "--build-dir", "again")
    assert digests(built / "again") == digests(built / ".aws-sam/build")
