import re
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, Secret, SecretStr

from sayso import Agent, External
from sayso.script import call
from tests.support.approvers import ANN, Page, mailed_link
from tests.support.world import World

CHECK, APPROVE = "Check the changes", "Approve with changes"


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Address(BaseModel):
    city: str
    zip: Annotated[str, Field(pattern=r"^\d{5}$")]


class Login(BaseModel):
    host: str
    password: SecretStr


GIVEN = {
    "count": 2,
    "price": "12.50",
    "to": {"city": "Köln", "zip": "50667"},
    "speed": "slow",
    "gift": False,
    "note": "\nfirst\r\nsecond\n",
    "letter": "\nDear you,\n\n\tbye \n",
    "weights": [1.0, 1e-7],
    "key": "hunter2-key",
    "logins": [
        {"host": "a", "password": "first-secret"},
        {"host": "b", "password": "other-secret"},
    ],
}


@pytest.fixture
def edit(world):
    """The form for a call with every kind of argument, and the calls that have run."""
    shipped = []

    def ship(
        count: Annotated[int, Field(gt=0, description="How many boxes.")],
        price: Decimal,
        to: Address,
        speed: Speed,
        gift: bool,
        note: str,
        letter: str,
        weights: list[float],
        key: SecretStr,
        logins: list[Login],
        coupon: str | None = None,
        floor: int | None = 3,
        wrap: Literal["red", "blue"] | None = None,
    ) -> str:
        shipped.append({name: value for name, value in locals().items() if name != "shipped"})
        return "Shipped."

    w = world(
        Agent("a", instructions="", gated=[ship]), call("ship", **GIVEN), "Done.", environ=ANN
    )
    w.start()
    return Page(w, mailed_link(w) + "?view=edit"), shipped


def test_only_the_changed_field_changes(edit):
    form, shipped = edit
    before = form.world.call["arguments"]
    assert "How many boxes." in form.beside("count")
    form.edit({"count": " 3 "})
    assert form.world.call["arguments"] == before | {"count": 3}
    assert shipped[0]["key"].get_secret_value() == "hunter2-key"
    assert shipped[0]["logins"][1].password.get_secret_value() == "other-secret"


def test_every_kind_of_field_can_be_changed(edit):
    form, shipped = edit
    typed = {
        "price": "9.90",
        "to.city": "Bonn",
        "speed": '"fast"',
        "gift": "true",
        "key": "new-key",
    }
    typed |= {"letter": "a\nb", "weights 1": "2", "coupon": "12", "floor": "", "wrap": '"red"'}
    form.press(CHECK, typed).press(APPROVE, {"key": "new-key"})
    wanted = {"price": Decimal("9.90"), "to": Address(city="Bonn", zip="50667"), "gift": True}
    wanted |= {
        "speed": Speed.FAST,
        "key": SecretStr("new-key"),
        "letter": "a\nb",
        "weights": [2, 1e-7],
    }
    wanted |= {"coupon": "12", "floor": None, "wrap": "red"}
    assert {name: shipped[0][name] for name in wanted} == wanted


@pytest.mark.parametrize(
    ("label", "typed", "problem"),
    [
        ("count", "0", "greater than 0"),
        ("count", "1,000", "no separator"),
        ("count", "1.000", "ambiguous"),
        ("count", "NaN", "Enter a number"),
        ("count", "true", "Enter a number"),
        ("count", "1e999", "Enter a number"),
        ("count", "", "Enter a number"),
        ("price", "cheap", "Enter a number"),
        ("price", "1.000", "ambiguous"),
        ("price", "-12.500", "ambiguous"),
        ("price", "1,5", "no separator"),
        ("to.zip", "5", "should match pattern"),
        ("weights 2", "1.000", "ambiguous"),
        ("note", "[1,", "not valid JSON"),
        ("note", "[" * 5000, "not valid JSON"),
        ("note", r'"\ud800"', "not valid JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_shown_beside_its_field_and_nothing_typed_is_lost(edit, label, typed, problem):
    form, shipped = edit
    page = form.press(CHECK, {label: typed, "to.city": "Bonn", "Comment (optional)": "Moved."})
    assert (page.status, shipped) == (400, [])
    assert problem in page.beside(label)
    kept = [page.value(name) for name in (label, "to.city", "Comment (optional)")]
    assert kept == [typed, "Bonn", "Moved."]


def test_a_typed_secret_is_asked_for_again_and_never_sent_back(edit):
    page = edit[0].press(CHECK, {"count": "0", "key": "new-key"})
    assert "new-key" not in page.html
    assert "Type the new secret again" in page.beside("key")


def test_a_field_that_the_model_left_unset_is_offered_and_stays_unset_unless_filled(world):
    class Patch(BaseModel):
        name: str | None = None
        email: str | None = None
        credit: Decimal | None = None

    def update(patch: Patch) -> dict:
        return patch.model_dump(exclude_unset=True)

    w = world(Agent("a", gated=[update]), call("update", patch={}), "Done.", environ=ANN)
    w.start()
    form = Page(w, mailed_link(w) + "?view=edit")
    form.edit({"patch.name": "Ann", "patch.credit": "1.000000000000000001"})
    assert w.call["result"] == '{"name":"Ann","credit":"1.000000000000000001"}'


def test_a_form_with_no_change_decides_nothing(edit):
    page = edit[0].press(CHECK)
    assert "Nothing is changed" in page.text
    assert page.world.call["decisions"] == []


def test_an_edit_counts_only_as_it_was_confirmed(edit):
    form, shipped = edit
    assert form.decisions == []
    page = form.press(CHECK, {"count": "3", "to.city": "Bonn"})
    assert "count Before2 After3 to.city BeforeKöln AfterBonn" in page.text
    for sent in (form.fields | {"field-0": "3"}, page.fields | {"field-0": "4"}):
        refused = Page(form.world, form.target, "POST", sent | {"decision": "edit"})
        assert "not what you checked" in refused.text
    assert shipped == []
    page.press(APPROVE)
    assert (shipped[0]["count"], shipped[0]["to"].city) == (3, "Bonn")


def test_a_new_secret_is_in_no_page_and_has_to_match_when_typed_again(edit):
    form, shipped = edit
    pages = [form.press("Add an item logins", {"key": "new\nkey-1"})]
    typed = {"logins 3.host": "c", "logins 3.password": "third-secret"}
    pages.append(pages[0].press(CHECK, typed))
    assert "Type the new secret again</p>" in pages[1].beside("key")
    secrets = {"key": "new\nkey-1", "logins 3.password": "third-secret"}
    pages.append(confirmation := pages[1].press(CHECK, secrets))
    assert "A new secret, with a line break." in confirmation.text
    pages += [confirmation.press(APPROVE), confirmation.press(APPROVE, secrets | {"key": "key-2"})]
    assert shipped == []
    pages.append(confirmation.press(APPROVE, secrets))
    assert shipped[0]["key"].get_secret_value() == "new\nkey-1"
    passwords = [login.password.get_secret_value() for login in shipped[0]["logins"]]
    assert passwords == ["first-secret", "other-secret", "third-secret"]
    for secret in ("key-1", "key-2", "hunter2", *passwords):
        assert not [page for page in pages if secret in page.html]


def test_an_item_that_replaces_another_gets_none_of_its_values(edit):
    form, shipped = edit
    page = form.press("Remove logins 2").press("Add an item logins")
    assert page.value("logins 2.host") == ""
    page.press("Remove logins 2").press("Remove weights 1").edit({})
    assert shipped[0]["logins"] == [Login(host="a", password="first-secret")]
    assert shipped[0]["weights"] == [1e-7]


@pytest.fixture
def form_for(world):
    def form_for(tool, name, /, **arguments):
        w = world(Agent("a", gated=[tool]), call(name, **arguments), "Done.", environ=ANN)
        w.start()
        return Page(w, mailed_link(w)).press("Edit the arguments")

    return form_for


def test_an_optional_model_is_set_and_cleared(form_for):
    class Desk(BaseModel):
        room: str
        floor: int = 3

    def move(old: Desk | None, new: Desk | None = None): ...

    form = form_for(move, "move", old={"room": "A"})
    form.press("Set new").press("Clear old").edit({"new.room": "B"})
    assert form.world.call["arguments"] == {"old": None, "new": {"room": "B", "floor": 3}}


def test_dates_have_pickers_and_keep_their_zone(form_for):
    def book(day: date | None, start: datetime, end: datetime, at: time, exact: datetime): ...

    given = {"day": None, "start": "2030-05-01T09:00:00+05:45", "end": "2030-05-01T10:00:00"}
    given |= {"at": "08:00:00", "exact": "2030-05-01T09:00:00.123456Z"}
    form = form_for(book, "book", **given)
    assert form.html.count('type="datetime-local"') == 2
    form.edit({"day": "2030-06-02", "start": "2030-05-01T09:30", "end": "2030-05-01T10:00"})
    changed = {"day": "2030-06-02", "start": "2030-05-01T09:30:00+05:45"}
    assert form.world.call["arguments"] == given | changed


def test_a_file_keeps_its_line_ends_and_its_change_is_a_diff(form_for):
    def write(text: str): ...

    form = form_for(write, "write", text="a\r\nb\r\n")
    page = form.press(CHECK, {"text": "a\nc\n"})
    assert "<del>-b\n</del><ins>+c\n</ins>" in page.html
    page.press(APPROVE)
    assert form.world.call["arguments"] == {"text": "a\r\nc\r\n"}


@pytest.mark.parametrize("typed", ['{"a": 1.000}', '{"a": "1.000"}'])
def test_an_ambiguous_number_is_refused_in_json_too(form_for, typed):
    def price(prices: dict[str, Decimal]): ...

    page = form_for(price, "price", prices={"a": "2"}).press(CHECK, {"prices": typed})
    assert "ambiguous" in page.beside("prices")


def test_secrets_that_have_no_box_of_their_own_are_not_sent_back(form_for):
    def unlock(keys: dict[str, SecretStr], pin: Secret[int] | None = None) -> bool:
        return (keys["b"].get_secret_value(), pin.get_secret_value()) == ("second-key", 987654321)

    typed = {"keys": '{"a": "**********", "b": "second-key"}', "pin": "987654321"}
    page = form_for(unlock, "unlock", keys={"a": "first-key"}).press(CHECK, typed)
    assert not re.search("first-key|second-key|987654321", page.html)
    page.press(APPROVE, typed)
    assert page.world.call["result"] == "true"


def open_safe(count: int, pin: Secret[int] | None = None) -> None: ...


PIN = {"count": {"type": "integer"}, "pin": {"type": "string", "format": "password"}}


@pytest.mark.parametrize(
    "tool", [open_safe, External("open_safe", schema={"type": "object", "properties": PIN})]
)
def test_a_secret_that_the_call_left_out_is_not_sent_back_beside_a_mistake(form_for, tool):
    page = form_for(tool, "open_safe", count=1).press(CHECK, {"count": "x", "pin": "987654321"})
    assert "987654321" not in page.html


def test_a_json_schema_gets_the_same_fields(form_for):
    rule = {
        "type": "object",
        "properties": {
            "port": {"type": "integer"},
            "protocol": {"oneOf": [{"const": "tcp"}, {"const": "udp"}], "default": "tcp"},
            "until": {"type": ["string", "null"], "format": "date"},
            "unless": {"$ref": "#/definitions/rule"},
            "sources": {"type": "array", "items": {"type": "string"}, "minItems": 1},
            "extra": True,
        },
        "required": ["port"],
    }
    rules = {"type": "array", "items": {"allOf": [{"$ref": "#/definitions/rule"}]}}
    schema = {"type": "object", "properties": {"rules": rules}, "definitions": {"rule": rule}}
    form = form_for(External("allow", schema=schema), "allow", rules=[{"port": 22}])
    page = form.press("Add an item rules").press("Set rules 2.sources")
    page = page.press("Add an item rules 2.sources")
    assert "Enter a number" in page.press(CHECK).beside("rules 2.port")
    typed = {"rules 2.port": "53", "rules 2.protocol": '"udp"', "rules 2.until": "2030-02-01"}
    page.edit(typed | {"rules 2.sources 1": "10.0.0.0/8"})
    added = {"port": 53, "protocol": "udp", "until": "2030-02-01", "sources": ["10.0.0.0/8"]}
    assert form.world.call["arguments"] == {"rules": [{"port": 22, "protocol": "tcp"}, added]}


TEXT = st.text(st.sampled_from('a1 \n\r\t\x00"<&\\\u202e\x85é🐈*'), max_size=6)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)


@given(text=TEXT | st.none(), anything=JSON)
def test_an_untouched_value_survives_the_browser(tmp_path_factory, text, anything):
    def keep(n: int, text: str | None, anything: Any) -> str:
        return "Kept."

    lines = [call("keep", n=1, text=text, anything=anything), "Done."]
    w = World(Agent("a", instructions="", gated=[keep]), lines, tmp_path_factory.mktemp("w"), ANN)
    before = w.start()["calls"][0]["arguments"]
    Page(w, mailed_link(w) + "?view=edit").edit({"n": "2"})
    assert repr(w.call["arguments"]) == repr(before | {"n": 2})
