"""Links and buttons that 0.1 sent still decide. 0.1 itself wrote the file: never regenerate it."""

import json
from pathlib import Path

import pytest

from tests.support.approvers import ANN, Page, Shop
from tests.support.slack_server import Message, press, send

SENT = json.loads(Path(__file__).with_name("sent-by-0.1.json").read_bytes())


@pytest.mark.parametrize(
    "approve",
    [
        lambda w, message: Page(w, SENT["link"]).press("Approve"),
        lambda w, message: send(w, press(message, "Approve", "U0ANN")),
    ],
    ids=["link", "button"],
)
def test_an_old_message_approves_its_call_and_then_shows_the_outcome(world, slack, approve):
    w = world((shop := Shop()).agent, "Done.", environ=ANN | slack.app_settings())
    for key, body in SENT["objects"].items():
        w.backend.store.put(key, body.encode(), None)
    slack.messages.append(message := Message(**SENT["slack"]))
    approve(w, message)
    assert (shop.refunds, message.buttons) == ([("A-1", 12_000)], {})
    assert "Approved and done" in message.words
