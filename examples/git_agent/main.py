"""A stock OpenAI Agents SDK agent. It imports nothing of Sayso's: `python main.py REPOSITORY`."""

import asyncio
import sys
from pathlib import Path

from agents.mcp import MCPServerStdio

from agents import Agent, Runner

INSTRUCTIONS = """Commit what is staged in the repository, with a message that describes it.
If a call is left waiting, wait for its outcome, 50 seconds at a time, until it has one."""


async def main(repository: Path) -> None:
    sayso = {
        "command": sys.executable,
        "args": ["-m", "sayso", "mcp", "git", "--agents", "policy.py"],
        "cwd": Path(__file__).parent,
    }
    async with MCPServerStdio(sayso, client_session_timeout_seconds=60) as tools:
        agent = Agent(name="committer", instructions=INSTRUCTIONS, mcp_servers=[tools])
        result = await Runner.run(agent, str(repository), max_turns=30)
    print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve()))
