"""A program that follows the docs of 0.1 keeps working. docs-0.1/ has their Python, unchanged."""

from pathlib import Path

import pytest

from tests.support.pages import blocks_of
from tests.support.readers import try_page

PAGES = sorted(Path(__file__).with_name("docs-0.1").iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_function_on_a_released_page_runs(page, tmp_path, monkeypatch):
    assert blocks_of(page)
    assert not try_page(page, blocks_of(page), tmp_path, monkeypatch)
