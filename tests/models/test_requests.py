"""What goes on the wire: one history, on either API, with each provider's own fields."""

from pathlib import Path

import pytest
from pydantic import BaseModel

from sayso import Agent, Model
from sayso.agent.catalog import load_agents
from sayso.errors import SetupError
from sayso.models import schemas
from sayso.steps.ports import ModelError
from sayso.testing import Raw, Rehearsal, ScriptError, call
from sayso.testing.stack import SteppedStack
from tests.support.wire import Asker, calling, cashier, chat, chat_call, item_call, item_text, items

both_apis = pytest.mark.parametrize("api", ["chat", "responses"])

EXAMPLES = Path(__file__).parents[2] / "layers/agents/agents.py"
SIGNATURE = {"google": {"thought_signature": "abc"}}
THOUGHTS = {"reasoning_content": "", "reasoning_details": [{"type": "text", "text": "Hm."}]}
THINKING_CALL = chat(chat_call(extra_content=SIGNATURE, index=0), **THOUGHTS, audio=None)
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"}
OUTPUT = [
    REASONING,
    item_text("On it.", id="msg_1", phase="commentary"),
    item_call() | {"id": "fc_1"},
]


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def second_request(reply, model):
    run = Rehearsal(cashier(model=model), reply, "Done.").send("Refund me")
    run.approve()
    return run.requests[1].json


@both_apis
@pytest.mark.parametrize(
    ("agent", "message", "ending"),
    [
        ("weather", "今日の東京の天気は？", "最高気温は18度だにゃ。"),
        ("light", "请把灯打开", "灯已经打开了。"),
        ("support", "Refund $120 of order A-1001", "within five days."),
    ],
)
def test_the_examples_pass(api, agent, message, ending, tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_STATE", str(tmp_path))
    run = Rehearsal(load_agents(EXAMPLES)[agent], api=api).send(message)
    assert run.status == "waiting"
    while run.waiting:
        run.approve()
    assert run.answer.endswith(ending)


def test_a_plain_request_holds_only_what_every_server_takes():
    def ping() -> str:
        """Check."""

    schema = {"type": "object", "properties": {}, "additionalProperties": False}
    function = {"name": "ping", "description": "Check.", "parameters": schema}
    agent, messages = (
        Agent("a", "Be brief.", [ping]),
        [said("system", "Be brief."), said("user", "Hi")],
    )
    assert Rehearsal(agent, "Hi.", api="chat").send("Hi").requests[0].json == {
        "model": "scripted",
        "messages": messages,
        "tools": [{"type": "function", "function": function}],
    }
    assert Rehearsal(agent, "Hi.", api="responses").send("Hi").requests[0].json == {
        "model": "scripted",
        "input": messages,
        "store": False,
        "tools": [{"type": "function", **function, "strict": False}],
    }


def test_parameters_are_added_joined_or_taken_out():
    params = {"temperature": 0, "store": None, "tools": [{"type": "web_search"}]}
    run = Rehearsal(cashier(model=Model("big", api="responses", params=params)), "Hi.").send("Hi")
    sent = run.requests[0].json
    assert (sent["model"], sent["temperature"], "store" in sent) == ("big", 0, False)
    assert [tool["type"] for tool in sent["tools"]] == ["function", "web_search"]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"api": "Chat"}, "`api`"),
        ({"api_key": "sk-secret"}, "must be a function"),
        ({"drop": "reasoning"}, "list of names"),
        ({"params": {"stream": True}}, "`stream`"),
        ({"params": {"messages": []}}, "`messages`"),
        ({"params": {"seed": float("nan")}}, "JSON values"),
        ({"params": {"tools": "web"}}, "must be a list"),
    ],
)
def test_a_mistake_in_a_model_is_found_on_loading(options, problem):
    with pytest.raises(SetupError, match=problem):
        Model(**options)


def test_a_providers_own_fields_go_back_to_it_unchanged():
    assert second_request(THINKING_CALL, Model(api="chat"))["messages"][2] == said(
        "assistant", None, tool_calls=[chat_call(extra_content=SIGNATURE)], **THOUGHTS
    )
    assert second_request(items(*OUTPUT), Model(api="responses"))["input"][2:] == [
        *OUTPUT,
        {"type": "function_call_output", "call_id": "c1", "output": "Refunded 5."},
    ]


@pytest.mark.parametrize(("api", "reply"), [("chat", THINKING_CALL), ("responses", items(*OUTPUT))])
@pytest.mark.parametrize("change", ["name", "base_url", "api"])
def test_they_go_to_nobody_else(world, api, reply, change):
    before = {"name": "one", "base_url": "http://one.test/v1", "api": api}
    other = {
        "name": "two",
        "base_url": "http://two.test/v1",
        "api": "chat" if api != "chat" else "responses",
    }
    w = world(cashier(model=Model(**before)), reply, "Done.")
    w.start()
    w.agents["cashier"] = cashier(model=Model(**before | {change: other[change]}))
    w.decide(w.call)
    assert w.requests[1].results == ["Refunded 5."]
    for private in ("reasoning", "signature", "gAAA", "fc_1", "sayso"):
        assert private not in str(w.requests[1].json) + str(w.messages)


def test_own_fields_survive_the_archive(world):
    w = world(cashier(), THINKING_CALL, lambda request: "Done.")
    w.decide(w.start()["calls"][0])
    for _ in range(20):
        w.post("messages", {"message": "More " * 100})
    assert w.requests[-1].messages[2] == w.requests[1].messages[2]


def test_fields_that_a_server_will_not_take_back_can_be_dropped():
    model = Model(api="chat", drop=["reasoning_content", "reasoning_details", "extra_content"])
    sent = second_request(THINKING_CALL, model)["messages"][2]
    assert sent == said("assistant", None, tool_calls=[chat_call()])


@pytest.mark.parametrize(
    ("reasoning", "drop"),
    [(REASONING | {"encrypted_content": None}, []), (REASONING, ["reasoning"])],
)
def test_reasoning_that_cannot_go_back_takes_the_ids_tied_to_it(reasoning, drop):
    sent = second_request(items(reasoning, *OUTPUT[1:]), Model(api="responses", drop=drop))
    assert sent["input"][2:4] == [item_text("On it.", phase="commentary"), item_call()]


def test_calls_from_elsewhere_get_the_fields_that_a_server_demands():
    stand_in = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    history = [
        said("user", "Refund me"),
        said("assistant", None, tool_calls=[chat_call("old")]),
        said("tool", "Refunded 5.", tool_call_id="old"),
    ]
    agent = cashier(model=Model(call_defaults={"extra_content": stand_in}))
    run = Rehearsal(agent, THINKING_CALL, "Done.", api="chat").send("Again", messages=history)
    run.approve()
    calls = [c for message in run.requests[1].messages for c in message.get("tool_calls", ())]
    assert [c["extra_content"] for c in calls] == [stand_in, SIGNATURE]


def particular_server(request):
    roles = " ".join(message["role"] for message in request.messages)
    ids = [message["tool_call_id"] for message in request.messages if message["role"] == "tool"]
    if "tool user" in roles:
        return Raw({"message": "Unexpected role 'user' after role 'tool'"}, 400)
    if not all(len(id) == 9 and id.isalnum() for id in ids):
        return Raw({"message": "Tool call id must have a length of 9."}, 400)
    return "Done."


@both_apis
@pytest.mark.parametrize(
    ("id", "interrupts"), [("D681PevKs", True), ("call_from_elsewhere", False)]
)
def test_a_server_that_refuses_the_history_gets_its_plainest_form(api, id, interrupts):
    run = Rehearsal(cashier(), calling(api, {"id": id}), particular_server, api=api).send(
        "Refund me"
    )
    if interrupts:
        run.send("Is it done?")
    run.approve()
    assert (run.answer, run.send("Thanks").answer, len(run.requests)) == ("Done.", "Done.", 4)
    assert run.messages[2]["tool_call_id"] == id
    assert "I have the results." not in str(run.messages)


def test_the_plainest_form_is_tried_only_once():
    run = Rehearsal(cashier(), lambda _: Raw({"message": "Bad tool_call_id"}, 400)).send("Hi")
    assert (run.error.code, len(run.requests)) == ("model_bad_request", 2)


@both_apis
@pytest.mark.parametrize("window", [None, 1])
def test_every_system_message_joins_the_first(api, window):
    history = [
        said("system", "Be brief."),
        said("user", "Hi"),
        said("developer", [{"type": "text", "text": "Speak French."}]),
        said("assistant", "Salut."),
        said("system", "Never swear."),
    ]
    run = Rehearsal(cashier(window=window), "Oui.", api=api).send("Ça va?", messages=history)
    first, *rest = run.requests[0].messages
    assert first == said("system", "Be brief.\n\nSpeak French.\n\nNever swear.")
    assert len(rest) == (window or 3)


@both_apis
def test_images_and_names_reach_the_model(api):
    url = "data:image/png;base64,AAAA"
    parts = [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {"url": url}}]
    run = Rehearsal(Agent("a"), "A dot.", api=api).send(
        messages=[said("user", parts, name="Ann Lee")]
    )
    (request,) = run.requests
    assert (request.user_text, request.messages[0]["content"]) == ("See", parts)
    if api == "chat":
        assert request.json["messages"][0]["name"] == "Ann_Lee"
    else:
        image = {"type": "input_image", "image_url": url, "detail": "auto"}
        assert request.json["input"] == [
            said("user", [{"type": "input_text", "text": "See"}, image])
        ]


IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
PDF = "data:application/pdf;base64,AAAA"
SCANNED = [
    said("user", "Scan them"),
    said("assistant", None, tool_calls=[chat_call("a"), chat_call("b")]),
    said("tool", [{"type": "text", "text": "Front"}, IMAGE], tool_call_id="a"),
    said("tool", [IMAGE], tool_call_id="b"),
]


@both_apis
def test_files_reach_the_model_with_a_name_and_images_as_images(api):
    files = [
        {"filename": "invoice.pdf", "file_data": PDF},
        {"file_data": PDF},
        {"filename": "photo.png", "file_data": IMAGE["image_url"]["url"]},
    ]
    asker = Asker("Read.", api=api)
    asker.ask([said("user", [{"type": "file", "file": file} for file in files])])
    (request,) = asker.requests
    assert request.messages[1]["content"] == [
        {"type": "file", "file": files[0]},
        {"type": "file", "file": {"filename": "file.pdf", "file_data": PDF}},
        IMAGE,
    ]
    if api == "responses":
        assert request.json["input"][1]["content"][0] == {"type": "input_file", **files[0]}


def test_on_responses_an_image_stays_in_its_result():
    asker = Asker("Seen.", api="responses")
    asker.ask(SCANNED)
    image = {"type": "input_image", "image_url": IMAGE["image_url"]["url"], "detail": "auto"}
    assert asker.requests[0].json["input"][-1]["output"] == [image]


def test_on_chat_images_follow_the_last_result_in_a_user_message():
    asker = Asker("Seen.")
    asker.ask(SCANNED)
    (request,) = asker.requests
    assert (request.user_text, request.results) == (
        "Scan them",
        ["Front\n[Attachment 1 follows the results.]", "[Attachment 2 follows the results.]"],
    )
    carrier = request.messages[-1]
    assert (carrier["role"], carrier["content"][2::2]) == ("user", [IMAGE, IMAGE])
    assert SCANNED[-1]["content"] == [IMAGE]


def test_images_reach_a_server_that_takes_no_user_message_after_a_result():
    asker = Asker(particular_server)
    with pytest.raises(ModelError) as caught:
        asker.ask(SCANNED)
    assert caught.value.retryable
    assert asker.ask(SCANNED).text == "Done."
    assert asker.requests[-1].messages[-1]["content"][-1] == IMAGE


@both_apis
@pytest.mark.parametrize(
    ("instructions", "sent"), [(None, "Be brief."), ("Hm.", "Hm."), ("", "Hi")]
)
def test_instructions_can_be_given_for_one_turn(api, instructions, sent):
    asker = Asker("Hello.", api=api)
    asker.ask(instructions=instructions)
    assert asker.requests[0].messages[0]["content"] == sent


@both_apis
def test_a_tuple_is_offered_as_a_list_and_still_checked_as_a_tuple(api):
    def move(to: tuple[int, int]) -> str:
        return repr(to)

    lines = call("move", to=[1, 2, 3]), call("move", to=[1, 2]), "Moved."
    run = Rehearsal(Agent("a", auto=[move]), *lines, api=api).send("Move")
    offered = run.requests[0].tool("move").parameters["to"]
    assert offered == {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 2}
    assert [c.status for c in run.calls] == ["failed", "succeeded"]


TEXT, NUMBER = {"type": "string"}, {"type": "number"}
MIXED = {
    "items": {"anyOf": [TEXT, NUMBER]},
    "description": 'The items, in order: [{"type":"string"},{"type":"number"}]',
}


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({}, {"items": {}}),
        ({"items": True}, {"items": {}}),
        ({"items": TEXT, "default": [{"type": "array"}]},) * 2,
        ({"prefixItems": [TEXT, NUMBER]}, MIXED),
        ({"items": [TEXT, NUMBER], "additionalItems": False}, MIXED | {"maxItems": 2}),
    ],
)
def test_every_array_in_a_schema_gets_one_schema_for_its_items(given, sent):
    def around(array):
        array = {"type": ["array", "null"], **array}
        return {
            "type": "object",
            "properties": {"items": {"anyOf": [array]}},
            "$defs": {"A": array},
        }

    schema = around(given)
    assert schemas.parameters(schema) == around(sent)
    assert schema == around(given)


@both_apis
@pytest.mark.parametrize("window", range(1, 8))
def test_a_window_holds_whole_exchanges_and_no_more_than_it_needs(api, window):
    def clerk(request):
        return "Done." if request.results else [call("refund", cents=n) for n in (1, 2)]

    run = Rehearsal(cashier(window=window), clerk, api=api)
    for n in range(4):
        for waiting in run.send(f"Refund {n}").waiting:
            run.approve(waiting)
    seen = run.requests[-1].messages[1:]
    assert seen == run.messages[-5 if window <= 4 else -10 : -1]
    assert len(run.messages) == 20


def test_a_window_never_hides_what_the_model_has_not_read():
    run = Rehearsal(cashier(window=1), "Hello.", call("refund"), "Done.").send("Hi")
    run.send("Refund me").send("Is it done?").send("Hello?").approve()
    contents = [message["content"] for message in run.requests[-1].messages[1:]]
    assert contents == ["Refund me", None, "Refunded 1.", "Is it done?", "Hello?"]


class Verdict(BaseModel):
    refunded: bool
    cents: int = 0


@both_apis
def test_a_structured_answer_is_asked_for_corrected_and_validated(api):
    agent = cashier(output=Verdict, window=1)
    run = Rehearsal(agent, "Yes!", '{"refunded": true}', api=api).send("Was it refunded?")
    assert run.answer == {"refunded": True, "cents": 0}
    first, second = run.requests
    asked = (
        first.json["response_format"]["json_schema"]
        if api == "chat"
        else first.json["text"]["format"]
    )
    assert (asked["schema"], asked["strict"]) == (Verdict.model_json_schema(), False)
    assert '"refunded"' in first.messages[0]["content"]
    assert second.messages[1]["content"] == "Was it refunded?"
    assert "does not fit" in second.user_text


@both_apis
@pytest.mark.parametrize("window", [None, 1])
def test_an_answer_that_never_fits_fails_by_name_and_resumes_with_a_correction(api, window):
    agent = cashier(output=Verdict, window=window)
    run = Rehearsal(agent, *["Yes!"] * 3, '{"refunded": true}', api=api).send("Was it refunded?")
    assert run.error.code == "invalid_output"
    run.resume()
    assert run.answer == {"refunded": True, "cents": 0}
    assert run.requests[-1].messages[1]["content"] == "Was it refunded?"
    assert run.requests[-1].user_text == run.requests[1].user_text


@pytest.mark.parametrize(("api", "field"), [("chat", "response_format"), ("responses", "text")])
def test_the_field_for_the_schema_can_be_taken_out(api, field):
    agent = cashier(output=Verdict, model=Model(api=api, params={field: None}))
    run = Rehearsal(agent, '{"refunded": false}').send("?")
    assert field not in run.requests[0].json
    assert run.status == "done"


def test_a_rehearsal_speaks_the_api_that_the_agent_would_by_default():
    with pytest.raises(ScriptError, match="Responses has no parameter `max_tokens`"):
        Rehearsal(cashier(model=Model(params={"max_tokens": 9})), "Hi.").send("Hi")
    elsewhere = Model(base_url="http://127.0.0.1:8080/v1", params={"max_tokens": 9})
    assert Rehearsal(cashier(model=elsewhere), "Hi.").send("Hi").answer == "Hi."


def test_text_parameters_keep_the_schema():
    agent = cashier(
        output=Verdict, model=Model(api="responses", params={"text": {"verbosity": "low"}})
    )
    run = Rehearsal(agent, '{"refunded": false}').send("?")
    assert run.requests[0].json["text"].keys() == {"format", "verbosity"}


@both_apis
def test_a_token_budget_stops_the_run(api):
    run = Rehearsal(cashier(token_budget=30), lambda _: "Hi.", api=api)
    assert run.send("1").send("2").send("3").error.code == "token_budget"
    assert len(run.requests) == 2


def test_a_token_budget_holds_where_the_server_counts_nothing():
    run = Rehearsal(cashier(token_budget=1000), lambda _: chat(content="Hi."), api="chat")
    assert run.send("Word " * 1000).send("More").error.code == "token_budget"


@pytest.mark.parametrize("script", [lambda request: 1 / 0, lambda request: None])
def test_an_agents_own_script_fails_the_run_by_name(tmp_path, script):
    stack = SteppedStack([Agent("a", script=script)], tmp_path)
    stack.http("POST", "/runs", {"id": "r", "agent": "a", "message": "Hi"})
    stack.settle()
    assert stack.http("GET", "/runs/r").json["error"]["code"] == "script_failed"
