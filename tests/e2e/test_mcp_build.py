"""An MCP server and the OpenAI Agents SDK from the agents' requirements, in the built function."""

import pytest

from tests.e2e.sam import copy_of_checkout, invoke, sam
from tests.support.mcp_servers import commits, staged_repository
from tests.support.shell import Shell

pytestmark = pytest.mark.e2e

AGENTS = """
from sayso import MCP, Agent

def sdk() -> str:
    from agents import Runner
    return Runner.__module__

git = MCP("git", command=["mcp-server-git"])
ops = Agent("ops", auto=[sdk], gated=[git["git_commit"]])
"""
HANDLER = """
from importlib.util import find_spec
from pathlib import Path

from sayso.agent.catalog import load_agents
from sayso.testing import Rehearsal, call

def handler(event, context):
    ops = load_agents(Path(find_spec("mcp").origin).parents[1] / "agents.py")["ops"]
    run = Rehearsal(ops, call("sdk"), call("git_commit", **event), "Done.").send("Commit.")
    run.approve()
    return [[made.status, made.result] for made in run.calls]
"""


def test_the_requirements_bring_a_stdio_server_and_an_sdk_named_agents(tmp_path):
    project = copy_of_checkout(tmp_path / "my project")
    (project / "layers/agents/agents.py").write_text(AGENTS)
    (project / "layers/agents/requirements.txt").write_text("mcp-server-git\nopenai-agents\n")
    (project / "functions/approve/worker.py").write_text(HANDLER)
    Shell(project)("tools", "pin")
    sam(project, "build")
    repository = staged_repository(tmp_path / "repository")
    event = {"repo_path": str(repository), "message": "Ship it"}
    kind, calls, log = invoke(project, "WorkerFunction", event, tmp_path, PATH="/usr/bin:/bin")
    assert kind == "response", log
    assert calls[0] == ["succeeded", "agents.run"]
    assert calls[1][0] == "succeeded", log
    assert commits(repository) == ["Ship it", "Start"]
