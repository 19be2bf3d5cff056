"""Sayso's agents file: which of mcp-server-git's tools are offered, and which need a yes.

It is not called agents.py, because beside main.py that name would hide the OpenAI Agents SDK.
"""

from sayso import MCP, Agent

server = MCP("git", command=["mcp-server-git"])

git = Agent(
    "git",
    auto=[server["git_status"], server["git_diff_staged"], server["git_log"]],
    gated=[server["git_commit"]],
)
