from datetime import timedelta

import pytest

from sayso import REQUESTER, Agent, Gate
from sayso.core.identity import Identity, Voter
from sayso.script import call
from sayso.views import search
from sayso.views.search import CallFilter
from tests.support.desk import ANN, BOB, CAT, DAN, FINANCE, STRANGER, approver, refusal

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
ANN_BY_MAIL = Voter(provider="email", subject="Ann@Example.com")


def tool(name):
    def work(note: str = "") -> str:
        return "ok"

    work.__name__ = name
    return work


def obey(request):
    """The user's message is a tool's name, and perhaps its argument."""
    name, _, note = request.messages[-1]["content"].partition(" ")
    return call(name, note=note) if name in GATES and not request.results else "Done."


GATES = {
    "any": {},
    "soon": {"expires": HOUR, "approvers": FINANCE},
    "pair": {"approvers": FINANCE, "quorum": 2},
    "deputy": {"approvers": FINANCE, "escalate_after": HOUR, "escalate_to": [approver("dan")]},
    "own": {"approvers": REQUESTER},
}


@pytest.fixture
def w(world):
    gates = [Gate(tool(name), **options) for name, options in GATES.items()]
    w = world(Agent("a", gated=gates), obey)
    w.agents["b"] = Agent("b", gated=gates)
    return w


def start(w, id, message="Hello.", **body):
    w.skip(timedelta(seconds=1))
    return w.start(message, id=id, **body)


def runs(w, query=""):
    return [run["id"] for run in w.pages(f"/runs?{query}", "runs")]


def waiting(w, by="app", **filters):
    return [found.run_id for found in w.client(by).waiting_calls(**filters)]


def test_runs_come_newest_first_whatever_their_ids_and_filters_combine(w):
    start(w, "z", requester="kim")
    start(w, "a", "any", requester="lee")
    start(w, "m", "any", requester="kim", agent="b")
    start(w, "c", "any", requester="kim")
    w.post("cancel")
    w.skip(DAY)
    w.http("POST", "/runs", {"agent": "b", "message": "Hi.", "id": "w"})
    assert runs(w) == list("wcmaz")
    statuses = ("working", "waiting", "done", "cancelled", "failed")
    assert ["".join(runs(w, f"status={each}")) for each in statuses] == ["w", "ma", "z", "c", ""]
    assert runs(w, "agent=b") == list("wm")
    assert runs(w, "requester=kim") == list("cmz")
    assert runs(w, "requester=kim&agent=a&status=cancelled") == ["c"]
    assert runs(w, "requester=Kim") == []
    assert runs(w, "since=2030-01-01T00:00:02Z&until=2030-01-01T00:00:04Z") == list("ma")


def test_a_run_is_listed_once_under_the_status_that_it_has_now(w):
    start(w, "r", "any")
    for _ in range(3):
        w.post("cancel")
        assert (runs(w, "status=cancelled"), runs(w, "status=waiting")) == (["r"], [])
        w.post("messages", {"message": "any"})
        assert (runs(w, "status=cancelled"), runs(w, "status=waiting")) == ([], ["r"])
    w.skip(HOUR)
    assert runs(w, "status=waiting") == waiting(w) == ["r"]


def test_pages_give_everything_once_even_when_few_runs_match(w):
    start(w, "first")
    ids = [start(w, f"r{n}", "any")["id"] for n in range(170)]
    assert runs(w, "status=waiting") == ids[::-1]
    assert waiting(w) == ids
    page = w.http("GET", "/runs?status=done").json
    assert (page["runs"], bool(page["next"]), runs(w, "status=done")) == ([], True, ["first"])
    staff = CallFilter((Voter(provider="email", subject="x@example.com", is_listed=True),))
    w.decide(w.http("GET", "/calls").json["calls"][0])
    page, count = search.counted_waiting_calls(w.handlers.engine, staff)
    assert (len(page.items), count) == (50, 169)


def test_the_first_message_is_short_and_survives_the_archive(w):
    start(w, "r", "Dear  desk,\n" + "word " * 2000)
    w.post("messages", {"message": "Second."})
    (run,) = w.http("GET", "/runs").json["runs"]
    assert run["first_message"] == ("Dear desk, " + "word " * 30)[:119] + "…"


def test_the_first_message_shows_no_part_of_a_long_secret(world):
    from pydantic import SecretStr

    def log_in(key: SecretStr) -> str:
        return "ok"

    key = "".join(f"k{n}" for n in range(150))
    w = world(Agent("a", auto=[log_in]), call("log_in", key=key), "Done.")
    w.start(f"Use {key} now.")
    assert w.http("GET", "/runs").json["runs"][0]["first_message"] == "Use ********** now."


def test_waiting_calls_come_by_deadline_and_can_be_searched(w):
    start(w, "late", "any Straße 5")
    start(w, "long", "any " + "x" * 3000 + " needle", agent="b")
    start(w, "soon", "soon 注文 A-17")
    assert waiting(w) == ["soon", "late", "long"]
    assert w.http("GET", "/calls?order=deadline").json == w.http("GET", "/calls").json
    assert (waiting(w, tool="any"), waiting(w, agent="b")) == (["late", "long"], ["long"])
    found = [waiting(w, q=text) for text in ("STRASSE", "注", "a-17", "needle", "nothing")]
    assert found == [["late"], ["soon"], ["soon"], ["long"], []]
    w.clock.time += HOUR
    assert waiting(w) == ["late", "long"]


def test_mine_follows_seats_votes_and_escalation(w):
    for name in ("any", "pair", "deputy", "own"):
        start(w, name, name, requester=CAT)
    assert waiting(w, ANN, mine=True) == ["any", "pair", "deputy"]
    assert [waiting(w, who, mine=True) for who in (CAT, DAN, STRANGER)] == [["any"]] * 3
    w.decide(w.http("GET", "/runs/pair").json["calls"][0], by=ANN)
    assert waiting(w, ANN, mine=True) == ["any", "deputy"]
    w.skip(2 * HOUR)
    assert waiting(w, BOB, mine=True) == ["any", "pair", "deputy"]
    assert waiting(w, DAN, mine=True) == ["any", "deputy"]
    page, count = search.counted_waiting_calls(w.handlers.engine, CallFilter((ANN_BY_MAIL,)))
    assert ([found.call.tool for found in page.items], count) == (["deputy"], 1)


def test_a_person_s_decisions_come_newest_first_even_from_the_archive(w):
    for id, by in (("one", ANN), ("two", BOB), ("three", ANN)):
        start(w, id, "soon")
        w.decide(w.call, by=by)
        w.post("messages", {"message": "Thanks. " * 1000})
    w.skip(DAY)
    w.run_id = "one"
    w.post("messages", {"message": "soon"})
    w.decide(w.call, "reject", by=ANN)
    ann = [Identity(provider="api", subject=ANN), ANN_BY_MAIL]
    found = search.decided_calls(w.handlers.engine, ann).items
    assert [(each.run.origin.id, each.vote.decision.choice) for each in found] == [
        ("one", "reject"),
        ("three", "approve"),
        ("one", "approve"),
    ]


def test_the_calls_asked_about_lately_leave_out_older_ones_and_the_requester_s_own(w):
    start(w, "old", "any")
    w.decide(w.call)
    w.skip(3 * DAY)
    w.post("messages", {"message": "soon"})
    start(w, "own", "own")
    w.skip(DAY)
    start(w, "new", "pair")
    page = search.asked_calls(w.handlers.engine, 2 * DAY)
    assert ([found.call.tool for found in page.items], page.is_complete) == (["pair", "soon"], True)
    assert not search.asked_calls(w.handlers.engine, 2 * DAY, most_runs=1).is_complete


@pytest.mark.parametrize(
    "target", ["runs?status=new", "runs?cursor=x", "calls?order=size", "calls?cursor=../x"]
)
def test_a_bad_query_is_refused_by_name(w, target):
    answer = w.http("GET", f"/{target}")
    assert refusal(answer) == (400, "invalid_request")
    assert answer.json["error"]["message"].startswith(target.split("?")[1].split("=")[0])
