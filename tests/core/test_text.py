import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.core.text import unlinked, visible, visible_json


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("pay\u202egnp.exe", r"pay\u202egnp.exe"),
        ("a\u200bb\u3164c", r"a\u200bb\u3164c"),
        ("\x1b[2Jok\r\n", r"\x1b[2Jok\r\n"),
        ("tag\U000e0041", r"tag\U000e0041"),
        ("pay\u200cpal \u200dx", r"pay\u200cpal \u200dx"),
        ("a\ufe0f\ufe0e🐈\ufe0f\ufe0f", "a\\ufe0f\\ufe0e🐈\ufe0f\\ufe0f"),
        ("🏴\U000e0068\U000e0069\U000e007f", r"🏴\U000e0068\U000e0069\U000e007f"),
        ("می\u200c\u200cروم\u200f", r"می\u200c\u200cروم\u200f"),
        ("\xa0a\tb\xa0", r"\xa0a\tb\xa0"),
        ("東京の天気\u3000请开灯 café 🐈", "東京の天気\u3000请开灯 café 🐈"),
    ],
)
def test_hidden_characters_are_written_out_and_all_others_stay(text, shown):
    assert visible(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "👩🏽\u200d💻 👨\u200d👩\u200d👧 🏳\ufe0f\u200d🌈 ❤\ufe0f 1\ufe0f\u20e3 🇫🇷 \U0001fae8",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "می\u200cخواهم کتاب\u200cها",
        "«\xa0Bonjour\u202f!\xa0» 12\u202f000\xa0€",
        "葛\U000e0100飾区\u3000です",
        "क्\u200dष",
    ],
)
def test_ordinary_writing_shows_as_itself(text):
    assert visible(text) == text


def test_line_breaks_and_tabs_can_be_kept():
    assert visible("a\n\tb\r", keep_lines=True) == "a\n\tb\\r"


@given(st.text())
def test_visible_json_hides_nothing_and_reads_back(text):
    shown = visible_json(text)
    assert (visible(shown), json.loads(shown)) == (shown, text)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("see https://a.example.com/x.y", "see https[:]//a[.]example[.]com/x.y"),
        ("WWW.example.com", "WWW[.]example[.]com"),
        ("example.com/?q=1", "example[.]com/?q=1"),
        ("evil.ru/pay bit.ly/123", "evil[.]ru/pay bit[.]ly/123"),
        ("o.total/100, o.id/2, a.sum/b.n, u.name?.x", "o.total/100, o.id/2, a.sum/b.n, u.name?.x"),
        ("ann@example.com paid $1.50/kg, see a.pdf", "ann@example.com paid $1.50/kg, see a.pdf"),
    ],
)
def test_web_addresses_are_broken_and_other_text_stays(text, shown):
    assert unlinked(text) == shown
