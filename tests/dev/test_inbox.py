import re
from pathlib import Path
from urllib.parse import urlencode

import pytest

from sayso.agent.catalog import load_agents
from sayso.dev.inbox import serve
from sayso.dev.stack import LocalStack
from tests.support.approvers import ANN

AGENTS = load_agents(Path(__file__).parents[2] / "layers/agents/agents.py")


@pytest.fixture
def visit(tmp_path, monkeypatch):
    """Make a request as the dev server would, follow it, and return the status and the page."""
    monkeypatch.setenv("SAYSO_STATE", str(tmp_path))
    environ = {"SAYSO_STATE": str(tmp_path), "SAYSO_PUBLIC_URL": "http://127.0.0.1", **ANN}
    stack = LocalStack(environ, agents=lambda: AGENTS)

    def visit(target, **form):
        request = ("POST" if form else "GET", target, {}, urlencode(form).encode())
        answer = serve(stack, *request) or stack.request(*request)
        assert stack.workers.wait_until_idle(60)
        if answer.status == 303:
            return visit(answer.headers["Location"].replace("./", "/review/"))
        return answer.status, answer.body.decode()

    yield visit
    stack.workers.stop()


def links(page):
    return {label: path for path, label in re.findall(r'<a [^>]*href="([^"]+)">([^<]+)</a>', page)}


def test_a_run_is_started_approved_and_continued(visit):
    _, run = visit("/inbox/runs", agent="support", message="Refund $120 of order A-1001")
    _, front = visit("/")
    _, mail = visit(links(front)["Approval needed: Refund $120.00 of $480.00; no earlier refunds"])
    assert "Review and decide" in mail
    _, outcome = visit(links(run)["Review"], decision="approve")
    run_page = links(outcome)["Back to the run"]
    assert "It will reach your card" in visit(run_page)[1]
    assert "Which order is it?" in visit(run_page, message="<b>Another</b>")[1]
    assert "&lt;b&gt;Another" in visit(run_page)[1]


def test_each_named_approver_can_be_played(visit):
    visit("/inbox/runs", agent="support", message="Refund order A-1003")
    visit(links(visit("/")[1])["Review as cfo"], decision="approve")
    _, front = visit("/")
    assert "1 of 2" in front
    _, outcome = visit(links(front)["Review as treasurer"], decision="approve")
    assert "Approved and done" in outcome


def test_a_refused_start_says_why_and_keeps_the_message(visit):
    status, page = visit("/inbox/runs", agent="nobody", message="Keep me")
    assert status == 400
    assert "there is no agent" in page
    assert "Keep me" in page


@pytest.mark.parametrize(
    "path", ["/inbox/mail/..%2Fsayso", "/inbox/runs/none", "/inbox/runs/a%2Fb"]
)
def test_what_is_not_there_is_not_found(visit, path):
    assert visit(path)[0] == 404


def test_the_api_is_left_alone(visit):
    assert visit("/calls") == (200, '{"calls":[],"next":null}')
