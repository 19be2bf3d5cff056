"""A tool that ran keeps its result, whatever it returned."""

import itertools
import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import pytest
from pydantic import BaseModel, Field, SecretStr

from sayso import Agent
from sayso.script import call
from sayso.testing import Rehearsal
from sayso.tools.results import result_text
from sayso.tools.tool import Pending
from tests.support.tools import run

PDF = b"%PDF\xff"
NO_BYTES = "[left out: this bytes cannot be written as JSON]"


class Receipt(BaseModel):
    id: str = "re_1"
    pdf: bytes = PDF
    card: str = Field("4242", exclude=True)
    token: SecretStr = SecretStr("hunter2")


@dataclass
class Slip:
    id: str = "re_1"
    pdf: bytes = PDF


def circular():
    value = {"id": "re_1"}
    value["self"] = value
    return value


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"id": "re_1", "files": [1, PDF]}, {"id": "re_1", "files": [1, NO_BYTES]}),
        (Receipt(), {"id": "re_1", "pdf": NO_BYTES, "token": "**********"}),
        (Slip(), {"id": "re_1", "pdf": NO_BYTES}),
        ({"id": "re_1", "name": "A\ud800n"}, {"id": "re_1", "name": "A?n"}),
        (circular(), {"id": "re_1", "self": "[left out: this dict cannot be written as JSON]"}),
        (PDF, NO_BYTES),
    ],
    ids=["bytes", "model", "dataclass", "surrogate", "circular", "nothing else"],
)
def test_only_the_part_that_json_cannot_hold_is_left_out(world, value, expected):
    def pay() -> object:
        return value

    w = world(Agent("a", auto=[pay]), call("pay"), "Done.")
    (paid,) = w.start()["calls"]
    assert (paid["status"], json.loads(paid["result"])) == ("succeeded", expected)


@dataclass(frozen=True)
class Batch:
    items: Any


class Report(BaseModel, frozen=True, extra="allow"):
    items: Iterable[int] = ()
    card: str = Field("4242", exclude=True)


async def later(items):
    for item in items:
        yield item


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("wrap", "expected"),
    [
        (lambda paid: paid, [1, 2]),
        (later, [1, 2]),
        (lambda paid: {"a": (0, map(str, paid))}, {"a": [0, ["1", "2"]]}),
        (lambda paid: iter([paid, paid]), [[1, 2], [1, 2]]),
        (lambda paid: [Batch(paid), PDF], [{"items": [1, 2]}, NO_BYTES]),
        (lambda paid: Report(items=paid), {"items": [1, 2]}),
        (lambda paid: Report(more=paid), {"items": [], "more": [1, 2]}),
    ],
)
def test_an_iterator_in_a_result_runs_as_a_part_of_the_tool(wrap, expected):
    def pay(amounts: list[int]) -> object:
        return wrap(2 // amount for amount in amounts)

    def ending(amounts):
        agent = Agent("a", gated=[pay])
        return Rehearsal(agent, call("pay", amounts=amounts), "Done.").send("Go").approve()

    assert json.loads(ending([2, 1]).result) == expected
    assert ending([2, 0]).status == "unknown"


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_work_that_cannot_be_finished_is_no_success():
    async def pay(): ...

    def endless() -> object:
        return itertools.count()

    def forgetful() -> object:
        return [pay()]

    with pytest.raises(OverflowError, match="over 524,288 items"):
        run(endless)
    with pytest.raises(TypeError, match="never awaited"):
        run(forgetful)


@pytest.mark.parametrize("value", [Pending(timedelta(hours=1)), circular(), Receipt()])
def test_a_result_with_no_iterator_is_handed_back_untouched(value):
    def start() -> object:
        return value

    assert run(start) is value


class Peer(BaseModel):
    id: int
    items: Any


@pytest.mark.parametrize(
    "make",
    [
        lambda id, peers: {"id": id, "items": peers},
        lambda id, peers: Batch([{"id": id}, peers]),
        lambda id, peers: Peer(id=id, items=peers),
    ],
)
def test_objects_that_all_refer_to_each_other_are_each_written_once(make):
    peers = [[] for _ in range(30)]
    everyone = [make(id, own) for id, own in enumerate(peers)]
    for own in peers:
        own += everyone
    text = result_text(everyone)
    assert json.loads(text)
    assert [text.count(f'"id":{id},') + text.count(f'"id":{id}}}') for id in range(30)] == [1] * 30


def test_a_shared_part_is_repeated_until_the_result_is_full():
    shared = {date(2030, 1, 31): 1}
    assert json.loads(result_text([shared, shared])) == [{"2030-01-31": 1}] * 2
    for _ in range(60):
        shared = [shared, shared]
    assert "\n[cut: " in result_text(shared)
