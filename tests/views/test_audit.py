import json
from datetime import timedelta

import pytest
from pydantic import SecretStr

from sayso import Agent, Gate
from sayso.core.notices import SWEEP, Notice
from sayso.script import call
from sayso.storage import keys
from sayso.storage.blobs import keys_under
from tests.support.desk import ANN, BOB, FINANCE, decide_through, refund_of, refund_tool, refusal


def trail(world):
    return world.pages(f"/runs/{world.run_id}/audit", "entries")


def having(entries, event):
    return [entry for entry in entries if entry["event"] == event]


def overwrite(world, key, body):
    store = world.backend.store
    store.put(key, body, store.get(key).version)


def long_run(world, exchanges):
    def look(n: int) -> str:
        return f"saw {n}"

    def model(request):
        return "Done." if request.results else call("look", n=int(request.user_text))

    w = world(Agent("a", auto=[look], window=4), model)
    w.start("0")
    for n in range(1, exchanges):
        w.post("messages", {"message": str(n)})
    return w


def test_the_trail_says_what_was_shown_who_decided_and_what_ran(world):
    refund, _ = refund_tool()
    gate = Gate(refund, approvers=FINANCE, quorum=2, preview=lambda cents: f"返金 {cents}")
    w = world(Agent("a", gated=[gate]), refund_of(900), "Done.")
    w.start(requester="eve")
    first = w.call["digest"]
    w.decide(w.call, "edit", ANN, arguments={"cents": 700}, reason="Less shipping.")
    second = w.call["digest"]
    w.skip(timedelta(hours=1))
    decide_through(w, "slack", "UBOB")

    entries = [entry for entry in trail(w) if "delivered" not in entry["event"]]
    told = [
        (entry["event"], entry["by"], entry["digest"], (entry["arguments"] or {}).get("cents"))
        for entry in entries
    ]
    assert told == [
        ("run_started", "eve", None, None),
        ("message", "app", None, None),
        ("proposed", "scripted", None, 900),
        ("asked", None, first, 900),
        ("decided", "ann", first, 700),
        ("asked", None, second, 700),
        ("decided", "bob", second, 700),
        ("approved", "ann, bob", second, None),
        ("started", None, second, 700),
        ("succeeded", None, None, None),
        ("run_done", None, None, None),
    ]
    assert [entry["preview"] for entry in having(entries, "asked")] == ["返金 900", "返金 700"]
    assert having(entries, "asked")[0]["detail"] == "Needs 2 of ann, bob, cat."
    edit, vote = having(entries, "decided")
    assert (edit["channel"], edit["address"], edit["detail"]) == ("api", ANN, "Less shipping.")
    assert (vote["channel"], vote["address"], vote["at"][11:16]) == ("slack", "UBOB", "01:00")
    assert having(entries, "succeeded")[0]["result"] == "Refunded 700."


def test_the_trail_says_to_whom_a_request_was_delivered(world):
    class Post:
        name = "email"

        def recipients(self, call):
            return [person.subject("email") for person in call.approvals.people]

        def send(self, run, call, recipient):
            if recipient.startswith("cat"):
                raise OSError

    w = world(Agent("a", gated=[Gate(refund_tool()[0], approvers=FINANCE)]), refund_of(1))
    w.handlers.engine.channels = lambda: [Post()]
    w.start()
    sent = [(e["event"], e["address"], e["digest"]) for e in trail(w) if e["channel"] == "email"]
    assert sent == [
        ("delivered", "ann@example.com", w.call["digest"]),
        ("delivered", "bob@example.com", w.call["digest"]),
        ("undelivered", "cat@example.com", w.call["digest"]),
    ]


def test_no_entry_holds_a_secret_or_the_start_of_one(world):
    secret = "hunter2-" * 4

    def log_in(password: SecretStr) -> str:
        return f"{password.get_secret_value()}." * 2000

    w = world(Agent("a", gated=[log_in]), call("log_in", password=secret), "Done.")
    w.start()
    w.decide(w.call, by=BOB, reason=f"Is it {secret}?")
    assert having(trail(w), "succeeded")[0]["result"].endswith("bytes are kept]")
    assert "hunt" not in json.dumps(trail(w))


def test_a_long_run_is_paged_with_nothing_lost_or_repeated(world):
    w = long_run(world, 100)
    assert w.http("GET", f"/runs/{w.run_id}/audit").json["next"]
    assert [e["result"] for e in having(trail(w), "succeeded")] == [f"saw {n}" for n in range(100)]
    assert w.pages("/audit", "entries") == trail(w)


def test_a_page_is_bounded_in_bytes_even_within_one_commit(world):
    def note(text: str) -> str:
        return "ok"

    w = world(Agent("a", gated=[note]), [call("note", text=str(n) * 200_000) for n in range(10)])
    w.start()
    assert len(json.dumps(w.http("GET", f"/runs/{w.run_id}/audit").json)) < 1_500_000
    assert [e["arguments"]["text"][0] for e in having(trail(w), "asked")] == list("0123456789")


def test_a_tool_name_of_megabytes_does_not_swell_the_trail(world):
    w = world(Agent("a"), call("x" * 3_000_000), "Sorry.")
    w.start()
    assert len(having(trail(w), "proposed")[0]["tool"]) == 64
    assert len(json.dumps(trail(w))) < 10_000


def test_a_period_holds_its_start_and_not_its_end(world):
    w = world(Agent("a"), lambda _: "Hello.")
    for day in ("first", "second", "third"):
        w.start(id=day)
        w.skip(timedelta(days=1))
    w.run_id = "first"
    w.post("messages", {"message": "Again."})

    def runs(query):
        return [e["run_id"] for e in having(w.pages(f"/audit?{query}", "entries"), "message")]

    assert runs("since=2030-01-02T00:00:00Z&until=2030-01-03T00:00:00Z") == ["second"]
    assert runs("since=2030-01-03T09:00:00%2B09:00") == ["first", "third"]
    assert runs("until=2030-01-02T00:00:00Z") == ["first"]


def test_many_runs_are_paged_and_damaged_ones_are_entries(world):
    w = world(Agent("a"), lambda _: "Hello.")
    w.start(id="zz")
    names = [f"damaged-{n:03}" for n in range(450)]
    for name in names:
        w.backend.store.put(keys.head(name), b"{", None)
    w.backend.store.delete(keys.SWEEP)
    w.deliver(Notice(type=SWEEP))
    assert len(w.http("GET", "/audit").json["entries"]) < len(names)
    entries = w.pages("/audit?since=2030-01-01T00:00:00Z", "entries")
    assert [entry["run_id"] for entry in having(entries, "unreadable")] == names
    assert having(entries, "run_done")[0]["run_id"] == "zz"
    assert having(w.pages(f"/runs/{names[0]}/audit", "entries"), "unreadable")


def test_damaged_history_is_an_entry_and_the_rest_still_shows(world):
    w = long_run(world, 12)
    for key in keys_under(w.backend.store, f"data/{w.run_id}/"):
        overwrite(w, key, b"damaged")
    del w.handlers.engine.runs  # As in a new container, with nothing cached.
    entries = trail(w)
    assert (entries[0]["event"], entries[-1]["event"]) == ("unreadable", "run_done")


@pytest.mark.parametrize(
    "query",
    [
        "since=2030-01-01",
        "since=20300101",
        "until=2030-01-01T09:00:00+09:00",
        "until=2030-01-01T00:00:00Z&since=2030-01-02T00:00:00Z",
        "cursor=nonsense",
        "from=2030-01-01T00:00:00Z",
    ],
)
def test_a_bad_query_is_refused_by_name(world, query):
    answer = world(Agent("a")).http("GET", f"/audit?{query}")
    assert refusal(answer) == (400, "invalid_request")
    assert answer.json["error"]["message"].startswith(query.partition("=")[0])


def test_a_run_that_does_not_exist_has_no_trail(world):
    assert refusal(world(Agent("a")).http("GET", "/runs/none/audit")) == (404, "no_such_run")
