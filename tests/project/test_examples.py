from pathlib import Path

import pytest

from sayso.agent.catalog import load_agents
from sayso.testing.stack import SteppedStack

AGENTS = load_agents(Path(__file__).parents[2] / "layers/agents/agents.py")


@pytest.fixture
def converse(tmp_path, monkeypatch):
    """Start a run, give each decision to the call that waits, and return the run."""
    monkeypatch.setenv("SAYSO_STATE", str(tmp_path))
    stack = SteppedStack(AGENTS.values(), tmp_path)

    def converse(agent, message, *decisions):
        start = {"message" if isinstance(message, str) else "messages": message}
        run_id = stack.http("POST", "/runs", {"agent": agent, **start}).json["id"]
        stack.settle()
        for decision, by in decisions:
            (call,) = stack.http("GET", "/calls").json["calls"]
            body = {"run_id": run_id, "call_id": call["id"], "decision": decision}
            assert stack.http("POST", "/decisions", body, by).status == 200
            stack.settle()
        return stack.http("GET", f"/runs/{run_id}").json

    return converse


YES, NO = ("approve", "local"), ("reject", "local")


def test_two_yeses_give_the_forecast(converse):
    run = converse("weather", "今日の東京の天気は？", YES, YES)
    clock, forecast = run["calls"]
    assert forecast["arguments"] == {"date_time": clock["result"], "location": "東京"}
    assert run["answer"].endswith("東京は晴れ、最高気温は18度だにゃ。")


def test_a_no_gets_an_apology(converse):
    run = converse("weather", "今日の東京の天気は？", NO)
    assert run["calls"][0]["result"] == "Rejected by user."
    assert run["answer"].startswith("ごめんなさいにゃ")


def test_the_light_switches_once(converse, tmp_path):
    assert converse("light", "请把灯打开", YES)["answer"] == "灯已经打开了。"
    assert (tmp_path / "light.txt").read_text() == "on\n"


def test_a_small_refund_runs_unasked(converse):
    assert converse("support", "Refund order A-1002")["answer"].startswith("Refunded $24.00")


def test_small_refunds_of_one_order_add_up_to_a_limit(converse):
    runs = [converse("support", "Refund $50 of order A-1001") for _ in range(5)]
    assert [run["status"] for run in runs] == ["done"] * 4 + ["waiting"]
    assert runs[-1]["calls"][1]["totals"][0]["so_far"] == "20000"
    assert converse("support", "Refund order A-1002")["status"] == "done"


def test_a_larger_refund_needs_one_yes(converse):
    run = converse("support", "Refund $120 of order A-1001", YES)
    assert run["calls"][1]["preview"] == "Refund $120.00 of $480.00; no earlier refunds"
    assert run["answer"].startswith("Refunded $120.00")


def test_the_largest_refund_needs_two_from_finance(converse):
    votes = [("approve", f"arn:aws:iam::123456789012:user/{role}") for role in ("cfo", "treasurer")]
    run = converse("support", "Refund order A-1003", *votes)
    assert [decision["by"] for decision in run["calls"][1]["decisions"]] == ["cfo", "treasurer"]
    assert run["answer"].startswith("Refunded $6,400.00")


@pytest.mark.parametrize(
    ("agent", "function", "arguments", "outcome"),
    [
        (
            "light",
            {"PluginName": "LightPlugin", "FunctionName": "ChangeState"},
            {"newState": "True"},
            "on",
        ),
        (
            "weather",
            {"FunctionName": "WeatherPlugin_GetWeatherByDate"},
            {"dateTime": "2030-04-01T09:00:00+09:00", "location": "東京"},
            "4月1日の東京は晴れ、最高気温は18度",
        ),
    ],
)
def test_a_history_from_semantic_kernels_samples_resumes(
    converse, agent, function, arguments, outcome
):
    item = {"$type": "FunctionCallContent", "Id": "c1", **function, "Arguments": arguments}
    history = [
        {"Role": {"Label": "user"}, "Items": [{"$type": "TextContent", "Text": "Please."}]},
        {"Role": {"Label": "assistant"}, "Items": [item]},
    ]
    assert converse(agent, history, YES)["calls"][0]["result"] == outcome
