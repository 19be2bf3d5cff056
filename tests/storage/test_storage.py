"""The stored format: what is newer, what is damaged, and what DELETE leaves."""

import json
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import get_args

import pytest

from sayso import Agent
from sayso.backends.local.bus import LocalBus
from sayso.backends.local.database import Database
from sayso.core.events import Event
from sayso.core.notices import WAKE, Notice
from sayso.errors import NotFound, Unreadable
from sayso.script import call
from sayso.storage.head import Head
from tests.support.mishaps import Killed, intercept_puts

HOUR = timedelta(hours=1)
HEAD = "runs/r.json"


def dump(size: int) -> str:
    return "x" * size


@pytest.fixture
def w(world):
    """A run with an archive, a large result and a message id, whose third call waits."""
    w = world(Agent("a", gated=[dump]), lambda r: "Done." if r.results else call("dump", size=5000))
    w.start(id="r")
    for n in range(2):
        w.decide(w.call)
        w.post("messages", {"message": "Again. " * 1000, "id": f"m{n}"})
    return w


def stored_keys(w):
    return [item.key for item in listed(w, "") if item.key not in ("index/sweep", "link-key")]


def listed(w, folder):
    return w.backend.store.list(folder, "", 1000)


def rewrite(w, key, change):
    stored = w.backend.store.get(key)
    w.backend.store.put(key, change(stored.body), stored.version)
    return w.backend.store.get(key)


def cold_start(w):
    del w.handlers.engine.runs


DAMAGE = {
    "newer": (lambda body: body.replace(b'"format":2', b'"format":3'), "newer_format"),
    "cut short": (lambda body: body[: len(body) // 2], "damaged_run"),
    "empty": (lambda _: b"", "damaged_run"),
    "not text": (lambda _: b"\xff\xfe\x00", "damaged_run"),
    "unknown event": (lambda body: body.replace(b"call_asked", b"call_waved"), "damaged_run"),
    "another run's": (lambda body: body.replace(b'"id":"r"', b'"id":"s"'), "damaged_run"),
}


@pytest.mark.parametrize(("change", "code"), DAMAGE.values(), ids=DAMAGE)
def test_a_newer_or_damaged_run_gives_a_named_error_and_is_never_overwritten(w, change, code):
    pending, notices = w.call, [*w.published, Notice(type=WAKE, run_id="r")]
    stored, before = rewrite(w, HEAD, change), stored_keys(w)
    answers = [
        w.http("GET", "/runs/r"),
        w.http("POST", "/runs", {"agent": "a", "message": "Go.", "id": "r"}),
        w.post("messages", {"message": "Hello?"}),
        w.post("cancel"),
        w.decide(pending),
        w.http("DELETE", "/runs/r"),
    ]
    assert {(answer.status, answer.json["error"]["code"]) for answer in answers} == {(500, code)}
    for notice in notices:
        with suppress(Unreadable):
            w.deliver(notice)
    assert (w.backend.store.get(HEAD), stored_keys(w)) == (stored, before)
    assert w.http("GET", "/runs").json["runs"] == []


def test_a_local_wake_up_that_keeps_failing_is_set_aside_until_a_restart(w, tmp_path):
    w.decide(w.call, settle=False)
    w.undelivered.clear()
    good, bus = w.backend.store.get(HEAD).body, w.backend.bus
    rewrite(w, HEAD, lambda _: b"")
    for _ in range(100):
        with suppress(Unreadable):
            w.skip(24 * HOUR)
    assert bus.next_due() is None
    rewrite(w, HEAD, lambda _: good)
    LocalBus(Database(tmp_path), w.clock)
    w.skip(HOUR)
    assert w.run["status"] == "done"


def test_a_damaged_archive_fails_the_run_until_it_is_restored(w):
    head = json.loads(w.backend.store.get(HEAD).body)
    key = f"data/r/{head['origin']['incarnation']}/{head['archive']['hash']}"
    rewrite(w, key, lambda body: body + b" ")
    cold_start(w)
    w.decide(w.call)
    assert w.run["error"] == {
        "code": "damaged_run",
        "message": f"The object {key} is missing or damaged.",
    }
    rewrite(w, key, lambda body: body[:-1])
    w.post("resume")
    assert w.run["status"] == "done"


def test_the_page_on_storage_names_every_event_and_field():
    page = (Path(__file__).parents[2] / "docs/storage.md").read_text()
    events = [event.model_fields["type"].default for event in get_args(Event)]
    assert [name for name in [*events, *Head.model_fields] if f"`{name}`" not in page] == []


def test_delete_removes_everything_and_late_events_bring_nothing_back(w):
    pending, requests = w.call, len(w.requests)
    assert {key.partition("/")[0] for key in stored_keys(w)} == {"runs", "data", "index"}
    assert w.http("DELETE", "/runs/r").status == 204
    assert stored_keys(w) == []
    w.undelivered += w.published
    w.skip(24 * HOUR)
    assert w.decide(pending).status == w.http("DELETE", "/runs/r").status == 404
    assert (stored_keys(w), len(w.requests), w.backend.bus.next_due()) == ([], requests, None)


def test_a_delete_that_dies_half_way_is_finished_by_its_wake_up(w):
    def land_and_die(put):
        put()
        raise Killed

    intercept_puts(w, land_and_die, times=1)
    with pytest.raises(Killed):
        w.http("DELETE", "/runs/r")
    assert w.http("GET", "/runs/r").status == 404
    w.skip(HOUR)
    assert stored_keys(w) == []


def test_what_a_straggler_stores_after_a_delete_is_swept(w):
    runs = w.handlers.engine.runs
    origin = runs.load("r").origin
    w.http("DELETE", "/runs/r")
    w.skip(timedelta(minutes=10))
    runs.objects.write(origin, b"A late result.")
    w.skip(HOUR)
    assert stored_keys(w) == []


def test_a_read_that_a_delete_overtakes_finds_no_run_and_no_damage(w):
    run = w.handlers.engine.runs.load("r")
    w.http("DELETE", "/runs/r")
    cold_start(w)
    with pytest.raises(NotFound):
        w.handlers.engine.runs.archive.messages(run.head, run.state)


def test_a_reused_id_inherits_nothing(w):
    old = w.call
    w.http("DELETE", "/runs/r")
    w.start(id="r")
    assert w.decide(old).status == 404
    assert w.post("messages", {"message": "Other text.", "id": "m0"}).status == 202
    w.skip(HOUR)
    assert (w.call["status"], len(w.messages)) == ("pending", 3)


def test_delete_refuses_while_a_call_is_running_or_unknown(world):
    answers = []

    def crash() -> str:
        answers.append(w.http("DELETE", "/runs/r"))
        raise OSError

    w = world(Agent("a", gated=[crash]), call("crash"), "Done.")
    w.start(id="r")
    w.decide(w.call)
    answers.append(w.http("DELETE", "/runs/r"))
    assert [answer.json["error"]["code"] for answer in answers] == ["call_unsettled"] * 2
    w.decide(w.call, "reject", digest=w.call["digest"])
    assert w.http("DELETE", "/runs/r").status == 204
