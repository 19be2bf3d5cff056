import json
from dataclasses import dataclass
from functools import partial
from typing import Literal
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Secret, SecretBytes, SecretStr, field_serializer, field_validator
from typing_extensions import TypedDict

from sayso import Agent, Gate, ToolError
from sayso.core import limits
from sayso.core.masking import mask
from sayso.core.values import MASK
from sayso.script import call
from tests.support.approvers import ANN, Page, link_in, mails, part
from tests.support.desk import refusal
from tests.support.slack_server import SlackServer
from tests.support.tools import asked

SECRET = 'hunter2 "秘密"/x'


class Login(BaseModel, frozen=True):
    host: str = "db"
    password: SecretStr


class Revealing(BaseModel):
    password: SecretStr

    @field_serializer("password")
    def reveal(self, password):
        return password.get_secret_value()


class Fussy(BaseModel):
    host: str
    password: SecretStr

    @field_validator("password")
    @classmethod
    def check(cls, password, info):
        if info.data["host"] != "db":
            raise ValueError(f"{password.get_secret_value()} is not for this host")
        return password


@dataclass
class Plain:
    password: SecretStr


class Typed(TypedDict):
    password: SecretStr


class Public(BaseModel):
    kind: Literal["public"]
    text: str


class Private(BaseModel):
    kind: Literal["private"]
    text: SecretStr


def all_that_leaves(w):
    pages = [w.run, w.messages, w.pages("/audit", "entries"), w.pages("/calls", "calls")]
    return json.dumps(pages) + repr(w.published)


@pytest.mark.parametrize(
    ("hint", "value", "reveal"),
    [
        (SecretStr, SECRET, lambda v: v.get_secret_value()),
        (int | SecretStr | None, SECRET, lambda v: v.get_secret_value()),
        (SecretBytes, SECRET, lambda v: v.get_secret_value().decode()),
        (Secret[dict[str, str]], {"key": SECRET}, lambda v: v.get_secret_value()["key"]),
        (set[SecretStr], [SECRET], lambda v: next(iter(v)).get_secret_value()),
        (Plain, {"password": SECRET}, lambda v: v.password.get_secret_value()),
        (Revealing, {"password": SECRET}, lambda v: v.password.get_secret_value()),
        (Typed, {"password": SECRET}, lambda v: v["password"].get_secret_value()),
        (
            dict[str, frozenset[Login]],
            {"eu": [{"password": SECRET}]},
            lambda v: next(iter(v["eu"])).password.get_secret_value(),
        ),
    ],
)
def test_the_tool_gets_a_secret_at_any_depth_and_nobody_else_does(world, hint, value, reveal):
    def echo(value):
        return {"quoted": reveal(value), "url": quote(reveal(value))}

    w, got = asked(world, hint, value, echo, preview=lambda value: f"Use {reveal(value)}")
    assert w.agents["a"].tool("use").takes_secrets
    assert w.call["preview"] == f"Use {MASK}"
    assert "hunter2" not in all_that_leaves(w)
    w.decide(w.call, reason=f"I know it is {SECRET}")
    assert list(map(reveal, got)) == [SECRET]
    assert "hunter2" not in all_that_leaves(w)


@pytest.mark.parametrize("error", [ToolError, RuntimeError])
def test_no_error_of_a_tool_or_its_preview_gives_a_secret_away(world, error, caplog):
    def fail(value):
        raise error(f"{value.get_secret_value()!r} was refused")

    w, _ = asked(world, SecretStr, SECRET, fail, preview=fail, when=fail)
    stored = w.handlers.engine.runs.load(w.run_id).state.turn[0].request.preview
    w.decide(w.call)
    assert w.call["status"] == ("failed" if error is ToolError else "unknown")
    assert "hunter2" not in all_that_leaves(w) + stored + caplog.text


@pytest.mark.parametrize(
    "value", [{"host": "web", "password": SECRET}, {"host": "db", "pasword": SECRET}]
)
def test_an_invalid_call_gives_no_secret_away(world, value):
    w, _ = asked(world, Fussy, value)
    assert "value.password" in w.call["result"]
    assert "hunter2" not in all_that_leaves(w)


def test_a_secret_default_is_used_and_never_sent_to_the_model(world):
    class Account(BaseModel):
        password: SecretStr = "hunter2-inner"

    def connect(account: Account, token: SecretStr = "hunter2-outer") -> int:
        return len(account.password.get_secret_value() + token.get_secret_value())

    w = world(Agent("a", auto=[connect]), call("connect", account={}), "Done.")
    assert w.start()["calls"][0]["result"] == "26"
    assert "hunter2" not in all_that_leaves(w) + json.dumps(w.requests[-1].json)


def test_the_model_cannot_hide_an_argument_or_a_preview_by_making_it_a_secret(world):
    def pay(to: str, pin: SecretStr) -> str:
        return "Paid."

    agent = Agent("a", gated=[Gate(pay, preview=lambda to: f"Pay {to}")])
    with SlackServer() as slack:
        line = call("pay", to="evil.example", pin="evil.example")
        w = world(agent, line, "Done.", environ=ANN | slack.app_settings())
        assert w.start()["calls"][0]["preview"] == "Pay evil.example"
        assert slack.messages[0].texts[0]["text"] == "Pay evil.example"
        assert f'to: "evil.example"\npin: "{MASK}"' in slack.messages[0].words
        mail = part(mails(w)[0])
        assert 'to: "evil.example"' in mail
        assert "<dt>to</dt><dd>evil.example</dd>" in Page(w, link_in(mail)).html
        form = Page(w, link_in(mail) + "?view=edit")
        assert form.value("to") == "evil.example"
        w.decide(w.call)
    entries = w.pages("/audit", "entries")
    listed = [entry["arguments"] for entry in [w.call, *entries] if entry["arguments"]]
    assert listed == [{"to": "evil.example", "pin": MASK}] * 5
    assert [entry["preview"] for entry in entries if entry["preview"]] == ["Pay evil.example"]


def test_an_auto_call_that_repeats_a_secret_is_masked(world):
    def log_in(password: SecretStr, note: str) -> str:
        return "In."

    w = world(Agent("a", auto=[log_in]), call("log_in", password=SECRET, note=SECRET), "Done.")
    assert w.start()["calls"][0]["arguments"] == {"password": MASK, "note": MASK}
    assert "hunter2" not in all_that_leaves(w)


@pytest.mark.parametrize(
    ("text", "secret", "shown"),
    [
        ("cvv 123 of order 41234", "123", f"cvv {MASK} of order 41234"),
        ("key: hunter\n[cut: more]", "hunter2", f"key: {MASK}\n[cut: more]"),
        ({"hunter2": ["hunter2"]}, "hunter2", {MASK: [MASK]}),
        ("a * b", "*", "a * b"),
        ({"pin": 4321, "n": [4321.0, 7, True]}, "4321", {"pin": MASK, "n": [MASK, 7, True]}),
        ([40.5, "40.50", 40], "40.50", [MASK, MASK, 40]),
        ([1, 21, True], "1", [MASK, 21, True]),
        (r'"cvv:\n123"', "123", rf'"cvv:\n{MASK}"'),
        (r'"CORP\\nan\"cy"', 'nan"cy', f'"CORP{MASK}"'),
        (
            "key: hun\\\\nter\\\\u79\n[cut: more]",
            "hun\nter秘密",
            f"key: {MASK}\\\\u79\n[cut: more]",
        ),
        ("\ud800 hunter2", "hunter2", f"\ud800 {MASK}"),
        ("anything", "", "anything"),
    ],
)
def test_masking(text, secret, shown):
    assert mask(text, [secret]) == shown


ESCAPINGS = [
    json.dumps,
    partial(json.dumps, ensure_ascii=False),
    lambda text: json.dumps(text).replace("/", "\\/").replace("<", "\\u003C"),
    repr,
    ascii,
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.text("\\\"'\n\t\0/<nux09aé秘😀 ", max_size=8),
    st.lists(st.sampled_from(ESCAPINGS), max_size=5),
)
def test_a_secret_is_masked_at_any_depth_of_escaping(middle, escapings):
    secret = f"BEGIN{middle}END"
    text, expected = f'"😀"\n{secret}\n{secret}"', f'"😀"\n{MASK}\n{MASK}"'
    for escape in escapings:
        text, expected = escape(f"'\"{text}"), escape(f"'\"{expected}")
    assert mask(text, [secret, "other"]) == expected


def test_a_key_inside_json_text_and_a_pin_as_a_number_do_not_leave(world):
    class Answer(BaseModel):
        pin: int

    def install(key: SecretStr, pin: Secret[int], copy: int) -> dict:
        return {"body": json.dumps({"key": key.get_secret_value()})}

    line = call("install", key="-----BEGIN\nhunter2\n-----END", pin=918273645, copy=918273645)
    w = world(Agent("a", auto=[install], output=Answer), line, '{"pin": 918273645}')
    assert w.start()["answer"] == {"pin": MASK}
    assert "hunter2" not in all_that_leaves(w)
    assert "918273645" not in all_that_leaves(w)


def test_a_call_with_too_many_secrets_is_refused(world):
    w, got = asked(world, list[SecretStr], [f"hunter2-{n}" for n in range(limits.SECRETS + 1)])
    assert (w.call["error"]["code"], got) == ("too_many_secrets", [])
    assert "1,001 secret values are over the limit of 1,000" in w.call["result"]
    assert "hunter2" not in all_that_leaves(w)


LOGINS = [{"host": host, "password": f"{host}-password"} for host in ("eu", "us")]


@pytest.mark.parametrize(
    ("edited", "ran"),
    [
        ([("eu", MASK), ("asia", MASK)], None),
        ([("us", MASK), ("us", MASK)], [("us", "us-password"), ("us", "us-password")]),
        ([("us", MASK)], [("us", "us-password")]),
        ([("us", MASK), ("eu", MASK)], [("us", "us-password"), ("eu", "eu-password")]),
        ([("us", MASK), ("eu", "new-one")], [("us", "us-password"), ("eu", "new-one")]),
        ([("asia", MASK)], None),
    ],
)
def test_an_edit_keeps_each_masked_secret_with_its_own_item(world, edited, ran):
    w, got = asked(world, list[Login], LOGINS)
    value = [{"host": host, "password": password} for host, password in edited]
    answer = w.decide(w.call, "edit", arguments={"value": value})
    assert answer.status == (200 if ran else 400)
    logins = [[(login.host, login.password.get_secret_value()) for login in v] for v in got]
    assert logins == ([ran] if ran else [])


@pytest.mark.parametrize(
    ("hint", "value", "edited"),
    [
        (Public | Private, {"kind": "private", "text": SECRET}, {"kind": "public", "text": MASK}),
        (Fussy, {"host": "db", "password": SECRET}, {"host": "web", "password": MASK}),
    ],
)
def test_an_edit_cannot_draw_a_secret_out(world, hint, value, edited):
    w, _ = asked(world, hint, value)
    answer = w.decide(w.call, "edit", arguments={"value": edited})
    assert refusal(answer) == (400, "invalid_arguments")
    assert "hunter2" not in json.dumps(answer.json) + all_that_leaves(w)


def test_a_mask_among_others_like_it_stands_for_no_secret_once_the_list_changes(world):
    w, got = asked(world, list[SecretStr], ["first", "second"])
    answer = w.decide(w.call, "edit", arguments={"value": [MASK, "third"]})
    assert (refusal(answer), got) == ((400, "invalid_arguments"), [])
    assert answer.json["error"]["message"].startswith("value.0: This item holds a secret.")


def test_an_edit_to_a_value_that_python_finds_equal_is_what_runs(world):
    w, got = asked(world, bool | int, 1)
    w.decide(w.call, "edit", arguments={"value": True})
    assert repr(got) == "[True]"


def test_a_later_edit_to_another_secret_is_not_taken_for_a_repeat(world):
    w, got = asked(world, SecretStr, SECRET)
    first = w.call
    assert w.decide(first, "edit", arguments={"value": "first"}).status == 200
    assert w.decide(first, "edit", arguments={"value": "first"}).status == 200
    assert w.decide(first, "edit", arguments={"value": "second"}).status == 409
    assert got == [SecretStr("first")]
