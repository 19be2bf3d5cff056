"""An operator's inbox on a stack: runs, conversations and the overview."""

from datetime import timedelta

import httpx2
import pytest
from pydantic import SecretStr

from sayso import Agent
from sayso.models.scripted import scripted_transport
from sayso.script import call
from sayso.testing.model import ScriptedModel
from sayso.testing.stack import SteppedStack
from tests.support.inbox import STAFF, SignedIn, path_of


@pytest.fixture
def ops(w):
    return SignedIn(w, "ops")


@pytest.mark.parametrize("path", ["runs", "runs/one", "runs/one/messages/1", "overview"])
def test_only_operators_see_runs(w, ops, path):
    w.start("refund A-1", id="one")
    assert [v.get(f"/inbox/{path}").status for v in (ops, SignedIn(w, "ann"))] == [200, 403]


def test_nothing_of_the_dev_server_s_is_on_a_stack(w, ops):
    w.start("refund A-1", id="one")
    ops.cookies["sayso_acting_as"] = "email:ann@example.com"
    for path in ("runs", "runs/one", "as"):
        assert ops.post(f"/inbox/{path}", agent="office", message="Hello.").status == 404
    assert [ops.get(f"/inbox/{path}").status for path in ("mail", "as")] == [404, 404]
    assert ops.decide(w.call).status == 404


def test_runs_are_filtered_by_status_requester_and_day(w):
    w.start("refund A-1", requester="Maya")
    w.skip(timedelta(days=1))
    w.start("Hello.")
    ops = SignedIn(w, "ops")

    def found(query):
        return list(ops.get(f"/inbox/runs?{query}").links.keys() - {"Clear"})

    assert found("status=waiting") == found("requester=Maya") == ["refund A-1"]
    assert found("until=2030-01-01&agent=office") == ["refund A-1"]
    assert found("since=2030-01-02&until=9999-12-31") == ["Hello."]


@pytest.mark.parametrize(
    "query", ["runs?since=soon", "runs?status=new", "runs/one?until=0", "overview?days=9"]
)
def test_a_bad_query_is_refused_by_name(w, ops, query):
    w.start("Hello.", id="one")
    page = ops.get(f"/inbox/{query}")
    assert (page.status, query.split("?")[1].split("=")[0] in page.text) == (400, True)


def test_a_long_conversation_is_whole_with_each_decision_at_its_call(w, ops):
    history = [{"role": "user", "content": "Imported."}, {"role": "assistant", "content": "Yes."}]
    w.start("Hello.", id="one", messages=history)
    for n in range(20):
        w.post("messages", {"message": f"refund A-{n}"})
        w.decide(w.call, reason=f"Fine {n}.")
    pages = [ops.get("/inbox/runs/one")]
    while earlier := pages[0].links.get("Earlier messages"):
        pages.insert(0, ops.get(f"/inbox/runs/one{earlier}"))
    text = " ".join(page.text for page in pages)
    assert (len(pages), "Imported." in pages[0].text) == (3, True)
    for n in range(20):
        decided = f"whatA-{n} local approved through the API 1 Jan 2030, 00:00 UTC Fine {n}."
        assert text.count(decided) == text.count(f"Did refund A-{n}.") == 1


def test_a_very_long_message_has_a_page_of_its_own(w, ops):
    w.start(message := "<b>" + "word " * 9000 + "END", id="one")
    whole = ops.get(ops.get("/inbox/runs/one").links["Read the whole message"])
    assert whole.headers["Content-Type"].startswith("text/plain")
    assert message in whole.html
    assert ops.get("/inbox/runs/one/messages/99").status == 404


def test_no_page_shows_a_secret(world):
    def log_in(password: SecretStr) -> str:
        return f"Used {password.get_secret_value()}."

    agent = Agent("clerk", instructions="Help.", gated=[log_in])
    w = world(agent, call("log_in", password="hunter2-x"), "It was hunter2-x.", environ=STAFF)
    w.start("Use hunter2-x.", id="one")
    ops, html = SignedIn(w, "ops"), SignedIn(w, "ann").get("/inbox").html
    w.decide(w.call)
    for path in ("runs", "runs/one", *(f"runs/one/messages/{n}" for n in (1, 2, 3, 4))):
        html += ops.get(f"/inbox/{path}").html
    assert ("It was" in html, "hunter2" in html) == (True, False)


def test_a_run_and_its_sub_agent_link_to_each_other(world):
    lead = Agent("lead", instructions="Lead.", auto=[Agent("aide", instructions="Help.")])
    w = world(lead, call("aide", message="Look."), "Found.", "Done.", environ=STAFF)
    w.start(id="one")
    ops = SignedIn(w, "ops")
    child = ops.get(ops.get("/inbox/runs/one").links["Open the sub-agent’s run"])
    assert "Found." in child.text
    assert child.links["The run that started this sub-agent"] == "/inbox/runs/one"


def test_only_an_operator_cancels(w, ops):
    w.start("refund A-1", id="one")
    assert SignedIn(w, "ann").post("/inbox/runs/one/cancel").status == 403
    assert w.run["status"] == "waiting"
    assert "Cancelled" in ops.post("/inbox/runs/one/cancel").text


def test_a_failing_model_shows_its_cause_and_next_try_and_can_be_resumed(tmp_path):
    script, is_down = scripted_transport(ScriptedModel(["Hello."])), [True]

    def model(request):
        busy = httpx2.Response(503, json={"error": {"message": "Overloaded"}})
        return busy if is_down else script.handle_request(request)

    agent = Agent("chat", instructions="Help.")
    stack = SteppedStack([agent], tmp_path, httpx2.MockTransport(model), STAFF)
    app, ops = stack.client("app"), SignedIn(stack, "ops")
    app.start("chat", "Hi.", id="one")
    stack.settle()
    retrying = app.get("one").retrying
    assert (retrying.failed_tries, "Overloaded" in retrying.error.message) == (1, True)
    assert "Overloaded" in ops.get("/inbox/runs").text
    assert f"The next is at {retrying.next_try_at:%H:%M:%S}" in ops.get("/inbox/runs/one").text

    stack.skip(timedelta(hours=2))
    assert (app.get("one").status, app.get("one").retrying) == ("failed", None)
    is_down.clear()
    assert SignedIn(stack, "ann").post("/inbox/runs/one/resume").status == 403
    assert "Hello." in ops.post("/inbox/runs/one/resume").text


def test_a_model_that_hangs_shows_how_long_it_has_had_and_when_sayso_gives_up(tmp_path):
    script, seen = scripted_transport(ScriptedModel(["Hello."])), []

    def model(request):
        stack.backend.clock.sleep(timedelta(seconds=50))
        seen.extend([app.get("one").model_request, ops.get("/inbox/runs/one").text])
        return script.handle_request(request)

    stack = SteppedStack([Agent("chat")], tmp_path, httpx2.MockTransport(model), STAFF)
    app, ops = stack.client("app"), SignedIn(stack, "ops")
    started = app.start("chat", "Hi.", id="one").started_at
    stack.settle()
    request, page = seen
    assert (request.sent_at, request.gives_up_at) == (started, started + timedelta(seconds=120))
    assert f"asked over 45 seconds ago. It has until {request.gives_up_at:%H:%M:%S}" in page
    assert app.get("one").model_request is None


def test_the_overview_counts_what_waits_and_what_people_said(w, ops):
    for asked in w.start(", ".join(f"refund A-{n}" for n in range(20)))["calls"]:
        w.decide(asked)
    for decision, more in [
        ("reject", {}),
        ("edit", {"arguments": {"what": "db"}}),
        ("approve", {}),
    ]:
        asked = w.start("restart web")["calls"][0]
        w.skip(timedelta(minutes=5))
        w.decide(asked, decision, **more)
    w.start("restart late")
    w.skip(timedelta(hours=2))
    w.start("restart soon, refund later")
    text = ops.get("/inbox/overview").text
    assert "Within 1 hour 1 1 to 8 hours 0 8 to 24 hours 0 1 to 3 days 1 Later, or never 0" in text
    assert "Up to 1 minute 20 1 to 10 minutes 3 " in text
    assert "refund of office, perhaps a rubber stamp 20 100% 0% 0% 0% 0% 0 s" in text
    assert "restart of office 4 25% 25% 25% 0% 25% 5 min" in text


def test_no_page_reads_more_as_old_runs_pile_up(w, monkeypatch):
    store, reads = w.backend.store, []
    for name in ("get", "list"):
        real = getattr(store, name)
        monkeypatch.setattr(store, name, lambda *args, real=real: reads.append(1) or real(*args))

    def costs_after(runs):
        for _ in range(runs):
            w.start("Hello.")
        w.skip(timedelta(hours=1))
        ops, costs = SignedIn(w, "ops"), []
        for path in ("?whose=all", "/decided", "/standing", "/runs", "/runs/one", "/overview"):
            reads.clear()
            assert ops.get(f"/inbox{path}").status == 200
            costs.append(len(reads))
        return costs

    w.start("refund A-1", id="one")
    assert costs_after(55) == costs_after(55)


def test_an_erased_run_says_so_and_shows_nothing_of_its_content(w, ops):
    ann = SignedIn(w, "ann")
    ann.decide(asked := w.start("refund A-77", id="one", requester="Maya")["calls"][0])
    assert w.http("POST", "/erasures", {"requester": "Maya"}).status == 200
    pages = [ops.get(f"/inbox/{path}") for path in ("runs/one", "runs", "overview")]
    assert "This run was erased" in pages[0].text
    for page in (*pages, ann.get("/inbox/decided"), ann.get(path_of(asked))):
        assert page.status in (200, 404)
        assert "A-77" not in page.text and "Maya" not in page.text
