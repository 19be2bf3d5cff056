"""Long histories: moved out of the run's object, and whole all the same."""

from datetime import timedelta

from sayso import Agent, Gate
from sayso.script import call
from tests.support.desk import ANN, BOB, CAT, FINANCE, refusal


def note(text: str) -> str:
    """Keep a note."""
    return text.upper()


def take_notes(request):
    return "Noted." if request.results else call("note", text=request.user_text)


def converse(w, exchanges):
    first = w.start("note 0")["calls"][0]
    w.decide(first)
    for n in range(1, exchanges):
        w.post("messages", {"message": f"note {n}", "id": f"m{n}"})
        w.decide(w.call)
    return first


def test_the_stored_run_stays_small_and_the_model_sees_everything(world):
    w = world(Agent("a", gated=[note]), take_notes)
    converse(w, 120)
    assert len(w.backend.store.get(f"runs/{w.run_id}.json").body) < 10_000
    results = [m["content"] for m in w.requests[-1].messages if m["role"] == "tool"]
    assert results == [f"NOTE {n}" for n in range(120)]
    assert w.messages[:-1] == w.requests[-1].messages
    assert w.run["usage"]["total_tokens"] == 240 * 15


def objects_read(w, action):
    """By a fresh container."""
    del w.handlers.engine.runs
    store, read = w.backend.store, set()
    store.get = lambda key, get=store.get: read.add(key) or get(key)
    action()
    del store.get
    return sum(key.startswith("data/") for key in read)


def test_a_turn_and_a_late_decision_read_little_of_a_long_history_and_nothing_is_lost(world):
    w = world(Agent("a", gated=[note]), take_notes)
    texts = [f"{n} {'x' * 20_000}" for n in range(60)]
    w.start(texts[0])
    calls = []
    for text in texts[1:]:
        calls.append(w.decide(w.call).json)
        w.post("messages", {"message": text})
    assert objects_read(w, lambda: w.decide(w.call)) <= 5
    assert objects_read(w, lambda: w.decide(calls[0], settle=False)) <= 3

    results = [text.upper() for text in texts]
    assert [m["content"] for m in w.requests[-1].messages if m["role"] == "tool"] == results
    assert w.messages[:-1] == w.requests[-1].messages
    entries = w.pages(f"/runs/{w.run_id}/audit", "entries")
    assert [e["arguments"]["text"] for e in entries if e["event"] == "decided"] == texts
    assert [w.decide(call).json["result"] for call in calls[::7]] == results[:-1:7]


def test_a_late_decision_on_an_archived_call_is_told_the_first(world):
    w = world(Agent("a", gated=[note]), take_notes)
    first = converse(w, 12)
    assert w.decide(first).json["result"] == "NOTE 0"
    assert w.decide(first, "reject").json["error"]["code"] == "already_decided"


def test_archiving_changes_neither_who_approved_nor_who_was_barred(world):
    def trail():
        entries = w.pages(f"/runs/{w.run_id}/audit", "entries")
        return [entry["by"] for entry in entries if entry["event"] == "approved"]

    w = world(Agent("a", gated=[Gate(note, approvers=FINANCE)]), take_notes)
    w.start("note", by=CAT)
    calls = []
    for n, (approver, next_writer) in enumerate(
        [(ANN, CAT)] * 12 + [(ANN, ANN)] + [(BOB, CAT)] * 9
    ):
        calls.append(w.call)
        w.decide(w.call, by=approver)
        w.post("messages", {"message": f"note {n}"}, by=next_writer)
    assert trail() == ["ann"] * 13 + ["bob"] * 9
    assert {refusal(w.decide(call, by=CAT)) for call in calls} == {(403, "own_request")}
    assert [w.decide(call, by=ANN).status for call in calls] == [200] * 13 + [403] * 9


def test_a_repeat_of_an_archived_message_is_dropped(world):
    w = world(Agent("a", gated=[note]), take_notes)
    converse(w, 12)
    assert w.post("messages", {"message": "note 1", "id": "m1"}).json["status"] == "done"
    assert w.post("messages", {"message": "other", "id": "m1"}).status == 409
    assert len(w.messages) == 48


def test_archived_news_that_was_lost_is_published_by_the_wake_up(world):
    w = world(Agent("a", gated=[note]), take_notes)
    converse(w, 12)
    w.published.clear()
    w.skip(timedelta(hours=1))
    assert len({notice.id for notice in w.published if notice.type == "run.done"}) == 12
    assert w.backend.bus.next_due() is None
    assert w.backend.store.list("index/waiting/", "", 10) == []


def test_a_long_exchange_shows_all_its_calls(world):
    lines = [call("note", text=f"step {n}") for n in range(100)]
    w = world(Agent("a", auto=[note], max_steps=101), *lines, "Done.")
    assert [c["result"] for c in w.start()["calls"]] == [f"STEP {n}" for n in range(100)]
    assert len(w.backend.store.get(f"runs/{w.run_id}.json").body) < 30_000


def test_a_large_result_is_stored_apart_and_read_whole(world):
    def dump() -> str:
        return "é" * 100_000

    w = world(Agent("a", auto=[dump]), call("dump"), "Done.")
    assert w.start()["calls"][0]["result"] == w.requests[-1].results[0] == "é" * 100_000
    assert len(w.backend.store.get(f"runs/{w.run_id}.json").body) < 5_000
