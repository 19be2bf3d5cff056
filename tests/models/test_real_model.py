"""An approval, a rejection and a stream with a real model. See `docs/models.md` to run this."""

import json
import os
from datetime import timedelta

import pytest

from sayso import Agent
from sayso.deployment.settings import Settings
from sayso.models.client import OpenAIModels
from sayso.testing.stack import SteppedStack

# The suite clears the usual variables, so that no other test can reach a model.
ENVIRON = {
    name: os.environ.get(f"REAL_{name}", "")
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY", "SAYSO_MODEL", "SAYSO_MODEL_API")
}

pytestmark = pytest.mark.skipif(not ENVIRON["SAYSO_MODEL"], reason="REAL_SAYSO_MODEL is not set")


@pytest.mark.parametrize(("decision", "effects"), [("approve", [("A-1001", 900)]), ("reject", [])])
def test_a_real_model_proposes_a_call_and_hears_the_decision(tmp_path, decision, effects):
    refunds = []

    def refund(order_id: str, cents: int) -> str:
        """Refund an amount of an order."""
        refunds.append((order_id, cents))
        return f"Refunded {cents} cents of order {order_id}."

    agent = Agent("support", "You handle refunds. Never ask to confirm.", gated=[refund])
    stack = SteppedStack([agent], tmp_path, environ=ENVIRON)
    start = {"id": "real", "agent": "support", "message": "Refund 900 cents of order A-1001."}

    def after(path, body):
        assert stack.http("POST", path, body).status in (200, 202)
        stack.skip(timedelta(minutes=1))
        return stack.http("GET", "/runs/real").json

    run = after("/runs", start)
    assert (run["status"], refunds) == ("waiting", []), run
    (call,) = run["calls"]
    run = after("/decisions", {"run_id": "real", "call_id": call["id"], "decision": decision})
    print(f"{decision}: {run['answer']}")
    assert (run["status"], refunds) == ("done", effects), run
    assert run["usage"]["total_tokens"] > 0


def test_a_real_model_streams_its_answer_and_its_call():
    def refund(order_id: str, cents: int) -> str:
        """Refund an amount of an order."""

    def stream(text, **tools):
        agent = Agent("support", "Never ask to confirm.", **tools)
        history, pieces = [{"role": "user", "content": text}], []
        return models.ask(agent, history, timedelta(minutes=2), on_text=pieces.append), pieces

    models = OpenAIModels(Settings.of(ENVIRON), ENVIRON.get)
    reply, pieces = stream("Name three colours, in one short sentence.")
    assert ("".join(pieces), len(pieces) > 1) == (reply.text, True)
    assert reply.usage.total_tokens > 0
    reply, pieces = stream("Refund 900 cents of order A-1001.", gated=[refund])
    assert [json.loads(c.arguments) for c in reply.calls] == [{"order_id": "A-1001", "cents": 900}]
    assert "".join(pieces) == (reply.text or "")
