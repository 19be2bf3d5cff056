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
        ("東京の天気\u3000请开灯 café 🐈", "東京の天気\u3000请开灯 café 🐈"),
    ],
)
def test_hidden_characters_are_written_out_and_all_others_stay(text, shown):
    assert visible(text) == shown


def test_line_breaks_can_be_kept():
    assert visible("a\nb\r", keep_lines=True) == "a\nb\\r"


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
        ("ann@example.com paid $1.50/kg, see a.pdf", "ann@example.com paid $1.50/kg, see a.pdf"),
    ],
)
def test_web_addresses_are_broken_and_other_text_stays(text, shown):
    assert unlinked(text) == shown
