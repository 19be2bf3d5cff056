import json
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest

from sayso import Agent, Gate, Limit
from sayso.core.notices import SWEEP, Notice
from sayso.script import call
from sayso.steps import sweep as sweeping
from sayso.storage import keys
from sayso.storage.blobs import keys_under
from tests.stored.shop import Shop
from tests.support.mishaps import Killed, intercept_puts

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
YEARS = "since=2029-12-31T00:00:00Z&until=2030-02-01T00:00:00Z"


def pay(cents: int) -> str:
    return "Paid."


def obey(request):
    text = request.messages[-1]["content"]
    return call("pay", cents=int(text)) if text.isdigit() else "Done."


@pytest.fixture
def w(world):
    return world(Agent("a", gated=[pay]), obey)


def sweep(w):
    w.deliver(Notice(type=SWEEP))
    w.settle()


def stored(w, folder=""):
    return [
        key for key in keys_under(w.backend.store, folder) if key not in (keys.SWEEP, "link-key")
    ]


def counting(w):
    counts, store = Counter(), w.backend.store

    def counted(name, *args):
        counts[name] += 1
        return getattr(type(store), name)(store, *args)

    for name in ("get", "put", "list", "delete"):
        setattr(store, name, partial(counted, name))
    return counts


def die(_put):
    raise Killed


def listings(stack):
    client = stack.client("app")
    audit = stack.http("GET", f"/audit?{YEARS}").json
    return (
        sorted(run.id for run in client.runs()),
        [sorted(r.id for r in client.runs(status=s)) for s in ("waiting", "failed", "cancelled")],
        [call.id for call in client.waiting_calls()],
        audit["entries"],
    )


@pytest.fixture
def from_0_1(tmp_path, monkeypatch):
    """A stack on what 0.1 stored, as on AWS before the first sweep."""
    frozen = json.loads((Path(__file__).parents[1] / "stored/format-1.json").read_bytes())
    with closing(sqlite3.connect(tmp_path / "sayso.db")) as database, database:
        database.executescript(";".join(frozen["schema"]))
        insert = "INSERT INTO objects VALUES (?, ?, ?, CAST(? AS BLOB))"
        database.executemany(insert, frozen["objects"])
    monkeypatch.setattr("sayso.testing.stack.build_index", lambda _: None)
    return Shop(tmp_path)


def test_runs_from_0_1_are_all_listed_before_during_and_after_their_indexing(from_0_1, monkeypatch):
    shop, engine = from_0_1, from_0_1.handlers.engine
    before = listings(shop)
    assert all(before) and all(before[1])
    assert shop.http("POST", "/erasures", {"requester": "x"}).json["error"]["code"] == "not_indexed"
    index_run, sweeps = sweeping.index_run, 0

    def slowly(*args):
        shop.clock.time += timedelta(seconds=21)
        index_run(*args)

    monkeypatch.setattr(sweeping, "_PAGE", 2)
    monkeypatch.setattr(sweeping, "index_run", slowly)
    while not engine.runs.index.progress()[0].is_built:
        shop.deliver(Notice(type=SWEEP))
        sweeps += 1
        assert listings(shop) == before
    assert sweeps > 2
    for run_id in before[0]:
        shop.http("DELETE", f"/runs/{run_id}")
    left = {keys.run_id_of(key) for key in stored(shop, keys.RUNS)}
    assert {key.split("/")[3] for key in stored(shop, keys.INDEX)} == left


@pytest.mark.parametrize("progress", [None, b"", b"{", b'{"after": 1}', b"\xff"])
def test_the_index_is_rebuilt_when_the_sweep_s_record_is_lost_or_damaged(w, progress):
    w.start("5")
    w.decide(w.call)
    w.post("messages", {"message": "Thanks. " * 1000})
    w.skip(DAY)
    w.post("messages", {"message": "6"})
    w.skip(HOUR)
    before, whole = listings(w), stored(w)
    for key in keys_under(w.backend.store, keys.INDEX):
        w.backend.store.delete(key)
    if progress is not None:
        w.backend.store.put(keys.SWEEP, progress, None)
    assert listings(w) == before
    sweep(w)
    assert (listings(w), stored(w)) == (before, whole)


def test_an_idle_sweep_is_one_read(w):
    w.start("5")
    sweep(w)
    counts = counting(w)
    sweep(w)
    assert counts == {"get": 1}


def test_a_cycle_writes_three_hints_and_pages_read_only_what_they_return(w):
    for n in range(120):
        w.start("Hi.", requester=f"user{n % 40}")
    w.skip(DAY)
    w.post("messages", {"message": "1"})
    w.decide(w.call)
    hints = set(stored(w, keys.INDEX))
    w.post("messages", {"message": "2"})
    w.decide(w.call)
    new = set(stored(w, keys.INDEX)) - hints
    assert sorted(key.split("/")[1][:7] for key in new) == ["decided", "open", "waiting"]
    counts = counting(w)
    assert len(w.http("GET", "/runs?requester=user3").json["runs"]) == 3
    assert counts == {"list": 1, "get": 1 + 3}
    counts.clear()
    assert w.http("GET", "/audit?since=2030-01-02T00:00:00Z").json["entries"]
    assert counts.total() < 10


def test_the_head_s_list_of_hints_does_not_grow_even_without_wake_ups(w):
    w.start("1")
    for n in range(2, 30):
        w.decide(w.call)
        w.clock.time += 5 * HOUR
        w.post("messages", {"message": str(n)})
        assert len(w.handlers.engine.runs.load(w.run_id).head.hints) <= 20
    w.http("DELETE", f"/runs/{w.run_id}")
    assert stored(w) == []


def test_a_repeated_start_leaves_nothing_and_a_crashed_one_is_tidied_away(w):
    body = {"agent": "a", "message": "5", "id": "r"}
    intercept_puts(w, die, times=1)
    with pytest.raises(Killed):
        w.http("POST", "/runs", body)
    orphans = stored(w)
    for _ in range(2):
        w.clock.time += timedelta(seconds=1)
        w.http("POST", "/runs", body)
    sweep(w)  # They are too young to tell from those of a start that is under way.
    assert [run["id"] for run in w.pages("/runs", "runs")] == ["r"]
    w.http("DELETE", "/runs/r")
    assert stored(w) == orphans != []
    w.skip(DAY + HOUR)
    sweep(w)
    assert stored(w) == []


def test_tidying_removes_a_lost_decision_s_mark_and_nothing_that_is_needed(w):
    w.start("5")
    w.skip(HOUR)
    needed = stored(w)
    intercept_puts(w, die, times=1)
    with pytest.raises(Killed):
        w.decide(w.call)
    assert stored(w) != needed
    w.skip(DAY)
    sweep(w)
    assert stored(w) == needed


def test_a_book_is_removed_once_it_has_run_out_unless_it_is_written_meanwhile(world):
    w = world(Agent("a", gated=[Gate(pay, over=Limit(100, per=2 * DAY))]), obey)
    w.start("5")
    (book,) = stored(w, keys.LEDGER)
    delete = w.backend.store.delete

    def overtaken(key, version=None):
        if key == book:
            w.start("6")
        delete(key, version)

    for store_delete, left in (
        (delete, [book]),
        (overtaken, [book]),
        (delete, [book]),
        (delete, []),
    ):
        w.skip(DAY + HOUR)
        w.backend.store.delete = store_delete
        sweep(w)
        assert stored(w, keys.LEDGER) == left


@pytest.mark.parametrize(("days", "left"), [("", "again old waits"), ("2", "again waits")])
def test_retention_deletes_only_runs_that_ended_long_enough_ago(world, days, left):
    agent = Agent("a", gated=[Gate(pay, expires=9 * DAY)])
    w = world(agent, obey, environ={"SAYSO_RETENTION_DAYS": days})
    for id, message in (("old", "Hi."), ("waits", "5"), ("again", "Hi.")):
        w.start(message, id=id)
    w.skip(2 * DAY)
    w.post("messages", {"message": "Still here."})
    w.skip(DAY)
    sweep(w)
    assert " ".join(sorted(run["id"] for run in w.pages("/runs", "runs"))) == left
    assert any("/old" in key for key in stored(w)) == ("old" in left)
