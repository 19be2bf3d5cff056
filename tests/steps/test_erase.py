import json
from datetime import timedelta

import pytest
from click.testing import CliRunner

from sayso import REQUESTER, Agent, Gate, Pending, Standing
from sayso.cli import main
from sayso.script import call
from sayso.storage.blobs import keys_under
from tests.support.desk import ANN, refusal
from tests.support.mishaps import Killed, intercept_puts

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
KIM = "kim@example.com"
PRIVATE = "Elm Street"
ran = []


def ship(to: str) -> str:
    ran.append(to)
    return f"Shipped to {to}. " * 400


def confirm(to: str) -> str:
    return "ok"


def job(to: str) -> Pending:
    return Pending(timeout=DAY)


def crash(to: str) -> str:
    raise OSError


def obey(request):
    """The user's message begins with a tool's name."""
    tool, _, rest = request.messages[-1]["content"].partition(" ")
    if request.results:
        return f"Done for {PRIVATE}."
    return call("helper", message=f"ship {rest}") if tool == "helper" else call(tool, to=rest)


@pytest.fixture
def w(world):
    ran.clear()
    gates = [Gate(ship, preview=lambda to: f"To {to}"), Gate(confirm, approvers=REQUESTER)]
    helper = Agent("helper", gated=[ship])
    return world(Agent("a", auto=[helper], gated=[*gates, job, crash]), obey)


def start(w, id, tool="ship", requester=KIM):
    w.skip(timedelta(seconds=1))
    return w.start(f"{tool} {PRIVATE}", id=id, requester=requester, context={"home": PRIVATE})


def traces(w):
    store = w.backend.store
    bodies = {key: store.get(key).body.decode() for key in keys_under(store, "")}
    return [key for key, body in bodies.items() if PRIVATE in body or KIM in body]


def decisions(w, query=""):
    entries = w.pages(f"/audit?{query}", "entries")
    shown = ("at", "run_id", "call_id", "tool", "decision", "by", "channel")
    return [[each[name] for name in shown] for each in entries if each["event"] == "decided"]


def test_nothing_of_the_person_is_left_and_every_decision_is(w):
    start(w, "long")
    for n in range(5):
        w.decide(w.call, by=ANN, reason=f"I know {PRIVATE}.")
        w.skip(DAY)
        w.post("messages", {"message": f"ship {PRIVATE} {n}", "id": f"m{n}"}, by=KIM)
    w.decide(w.call, "edit", by=ANN, arguments={"to": f"{PRIVATE} 9"})
    period = "since=2030-01-02T00:00:00Z&until=2030-01-04T00:00:00Z"
    before = decisions(w), decisions(w, period)
    assert (len(before[0]), len(before[1])) == (6, 2)
    assert w.client("dpo").erase(KIM).erased == ["long"]
    assert traces(w) == []
    for _ in range(2):
        assert (decisions(w), decisions(w, period)) == before
        w.skip(DAY)
        w.deploy(*w.agents.values())
    last = w.pages("/runs/long/audit", "entries")[-1]
    assert (last["event"], last["by"]) == ("run_erased", "dpo")
    assert (w.run["requester"], w.run["calls"], w.messages) == ("(erased)", [], [])
    assert w.http("GET", "/runs/long/events").status == 200
    assert w.pages(f"/runs?requester={KIM}", "runs") == []
    w.http("DELETE", "/runs/long")
    assert [key for key in keys_under(w.backend.store, "") if "long" in key] == []


def test_only_that_requester_s_runs_go_however_many(w):
    ids = [start(w, f"r{n}")["id"] for n in range(30)]
    other = start(w, "other", requester="lee")
    assert w.client("dpo").erase(KIM).erased == ids[::-1]
    assert w.client("dpo").erase(KIM).erased == []
    assert w.pages("/calls", "calls") == other["calls"]


def test_the_person_s_own_decision_stays_without_their_name(w):
    start(w, "r", "confirm")
    assert w.decide(w.call, by="app", on_behalf_of=KIM).status == 200
    w.client("dpo").erase(KIM)
    assert (traces(w), decisions(w)[0][4:]) == ([], ["approve", "the requester", "app"])


def test_an_erased_run_never_starts_anything(w):
    waiting = start(w, "r")["calls"][0]
    w.decide(waiting, settle=False)
    w.client("dpo").erase(KIM)
    asked = len(w.requests)
    w.undelivered += w.published
    body = {"agent": "a", "message": f"ship {PRIVATE}", "id": "r", "requester": KIM}
    again = w.http("POST", "/runs", body | {"context": {"home": PRIVATE}})
    answers = [w.decide(waiting), w.post("messages", {"message": "ship x"}), again]
    assert list(map(refusal, answers)) == [
        (404, "no_such_call"),
        (409, "erased"),
        (409, "id_in_use"),
    ]
    w.skip(DAY)
    assert (ran, len(w.requests), w.run["status"], traces(w)) == ([], asked, "cancelled", [])
    assert w.backend.bus.next_due() is None


def test_sub_agents_go_with_their_parent(w):
    start(w, "r", "helper")
    (waiting,) = w.pages("/calls", "calls")
    assert w.client("dpo").erase(KIM).erased == [waiting["run_id"], "r"]
    w.skip(HOUR)
    assert (traces(w), w.pages("/calls", "calls"), ran) == ([], [], [])


@pytest.mark.parametrize("is_deleted", [False, True])
def test_their_standing_approvals_end_and_no_longer_name_them(world, is_deleted):
    w = world(Agent("a", gated=[Gate(ship, standing=Standing(DAY, by=lambda to: to))]), obey)
    start(w, "r")
    w.decide(w.call, by=ANN, standing_for=3600)
    w.start("ship elsewhere", id="other", requester="lee")
    w.decide(w.call, by=ANN, standing_for=3600)
    if is_deleted:
        w.http("DELETE", "/runs/r")
    w.client("dpo").erase(KIM)
    assert [key for key in traces(w) if "other" not in key] == []
    assert [each["requester"] for each in w.pages("/standing", "standing")] == ["lee"]
    assert start(w, "again")["status"] == "waiting"


def test_a_run_with_a_running_or_unknown_call_is_skipped_unchanged_and_named(w, tmp_path):
    for tool in ("job", "crash", "ship"):
        start(w, tool, tool)
        w.decide(w.call)
    before = [w.http("GET", f"/runs/{id}") for id in ("job", "crash")]
    done = w.client("dpo").erase(KIM)
    assert done.erased == ["ship"]
    assert [(run.run_id, run.code) for run in done.skipped] == [
        ("crash", "call_unsettled"),
        ("job", "call_unsettled"),
    ]
    assert [w.http("GET", f"/runs/{id}") for id in ("job", "crash")] == before

    def sayso(*words):
        return CliRunner().invoke(main, [*words, "--state", str(tmp_path)])

    result = sayso("erase", "--requester", KIM, "--yes")
    assert (result.exit_code, "Run crash was not erased" in result.stderr) == (1, True)
    assert json.loads(sayso("erase", "--requester", "x", "--yes", "--json").stdout)["erased"] == []
    assert "ship: approve by local" in sayso("show", "ship").stdout


def test_an_erasure_that_dies_is_finished_and_a_straggler_s_object_removed(w):
    def land_and_die(put):
        put()
        raise Killed

    start(w, "r")
    w.decide(w.call)
    runs = w.handlers.engine.runs
    old = runs.load("r").origin
    intercept_puts(w, land_and_die, times=1)
    with pytest.raises(Killed):
        w.http("POST", "/erasures", {"requester": KIM})
    w.skip(timedelta(minutes=10))
    assert traces(w) == []
    runs.objects.write(old, PRIVATE.encode())
    w.skip(HOUR)
    assert [key for key in keys_under(w.backend.store, "") if old.incarnation[:8] in key] == []


def test_a_call_that_starts_during_the_erasure_keeps_its_run(w):
    def overtaken(put):
        w.decide(w.call)
        return put()

    start(w, "r", "job")
    intercept_puts(w, overtaken, times=1)
    assert [run.code for run in w.client("dpo").erase(KIM).skipped] == ["call_unsettled"]
    assert w.call["status"] == "running"
