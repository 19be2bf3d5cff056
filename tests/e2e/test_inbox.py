"""The inbox in Chromium: as a stack serves it, and as `sayso dev` does."""

import shutil
from threading import Event, Thread

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from sayso import Agent
from sayso.dev.server import DevServer
from sayso.dev.stack import LocalStack
from sayso.models.client import OpenAIModels
from sayso.models.scripted import scripted_transport
from sayso.testing.model import ScriptedModel
from tests.support.inbox import STAFF, obey, office, path_of, serving
from tests.support.visitor import sign_in_links

pytestmark = pytest.mark.e2e
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(params=[360, 1280], ids=["phone", "desktop"])
def new_page(request, browser):
    """Each page has cookies of its own."""
    pages, faults = [], []

    def new_page():
        pages.append(page := browser.new_page(viewport={"width": request.param, "height": 740}))
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        return page

    yield new_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def ran():
    return []


@pytest.fixture
def w(world, ran):
    return world(office(ran), obey, environ=STAFF)


@pytest.fixture
def url(w):
    with serving(w) as url:
        yield url


@pytest.fixture
def sign_in(w, url, new_page):
    def sign_in(name, path="/inbox"):
        page = new_page()
        page.goto(url + path)
        page.get_by_label("Email address").fill(f"{name}@example.com")
        press(page, "Mail me a link")
        (link,) = sign_in_links(w)
        page.goto(url + link)
        press(page, "Sign in")
        return page

    return sign_in


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def calls(page):
    return page.get_by_role("list", name="Calls").get_by_role("link")


def test_signing_in_leads_to_the_page_that_was_wanted_and_signing_out_ends_it(w, url, sign_in):
    path = path_of(w.start("refund A-1")["calls"][0])
    ann = sign_in("ann", path)
    expect(ann.get_by_role("heading", level=1)).to_have_text("Run refund")
    press(ann, "Sign out")
    ann.goto(url + path)
    expect(ann.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_two_approvers_and_an_operator_each_have_their_own_rights(w, url, sign_in, ran):
    refund, wire = (w.start(message)["calls"][0] for message in ("refund A-1", "wire B-2"))
    ann, bob, ops = map(sign_in, ["ann", "bob", "ops"])
    expect(calls(ann)).to_have_text(["Run refund"])
    expect(calls(bob)).to_have_text(["Run wire"])
    assert ann.goto(url + path_of(wire)).status == bob.goto(url + path_of(refund)).status == 404
    assert bob.goto(f"{url}/inbox/runs").status == 403

    expect(calls(ops)).to_have_count(0)
    press(ops, "Everyone’s", "link")
    expect(calls(ops)).to_have_count(2)
    expect(ops.get_by_role("checkbox")).to_have_count(0)
    press(ops, "Run refund", "link")
    expect(ops.get_by_text("Only its approvers can decide it")).to_be_visible()
    expect(ops.get_by_role("button", name="Approve")).to_have_count(0)
    press(ops, "Back to the run", "link")

    ann.goto(url + path_of(refund))
    press(ann, "Approve")
    expect(ops.get_by_text("ann@example.com approved in the inbox")).to_be_visible()
    assert ran == ["refund A-1"]
    press(ops, "Overview", "link")
    expect(ops.get_by_role("table", name="What people said")).to_contain_text("refund of office")


def test_several_calls_are_decided_at_once_by_keyboard(w, sign_in, ran):
    asked = [w.start(f"refund A-{n}", id=f"run-{n}")["calls"][0] for n in range(4)]
    ann = sign_in("ann")
    for box in ann.get_by_role("checkbox", name="Run refund").all()[:3]:
        box.press("Space")
    ann.get_by_role("button", name="Review ticked").press("Enter")
    expect(ann.get_by_role("region", name="Run refund")).to_contain_text(["A-0", "A-1", "A-2"])

    ann.get_by_label("Include call 3").press("Space")
    ann.get_by_label("Include call 3").press("Enter")
    w.decide(asked[1], "reject")
    assert ran == []
    ann.get_by_label("Comment").press("Tab")
    ann.keyboard.press("Enter")
    expect(ann.get_by_role("heading", level=1)).to_have_text("1 of 2 decisions recorded")
    expect(ann.get_by_role("listitem")).to_contain_text(["It came too late", "You approved"])
    assert ran == ["refund A-0"]
    press(ann, "Back to the inbox", "link")
    expect(calls(ann)).to_have_count(2)


@pytest.fixture
def may_finish():
    yield (event := Event())
    event.set()


@pytest.fixture
def dev(tmp_path, may_finish):
    """A dev server whose model stops after its first words, until it may finish."""
    script = scripted_transport(ScriptedModel([lambda _: "Once upon a time " * 20 + "The end."]))

    def haltingly(chunks):
        for n, chunk in enumerate(chunks):
            assert n < 10 or may_finish.wait(60)
            yield chunk

    def model(request):
        reply = script.handle_request(request)
        return httpx2.Response(200, headers=reply.headers, content=haltingly(reply.iter_bytes()))

    def make_stack(url):
        agents = {"teller": Agent("teller", instructions="Tell a story.", stream=True)}
        environ = {"SAYSO_STATE": str(tmp_path), "SAYSO_PUBLIC_URL": url}
        stack = LocalStack(environ, lambda: agents, lambda: models)
        models = OpenAIModels(stack.settings, stack.backend.secret, httpx2.MockTransport(model))
        return stack

    with DevServer(0, make_stack) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
        server.stack.workers.stop()


def test_a_run_s_page_follows_a_streamed_reply_and_keeps_what_is_typed(dev, new_page, may_finish):
    page = new_page()
    page.goto(dev.url)
    page.get_by_label("Message").fill("A story, please.")
    page.get_by_role("button", name="Start").dblclick()
    expect(page.get_by_role("listitem").filter(has_text="Still writing")).to_contain_text("Once")
    box = page.get_by_label("Send another message")
    box.fill("Half a thou")
    may_finish.set()
    expect(page.get_by_text("The end.")).to_be_visible()
    expect(page.get_by_text("Still writing")).to_have_count(0)
    expect(page.get_by_role("status")).to_have_text("Done")
    expect(box).to_have_value("Half a thou")
    expect(box).to_be_focused()
    assert len(list(dev.stack.runs())) == 1
