"""The inbox and the review page in Chromium, against the dev server."""

import re
import shutil
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright
from pydantic import SecretStr

from sayso import Agent
from sayso.agent.catalog import load_agents
from sayso.dev.server import DevServer
from sayso.dev.stack import LocalStack
from sayso.script import call
from tests.support.approvers import ANN

pytestmark = pytest.mark.e2e
expect.set_options(timeout=30_000)

AWKWARD = {
    "lines": "\nfirst\n\tsecond \n",
    "windows": "first\r\nsecond",
    "markup": '</textarea><script>alert("x")</script>&amp;' + "x" * 5000,
    "spaces": "  <b> ",
    "nothing": None,
}
PURGE = {
    "sql": "DELETE FROM orders",
    "limit": "50",
    "before": "2030-01-01T09:00:00+02:00",
    "tables": ["orders"],
    "key": "old-key",
}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def kept():
    return []


@pytest.fixture
def server(tmp_path, monkeypatch, kept):
    def keep(count: int, lines: str, windows: str, markup: str, spaces: str, nothing: str | None):
        kept.append((count, lines, windows, markup, spaces, nothing))

    def script(request):
        return "Kept." if request.results else call("keep", count=1, **AWKWARD)

    def purge(sql: str, limit: Decimal, before: datetime, tables: list[str], key: SecretStr):
        kept.append((sql, limit, before.isoformat(), tables, key.get_secret_value()))

    def purging(request):
        return "Purged." if request.results else call("purge", **PURGE)

    def make_stack(url):
        environ = {"SAYSO_STATE": str(tmp_path), "SAYSO_PUBLIC_URL": url, **ANN}
        return LocalStack(environ, agents=lambda: agents)

    monkeypatch.setenv("SAYSO_STATE", str(tmp_path))
    agents = dict(load_agents(Path(__file__).parents[2] / "layers/agents/agents.py"))
    agents["keeper"] = Agent("keeper", instructions="", gated=[keep], script=script)
    agents["purger"] = Agent("purger", instructions="", gated=[purge], script=purging)
    with DevServer(0, make_stack) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
        server.stack.workers.stop()


@pytest.fixture(params=[(360, "dark"), (1280, "light")], ids=["phone", "desktop"])
def page(request, browser, server):
    width, scheme = request.param
    context = browser.new_context(viewport={"width": width, "height": 740}, color_scheme=scheme)
    page, requested, complaints = context.new_page(), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("dialog", lambda dialog: complaints.append("A script ran against the Security Policy."))
    page.goto(server.url)
    yield page
    context.close()
    assert all(url.startswith(server.url) for url in requested)
    assert not [complaint for complaint in complaints if "Security Policy" in complaint]


def start(page, agent, message):
    page.get_by_label("Agent to start").select_option(agent)
    page.get_by_label("Message").fill(message)
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("link", name="Review", exact=True)).to_be_visible()


def fits_the_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_browser_that_only_looks_decides_nothing(page, server):
    start(page, "support", "Refund $120 of order A-1001")
    assert server.stack.workers.wait_until_idle(60)
    page.get_by_role("link", name="Outbox").click()
    page.get_by_role("link", name="Approval needed: Refund $120.00").click()
    page.get_by_role("link", name="Review and decide").click()
    with page.expect_navigation():
        page.evaluate("document.forms[0].submit()")
    expect(page.get_by_role("alert")).to_contain_text("Press one of the buttons")
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_text("rejected by email")).to_be_visible()


def test_a_refund_is_approved_on_one_screen_by_keyboard(page):
    start(page, "support", "Refund $120 of order A-1001")
    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Refund $120.00 of $480.00")
    expect(page.get_by_role("button", name="Approve")).to_be_in_viewport(ratio=1)
    assert fits_the_width(page)
    page.get_by_label("Comment").press_sequentially("Fine.")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Approved and done")).to_be_visible()
    page.get_by_role("link", name="Back to the run").click()
    expect(page.get_by_text("It will reach your card")).to_be_visible()


def test_an_edit_shows_its_error_at_the_field_and_changes_nothing_else(page, kept):
    start(page, "keeper", "Keep it.")
    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.get_by_role("definition").filter(has_text="<script>")).to_be_visible()
    assert fits_the_width(page)
    page.get_by_role("button", name="Edit the arguments").click()
    count = page.get_by_label("count")
    count.fill("two")
    page.get_by_role("button", name="Check the changes").click()
    expect(count).to_have_accessible_description(
        "Enter a number such as 1200 or 0.5, with no separator or unit"
    )
    expect(count).to_be_focused()
    assert fits_the_width(page)
    count.fill("2")
    page.get_by_role("button", name="Check the changes").click()
    assert fits_the_width(page)
    page.get_by_role("button", name="Approve with changes").click()
    expect(page.get_by_text("Approved and done")).to_be_visible()
    assert kept == [(2, *AWKWARD.values())]


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def paste(page, field, text):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    field.press("ControlOrMeta+a")
    field.press("ControlOrMeta+v")


@pytest.fixture
def form(page):
    start(page, "purger", "Purge the old orders.")
    page.get_by_role("link", name="Review", exact=True).click()
    page.get_by_label("Comment").fill("Only the old ones.")
    press(page, "Edit the arguments")
    return page


def test_enter_in_a_field_decides_nothing_and_removes_nothing(form, kept):
    form.get_by_label("limit").fill("7")
    for label in ("limit", "sql", "tables 1", "Comment"):
        form.get_by_label(label).press("Enter")
    form.get_by_label("before", exact=True).press("Enter")
    expect(form.get_by_label("limit")).to_have_value("7")
    expect(form.get_by_label("tables 1")).to_have_value(re.compile("orders"))
    press(form, "Check the changes")
    form.keyboard.press("Enter")
    form.get_by_label("Comment").press("Enter")
    press(form, "Discard the changes")
    expect(form.get_by_role("button", name="Approve")).to_be_visible()
    assert kept == []


def test_a_paste_keeps_its_lines_and_runs_only_once_it_is_confirmed(form, kept):
    sql, key = "DELETE FROM orders -- old ones\nWHERE year < 2020", "BEGIN\nnew-key"
    paste(form, form.get_by_label("sql"), sql)
    form.get_by_label("limit").fill("1.000")
    press(form, "Add an item")
    expect(form.get_by_label("tables 2")).to_be_focused()
    form.keyboard.type("refunds")
    press(form, "Check the changes")
    expect(form.get_by_label("limit")).to_have_accessible_description(re.compile("ambiguous"))
    form.get_by_label("limit").fill("1000")
    paste(form, form.get_by_label("key"), key)
    press(form, "Check the changes")

    expect(form.locator(".changes > li > code")).to_have_text(["sql", "limit", "tables", "key"])
    expect(form.locator(".changes .new pre > span")).to_have_text(sql.split("\n"))
    expect(form.get_by_label("Comment")).to_have_value("Only the old ones.")
    assert fits_the_width(form)
    assert "new-key" not in form.content()
    assert kept == []
    paste(form, form.get_by_label("key"), key)
    press(form, "Approve with changes")
    expect(form.get_by_text("Approved and done")).to_be_visible()
    assert kept == [(sql, 1000, PURGE["before"], ["orders", "refunds"], key)]
