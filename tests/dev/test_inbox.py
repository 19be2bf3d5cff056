"""What the inbox can do only on the developer's machine."""

import re
from pathlib import Path
from urllib.parse import urlencode

import pytest

from sayso import Agent, External
from sayso.agent.catalog import load_agents
from sayso.dev.gateway import Answer, http_event, is_for
from sayso.dev.inbox import local_inbox
from sayso.dev.stack import LocalStack
from sayso.errors import SetupError
from tests.support.approvers import ANN
from tests.support.inbox import Seen, office


def pay(cents: int) -> str:
    """Pay."""


AGENTS = {
    **load_agents(Path(__file__).parents[2] / "layers/agents/agents.py"),
    "office": office([]),
    "outsider": Agent("outsider", instructions="Help.", gated=[External(pay)]),
}


@pytest.fixture
def stack(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_STATE", str(tmp_path))
    environ = {"SAYSO_STATE": str(tmp_path), "SAYSO_PUBLIC_URL": "http://127.0.0.1", **ANN}
    stack = LocalStack(environ, agents=lambda: AGENTS)
    yield stack
    stack.workers.stop()


@pytest.fixture
def visit(stack):
    """Make a request as the dev server would, and follow it."""
    inbox, headers = local_inbox(stack), {}

    def visit(target, **form):
        method, body = "POST" if form else "GET", urlencode(form).encode()
        answer = Answer.of(inbox.resolve(http_event(method, target, headers, body, None)))
        assert stack.workers.wait_until_idle(60)
        for cookie in answer.headers.get("Set-Cookie", ()):
            headers["Cookie"] = cookie.partition(";")[0]
        is_led_on = answer.status == 303
        return visit(answer.headers["Location"].partition("#")[0]) if is_led_on else Seen(answer)

    return visit


def approve(visit, path):
    return visit(path, digest=visit(path).fields["digest"], decision="approve")


def test_a_run_is_started_approved_and_continued(visit):
    run = visit("/inbox/runs", agent="support", message="Refund $120 of order A-1001")
    assert "A script is answering" in run.text
    subject = "Approval needed: Refund $120.00 of $480.00; no earlier refunds"
    assert "Review and decide" in visit(visit("/inbox/mail").links[subject]).html
    run_page = approve(visit, run.links["Review"]).links["Back to the run"]
    assert "It will reach your card" in visit(run_page).text
    assert "Which order is it?" in visit(run_page, message="<b>Another</b>").text
    assert "&lt;b&gt;Another" in visit(run_page).html


def test_a_double_click_starts_one_run_and_sends_one_message(visit, stack):
    form = {"nonce": visit("/").fields["nonce"], "agent": "office", "message": "Hello."}
    _, page = visit("/inbox/runs", **form), visit("/inbox/runs", **form)
    (run,) = stack.runs()
    for message in ("Again.", "Again.", "Other."):
        sent = visit(f"/inbox/runs/{run.origin.id}", nonce=page.fields["nonce"], message=message)
    assert (sent.text.count("Done: Again."), sent.text.count("Done: Other.")) == (1, 1)


def test_each_named_approver_can_be_played(visit):
    path = visit("/inbox/runs", agent="support", message="Refund order A-1003").links["Review"]
    assert "Act as cfo" in visit(path).text
    visit("/inbox/as", identity="email:cfo@example.com", back=path)
    assert "1 of 2" in approve(visit, path).text
    assert "Waiting for you 1" in visit("/inbox/as", email="treasurer@example.com").text
    assert "Approved and done" in approve(visit, path).text
    assert "Waiting on anyone" in visit("/inbox/as", identity="", back="//example.com").text


def test_the_buttons_play_approvers_who_have_several_identities(visit):
    path = visit("/inbox/runs", agent="office", message="wire it").links["Review"]
    for identity in re.findall(r'name="identity" value="([^"]+)"', visit(path).html):
        visit("/inbox/as", identity=identity)
        outcome = approve(visit, path)
    assert "Approved and done" in outcome.text


def test_the_developer_approves_what_the_local_principal_proposed(visit, stack):
    body = b'{"agent": "outsider", "tool": "pay", "arguments": {"cents": 5}, "id": "one"}'
    assert stack.request("POST", "/calls", {}, body).status == 202
    path = visit("/inbox/runs/one").links["Review"]
    assert "Approved, waits to be claimed" in approve(visit, path).text


def test_nobody_here_can_be_the_requester(visit, stack):
    path = visit("/inbox/runs", agent="office", message="close it").links["Review"]
    page = visit("/inbox/as", identity="app:local", back=path)
    assert "Only the requester can confirm" in page.text
    assert "digest" not in page.fields


def test_a_broken_agents_file_shows_on_every_page(visit, stack):
    stack.agents_error = lambda: SetupError("bad_agents", "agents.py, line 3: <oops>")
    assert all("line 3: <oops>" in visit(path).text for path in ("/", "/inbox/runs", "/inbox/x"))


def test_a_refused_start_says_why_and_keeps_the_message(visit):
    page = visit("/inbox/runs", agent="nobody", message="Keep me")
    assert page.status == 400
    assert "there is no agent" in page.text
    assert "Keep me" in page.text


@pytest.mark.parametrize(
    "path", ["/inbox/mail/..%2Fsayso", "/inbox/mail/x", "/inbox/runs/none", "/inbox/runs/a%2Fb"]
)
def test_what_is_not_there_is_not_found(visit, path):
    assert visit(path).status == 404


def test_the_api_is_left_alone(stack):
    assert not any(
        is_for(local_inbox(stack).routes, "GET", path) for path in ("/calls", "/inboxes")
    )
