"""Reading each format, as programs write it and as people save it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Secret, SecretStr

from sayso import Agent
from sayso.core.values import MASK
from sayso.errors import SaysoError
from sayso.formats.export import WRITERS
from sayso.formats.history import MOST_SECRETS, read_history
from tests.support.histories import (
    EVERYTHING,
    REFUND,
    USAGE,
    asks,
    image,
    log_in,
    result,
    says,
    shop,
    tool,
    user,
)
from tests.support.importing import FIND, SHOP, read, refusal

PRETTY = json.dumps(EVERYTHING, indent=2, ensure_ascii=False)
LINES = [json.dumps(message) for message in EVERYTHING]


def open_call(source, agent=SHOP):
    (call,) = read_history(source, agent).open_turn.reply.calls
    return call.tool, json.loads(call.arguments)


def dotnet(role, *items, **details):
    return {"Role": {"Label": role}, "Items": list(items), **details}


def text(words):
    return {"$type": "TextContent", "Text": words}


def dotnet_call(function, plugin=None, id="c1", **arguments):
    names = {"PluginName": plugin, "FunctionName": function}
    return {"$type": "FunctionCallContent", "Id": id, **names, "Arguments": arguments}


def dotnet_result(value, id="c1", function="FindOrder"):
    item = {"$type": "FunctionResultContent", "CallId": id, "FunctionName": function}
    return item | {"Result": value}


SAVED = {
    "text": PRETTY,
    "byte order mark and CRLF": "\ufeff" + PRETTY.replace("\n", "\r\n"),
    "escapes": json.dumps(EVERYTHING),
    "roles in capitals": PRETTY.replace('"user"', '" User"').replace('"tool"', '"TOOL"'),
    "keys in camel case": PRETTY.replace("tool_calls", "toolCalls").replace('"role"', '"Role"'),
    "comments and commas": "// Saved.\n[/* All: */" + ",\n".join(LINES) + ",]",
    "anything in a comment": f'// C:\\data\\"chat.json\n{PRETTY[:-1]}, /* C:\\Users, ] */ ] // \\',
    "counts from a data frame": PRETTY.replace('tokens": 7', 'tokens": 7.0'),
    "counts as text": PRETTY.replace('tokens": 7', 'tokens": "7"'),
    "request body": {"model": "m", "temperature": 0, "tools": [{}], "messages": EVERYTHING},
    "system beside the messages": {"system": "Answer in Japanese.", "messages": EVERYTHING[1:]},
    "code fence": f"```json\n{PRETTY}\n```\n",
    "spaces from a web page": PRETTY.replace("\n  ", "\n\xa0\xa0") + "\u200b",
    "encoded twice": json.dumps(PRETTY),
    "files joined": "".join(f"\ufeff{line}\n" for line in LINES),
    "lines": "\n".join(LINES),
    "untidy lines": "\ufeff// Saved.\r\n" + ", // Next:\r\n\r\n".join(LINES) + "\r\n",
    **{name: json.dumps(write(EVERYTHING)) for name, write in WRITERS.items()},
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_history(way):
    assert read(SAVED[way]) == read(EVERYTHING)


def test_a_long_file_with_a_comment_on_every_line_is_read_whole():
    history = [(user, says)[n % 2](f"Line {n}") for n in range(10_000)]
    lines = "".join(f'{json.dumps(message)}, // C:\\"{n}\n' for n, message in enumerate(history))
    assert read(lines) == read(f"[{lines}]") == read(history)


def test_one_line_is_one_message_and_keeps_its_backslashes():
    message = user('C:\\data\\\\x \u2028 " // not a /* comment */ ,] ```json \xa0\ufeff')
    assert read(json.dumps(message, ensure_ascii=False)) == [message]


def test_what_the_openai_sdk_dumps_is_read():
    empty = {"refusal": None, "annotations": [], "audio": None, "function_call": None}
    history = [
        {"role": "developer", "content": [{"type": "text", "text": "Be kind."}]},
        user() | {"name": "Ann Lee"},
        asks(FIND | {"index": 0}, **empty),
        result(content=[{"type": "text", "text": "ok"}]) | {"name": "find_order"},
        says(None, refusal="I cannot."),
    ]
    assert read(history) == [
        {"role": "system", "content": "Be kind."},
        user() | {"name": "Ann_Lee"},
        asks(FIND),
        result(),
        says("I cannot."),
    ]


@pytest.mark.parametrize(
    "extra",
    [
        {"prefix": False},
        {"partial": False, "weight": 0},
        {"id": "m1", "createdAt": "2030-01-31T00:00:00Z", "metadata": {"source": "web"}},
        {"type": "message", "status": "completed", "logprobs": {"content": []}},
        {"cache_control": {"type": "ephemeral"}},
        {"extra_content": {"google": {"thought_signature": "c2ln"}}},
        {"provider_specific_fields": {"refusal": None}},
    ],
    ids=lambda extra: next(iter(extra)),
)
def test_fields_that_say_nothing_of_the_conversation_are_left_behind(extra):
    on_call = {name: value for name, value in extra.items() if name not in FIND}
    history = [user(), asks(FIND | on_call), result(), says("Found.")]
    assert read([each | extra for each in history]) == [user(), asks(FIND), *history[2:]]


def test_the_older_function_call_form_is_read():
    answer = {"role": "function", "name": "find_order", "content": "ok"}
    turn, reply = read([says(None, function_call=FIND["function"]), answer])
    assert turn == asks(FIND | {"id": reply["tool_call_id"]})


@pytest.mark.parametrize(
    "answer",
    [
        dotnet("tool", dotnet_result({"n": 1})),
        dotnet("tool", text('{"n":1}'), dotnet_result({"n": 1})),
        dotnet("Tool", text('{"n": 1}'), Metadata={"ChatCompletionsToolCall.Id": "c1"}),
        dotnet("user", dotnet_result('{"n": 1}')),
    ],
)
def test_a_dotnet_result_counts_once_however_it_is_recorded(answer):
    turn = dotnet("assistant", dotnet_call("FindOrder", orderId="A-1"))
    assert read([turn, answer]) == [asks(FIND), result(content='{"n": 1}')]


def test_dotnet_results_without_ids_go_by_name():
    calls = [dotnet_call(name, id=None) for name in ("First", "Second")]
    results = [dotnet_result(name, None, name) for name in ("Second", "First")]
    messages = read([dotnet("assistant", *calls), dotnet("tool", *results)])
    assert [message["content"] for message in messages[1:]] == ["First", "Second"]


@pytest.mark.parametrize(
    "usage",
    [
        {"PromptTokens": 7, "CompletionTokens": 2, "TotalTokens": 9},
        {"InputTokenCount": 7, "OutputTokenCount": 2, "InputTokenDetails": {"Cached": 1}},
    ],
)
def test_dotnet_usage_is_read_under_its_old_and_new_names(usage):
    (message,) = read([dotnet("assistant", text("Hi."), ModelId="m", Metadata={"Usage": usage})])
    assert message["sayso"] == {"model": "m", "usage": USAGE}


def test_cached_and_reasoning_tokens_are_counted_only_where_the_history_gives_them():
    history = [says("a", usage=USAGE | {"cached_tokens": 4}), user(), says("b", usage=USAGE)]
    usage = read_history(history, SHOP).usage
    assert (usage.total_tokens, usage.cached_tokens, usage.reasoning_tokens) == (18, 4, None)


def test_arguments_that_dotnet_made_strings_get_their_types_back():
    item = dotnet_call("Ship", Lines='[{"ItemId": "7"}]', IsGift="True", Days="3", Note="12")
    expected = {"lines": [{"item_id": "7"}], "is_gift": True, "days": 3, "note": "12"}
    assert open_call([dotnet("assistant", item)]) == ("ship", expected)


@pytest.mark.parametrize("items", [[], [dotnet_call("RefundOrder", "Billing", cents="5")]])
def test_the_original_call_in_dotnet_metadata_wins(items):
    original = {"Id": "c1", "Name": "Billing-RefundOrder", "Arguments": '{"orderId":"1","cents":5}'}
    metadata = {"ChatResponseMessage.FunctionToolCalls": [original]}
    call = open_call([dotnet("assistant", *items, Metadata=metadata)])
    assert call == (REFUND, {"order_id": "1", "cents": 5})


def test_an_images_detail_survives_dotnet():
    history = [user([image("https://example.com/a.png", detail="low")])]
    assert read(WRITERS["sk-dotnet"](history)) == history


@pytest.mark.parametrize(
    ("given_name", "expected"),
    [
        ("BillingPlugin-RefundOrder", REFUND),
        ("BillingPlugin_RefundOrder", REFUND),
        ("billing_plugin_refund_order", REFUND),
        ("Billing.refundOrder", REFUND),
        ("RefundOrder", REFUND),
        ("Orders-FindOrder", "find_order"),
        ("Orders_find_order", "find_order"),
        ("Find_Order", "find_order"),
        ("Payroll-refund_order", "Payroll-refund_order"),
        ("undo_find_order", "undo_find_order"),
        ("old tool.v2", "old_tool_v2"),
    ],
)
def test_names_resolve_to_the_agents_tools_and_to_nothing_further_off(given_name, expected):
    turn, _ = read([asks(tool(given_name, OrderID="1")), result()])
    arguments = {"order_id" if expected in SHOP.tools else "OrderID": "1"}
    assert turn == asks(tool(expected, **arguments))


def test_an_ambiguous_name_lists_the_candidates():
    class Users:
        def delete(self, user_id: str = "", userid: str = "") -> None: ...

    class Orders:
        def delete(self) -> None: ...

    agent = Agent("admin", gated=[Users(), Orders()])
    assert refusal([asks(tool("Delete")), result()], agent) == (
        "messages[0].tool_calls[0]: the name 'Delete' is ambiguous. "
        "It may be any of: Orders-delete, Users-delete."
    )
    assert "any of: user_id, userid" in refusal([asks(tool("Users_Delete", UserId="1"))], agent)
    assert open_call([asks(tool("Users_Delete", userid="1"))], agent)[1] == {"userid": "1"}


def test_broken_arguments_of_an_answered_call_are_kept_inside_valid_ones():
    broken = FIND | {"function": {"name": "find_order", "arguments": '{"order_id": "A'}}
    turn, _ = read([asks(broken), result()])
    assert turn == asks(tool("find_order", unparsed_arguments='{"order_id": "A'))


def test_results_move_next_to_their_calls():
    other = FIND | {"id": "c2"}
    history = [asks(FIND), user(), asks(other), result("c2", "b"), result("c1", "a")]
    assert read(history) == [asks(FIND), result("c1", "a"), user(), asks(other), result("c2", "b")]


@given(st.lists(st.lists(st.sampled_from(["", " ", "a", "b", "x" * 41]), min_size=1, max_size=4)))
def test_whatever_the_ids_each_call_keeps_its_own_result_under_a_usable_id(turns):
    history = []
    for t, ids in enumerate(turns):
        history.append(asks(*(tool("old", id, n=f"{t}.{n}") for n, id in enumerate(ids))))
        history += [result(id, f"{t}.{n}") for n, id in enumerate(ids)]
    messages, seen = iter(read(history)), []
    for turn in messages:
        for call in turn["tool_calls"]:
            seen.append(call["id"])
            number = json.loads(call["function"]["arguments"])["n"]
            assert next(messages) == result(call["id"], number)
    assert len(set(seen)) == sum(map(len, turns))
    assert all(0 < len(id.strip()) <= 40 for id in seen)


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


TWICE = FIND | {"function": {"name": "find_order", "arguments": '{"orderId": "1", "orderId": "2"}'}}
REFUSED = [
    (" \n", "the file is empty"),
    ('[\n  {"role": "user" "content": "x"}]', "Expecting ',' delimiter: line 2 column 19"),
    ('/* One,\ntwo. */ [{"role": "us', "Unterminated string starting at: line 2 column 19"),
    (f"{LINES[0]}\n/* {LINES[1]}", "Expecting value: line 2 column 1"),
    ('[{"role": "user", "content": "C:\\data"}]', "escape: line 1 column 33"),
    (f"Here it is:\n```json\n{PRETTY}\n```", "at 'H'. Remove any text around the JSON"),
    (repr(EVERYTHING), "This looks like Python. Write it out with `json.dumps`"),
    ('[{"role": "assistant", "content": None}]', "at 'N'. This looks like Python"),
    ("[{“role”: “user”}]", "made the quotes curly"),
    ('[{role: "user"}]', "it needs double quotes"),
    (f"[{LINES[0]}, ...]", "Something was left out here"),
    (r"{\rtf1\ansi [\{", "This is rich text"),
    ('[{"role": "user"', "line 1 column 17 (char 16), at the end of the file"),
    ("9" * 5_000, "value has 5000 digits"),
    ("[" * 100_000, "nested too deeply"),
    (f"{LINES[0]}\n{LINES[1][:-9]}", ": line 2 column"),
    ('[{}, {"content": "a", "content": "b"}]', "messages[1]: the field 'content' is given twice"),
    ('{}\n{"items": [{"text": 1, "\\u0074ext": 2}]}', "messages[1]: the field 'text' is given"),
    ('{"messages": [{}], "messages": []}', "messages: the field 'messages' is given twice"),
    ([asks(TWICE), result()], "tool_calls[0].arguments: the field 'orderId' is given twice"),
    ('{"messages": [{}]}\n{"messages": [{}]}', "messages[0]: this is a whole conversation"),
    ('[{"role": "tool", "content": NaN}]', "messages[0]: holds what JSON cannot"),
    ([user("\ud800")], "messages[0]: holds what JSON cannot"),
    ({"turns": []}, "expected a list of messages"),
    ([user(), "Hi."], "messages[1]: expected an object"),
    ([{"content": "x"}], "messages[0]: the message has no role"),
    ([{"role": "robot"}], "messages[0]: the role 'robot' is unknown"),
    ([{"role": "user"}], "messages[0]: the message has no content"),
    ([user() | {"Role": "system"}], "'role' and 'Role' are the same field"),
    ([user(5)], "messages[0].content: expected text"),
    ([says("x", reasoning_content="Hm.")], "messages[0]: the field 'reasoning_content' cannot"),
    ([says("x", prefix=True)], "messages[0]: the field 'prefix' cannot"),
    ([says("x", audio={"id": "a1"})], "messages[0]: the field 'audio' cannot"),
    ([says("x", additional_kwargs={"tool_calls": [FIND]})], "the field 'additional_kwargs'"),
    ([asks(FIND), result() | {"is_error": True}], "messages[1]: the field 'is_error' cannot"),
    ([asks(FIND | {"status": "rejected"})], "tool_calls[0]: the field 'status' cannot"),
    ([asks(FIND | {"approved": False})], "tool_calls[0]: the field 'approved' cannot"),
    ([says("x", sayso={"blob": "other"})], "messages[0]: the field 'sayso' cannot"),
    ([asks(FIND | {"approved": True})], "messages[0].tool_calls[0]: the field 'approved'"),
    ([says("x", usage={"total_tokens": 10**30})], "messages[0].usage: these are not counts"),
    ([says("x", usage={"prompt_tokens": 7.5})], "usage.prompt_tokens: expected a whole number"),
    ([says("x", usage={"prompt_tokens": -1})], "these are not counts of tokens"),
    ([user([{"type": "input_audio"}])], "messages[0].content[0]: a part of type 'input_audio'"),
    ([user([image("file:///a.png")])], "messages[0].content[0]: an image needs an http(s) URL"),
    ([says([image("https://example.com")])], "messages[0]: an image can be carried over only"),
    ([dotnet("user", text("x"), {"$type": "AudioContent"})], "items[1]: an item of type 'Audio"),
    ([asks({"type": "custom"})], "a call of type 'custom'"),
    ([asks(tool(""))], "the call names no tool"),
    ([user() | {"tool_calls": [FIND]}], "only the assistant can make a call"),
    ([asks(*[FIND] * 129)], "129 calls in one turn is over the limit"),
    ([user(), result("c9")], "messages[1]: this result has the id 'c9', which fits no call"),
    ([asks(FIND), result(), result(content="no")], "messages[2]: the call 'find_order' at"),
    ([asks(FIND), says("x")], "'find_order' has no result, yet messages[1] goes on"),
    ([asks(FIND), asks(FIND), result()], "messages[0].tool_calls[0]: the call 'find_order' has no"),
    ([asks(FIND, FIND), result()], "messages[1]: this result may be for any of"),
    ([asks(tool("wire"))], "the unanswered call 'wire' cannot run. There is no tool 'wire'"),
    ([asks(tool("find_order"))], "cannot run. order_id: Field required"),
    ([asks(tool("find_order", order_id="1", OrderId="2"))], "'order_id' is given twice"),
    ([asks(tool("find_order", order_id="x" * 2**18))], "tool_calls[0].arguments: 262,160 bytes"),
    ([asks(tool("old", **nested(40))), result()], "arguments: nested deeper than the limit"),
    ([asks(FIND), user([image("https://example.com")])], "messages[1]: after an unanswered call"),
    ([asks(FIND), *[user()] * 51], "more than 50 messages wait"),
]


@pytest.mark.parametrize(("source", "expected"), REFUSED, ids=[why for _, why in REFUSED])
def test_what_cannot_be_carried_over_is_refused_by_name_and_place(source, expected):
    assert expected in refusal(source)


def test_the_number_of_secrets_is_bounded():
    history = []
    for n in range(MOST_SECRETS + 1):
        history += [asks(tool("log_in", user_name="ann", password=f"word-{n}")), result()]
    assert "more than 200 different secrets" in refusal(history, shop(log_in))


def test_beside_a_masked_secret_only_what_cannot_be_a_secret_is_shown():
    class Card(BaseModel):
        holder: str
        pin: Secret[int]

    def pay(cents: int, cards: list[Card], token: SecretStr | None = None) -> None: ...

    cards = [{"holder": "ann", "pin": MASK}, {"holder": "bob", "pin": 1234}]
    history = [asks(tool("pay", cents=5, cards=cards, token="put-back", tokn="typo")), result()]
    turn, _ = read(history, Agent("till", gated=[pay]))
    cards = [card | {"pin": MASK} for card in cards]
    shown = {"cents": 5, "cards": cards, "token": MASK, "tokn": MASK}
    assert turn["sayso"]["masked"] == {"c1": shown}


JUNK = st.sampled_from([None, True, -1, 1.5, "", "x", "user", "tool", [], [{}], [[]], {"a": 1}])


@pytest.mark.parametrize("form", WRITERS)
@given(st.data())
def test_a_damaged_history_is_read_or_refused_and_never_crashes(form, data):
    source = holder = json.loads(SAVED[form])
    while True:
        key = data.draw(st.sampled_from([*holder] if type(holder) is dict else range(len(holder))))
        is_leaf = not (isinstance(holder[key], dict | list) and holder[key])
        if is_leaf or data.draw(st.integers(0, 4)) == 4:
            break
        holder = holder[key]
    holder[key] = data.draw(JUNK)
    try:
        assert all(m["role"] in ("system", "user", "assistant", "tool") for m in read(source))
    except SaysoError as error:
        assert error.message.startswith("messages")


def test_the_keys_of_a_plain_dict_are_never_renamed():
    def tag(all_tags: dict[str, str]) -> None: ...

    call = open_call([asks(tool("Tag", AllTags={"AllTags": "x"}))], Agent("tags", auto=[tag]))
    assert call == ("tag", {"all_tags": {"AllTags": "x"}})
