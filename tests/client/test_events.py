"""Waiting for a run, and following its events."""

import asyncio
import inspect
from datetime import timedelta
from itertools import chain

import pytest

from sayso import Agent
from sayso.client import AsyncClient, Client
from sayso.errors import BadRequest, NotFound
from sayso.script import Say, call


def pay(cents: int) -> str:
    """Pay."""
    return "Paid."


def told(events):
    return [
        (e.type, e.call.status if e.call else e.run.status if e.run else e.text) for e in events
    ]


def settle_during_the_wait(w):
    def sleep(pause):
        w.clock.time += pause
        w.settle()

    w.clock.sleep = sleep


def test_a_wait_ends_when_the_run_needs_a_person_and_then_holds_nothing(world):
    w = world(Agent("a", gated=[pay]), call("pay", cents=5))
    client, began = w.client("app"), w.clock.time
    run = client.start("a", "Pay.")
    settle_during_the_wait(w)
    assert client.get(run.id, wait=20).status == "waiting"
    assert (rested := w.clock.time) - began < timedelta(seconds=1)
    assert client.wait(run.id).status == "waiting"
    assert client.events(run.id, cursor=client.events(run.id).next, wait=20).events == []
    assert w.clock.time == rested


def test_a_run_that_waits_through_its_sub_agent_is_at_rest(world):
    payer = Agent("payer", gated=[pay], description="Pays.")
    w = world(Agent("a", auto=[payer]), call("payer", message="Pay."), call("pay", cents=5))
    run, began = w.start(), w.clock.time
    assert w.client("app").wait(run["id"]).status == "waiting"
    assert w.clock.time == began


@pytest.mark.parametrize("follow", [Client.wait, Client.stream])
def test_a_timeout_is_spent_on_the_stacks_own_clock(world, follow):
    w = world(Agent("a"))
    client, began = w.client("app"), w.clock.time
    with pytest.raises(TimeoutError, match="after 50 seconds"):
        list(follow(client, client.start("a", "Hi.").id, timeout=50))
    assert (w.clock.time - began).total_seconds() == pytest.approx(50, abs=1)


@pytest.mark.parametrize("query", ["?wait=21", "?wait=-1", "?wait=nan", "/events?cursor=1"])
def test_a_bad_wait_or_cursor_is_refused(world, query):
    w = world(Agent("a"), "Hello.")
    assert w.http("GET", f"/runs/{w.start()['id']}{query}").status == 400


def test_a_stream_goes_on_from_its_last_event(world):
    w = world(Agent("a", gated=[pay]), Say("One moment.", (call("pay", cents=5),)), "Done.", "Bye.")
    client, id = w.client("app"), w.start()["id"]
    first = list(client.stream(id))
    assert told(first) == [
        ("text", "One moment."),
        ("text_end", None),
        ("call", "pending"),
        ("run", "waiting"),
    ]
    for n, event in enumerate(first, 1):
        assert list(client.stream(id, cursor=event.cursor)) == first[n:]
    w.decide(first[2].call.model_dump())
    assert told(client.stream(id, cursor=first[-1].cursor)) == [
        ("call", "succeeded"),
        ("text", "Done."),
        ("text_end", None),
        ("run", "done"),
    ]
    w.post("messages", {"message": "Thanks."})
    assert told(client.stream(id)) == [("text", "Bye."), ("text_end", None), ("run", "done")]


def test_a_cursor_does_not_carry_over_to_a_run_that_reuses_the_id(world):
    w = world(Agent("a"), "Hello.", "Hello.")
    client = w.client("app")
    cursor = client.events(w.start(id="same")["id"]).next
    client.delete("same")
    w.start(id="same")
    with pytest.raises(BadRequest):
        client.events("same", cursor=cursor)


def test_pages_hold_a_long_history_once_and_the_last_reads_no_archive(world):
    w = world(Agent("a", auto=[pay]), lambda r: r.user_text if r.results else call("pay", cents=1))
    w.start("0")
    for n in range(1, 70):
        w.post("messages", {"message": str(n)})
    client = w.client("app")
    first = client.events(w.run_id)
    second = client.events(w.run_id, cursor=first.next)
    assert (first.is_at_rest, second.is_at_rest) == (False, True)
    exchanges = (
        [("message", str(n)), ("call", "succeeded"), ("text", str(n)), ("text_end", None)]
        for n in range(70)
    )
    assert told(first.events + second.events) == [*chain(*exchanges), ("run", "done")]

    del w.handlers.engine.runs
    store, read = w.backend.store, []
    store.get = lambda key, get=store.get: read.append(key) or get(key)
    client.events(w.run_id, cursor=second.next)
    assert read == [f"runs/{w.run_id}.json"]


def test_large_results_are_spread_over_pages(world):
    def dump() -> str:
        return "x" * 2**20

    w = world(Agent("a", auto=[dump]), [call("dump")] * 7, "Done.")
    client, id = w.client("app"), w.start()["id"]
    assert len(client.events(id).model_dump_json()) < 6 * 2**20
    assert len({event.call.id for event in client.stream(id) if event.call}) == 7


def test_the_async_client_has_every_method():
    for name in (name for name in dir(Client) if not name.startswith("_")):
        ours, theirs = (inspect.signature(getattr(c, name)) for c in (AsyncClient, Client))
        assert ours.parameters == theirs.parameters, name


def test_the_async_client_takes_runs_to_their_end_side_by_side(server, paid):
    async def converse(client):
        run = await client.wait((await client.start("payer", "Pay.")).id)
        await client.decide(run.calls[0], "approve")
        return [event.text async for event in client.stream(run.id) if event.type == "text"]

    async def main():
        async with AsyncClient(server.url, principal="ann") as client:
            with pytest.raises(NotFound):
                await client.get("nothing")
            return await asyncio.gather(converse(client), converse(client))

    assert asyncio.run(main()) == [["Paid."], ["Paid."]]
    assert paid == [500, 500]
