"""Each adapter with its real framework. Every step of an app is a new process."""

import json
import os
import subprocess
from functools import partial
from pathlib import Path

import pytest

from sayso import Agent, External, Gate
from sayso.client import Client
from sayso.script import ToolCall
from tests.support.model_server import serve_script
from tests.support.pages import blocks_of
from tests.support.serving import dev_server

pytestmark = pytest.mark.e2e

ROOT = Path(__file__).parents[2]
OFFLINE = {
    "OPENAI_API_KEY": "dummy",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}
PAUSING = ["approve", "approve.2", "reject", "edit", "missing", "pair", "crash"]


def refund(order_id: str, cents: int, note: str | None = None) -> str:
    """Refund an order."""


class Billing:
    def refund(self, order_id: str, cents: int, note: str | None = None) -> str:
        """Refund an order."""


def model(framework, request):
    """Its call ids are the same in every turn and thread, as some servers' are."""
    order, results = request.user_text, request.results

    def asks(cents, id="call_0"):
        return ToolCall(request.tools[0].name, {"order_id": order, "cents": cents}, id)

    if order == "twice" and len(results) < 2:
        # The OpenAI Agents SDK itself drops a call whose id comes again in a run.
        return asks(5, f"call_{len(results)}" if framework == "openai_agents" else "call_0")
    if results:
        return " ".join(sorted(results))
    return {"pair": [asks(7), asks(700, "call_1")], "invalid": asks("lots")}.get(order, asks(500))


each_framework = pytest.mark.parametrize(
    ("framework", "environment"),
    [
        ("openai_agents", "frameworks"),
        ("langchain", "frameworks"),
        ("pydantic_ai", "frameworks"),
        ("semantic_kernel", "semantic-kernel"),
    ],
)


@each_framework
def test_calls_pause_and_run_once_as_they_were_decided(framework, environment, tmp_path):
    gates = [Gate(External(f), when=lambda cents: cents > 100) for f in (refund, Billing().refund)]
    python = ROOT / f".venv-{environment}/bin/python"
    app = Path(__file__).with_name("frameworks") / f"with_{framework}.py"

    def step(*words):
        command = [python, app, server.url, model_url, *words]
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=os.environ | OFFLINE))

    def ran():
        return sorted((tmp_path / "ran.txt").read_text().splitlines())

    with (
        dev_server(tmp_path / "state", Agent("shop", gated=gates)) as server,
        serve_script(partial(model, framework)) as model_url,
        Client(server.url, principal="ann") as ann,
    ):
        started = step("start", *PAUSING, "twice", "invalid")
        assert "cents" in started.pop("invalid")
        assert started == dict.fromkeys(PAUSING, "paused") | {"twice": "Refunded 5. Refunded 5."}
        unasked = ["pair 7 None", "twice 5 None", "twice 5 None"]
        assert ran() == unasked

        waiting = list(ann.waiting_calls())
        assert len(waiting) == len(PAUSING)
        calls = {call.arguments["order_id"]: call for call in waiting}  # One `approve` is left.
        ann.decide(calls.pop("reject"), "reject", reason="Too late.")
        ann.decide(calls.pop("edit"), "edit", arguments={"order_id": "edit", "cents": 250})
        for call in calls.values():
            ann.decide(call, "approve")

        resumed = step("resume", *PAUSING)
        assert "Reset." in resumed.pop("crash")
        assert step("resume", *resumed) == resumed
        statuses = {order: ann.get(call.run_id).calls[0].status for order, call in calls.items()}

    assert {resumed["approve"], resumed["approve.2"]} == {"Refunded 500.", "paused"}
    assert "Too late." in resumed["reject"]
    assert "changed the arguments" in resumed["edit"] and "Refunded 250." in resumed["edit"]
    assert "No such order." in resumed["missing"]
    assert resumed["pair"] == "Refunded 7. Refunded 700."
    approved = ["approve 500", "crash 500", "edit 250", "missing 500", "pair 700"]
    assert ran() == sorted(unasked + [f"{line} None" for line in approved])
    # The crashed call is not reported, so it becomes `unknown` when its claim lapses.
    assert (statuses["missing"], statuses["crash"]) == ("failed", "running")


@each_framework
def test_the_code_in_the_docs_pauses_and_goes_on(framework, environment, tmp_path):
    blocks = blocks_of(ROOT / "docs/outside-agents.md")
    (code,) = [block.code for block in blocks if f"integrations.{framework} " in block.code]
    app = Path(__file__).with_name("frameworks") / "from_the_docs.py"
    shop = Agent("shop", gated=[External(refund), External(Billing().refund)])
    with (
        dev_server(tmp_path / "state", shop) as server,
        serve_script(partial(model, framework)) as model_url,
    ):
        command = [ROOT / f".venv-{environment}/bin/python", app, server.url, model_url, framework]
        environ = os.environ | OFFLINE | {"OPENAI_BASE_URL": model_url}
        subprocess.run(command, input=code, text=True, cwd=tmp_path, env=environ, check=True)
    assert (tmp_path / "ran.txt").read_text() == "Refund order A-1. 500 None\n"
