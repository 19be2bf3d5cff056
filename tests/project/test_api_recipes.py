"""The web app and the subscriber of docs/api.md, against a running server."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from sayso.client import Client
from sayso.runtime.handlers import as_event
from sayso.script import call
from sayso.web import api
from tests.support.shell import wait_for


@pytest.fixture(scope="module")
def page():
    text, names = (Path(__file__).parents[2] / "docs/api.md").read_text(), {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    return SimpleNamespace(**names)


def test_an_app_relays_the_yes_of_the_runs_own_user(page, world):
    w = world(page.billing, call("cancel_plan", plan="Pro"), "Done.")
    client, id = w.client("app"), w.start(requester="ann")["id"]
    (form,) = page.confirmations(client, "ann", id)
    with pytest.raises(PermissionError):
        page.confirm(client, "bob", id, form | {"answer": "yes"})
    assert page.confirm(client, "ann", id, form | {"answer": "yes"}) == "Thank you."
    assert "was approve" in page.confirm(client, "ann", id, form | {"answer": "no"})
    w.settle()
    assert (w.call["result"], w.call["decisions"][0]["by"]) == ("Cancelled Pro.", "ann")


def test_an_app_decides_in_its_own_name_at_a_gate_that_names_nobody(page, client, paid):
    run = client.wait(client.start("payer", "Pay.", requester="ann").id)
    (asked,) = [c for c in run.calls if "approve" in c.choices]
    assert page.confirmations(client, "ann", run.id) == []
    client.decide((run.id, asked.id), "approve", digest=asked.digest, reason="Ann said so.")
    client.wait(run.id)
    assert paid == [500]


def test_the_page_lists_every_route_and_method():
    text = (Path(__file__).parents[2] / "docs/api.md").read_text()
    methods = [name for name in dir(Client) if not name.startswith("_")]
    assert [name for name in methods if f"{name}(" not in text] == []
    assert [r.path for r in api.ROUTES if f"`{r.method} {r.path}`" not in text] == []


def test_a_subscriber_can_tell_the_copies_of_run_done(page, server, client):
    heard, replies = [], {}
    server.stack.backend.bus.subscribers.append(heard.append)
    run = client.start("payer", "Hello.")
    wait_for(lambda: sum(notice.type == "run.done" for notice in heard) >= 2)

    def post_reply(run_id, answer, idempotency_key):
        replies[idempotency_key] = (run_id, answer)

    for notice in [notice for notice in heard if notice.type == "run.done"]:
        page.on_run_done(as_event(notice), client, post_reply)
    assert list(replies.values()) == [(run.id, "Hello.")]
