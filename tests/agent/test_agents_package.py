"""An agents.py beside an installed package named `agents`, as the OpenAI Agents SDK is."""

import os
import subprocess
import sys

import pytest

AGENTS = """
from neighbour import NAME
from sayso import Agent

def where() -> str:
    import agents
    return getattr(agents, "KIND", "file")

clerk = Agent(NAME, auto=[where])
"""
LOAD = """
from pathlib import Path
from sayso.agent.catalog import load_agents
clerk = load_agents(Path("project/agents.py"))["clerk"]
"""
IMPORT = "import sys; sys.path.insert(0, 'project'); from agents import clerk\n"
RUN = "print(clerk.tools['where'].function())"


@pytest.mark.parametrize(
    ("start", "path", "found"),
    [
        (LOAD, "site", "sdk"),
        (IMPORT + LOAD, "site", "sdk"),
        (IMPORT, "site", "file"),
        (LOAD, "", "file"),
    ],
)
def test_a_tool_imports_the_sdk_and_a_test_the_file(tmp_path, start, path, found):
    files = {
        "project/agents.py": AGENTS,
        "project/neighbour.py": "NAME = 'clerk'",
        "site/neighbour.py": "NAME = 'hidden by the project'",
        "site/agents/__init__.py": "from agents.kind import KIND",
        "site/agents/kind.py": "KIND = 'sdk'",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    environ = os.environ | {"PYTHONPATH": path}
    command = [sys.executable, "-c", start + RUN]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environ, text=True)
    assert printed.strip() == found
