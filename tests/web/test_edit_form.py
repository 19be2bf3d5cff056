from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, SecretStr

from sayso import Agent
from sayso.script import call
from tests.support.approvers import ANN, Page, mailed_link
from tests.support.world import World

SAVE = "Approve with changes"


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
    form.press(SAVE, {"count": " 3 "})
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
    typed |= {"letter": "a\nb", "weights": "[2]", "coupon": "12", "floor": "", "wrap": '"red"'}
    form.press(SAVE, typed)
    wanted = {"price": Decimal("9.90"), "to": Address(city="Bonn", zip="50667"), "gift": True}
    wanted |= {"speed": Speed.FAST, "key": SecretStr("new-key"), "letter": "a\nb", "weights": [2]}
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
        ("price", "cheap", "valid decimal"),
        ("to.zip", "5", "should match pattern"),
        ("weights", '[1, "x"]', "weights.1: Input should be a valid number"),
        ("weights", "[1,", "not valid JSON"),
        ("weights", "[" * 5000, "not valid JSON"),
        ("note", r'"\ud800"', "not valid JSON"),
        ("logins", '[{"host": "c", "password": "**********"}]', "holds a secret"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_shown_beside_its_field_and_nothing_typed_is_lost(edit, label, typed, problem):
    form, shipped = edit
    page = form.press(SAVE, {label: typed, "to.city": "Bonn", "Comment (optional)": "Moved."})
    assert (page.status, shipped) == (400, [])
    assert problem in page.beside(label)
    kept = [page.fields[page.labels[name]] for name in (label, "to.city", "Comment (optional)")]
    assert kept == [typed, "Bonn", "Moved."]


def test_a_typed_secret_is_asked_for_again_and_never_sent_back(edit):
    page = edit[0].press(SAVE, {"count": "0", "key": "new-key"})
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
    page = form.press(SAVE, {"patch.credit": "1.000000000000000001"})
    assert "gets rounded" in page.beside("patch.credit")
    form.press(SAVE, {"patch.name": "Ann"})
    assert w.call["result"] == '{"name":"Ann"}'


def test_a_form_with_no_change_is_a_plain_approval(edit):
    form, _ = edit
    form.press(SAVE)
    assert [decision["decision"] for decision in form.world.call["decisions"]] == ["approve"]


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
    Page(w, mailed_link(w) + "?view=edit").press(SAVE, {"n": "2"})
    assert repr(w.call["arguments"]) == repr(before | {"n": 2})
