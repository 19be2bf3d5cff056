"""What the AWS back end does to save time, on a clock that only the delays of requests move."""

from datetime import timedelta

import pytest

from bench.latency import aws, scenarios
from bench.latency.clocks import DelaysOnly
from bench.latency.stack import LATER, Stack
from bench.servers import serving
from sayso import Agent, Gate
from sayso.script import call
from tests.support.world import World


@pytest.fixture(scope="module")
def slack_url():
    with serving() as url:
        yield url


@pytest.fixture
def stack(slack_url):
    return Stack(DelaysOnly(), slack_url)


def start(stack, message, within=LATER):
    return stack.http("POST", "/runs", {"agent": "shop", "message": message}, within)["id"]


def test_the_paths_that_people_wait_on_stay_short(stack):
    assert min(scenarios.message_ms(stack)) <= 240
    assert scenarios.auto_ms(stack, 1) <= 270
    assert scenarios.auto_ms(stack, 10) <= 400
    assert scenarios.click_ms(stack) <= 280
    assert scenarios.recovery_s(stack) <= 20


def test_a_wide_turn_of_auto_calls_writes_no_more_for_each(stack):
    assert scenarios.bytes_per_call(stack, 128) <= scenarios.bytes_per_call(stack, 12)


@pytest.mark.parametrize("put_ms", [300, 3000])
def test_a_notice_that_overtakes_its_commit_costs_no_wait_for_a_wake_up(stack, monkeypatch, put_ms):
    run = start(stack, "Hello")
    monkeypatch.setitem(aws.DELAYS_MS, "PutObject", put_ms)
    stack.http("POST", f"/runs/{run}/messages", {"message": "Hello"}, LATER)
    (answered,), (asked,) = stack.times["response"], stack.times["model"]
    assert asked - answered < timedelta(milliseconds=2 * put_ms + 200)


def test_a_notice_lost_after_the_first_wake_up_is_made_up_for_as_soon(stack, monkeypatch):
    monkeypatch.setitem(aws.DELAYS_MS, "Invoke", 40_000)
    run = start(stack, "look_up 1", within=timedelta(seconds=5))
    stack.losing = "run.ready"
    stack.clock.run(LATER)
    assert stack.run(run).state.status == "done"
    assert stack.times["model"][1] - stack.times["loss"][0] < timedelta(seconds=20)


def test_a_burst_of_input_shares_one_wake_up(stack):
    run = start(stack, "Hello", within=timedelta(seconds=1))
    for _ in range(5):
        stack.http("POST", f"/runs/{run}/messages", {"message": "Hello"}, timedelta(seconds=1))
    assert stack.aws.requests["SendMessage"] == 1


def test_a_new_run_is_woken_though_its_put_outlasts_its_wake_up_and_its_writer(stack):
    run = start(stack, "Hello", within=timedelta(milliseconds=110))
    stack.losing = "run.ready"
    head = stack.aws.objects.pop(f"runs/{run}.json")
    stack.clock.run(timedelta(seconds=30))
    assert len(stack.times["wake"]) == 1
    stack.aws.objects[f"runs/{run}.json"] = head
    stack.clock.run(LATER)
    assert stack.run(run).state.status == "done"


def test_notify_is_invoked_only_when_a_message_is_due(stack):
    start(stack, "credit 1")
    assert len(stack.times["notify"]) == 1


def test_long_answers_stay_out_of_the_run_and_reach_the_model_whole(tmp_path):
    def lookup(page: int) -> str:
        """Fetch a page."""

    calls = [call("lookup", page=page) for page in range(3)]
    world = World(Agent("a", gated=[Gate(lookup, independent=True)]), [calls, "Done."], tmp_path)
    first, *others = world.start()["calls"]
    answer = "word " * 10_000
    assert world.decide(first, "respond", result=answer).json["result"] == answer
    assert world.handlers.engine.runs.load(world.run_id).size < len(answer) / 4
    assert world.decide(first, "respond", result=answer).status == 200
    assert world.decide(first, "respond", result=f"{answer}more").status == 409
    for other in others:
        world.decide(other, "respond", result=answer)
    assert [result.startswith(answer) for result in world.requests[-1].results] == [True] * 3
