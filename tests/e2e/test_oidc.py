"""Signing in with Chromium: through the real `oidc-provider`, and by mail."""

import shutil
import subprocess
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug import Request, Response
from werkzeug.serving import make_server

from sayso.dev.stack import LocalStack
from sayso.runtime.doctor import examine
from tests.e2e.ministack import eventually
from tests.e2e.sam import ROOT
from tests.support.approvers import ANN
from tests.support.visitor import Visitor, sign_in_links

pytestmark = pytest.mark.e2e


class Site:
    """A stack's routes behind a plain server, since `sayso dev` asks nobody to sign in."""

    def __init__(self):
        self.server = make_server("127.0.0.1", 0, Request.application(self._answer), threaded=True)
        self.url = f"http://127.0.0.1:{self.server.port}"
        self.stacks = []

    def deploy(self, state, **more):
        environ = ANN | {"SAYSO_STATE": str(state), "SAYSO_PUBLIC_URL": self.url} | more
        self.stacks.append(LocalStack(environ, agents=dict))
        self.handlers = self.stacks[-1].handlers

    def viewer(self, page):
        visitor = Visitor(self)
        visitor.cookies = {each["name"]: each["value"] for each in page.context.cookies(self.url)}
        return visitor.viewer

    def _answer(self, request):
        asked = (request.method, request.environ["RAW_URI"], dict(request.headers))
        answer = self.stacks[-1].request(*asked, request.get_data())
        return Response(answer.body, answer.status, answer.headers)


@pytest.fixture(scope="module")
def site():
    site = Site()
    Thread(target=site.server.serve_forever, daemon=True).start()
    yield site
    site.server.shutdown()
    for stack in site.stacks:
        stack.workers.stop()


@pytest.fixture(scope="module")
def client(site):
    """The settings for a client of a running issuer."""
    folder = ROOT / ".venv-npm"
    assert folder.exists(), "Run these tests with `make e2e`, which installs their tools."
    command = ["node", "--input-type=module", "-", site.url]
    with (
        Path(__file__).with_name("issuer.mjs").open() as script,
        subprocess.Popen(command, cwd=folder, stdin=script, stdout=subprocess.PIPE) as node,
    ):
        try:
            url = next(line for line in node.stdout if line.startswith(b"http://"))
            yield {
                "SAYSO_OIDC_ISSUER": url.decode().strip(),
                "SAYSO_OIDC_CLIENT_ID": "inbox",
                "OIDC_CLIENT_SECRET": "dummy secret:+",
            }
        finally:
            node.kill()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


def go_to_issuer(page, site):
    page.goto(f"{site.url}/inbox/signin?next=/inbox%3Fq%3Drefund")
    page.get_by_role("link", name="Continue to localhost").click()


def sign_in_as(page, site, login):
    go_to_issuer(page, site)
    page.locator("[name=login]").fill(login)
    page.locator("[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()
    page.wait_for_url(f"{site.url}/**")


@pytest.mark.parametrize(
    "more", [{}, {"SAYSO_OIDC_CLIENT_ID": "public", "OIDC_CLIENT_SECRET": ""}], ids=str
)
def test_an_approver_signs_in_and_returns_to_their_page(site, client, page, tmp_path, more):
    site.deploy(tmp_path, **client | more)
    sign_in_as(page, site, "ann")
    assert page.url == f"{site.url}/inbox?q=refund"
    assert site.viewer(page).name == "ann@example.com"
    assert site.viewer(page).voters[0].is_listed


@pytest.mark.parametrize(
    ("login", "more", "problem"),
    [
        ("unverified-ann", {}, "has not verified ann@example.com"),
        ("eve", {}, "eve@example.com is not an approver"),
        ("ann", {"OIDC_CLIENT_SECRET": "outdated"}, "invalid_client"),
    ],
)
def test_a_refusal_says_why(site, client, page, tmp_path, login, more, problem):
    site.deploy(tmp_path, **client | more)
    sign_in_as(page, site, login)
    expect(page.get_by_role("alert")).to_contain_text(problem)
    assert site.viewer(page) is None


def test_someone_can_turn_back_at_the_issuer(site, client, page, tmp_path):
    site.deploy(tmp_path, **client)
    go_to_issuer(page, site)
    page.get_by_role("link", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("access_denied")


@pytest.mark.parametrize(("more", "verdict"), [({}, "ok"), ({"OIDC_CLIENT_SECRET": "x"}, "fault")])
def test_doctor_tells_a_wrong_secret_from_the_right_one(site, client, tmp_path, more, verdict):
    site.deploy(tmp_path, **client | more)
    findings = examine(site.handlers.deployment, "approve")
    assert next(f.verdict for f in findings if f.topic == "sign-in") == verdict


def test_a_link_that_was_asked_for_on_one_device_works_on_another(site, browser, page, tmp_path):
    site.deploy(tmp_path)
    page.goto(f"{site.url}/inbox/signin")
    page.get_by_label("Email address").fill("ann@example.com")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading")).to_have_text("Check your mail")
    (link,) = eventually(lambda: sign_in_links(site))
    with browser.new_context() as context:
        phone = context.new_page()
        phone.goto(site.url + link)
        phone.get_by_role("button", name="Sign in").click()
        phone.wait_for_url(f"{site.url}/inbox")
        assert (site.viewer(phone).name, site.viewer(page)) == ("ann@example.com", None)
    page.goto(site.url + link)
    expect(page.get_by_role("alert")).to_contain_text("That link has been used")
