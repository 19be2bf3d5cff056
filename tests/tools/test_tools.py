from __future__ import annotations

import asyncio
import functools
import json
import math
from collections.abc import Iterable
from concurrent import futures
from contextvars import ContextVar
from dataclasses import InitVar, dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Literal
from uuid import UUID, uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AfterValidator, Base64Str, BaseModel, Field, RootModel

from sayso import Agent, Call
from sayso.errors import SaysoError, SetupError
from sayso.models.script import Say, ToolCall
from sayso.script import call
from sayso.testing import Rehearsal
from sayso.tools.python import FunctionTool
from tests.support.tools import CALL, run, tool_taking

if TYPE_CHECKING:
    from fractions import Fraction


class Currency(Enum):
    YEN = "JPY"
    EURO = "EUR"


class Money(BaseModel):
    amount: Decimal
    currency: Currency = Currency.YEN
    fee: Decimal = 0


class Renamed(BaseModel):
    read: int = Field(validation_alias="In")
    written: int = Field(serialization_alias="Out")
    dropped: int = Field(0, exclude=True)


@dataclass
class Place:
    city: str
    tags: set[str]


Ids = RootModel[set[int]]


def run_with(world, entry, line):
    w = world(Agent("a", auto=[entry]), line, "Done.")
    w.start(context={"tenant": ["acme"]})
    return w


@pytest.mark.parametrize(
    ("hint", "given", "stored", "passed"),
    [
        (int, "5", 5, 5),
        (Decimal, 0.1, "0.1", Decimal("0.1")),
        (Currency, "EUR", "EUR", Currency.EURO),
        (date, "2030-01-31", "2030-01-31", date(2030, 1, 31)),
        (timedelta, 90, "PT1M30S", timedelta(seconds=90)),
        (tuple[int, str], ["1", "東京"], [1, "東京"], (1, "東京")),
        (dict[int, date], {"01": "2030-01-31"}, {"1": "2030-01-31"}, {1: date(2030, 1, 31)}),
        (set[str], list("cabca"), list("abc"), set("abc")),
        (set[frozenset[str]], [list("dcba")], [list("abcd")], {frozenset("abcd")}),
        (Ids, [8, 1, 8], [1, 8], Ids({1, 8})),
        (Base64Str, "aGk=", "aGk=", "hi"),
        (
            list[Money],
            [{"amount": "1.50"}],
            [{"amount": "1.50", "currency": "JPY", "fee": "0"}],
            [Money(amount="1.50", currency="JPY", fee="0")],
        ),
        (
            Place | None,
            {"city": "北京", "tags": ["b", "a"]},
            {"city": "北京", "tags": ["a", "b"]},
            Place("北京", {"a", "b"}),
        ),
        (
            Renamed,
            {"In": 1, "written": 2, "dropped": 3},
            {"In": 1, "written": 2, "dropped": 3},
            Renamed(In=1, written=2, dropped=3),
        ),
    ],
)
def test_a_value_is_stored_as_json_and_passed_as_its_type(hint, given, stored, passed):
    tool = tool_taking(hint)
    arguments = tool.validate(json.dumps({"value": given}))
    assert arguments.shown == {"value": stored}
    assert tool.bind(arguments, CALL) == {"value": passed}


@given(
    st.dictionaries(
        st.text(), st.tuples(st.datetimes(), st.decimals(allow_nan=False, allow_infinity=False))
    )
)
def test_what_was_validated_runs_unchanged(value):
    tool = tool_taking(dict[str, tuple[datetime, Decimal]])
    arguments = tool.validate(json.dumps({"value": value}, default=str))
    assert tool.bind(arguments, CALL) == {"value": value}


def test_an_invalid_call_with_a_long_number_is_recorded(world):
    def pay(to: str, amount: Decimal): ...

    w = run_with(world, pay, Say(calls=(ToolCall("pay", '{"amount": 1.000000000000000001}'),)))
    assert w.call["result"].endswith("to: Field required")


def test_defaults_are_fixed_when_the_call_is_proposed():
    def pay(
        id: UUID = Field(default_factory=uuid4),  # noqa: B008
        amount: Decimal = 1,
        tries: int = Field(3, gt=0),
        note: str = None,  # noqa: RUF013
    ): ...

    tool = FunctionTool(pay)
    arguments = tool.validate("")
    id = arguments.shown["id"]
    assert arguments.shown == {"id": id, "amount": "1", "tries": 3, "note": None}
    assert tool.bind(arguments, CALL)["id"] == UUID(id)


@pytest.mark.parametrize(
    ("hint", "raw", "problem"),
    [
        (int, "{}", "value: Field required"),
        (int, '{"value": 1, "valeu": 2}', "valeu: Extra inputs"),
        (int, "[1]", "should be an object"),
        (int, '{"value": 1', "not valid JSON"),
        (str, '{"value": "\ud800"}', "not valid JSON"),
        (object, '{"value": 1e999}', "not valid JSON"),
        (float, '{"value": NaN}', "not valid JSON"),
        (float, '{"value": "nan"}', "finite"),
        (Money, '{"value": {"amount": "NaN"}}', "value.amount"),
        (Literal["a"], '{"value": "b"}', "should be 'a'"),
        (Annotated[int, AfterValidator(lambda n: n * 100)], '{"value": 1}', "again changes them"),
        (Annotated[int, AfterValidator(lambda n: 1 / n)], '{"value": 0}', "ZeroDivisionError"),
        (list, '{"value": ' + "[" * 40 + "]" * 40 + "}", "nested deeper"),
        (str, json.dumps({"value": "x" * 2**18}), "over the limit"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_bad_arguments_are_refused_with_the_cause(hint, raw, problem):
    with pytest.raises(SaysoError, match=problem):
        tool_taking(hint).validate(raw)


@pytest.mark.parametrize(
    "docstring",
    [
        "Refund it.\n\nArgs:\n    cents: How much.",
        "Refund it.\n\nParameters\n----------\ncents : int\n    How much.",
        "Refund it.\n\n:param cents: How much.\n:type cents: int",
    ],
)
def test_each_style_of_docstring_describes_the_tool(docstring):
    def refund(cents: int): ...

    refund.__doc__ = docstring
    assert FunctionTool(refund).description == "Refund it."
    assert FunctionTool(refund).schema == {
        "type": "object",
        "properties": {"cents": {"type": "integer", "description": "How much."}},
        "required": ["cents"],
        "additionalProperties": False,
    }


WARNING = "Never refund twice."


@pytest.mark.parametrize(
    "docstring",
    [
        f"Refund it.\n\nArgs:\n    cents: How much.\n\n{WARNING}",
        f"Refund it.\n\nArgs:\n    cents: How much.\n{WARNING}",
        f"Refund it.\n\nArgs:\n    cents: How much.\n\nWarning:\n    {WARNING}",
        f"Refund it.\n\nArgs:\n    cents: How much.\n\nReturns:\n    {WARNING}",
        f"Refund it.\n\nArgs:\n    cents: How much.\n    renamed: {WARNING}",
        f"Refund it.\n\nArgs:\n    cents (int, {WARNING}): How much.",
        f"Refund it.\n\nArgs:\n    cents: How much.\n    note: {WARNING}",
        f"Refund it.\n\nRaises:\n    ToolError: {WARNING}",
        f"Args:\n    cents: How much.\n\n{WARNING}",
        f"Refund it.\n\nParameters\n----------\ncents : int\n    How much.\n\n{WARNING}",
        f"Refund it.\n\nNotes\n-----\n{WARNING}",
        f"Refund it.\n\n:param cents: How much.\n\n.. warning:: {WARNING}",
        f"Refund it.\n\n@param cents: How much.\n@note: {WARNING}",
        f"Refund it.\n\n:: {WARNING}\n:",
        f"Refund it.\n\n: : {WARNING}",
    ],
)
def test_no_part_of_a_docstring_is_lost(docstring):
    def refund(cents: int, note: Annotated[str, "For the customer."]): ...

    refund.__doc__ = docstring
    assert WARNING in FunctionTool(refund).description


@pytest.mark.parametrize(
    "hint",
    [
        Annotated[int, "How much."],
        Annotated[int, Field(gt=0, description="How much.")],
        Annotated[int, "How much."] | None,
    ],
)
def test_annotated_describes_a_parameter(hint):
    assert tool_taking(hint).schema["properties"]["value"]["description"] == "How much."


def test_a_return_type_may_exist_only_for_the_type_checker():
    def halve(n: int) -> Fraction: ...

    assert list(FunctionTool(halve).schema["properties"]) == ["n"]


def test_a_parameter_may_have_any_name(world):
    def odd(json: int, model_config: int, _x: int, self: int, field_1: int, 名前: int) -> list:
        return [json, model_config, _x, self, field_1, 名前]

    names = ("json", "model_config", "_x", "self", "field_1", "名前")
    w = run_with(world, odd, call("odd", **{name: n for n, name in enumerate(names)}))
    assert w.call["result"] == "[0,1,2,3,4,5]"


def test_a_decorated_async_tool_runs_with_its_decorator(world):
    def doubled(function):
        @functools.wraps(function)
        async def wrapper(*args, **kwargs):
            return [await function(*args, **kwargs)] * 2

        return wrapper

    @doubled
    async def price(amount: Decimal) -> Money:
        return Money(amount=amount, fee=1)

    w = run_with(world, price, call("price", amount="2.50"))
    assert json.loads(w.call["result"]) == [{"amount": "2.50", "currency": "JPY", "fee": "1"}] * 2


def test_an_async_tool_runs_from_an_async_test():
    async def wait() -> str:
        return await asyncio.sleep(0, "Waited.")

    async def rehearse():
        return Rehearsal(Agent("a", gated=[wait]), call("wait"), "Done.").send("Go").approve()

    assert asyncio.run(rehearse()).result == "Waited."


def test_a_cancelled_async_tool_is_unknown_at_once():
    async def pay() -> str:
        task = asyncio.create_task(asyncio.sleep(60))
        task.cancel()
        return await task

    ended = Rehearsal(Agent("a", gated=[pay]), call("pay")).send("Go").approve()
    assert (ended.status, ended.error.message) == ("unknown", "The tool raised CancelledError.")


def test_a_sync_tool_that_is_cancelled_raises_an_ordinary_error():
    def pay() -> str:
        raise asyncio.CancelledError

    def pay_lazily() -> object:
        return (pay() for _ in range(1))

    for tool in (pay, pay_lazily):
        with pytest.raises(futures.CancelledError):
            run(tool)


def test_async_tools_share_one_loop_and_overlap_in_it():
    both = asyncio.Barrier(2)  # Like a client, it belongs to the first loop that waits on it.

    async def meet() -> object:
        await both.wait()
        return asyncio.get_running_loop()

    with futures.ThreadPoolExecutor(2) as threads:
        (loop,) = set(threads.map(run, [meet] * 4))
    assert not loop.is_closed()


def test_an_async_tool_that_exits_leaves_the_loop_running():
    tenant = ContextVar("tenant")

    async def stop():
        raise SystemExit

    async def leave() -> None:
        await asyncio.create_task(stop())

    async def read() -> str:
        return tenant.get()

    with pytest.raises(SystemExit):
        run(leave)
    tenant.set("acme")
    assert run(read) == "acme"


class Bounded(BaseModel):
    limit: float


class Unbounded(BaseModel):
    limits: list[float] = [1, math.inf]


@dataclass
class Seeded:
    seed: InitVar[int]


@pytest.mark.parametrize(
    ("hint", "defaults", "problem"),
    [
        (float, (math.inf,), "not finite"),
        (Unbounded, None, "not finite"),
        (Bounded, (Bounded(limit=math.nan),), "not finite"),
        (Seeded, None, "seed is an InitVar"),
        (Iterable[int], None, "Use a list"),
    ],
)
def test_a_type_that_no_call_could_carry_fails_at_load(hint, defaults, problem):
    def search(value): ...

    search.__annotations__, search.__defaults__ = {"value": hint}, defaults
    with pytest.raises(SetupError, match=f"Tool search: .*{problem}"):
        Agent("a", auto=[search])


@dataclass
class Line:
    cents: int
    doubled: int = field(init=False)

    def __post_init__(self):
        self.doubled = self.cents * 2


def test_a_field_that_a_dataclass_works_out_is_no_argument(world):
    def add(line: Line) -> int:
        return line.doubled

    w = run_with(world, add, call("add", line={"cents": 2}))
    assert (w.call["arguments"], w.call["result"]) == ({"line": {"cents": 2}}, "4")
    assert "doubled" not in json.dumps(w.requests[0].json["tools"])


def test_a_plugin_stands_for_its_public_methods(world):
    class Base(BaseModel, frozen=True):
        def inherited(self) -> str: ...

    class Shop(Base):
        name: str = "店"

        async def greet(self, who: str) -> str:
            return f"{self.name}: {who}"

        @functools.cache  # noqa: B019
        def cached(self) -> str: ...

        @classmethod
        def of_class(cls) -> str: ...

        @property
        def costly(self):
            raise AssertionError

        def _private(self): ...

    w = run_with(world, Shop(), call("Shop-greet", who="ann"))
    names = {tool["function"]["name"] for tool in w.requests[0].json["tools"]}
    assert names == {"Shop-greet", "Shop-cached", "Shop-of_class", "Shop-inherited"}
    assert w.call["result"] == "店: ann"


def test_the_call_is_hidden_from_the_model_and_given_to_the_tool(world):
    seen = []

    def look(call: Call | None = None) -> str:
        seen.append((call, list(call.context["tenant"])))
        call.context["tenant"].append("changed")
        return "ok"

    lines = call("look"), call("look", call={"approved_by": ["cfo"]}), call("look"), "Done."
    w = world(Agent("a", auto=[look]), *lines)
    first, forged, last = w.start(context={"tenant": ["acme"]})["calls"]
    assert forged["error"]["code"] == "invalid_arguments"
    assert [(c.id, c.run_id, c.approved_by, tenant) for c, tenant in seen] == [
        (first["id"], w.run_id, (), ["acme"]),
        (last["id"], w.run_id, (), ["acme"]),
    ]
    assert seen[0][0].idempotency_key != seen[1][0].idempotency_key
    assert w.requests[0].json["tools"][0]["function"]["parameters"]["properties"] == {}
    assert "acme" not in json.dumps(w.requests[-1].json)
