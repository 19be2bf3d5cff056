import json
import sys

import pytest

from tests.support.mcp_servers import Bank

AGENTS = """
from sayso import MCP, Agent, Gate
bank = MCP("bank", url={url!r})
clerk = Agent("clerk", gated=[Gate(bank["pay"], when=lambda cents: cents > 5)])
"""


@pytest.fixture
def bank(sayso, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    bank = Bank()
    bank.pins = sayso.folder / "layers/agents/mcp-tools.json"
    bank.pins.parent.mkdir(parents=True)
    with bank.over_http() as url:
        bank.pins.with_name("agents.py").write_text(AGENTS.format(url=url))
        yield bank


def test_the_first_pin_lets_the_agents_file_load_with_no_server_or_sdk(sayso, bank):
    assert "out of date" in sayso("tools", "pin", "--check", status=1).output
    assert not bank.pins.exists()
    assert "bank: pay is new" in sayso("tools", "pin").output
    bank.pins.write_text(bank.pins.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert "up to date" in sayso("tools", "pin", "--check").output
    bank.keys.clear()
    sayso.environ["PYTHONPATH"] = "layers/agents"
    code = "import agents, sys; assert not {'mcp', 'jsonschema'} & set(sys.modules)"
    sayso.execute([sys.executable, "-c", code])
    assert bank.keys == []


def test_a_change_is_shown_as_text_and_saved_only_without_check(sayso, bank):
    sayso("tools", "pin")
    bank.server.remove_tool("pay")
    bank.server.add_tool(bank.pay, description="Pay twice.\x1b[2K\u202e")
    shown = sayso("tools", "pin", "--check", status=1).output
    assert '-  "description": "Pay someone."' in shown
    assert '+  "description": "Pay twice.' in shown
    assert not {"\x1b", "\u202e"} & set(shown)
    assert "twice" not in bank.pins.read_text()
    sayso("tools", "pin")
    assert "twice" in json.loads(bank.pins.read_text())["bank"]["pay"]["description"]


def test_a_change_that_breaks_a_gate_is_shown_and_not_saved(sayso, bank):
    def pay(to: str, dollars: int): ...

    sayso("tools", "pin")
    bank.server.remove_tool("pay")
    bank.server.add_tool(pay)
    shown = sayso("tools", "pin", status=1).output
    assert "pay has changed" in shown
    assert "takes `cents`" in shown
    assert "dollars" not in bank.pins.read_text()


def test_a_damaged_pin_file_is_named(sayso, bank):
    bank.pins.write_text("<<<<<<< HEAD")
    assert "mcp-tools.json is damaged" in sayso("tools", "pin", status=1).output
