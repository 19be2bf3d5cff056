"""examples/customer_chat in Chromium, against `sayso dev`."""

import base64
import runpy
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from sayso.client import Client
from tests.support.chat import HeldModel, serve
from tests.support.model_server import serve_script
from tests.support.shell import Shell

pytestmark = pytest.mark.e2e
expect.set_options(timeout=30_000)

EXAMPLE = Path(__file__).parents[2] / "examples/customer_chat"
PAID = "Paid {} to Harbor Plumbing, and filed invoice.png with the payment."


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def invoice(browser, tmp_path_factory):
    path = tmp_path_factory.mktemp("photos") / "invoice.png"
    page = browser.new_page(viewport={"width": 320, "height": 200})
    page.set_content("<h1>Harbor Plumbing</h1><p>Invoice 2041: kitchen tap<h2>Total: $120.00</h2>")
    page.screenshot(path=path)
    return path


@pytest.fixture
def example(browser, tmp_path, monkeypatch):
    @contextmanager
    def run(**environ):
        sayso = Shell(shutil.copytree(EXAMPLE, tmp_path / "example"))
        sayso.environ |= environ
        with sayso.dev("agents.py") as url:
            monkeypatch.setenv("SAYSO_URL", url)
            app = runpy.run_path(EXAMPLE / "app.py")["app"]
            with serve(app) as site, browser.new_page() as page:
                page.goto(site)
                yield page, Client(url, principal="staff")

    return run


def send(page, words, photo=()):
    page.get_by_label("Message").fill(words)
    page.get_by_label("Photo of an invoice").set_input_files(photo)
    page.get_by_role("button", name="Send").click()


def test_with_no_key_a_customer_sends_a_photo_and_confirms_the_payment(example, browser, invoice):
    with example() as (page, staff):
        send(page, "<b>Please</b> pay this.", invoice)
        expect(page.get_by_text("Pay $120.00 to Harbor Plumbing?")).to_be_visible()
        expect(page.get_by_text("<b>Please</b> pay this.")).to_be_visible()
        with browser.new_page() as stranger:
            stranger.goto(page.url)
            send(stranger, "Hi")
            expect(stranger.get_by_role("log")).to_contain_text("Send me a photo")
            expect(stranger.get_by_role("log")).not_to_contain_text("Harbor")
        page.reload()
        assert [call.tool for call in staff.waiting_calls()] == ["pay_invoice"]
        page.get_by_role("button", name="Confirm").click()
        expect(page.get_by_text(PAID.format("$120.00"))).to_be_visible()

        send(page, "", invoice)
        expect(page.get_by_role("button", name="Decline")).to_be_visible()
        send(page, "", {"name": "logo.png", "mimeType": "image/png", "buffer": b"<svg></svg>"})
        expect(page.get_by_role("alert")).to_contain_text("is SVG")
        page.get_by_role("button", name="Decline").click()
        expect(page.get_by_text("I have paid nothing.")).to_be_visible()

        send(page, "Pay $2,400", invoice)
        page.get_by_role("button", name="Confirm").click()
        expect(page.get_by_text("This needs approval from our team.")).to_be_visible()
        staff.decide(next(staff.waiting_calls()), "approve")
        expect(page.get_by_text(PAID.format("$2,400.00"))).to_be_visible()


def test_a_model_gets_the_photo_and_its_reply_shows_while_it_is_written(example, invoice):
    model, asked, reply = HeldModel(), [], "That is an invoice from Harbor Plumbing."
    with (
        serve_script(lambda request: asked.append(request.json) or reply, model) as url,
        example(OPENAI_BASE_URL=url, SAYSO_MODEL="served") as (page, _),
    ):
        send(page, "What is this?", invoice)
        expect(page.locator(".assistant")).to_contain_text("That")
        expect(page.locator(".assistant")).not_to_contain_text("Plumbing")
        model.go_on.set()
        expect(page.locator(".assistant")).to_have_text(reply)
    assert base64.b64encode(invoice.read_bytes()).decode() in str(asked)
