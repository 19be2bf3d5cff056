"""A tool that ran keeps its result, whatever it returned."""

import json
from dataclasses import dataclass

import pytest
from pydantic import BaseModel, Field, SecretStr

from sayso import Agent
from sayso.script import call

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
