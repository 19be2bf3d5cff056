"""How arguments and previews look, on the page and in mail."""

import pytest

from sayso import Agent, Gate
from sayso.script import call
from tests.support.approvers import ANN, Page, link_in, mails, part


@pytest.fixture
def shown(world):
    """The page, and the mail's text and HTML, for a call with one value."""

    def shown(value, preview="Do it"):
        def act(value: object): ...

        gate = Gate(act, preview=lambda: preview)
        w = world(Agent("a", gated=[gate]), call("act", value=value), environ=ANN)
        w.start()
        (mail,) = mails(w)
        return Page(w, link_in(part(mail))).html, part(mail), part(mail, "html")

    return shown


def test_a_file_is_shown_line_by_line_and_unaltered(shown):
    page, text, html = shown('SELECT o.total/100\n\tFROM "orders" o\n')
    assert "<span>SELECT o.total/100\n</span><span>\tFROM &#34;orders&#34; o\n</span>" in page
    assert '  | SELECT o.total/100\n  | \tFROM "orders" o\n' in text
    assert ">SELECT o.total/100</div>" in html
    assert all("Ends with a line break." in each for each in (page, text, html))


def test_a_list_of_objects_is_a_table(shown):
    page, text, html = shown([{"sku": "<b>", "count": 2}, {"sku": "B-22"}])
    assert '<th scope="col">sku</th><th scope="col">count</th>' in page
    assert '<td data-name="count"><small>Not set</small></td>' in page
    assert "  | sku  | count\n  | <b>  | 2\n  | B-22 |\n" in text
    assert html.count('scope="col"') == 2
    assert "&lt;b&gt;" in page
    assert "&lt;b&gt;" in html


@pytest.mark.parametrize(
    ("preview", "title"),
    [
        ("Scale up\n\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-n: 1\n+n: 2\n", "Scale up"),
        ("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-n: 1\n+n: 2", "Run act"),
        ("Scale up\n```diff\n-n: 1\n+n: 2\n```\nAt once.", "Scale up"),
    ],
)
def test_a_diff_in_a_preview_is_a_diff(shown, preview, title):
    page, text, html = shown(1, preview)
    assert "<del>-n: 1\n</del><ins>+n: 2\n</ins>" in page
    assert "| -n: 1\n| +n: 2\n" in text
    assert f">{title}</h1>" in page
    assert f">{title}</h1>" in html


def test_a_list_with_dashes_is_not_a_diff(shown):
    assert "<del>" not in shown(1, "Refund\n- one\n- two")[0]


def test_hidden_characters_are_written_out_in_every_form(shown):
    for body in shown([{"a\u202e": "x\u202e\ny", "b": ["z\u202e"], "c": {"\u202e": 1}}]):
        assert "\u202e" not in body


def test_mail_says_when_it_cuts_a_value(shown):
    page, text, html = shown("line\n" * 500 + "THE END")
    assert "THE END" in page
    assert all("cut here" in body and "THE END" not in body for body in (text, html))
