"""What a caller wrote is what is shown, what is compared and what runs."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, NamedTuple
from uuid import UUID, uuid4

import pytest
from pydantic import (
    AliasChoices,
    Base64Str,
    BaseModel,
    Field,
    Json,
    PlainSerializer,
    PlainValidator,
    Secret,
    SecretStr,
    StrictFloat,
    StrictInt,
    WithJsonSchema,
    field_serializer,
    model_serializer,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from sayso import Agent, Gate
from sayso.errors import SaysoError
from sayso.script import call
from sayso.testing import Rehearsal
from tests.support.desk import refusal
from tests.support.tools import CALL, asked, tool_taking

LONG = "1.000000000000000001"

Rounded = Annotated[Decimal, PlainSerializer(lambda amount: f"{amount:.2f}")]
Redacted = Annotated[str, PlainSerializer(lambda text: f"…{text[-4:]}")]


class Transfer(BaseModel, frozen=True):
    to: str
    dry_run: bool = False
    cap: int | None = None


class Patch(BaseModel, alias_generator=to_camel):
    full_name: str | None = None
    email: str | None = None


class Place(NamedTuple):
    lat: float
    lon: float = 0


class Order(BaseModel):
    count: int

    @cached_property
    def total(self):
        return self.count * 500

    @model_validator(mode="after")
    def check(self):
        assert self.total > 0
        return self


class Card(BaseModel):
    number: str = Field("4000000000000002", pattern=r"^\d+$")

    @field_serializer("number")
    def last_four(self, number):
        return number[-4:]


class Signed(BaseModel):
    signature: Base64Str
    card: Card


class Price(BaseModel):
    amount: Decimal
    currency: str

    @model_validator(mode="before")
    @classmethod
    def read(cls, text):
        return dict(zip(("amount", "currency"), text.split(), strict=True))

    @model_serializer
    def write(self):
        return f"{self.amount} {self.currency}"


class Sku:
    def __init__(self, code):
        self.code = code.upper()


SkuText = Annotated[
    Sku, PlainValidator(Sku), PlainSerializer(lambda s: s.code), WithJsonSchema({"type": "string"})
]


class Open(BaseModel, extra="allow"):
    name: str = Field(validation_alias=AliasChoices("name", "title"))


@dataclass
class Box:
    size: int = 1


@dataclass
class Parcel:
    box_size: Annotated[int, Field(alias="boxSize")]


class Options(TypedDict, total=False):
    size: int


class Reading(BaseModel):
    level: float


def validated(hint, text):
    return tool_taking(hint).validate(f'{{"value": {text}}}')


@pytest.mark.parametrize(
    ("hint", "one", "same", "other"),
    [
        (Decimal, "40", '"40.00"', '"40.01"'),
        (Decimal, '"0"', '"-0.0"', '"1E-999999"'),
        (Decimal, f'"0.{"1" * 40}"', f'"0.{"1" * 40}0"', f'"0.{"1" * 41}"'),
        (Decimal, '"1E+999999999"', '"10E+999999998"', '"2E+999999999"'),
        (Any, "[1]", "[1.0]", "[true]"),
        (int | float, "1", "1.0", "1.5"),
        (datetime, '"2030-01-01T00:00Z"', '"2030-01-01T09:00+09:00"', '"2030-01-01T00:00"'),
        (datetime, '"0001-01-01T00:00+02:00"', '"0001-01-01T01:00+03:00"', '"0001-01-01T00:00Z"'),
        (time, '"23:00Z"', '"08:00+09:00"', '"08:00Z"'),
        (set[Decimal], '["10", "2"]', '["2.0", "0.1E+2"]', '["2"]'),
        (list[Decimal], '["1", "2"]', '["1.0", "2"]', '["2", "1"]'),
        (dict[Decimal, int], '{"1": 1, "2": 2}', '{"2.0": 2, "1": 1}', '{"1": 2, "2": 1}'),
        (Secret[Decimal], '"40"', '"40.0"', '"41"'),
        (Patch, "{}", '{"email": null}', '{"email": ""}'),
        (Price, '"1.5 EUR"', '"1.50 EUR"', '"1.5 USD"'),
        (Rounded, '"1.001"', '"1.0010"', '"1.002"'),
    ],
)
def test_spellings_of_one_value_make_the_same_call(hint, one, same, other):
    marks = [validated(hint, text).fingerprints_for("pay") for text in (one, same, other)]
    assert set(marks[0]) & set(marks[1])
    assert not set(marks[0] + marks[1]) & set(marks[2])


def pay(amount: Decimal) -> str:
    return f"Paid {amount}."


RESPELLED = call("pay", amount="40"), call("pay", amount="40.00"), "Done."


def test_a_repeat_in_another_spelling_is_put_to_a_person():
    agent = Agent("a", gated=[Gate(pay, when=lambda amount: amount > 50)])
    run = Rehearsal(agent, *RESPELLED).send("Go")
    assert [each.status for each in run.calls] == ["succeeded", "pending"]
    assert run.approve().result == "Paid 40.00."


class Refund(BaseModel):
    amount: Decimal
    request_id: UUID = Field(default_factory=uuid4)


@dataclass
class Stamped:
    amount: Decimal
    request_id: UUID = field(default_factory=uuid4)


@pytest.mark.parametrize("hint", [Refund, Stamped])
def test_a_default_that_is_new_each_time_does_not_hide_a_repeat(hint):
    def refund(what: hint) -> str:
        return "Paid."

    lines = [call("refund", what={"amount": amount}) for amount in ("40", "41", "40.00", "40")]
    agent = Agent("a", gated=[Gate(refund, when=lambda what: what.amount > 50)])
    run = Rehearsal(agent, *lines, "Done.").send("Go")
    run.reject()
    assert [each.status for each in run.calls] == ["succeeded"] * 2 + ["rejected"] * 2


def test_a_rejected_call_is_not_asked_again_in_another_spelling():
    run = Rehearsal(Agent("a", gated=[pay]), *RESPELLED).send("Go")
    run.reject()
    assert (run.waiting, run.answer) == ([], "Done.")


@pytest.mark.parametrize(
    ("hint", "given", "read"),
    [
        (Rounded, "1.005", str),
        (Rounded, "1.5", str),
        (Annotated[Decimal, PlainSerializer(float)], "0.12345678901234567890", str),
        (Redacted, "DE89370400440532013000", str),
        (dict[Redacted, Redacted], {"first-1234": "one-0", "second-1234": "two-0"}, dict),
        (Card, {"number": "4242424242424242"}, vars),
        (
            Annotated[datetime, PlainSerializer(lambda at: at.astimezone(UTC))],
            "2030-01-01T09:00:00+09:00",
            datetime.isoformat,
        ),
    ],
)
def test_a_serializer_changes_neither_what_is_shown_nor_what_runs(world, hint, given, read):
    w, got = asked(world, hint, given)
    assert w.call["arguments"] == {"value": given}
    w.decide(w.call)
    assert list(map(read, got)) == [given]


@pytest.mark.parametrize(
    ("hint", "given", "shown", "read", "passed"),
    [
        (Base64Str, "YWJjZA==", "YWJjZA==", str, "abcd"),
        (Json[list[int]], "[1, 2]", "[1,2]", list, [1, 2]),
        (Price, "1.50  EUR", "1.50 EUR", vars, {"amount": Decimal("1.50"), "currency": "EUR"}),
        (SkuText, "a-1", "A-1", vars, {"code": "A-1"}),
    ],
)
def test_a_type_that_reads_only_its_own_form_keeps_it(hint, given, shown, read, passed):
    arguments = validated(hint, json.dumps(given))
    assert arguments.shown == {"value": shown}
    assert read(tool_taking(hint).bind(arguments, CALL)["value"]) == passed


@pytest.mark.parametrize(
    ("hint", "text", "problem"),
    [
        (Signed, '{"signature": "aGk=", "card": {"number": "42424"}}', "value.card.number: Vali"),
        (Signed, '{"signature": "aGk=", "card": {}}', "value.card.number: Validating"),
        (int, "9007199254740993.5", "value: Input should be a valid integer"),
        (Reading, '{"level": "inf"}', "finite"),
        (Transfer, '{"to": "a", "dryrun": true}', "^value.dryrun: Extra inputs"),
        (list[Transfer | Box], '[{"to": "a", "cup": 1}]', "^value.0.cup: Extra[^;]*$"),
        (Box, '{"sise": 2}', "value.sise: Unexpected"),
        (Options, '{"sise": 2}', "value.sise: Extra"),
        (Patch, '{"full_name": "Ann"}', "value.full_name: Extra"),
    ],
)
def test_what_would_be_lost_is_refused_by_name(hint, text, problem):
    with pytest.raises(SaysoError, match=problem):
        validated(hint, text)


@pytest.mark.parametrize(
    ("hint", "text", "stored"),
    [
        (Decimal, "123456789012.345", "123456789012.345"),
        (Decimal, "123456789012345678901234567890", "123456789012345678901234567890"),
        (Decimal, '"12345678901234567.89"', "12345678901234567.89"),
        (Decimal, "12345678901234567.89", "12345678901234567.89"),
        (Decimal, "0.30000000000000004", "0.30000000000000004"),
        (Decimal, "1e-400", "1E-400"),
        (set[Decimal], "[1.5, 1.000000000000000001]", ["1.000000000000000001", "1.5"]),
        (Annotated[Decimal, Field(max_digits=19)], "9" * 17 + ".99", "9" * 17 + ".99"),
        (Annotated[Decimal, WithJsonSchema({"type": "number"})], LONG, LONG),
        (Secret[Decimal], LONG, LONG),
        (tuple[Decimal, StrictFloat, Any], f"[{LONG}, {LONG}, {LONG}]", [LONG, 1.0, 1.0]),
        (int, "9007199254740993.0", 9007199254740993),
        (float, "3.14159265358979323846", 3.141592653589793),
        (Open, '{"title": "a", "more": 1}', {"name": "a", "more": 1}),
        (Parcel, '{"boxSize": "2"}', {"boxSize": 2}),
        (Transfer | Box, '{"size": 2}', {"size": 2}),
        (frozenset[Transfer], '[{"to": "a"}]', [{"to": "a", "dry_run": False}]),
        (dict[str, SecretStr], '{"a": "b"}', {"a": "b"}),
        (Place, "[1.5]", [1.5, 0.0]),
        (Order, '{"count": 2}', {"count": 2}),
    ],
)
def test_what_loses_nothing_is_kept(hint, text, stored):
    assert validated(hint, text).value == {"value": stored}


@pytest.mark.parametrize(
    ("hint", "given", "stored"),
    [
        (list[str], '["ann"]', ["ann"]),
        (list[str] | None, ' ["ann"]\n', ["ann"]),
        (list[Box], ['{"size": 2}', {}], [{"size": 2}, {"size": 1}]),
        (dict[str, set[int]], '{"a": "[2, 1]"}', {"a": [1, 2]}),
        (list[Decimal], f"[{LONG}]", [LONG]),
        (list[str], ["[1]"], ["[1]"]),
        (list[str] | str, '["ann"]', '["ann"]'),
        (Any, '["ann"]', '["ann"]'),
    ],
)
def test_json_in_a_string_is_read_where_no_string_is_taken(world, hint, given, stored):
    w, got = asked(world, hint, given)
    assert w.call["arguments"] == {"value": stored}
    w.decide(w.call)
    assert to_jsonable_python(got) == [stored]


@pytest.mark.parametrize(
    ("hint", "given", "problem"),
    [
        (list[str], "ann", "value: Input should be a valid array"),
        (list[str], "", "value: Input should be a valid array"),
        (list[str], '{"a": "ann"}', "value: Input should be a valid array"),
        (list[int], '["ann"]', "value.0: Input should be a valid integer"),
        (Transfer, '{"to": "a", "dryrun": true}', "value.dryrun: Extra inputs"),
        (StrictInt, "5", "value: Input should be a valid integer"),
        (list, "[" * 32 + "]" * 32, "nested deeper"),
    ],
)
def test_a_string_with_no_valid_reading_is_refused(hint, given, problem):
    with pytest.raises(SaysoError, match=problem):
        validated(hint, json.dumps(given))


class Loose(BaseModel, str_to_lower=True):
    """Defaults that validation converts."""

    every: timedelta = 30
    fee: Decimal = "0.10"
    code: str = "EUR"
    box: Box = {}


HINTS = [Loose, Refund, Stamped, Patch, Place, Open, Parcel, Options, Price, SkuText, Rounded]
HINTS += [Base64Str, Json[list[int]], bytes, datetime | str, int | float, Any, Transfer | Box]
HINTS += [set[Decimal], dict[int, time], Secret[int], tuple[Base64Str, Loose]]
VALUES = [
    {},
    {"amount": 1.5},
    {"title": "a", "x": 1},
    {"boxSize": "2"},
    {"to": "a"},
    {"email": None},
]
VALUES += [[1], ["1.0", 1], "[1, 2]", "1.50 EUR", "YWJj", 1, 1.0, True, None, {"01": "08:00"}]
VALUES += [["YWJj", {"code": "a", "box": {}}], "2030-01-01T00:00+09:00"]


@pytest.mark.parametrize("hint", HINTS, ids=lambda hint: str(hint)[-30:])
def test_an_accepted_value_validates_to_itself(hint):
    tool, accepted = tool_taking(hint), []
    for value in VALUES:
        with suppress(SaysoError):
            accepted.append(tool.validate(json.dumps({"value": value})))
    assert accepted
    for arguments in accepted:
        assert repr(tool.validate(json.dumps(arguments.value)).value) == repr(arguments.value)
        assert "value" in tool.bind(arguments, CALL)


def test_a_value_that_its_defaults_take_over_the_limit_is_refused_at_once():
    with pytest.raises(SaysoError, match="over the limit"):
        validated(list[Refund], json.dumps([{"amount": 1}] * 5000))


@pytest.mark.parametrize("patch", [{"fullName": "Ann"}, {"email": None}, {}])
def test_a_field_that_the_model_left_out_stays_unset(world, patch):
    w, got = asked(world, Patch, patch)
    assert w.call["arguments"] == {"value": patch}
    w.decide(w.call)
    assert got[0].model_dump(exclude_unset=True, by_alias=True) == patch


CAREFUL = {"to": "a", "dry_run": True, "cap": 5}
PLAIN = {"to": "b", "dry_run": False}


@pytest.mark.parametrize(
    ("hint", "before", "edited", "key"),
    [
        (Transfer, CAREFUL, {"to": "b", "cap": 5}, "value.dry_run"),
        (Transfer, CAREFUL, {"to": "b", "dry_run": True}, "value.cap"),
        (Transfer, CAREFUL, CAREFUL | {"dryrun": False}, "value.dryrun"),
        (Transfer | None, None, {"to": "b"}, "value.dry_run"),
        (list[Transfer], [PLAIN], [PLAIN, {"to": "c"}], "value.1.dry_run"),
        (list[Transfer], [PLAIN, CAREFUL], [{"to": "a", "dry_run": True}], "value.0.cap"),
        (dict[str, Box], {"a": {"size": 2}}, {"a": {}}, "value.a.size"),
        (Transfer, CAREFUL, '{"to": "b", "cap": 5}', "value.dry_run"),
        (list[int], [1], "[6.000]", "value.0"),
    ],
)
def test_an_edit_runs_nothing_that_its_author_did_not_see(world, hint, before, edited, key):
    w, got = asked(world, hint, before)
    answer = w.decide(w.call, "edit", arguments={"value": edited})
    assert (refusal(answer), got) == ((400, "invalid_arguments"), [])
    assert answer.json["error"]["message"].startswith(f"{key}: ")


def test_an_edit_can_leave_out_only_a_default_that_was_shown(world):
    def delete(
        path: str, dry_run: bool = False, limit: int | None = None, tries: int = 3
    ) -> str: ...

    w = world(Agent("a", gated=[delete]), call("delete", path="a", dry_run=True, limit=1))
    answer = w.decide(w.start()["calls"][0], "edit", arguments={"path": "b"})
    named = [problem.split(":")[0] for problem in answer.json["error"]["message"].split("; ")]
    assert (answer.status, named, w.call["status"]) == (400, ["dry_run", "limit"], "pending")


@pytest.mark.parametrize(
    ("hint", "before", "edited"),
    [
        (Transfer, CAREFUL, CAREFUL | {"cap": None}),
        (Patch, {"email": "a"}, {"email": "b"}),
        (list[Transfer], [CAREFUL, PLAIN], [PLAIN]),
        (list[Transfer], [CAREFUL, PLAIN], [CAREFUL | {"to": "c"}, PLAIN | {"to": "d"}]),
        (dict[str, int], {"a": 1, "b": 2}, {"b": 2}),
        (Transfer | Box, CAREFUL, {"size": 2}),
        (Price, "1 EUR", "2 EUR"),
    ],
)
def test_an_edit_that_says_all_runs_as_it_was_typed(world, hint, before, edited):
    w, _ = asked(world, hint, before)
    w.decide(w.call, "edit", arguments={"value": edited})
    assert (w.call["status"], w.call["arguments"]) == ("succeeded", {"value": edited})
