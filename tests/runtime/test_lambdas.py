"""The files that Lambda runs, on moto's S3, SNS and Scheduler, with a model over HTTP."""

import json
import os
import runpy
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import boto3
import pytest
from moto import mock_aws

from sayso.agent.catalog import load_agents
from sayso.core.notices import SUBSCRIPTIONS
from sayso.dev.gateway import http_event
from sayso.runtime.lambdas import WorkerEntryPoint
from tests.support.emulated_aws import create_resources, heard
from tests.support.lambda_server import LambdaServer, returning
from tests.support.model_server import serve_script

ROOT = Path(__file__).parents[2]
AGENTS_FILE = ROOT / "layers/agents/agents.py"
CALLER = "arn:aws:iam::123456789012:user/alice"
FILES = {name: f"{name}/app.py" for name in ("api", "approve", *SUBSCRIPTIONS)}
FILES["worker"] = "approve/worker.py"


class Lambdas:
    def __init__(self, queue):
        self.queue = queue
        self.types = []
        self.handlers = {
            name: runpy.run_path(str(ROOT / "functions" / file))["handler"]
            for name, file in FILES.items()
        }

    def http(self, function, method, path, body=None):
        event = http_event(method, path, {}, json.dumps(body).encode(), CALLER)
        response = self.handlers[function](event, None)
        assert response["statusCode"] < 300, response
        self.settle()
        return json.loads(response["body"])

    def settle(self):
        for kind, event in heard(boto3.client("sqs"), self.queue):
            self.types.append(kind)
            for function in (name for name, kinds in SUBSCRIPTIONS.items() if kind in kinds):
                self.handlers[function](event, None)
                self.handlers[function](event, None)  # Lambda may deliver anything twice.


@pytest.fixture
def deploy(monkeypatch, tmp_path):
    def deploy(**more):
        environ, queue = create_resources()
        local_files = {"SAYSO_AGENTS": str(AGENTS_FILE), "SAYSO_STATE": str(tmp_path)}
        for name, value in (environ | local_files | more).items():
            monkeypatch.setenv(name, value)
        lambdas = Lambdas(queue)
        service.answer = returning(lambda job: lambdas.handlers["worker"](job, None))
        return lambdas

    with mock_aws(), LambdaServer() as service:
        monkeypatch.setenv("AWS_ENDPOINT_URL_LAMBDA", service.url)
        monkeypatch.setenv("SAYSO_WORKER_ARN", "worker")
        monkeypatch.setenv("SAYSO_AUTO_WORKER_ARN", "worker:auto")
        yield deploy


@pytest.mark.parametrize(
    ("agent", "message", "yeses", "answer"),
    [
        ("weather", "今日の東京の天気は？", 2, "東京は晴れ"),
        ("light", "请把灯打开", 1, "灯已经打开了。"),
        ("support", "Refund $120 of order A-1001", 1, "Refunded $120.00"),
    ],
)
def test_each_example_runs_to_its_answer(deploy, agent, message, yeses, answer):
    with serve_script(load_agents(AGENTS_FILE)[agent].script) as url:
        lambdas = deploy(OPENAI_BASE_URL=url, SAYSO_MODEL="any")
        run_id = lambdas.http("api", "POST", "/runs", {"agent": agent, "message": message})["id"]
        for _ in range(yeses):
            (call,) = lambdas.http("api", "GET", "/calls")["calls"]
            body = {"run_id": run_id, "call_id": call["id"], "decision": "approve"}
            assert lambdas.http("approve", "POST", "/decisions", body)["status"] == "approved"
    assert answer in lambdas.http("api", "GET", f"/runs/{run_id}")["answer"]
    assert (lambdas.types.count("call.pending"), lambdas.types.count("run.done")) == (yeses, 1)
    stored = boto3.client("s3").get_object(Bucket="sayso", Key=f"runs/{run_id}.json")
    assert message in stored["Body"].read().decode()


def test_a_wake_up_carries_on_a_run_whose_notice_was_lost(deploy, monkeypatch):
    monkeypatch.setattr("sayso.core.timing.FIRST_WAKE_UP", timedelta(0))
    lambdas = deploy()
    body = json.dumps({"agent": "weather", "message": "天気は？", "id": "lost"}).encode()
    lambdas.handlers["api"](http_event("POST", "/runs", {}, body, CALLER), None)
    assert [kind for kind, _ in heard(boto3.client("sqs"), lambdas.queue)] == ["run.ready"]

    queue = os.environ["SAYSO_WAKE_QUEUE_URL"]
    (message,) = boto3.client("sqs").receive_message(QueueUrl=queue)["Messages"]
    lambdas.handlers["wake"]({"Records": [{"body": message["Body"]}]}, None)
    lambdas.settle()
    assert lambdas.http("api", "GET", "/runs/lost")["status"] == "waiting"


def test_advance_invoked_directly_takes_one_turn(deploy):
    advance = deploy().handlers["advance"]
    run = advance({"agent": "weather", "message": "天気は？"}, None)
    assert [call["status"] for call in run["calls"]] == ["pending"]
    assert advance({"run_id": run["id"]}, None) == run


def test_the_doctor_finds_out_whether_the_worker_can_load_the_agents(deploy, monkeypatch):
    lambdas = deploy()
    (finding,) = lambdas.handlers["execute"]({"checkup": True}, None)
    assert (finding["topic"], finding["verdict"]) == ("tools", "ok")

    monkeypatch.setenv("SAYSO_AGENTS", "missing.py")
    lambdas.handlers["worker"] = WorkerEntryPoint()
    (finding,) = lambdas.handlers["execute"]({"checkup": True}, None)
    assert finding["verdict"] == "fault"
    assert "missing.py is not a Python file" in finding["message"]


@pytest.mark.parametrize(
    ("alias", "action", "tool", "outcome"),
    [
        ("", "run", "refund", "succeeded"),
        (":auto", "run", "look_up", "succeeded"),
        (":auto", "run", "refund", "not_started"),
        (":auto", "inspect", "look_up", "not_started"),
        (":auto", "run", "missing", "not_started"),
    ],
)
def test_under_its_alias_the_worker_runs_only_auto_tools(
    deploy, tmp_path, alias, action, tool, outcome
):
    (file := tmp_path / "agents.py").write_text(
        "from sayso import Agent\n"
        "def look_up(): 'Look an order up.'\n"
        "def refund(): 'Refund it.'\n"
        "shop = Agent('shop', auto=[look_up], gated=[refund])\n"
    )
    job = json.loads((ROOT / "events/worker-run.json").read_text())
    job |= {"action": action, "agent": "shop", "tool": tool, "arguments": {"value": {}}}
    context = SimpleNamespace(
        invoked_function_arn=f"arn:aws:lambda:us-east-1:123456789012:function:worker{alias}",
        aws_request_id="1",
    )
    assert deploy(SAYSO_AGENTS=str(file)).handlers["worker"](job, context)["outcome"] == outcome


def test_the_worker_starts_nothing_after_its_deadline(deploy):
    worker, job = deploy().handlers["worker"], (ROOT / "events/worker-run.json").read_text()
    assert worker(json.loads(job), None)["outcome"] == "succeeded"
    assert worker(json.loads(job.replace("2100", "2000")), None)["outcome"] == "not_started"
