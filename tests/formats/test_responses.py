"""Importing the items of the Responses API."""

import json

import pytest

from sayso import script
from sayso.formats.history import read_history
from sayso.testing import Rehearsal
from tests.support.histories import asks, image, result, says, user
from tests.support.importing import FIND, SHOP, read, refusal

REASONING = {"id": "rs_1", "type": "reasoning", "summary": [], "encrypted_content": "gAAA"}
OTHER = FIND | {"id": "c2"}


def call(id="c1", **more):
    item = {"id": f"fc_{id}", "type": "function_call", "call_id": id, "status": "completed"}
    return item | FIND["function"] | more


def output(id="c1", value="ok"):
    return {"type": "function_call_output", "call_id": id, "output": value}


def message(text, **more):
    part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
    return says([part], id="msg_1", type="message", status="completed", **more)


ITEMS = [
    user(),
    REASONING,
    message("One moment.", phase="commentary"),
    call(),
    call("c2", provider_data={"model": "m", "response_id": "r1"}),
    output("c2", [{"type": "input_text", "text": "b"}]),
    output(),
    REASONING,
    message("Found."),
]
MESSAGES = [
    user(),
    asks(FIND, OTHER, content="One moment."),
    result(),
    result("c2", "b"),
    says("Found."),
]


@pytest.mark.parametrize(
    "source",
    [ITEMS, "\n".join(map(json.dumps, ITEMS)), {"model": "m", "store": False, "input": ITEMS}],
    ids=["list", "rows of a session", "request"],
)
def test_the_items_of_one_reply_are_one_turn(source):
    assert read(source) == MESSAGES


def test_what_sayso_sends_to_the_responses_api_imports():
    lines = [script.call("find_order", order_id="A-1"), "Found.", "Bye."]
    run = Rehearsal(SHOP, *lines, api="responses").send("Hello.").send("Thanks.")
    _prompt, question, turn, *rest = read(run.requests[-1].json)
    id = turn["tool_calls"][0]["id"]
    assert [question, *rest] == [user(), result(id, "found"), says("Found."), user("Thanks.")]
    assert turn["tool_calls"][0]["function"]["name"] == "find_order"


def test_a_request_may_have_instructions_and_plain_text_as_its_input():
    expected = [{"role": "system", "content": "Be kind."}, user("Hi.")]
    assert read({"instructions": "Be kind.", "input": "Hi."}) == expected


def test_calls_with_a_result_between_them_are_two_turns():
    items = [call(), output(), call("c2"), output("c2")]
    assert read(items) == [asks(FIND), result(), asks(OTHER), result("c2")]


def test_text_between_a_call_and_its_result_belongs_to_the_calls_turn():
    assert read([call(), message("Wait."), output()]) == [asks(FIND, content="Wait."), result()]


def test_a_history_that_waits_resumes_at_the_call_without_a_result():
    turn = read_history([user(), REASONING, call(), call("c2"), output("c2")], SHOP).open_turn
    assert [each.wire_id for each in turn.reply.calls] == ["c1", "c2"]
    assert turn.results == {"c2": "ok"}


def test_an_image_is_carried_over():
    part = {"type": "input_image", "image_url": "https://example.com/a.png", "detail": "low"}
    assert read([user([part])]) == [user([image(part["image_url"], detail="low")])]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ([call(), message("Done.")], "messages[0]: the call 'find_order' has no result, yet"),
        ([user(), {"type": "web_search_call"}], "messages[1]: an item of type 'web_search_call'"),
        ([{"type": "item_reference", "id": "msg_1"}], "an item of type 'item_reference'"),
        ([call(status="incomplete")], "the field 'status' cannot"),
        ([call(namespace="payroll", name="refund_order")], "cannot run"),
        ([user([{"type": "input_image", "file_id": "file-1"}])], "its `file_id`"),
        ([says([{"type": "output_text", "text": "x", "annotations": [{}]}])], "'annotations'"),
        ({"input": [output()], "previous_response_id": "r1"}, "`previous_response_id` points at"),
        ({"input": [user()], "output": [call()]}, "`output` holds later turns"),
    ],
)
def test_what_would_be_lost_is_refused_by_name(source, expected):
    assert expected in refusal(source)
