"""No reply is larger than Lambda can return, and whatever is shortened says so."""

import json

import pytest

from sayso import Agent
from sayso.client import Client
from sayso.dev.gateway import forward
from sayso.errors import Conflict
from sayso.script import Say, call

LAMBDA_LIMIT = 6 * 2**20
QUOTES = '"' * 120_000  # Each takes four bytes once Lambda has escaped the reply.


def pay(memo: str) -> str:
    """Pay."""
    return "Paid."


def read(size: int) -> str:
    """Read characters that JSON writes in six bytes each."""
    return "\x01" * size


AGENT = Agent("clerk", instructions="Work.", auto=[read], gated=[pay])


def as_on_lambda(stack):
    def transport(*request):
        answer = forward(stack.handlers, *request)
        returned = {"statusCode": 200, "headers": answer.headers, "body": answer.body.decode()}
        assert len(json.dumps(returned, ensure_ascii=False).encode()) <= LAMBDA_LIMIT
        return answer

    return Client(transport)


def turn(tool, every_arguments):
    functions = [{"name": tool, "arguments": arguments} for arguments in every_arguments]
    return {"role": "assistant", "tool_calls": [{"function": f} for f in functions]}


def test_a_large_message_after_a_nearly_full_page_begins_the_next(world):
    texts = ['"' * 500_000, '"' * 1_400_000, "Thanks."]
    client = as_on_lambda(world(AGENT))
    run = client.start("clerk", messages=[{"role": "user", "content": text} for text in texts])
    assert [message["content"] for message in client.messages(run.id)] == texts


@pytest.mark.parametrize("field", ["content", "name"])
def test_a_message_that_no_reply_could_hold_is_cut_and_the_rest_follow(world, field):
    huge = {"role": "user", "content": "Hi.", field: '"' * 2_000_000}
    answer = {"role": "assistant", "content": '"' * 500_000}
    client = as_on_lambda(world(AGENT))
    first, second = client.messages(client.start("clerk", messages=[huge, answer]).id)
    assert first[field].endswith("of 2,000,000 bytes are kept]")
    assert second == answer


def test_an_answer_that_no_reply_could_hold_is_cut(world):
    history = [{"role": "assistant", "content": '"' * 2_000_000}]
    run = as_on_lambda(world(AGENT)).start("clerk", messages=history)
    assert run.answer.endswith("of 2,000,000 bytes are kept]")


def test_a_waiting_call_is_whole_or_cannot_be_decided(world):
    stack, memos = world(AGENT), [f"{n}{QUOTES}" for n in range(15)]
    client = as_on_lambda(stack)
    run = client.start("clerk", messages=[turn("pay", [{"memo": memo} for memo in memos])])
    assert {tuple(shown.cut) for shown in run.calls} == {(), ("arguments",)}
    for shown, memo in zip(run.calls, memos, strict=True):
        if shown.cut:
            assert (list(shown.arguments), shown.digest, shown.choices) == (["[cut]"], None, [])
        else:
            assert shown.arguments == {"memo": memo}
    with pytest.raises(Conflict, match="was cut"):
        client.decide(run.calls[0], "approve")

    waiting = list(client.waiting_calls())
    assert [shown.arguments["memo"] for shown in waiting] == memos
    assert client.decide(waiting[0], "approve").status == "approved"
    assert all(m["tool_calls"][0]["function"]["arguments"] for m in client.messages(run.id))


def test_one_runs_many_waiting_calls_are_paged_too(world):
    client, memos = as_on_lambda(world(AGENT)), [str(n) for n in range(120)]
    client.start("clerk", messages=[turn("pay", [{"memo": memo} for memo in memos])])
    assert len(client.request("GET", "/calls")["calls"]) == 50
    assert [shown.arguments["memo"] for shown in client.waiting_calls()] == memos


def test_results_give_way_oldest_first_and_never_crowd_out_a_waiting_call(world):
    reads = [call("read", size=size) for size in (2**20, 400_000, 400_001)]
    stack = world(AGENT, Say(None, tuple(reads)), call("pay", memo=QUOTES))
    calls = as_on_lambda(stack).get(stack.start()["id"]).calls
    assert [shown.cut for shown in calls] == [["result"], ["result"], [], []]
    assert "[cut: " in calls[0].result
    assert calls[-1].arguments == {"memo": QUOTES}


def test_a_run_counts_the_calls_that_it_has_no_room_for(world):
    lost = [call("absent", memo=f"{n:1200}") for n in range(640)]
    turns = [Say(None, tuple(lost[n : n + 128])) for n in range(0, 640, 128)]
    stack = world(AGENT, *turns, call("read", size=400_000), call("read", size=400_001), "Done.")
    run = as_on_lambda(stack).get(stack.start()["id"])
    assert run.calls_left_out > 0
    assert int(run.calls[0].arguments["memo"]) == run.calls_left_out == 642 - len(run.calls)
