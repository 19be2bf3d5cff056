"""Loading an agents file again, as `sayso dev` does."""

import shutil
import sys
from importlib import import_module

import pytest

from sayso.dev.agents_file import AgentsFile

AGENTS = """
from sayso import Agent
from shop_words import greeting
agent = Agent("shop", instructions=greeting.TEXT)
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    (tmp_path / "one/shop_words").mkdir(parents=True)
    (tmp_path / "one/shop_words/greeting.py").write_text("TEXT = 'one'")
    (tmp_path / "one/agents.py").write_text(AGENTS)
    yield AgentsFile(tmp_path / "one/agents.py")
    forget_shop()


def forget_shop():
    for name in [name for name in sys.modules if name.startswith("shop_")]:
        del sys.modules[name]


def save(file, name, text):
    """Returns the instructions that are in use afterwards."""
    assert not file.has_changed()
    (file.path.parent / name).write_text(text)
    assert file.has_changed()
    file.reload()
    return file.loaded.agents["shop"].instructions


def test_the_deploy_follows_the_content_of_what_was_loaded(file, tmp_path):
    first = file.loaded.deploy
    (file.path.parent / "unrelated.py").write_text("x = 1")
    file.path.touch()
    assert save(file, "shop_words/greeting.py", "TEXT = 'two'") == "two"
    assert file.loaded.deploy != first
    assert save(file, "shop_words/greeting.py", "TEXT = 'one'") == "one"
    assert file.loaded.deploy == first

    forget_shop()
    moved = shutil.move(tmp_path / "one", tmp_path / "moved")
    assert AgentsFile(moved / "agents.py").loaded.deploy == first


@pytest.mark.parametrize("broken", ["TEXT = (", "raise SystemExit", "import shop_absent"])
def test_a_broken_change_keeps_the_agents_until_it_is_mended(file, broken):
    before = file.loaded
    save(file, "shop_words/greeting.py", broken)
    assert (file.loaded, "greeting.py" in file.error.message) == (before, True)
    assert import_module("shop_words.greeting").TEXT == "one"
    assert (save(file, "shop_words/greeting.py", "TEXT = 'two'"), file.error) == ("two", None)


@pytest.mark.parametrize("module", ["shop_new", "shop_words.new"])
def test_a_module_that_has_never_loaded_is_watched_too(file, module):
    name = f"{module.replace('.', '/')}.py"
    save(file, "agents.py", AGENTS.replace("from shop_words import", f"import {module} as"))
    assert "No module named" in file.error.message
    assert save(file, name, "TEXT = (") == "one"
    assert save(file, name, "TEXT = 'new'") == "new"


def test_a_module_that_only_a_tool_imports_is_loaded_again(file):
    (file.path.parent / "shop_late.py").write_text("N = 1")
    assert import_module("shop_late").N == 1
    save(file, "shop_late.py", "N = 2")
    assert import_module("shop_late").N == 2
