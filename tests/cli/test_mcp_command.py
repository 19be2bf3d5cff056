"""`sayso mcp` in its own process, with the official client."""

import asyncio
import json
import re
import subprocess
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters

from tests.support.shell import SAYSO

AGENTS = """
import os
from sayso import Agent, External, ToolError

print("Loading.")

def note(line):
    print("Printed.")
    os.system("echo From a child.")
    with open(os.environ["SAYSO_STATE"] + "/ran.txt", "a") as file:
        print(line, file=file)

def look(name: str) -> str:
    "Look someone up."
    if name == "nobody":
        raise ToolError("No such person.")
    note(f"look {name}")
    return "Found."

def pay(to: str, cents: int) -> str:
    note(f"pay {to} {cents}")
    return "Paid."

clerk = Agent("clerk", auto=[look], gated=[pay, External("wire", schema={"type": "object"})])
"""
PAYMENT = {"to": "ann", "cents": 500}


@pytest.fixture(autouse=True)
def agents_file(sayso):
    (sayso.folder / "agents.py").write_text(AGENTS)


@asynccontextmanager
async def connect(sayso):
    """Yields `ask(tool, **arguments)`, which gives the text and whether it is an error."""
    server = StdioServerParameters(
        command=SAYSO, args=["mcp", "clerk"], cwd=sayso.folder, env=sayso.environ
    )
    async with Client(server) as client:

        async def ask(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            text = " ".join(part.text for part in result.content)
            if tool == "look" and text.startswith(("Waiting", "The call has started")):
                return await ask("sayso_wait", id=id_in(text), seconds=50)  # A slow machine.
            return text, result.is_error

        ask.tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        yield ask


def id_in(text):
    return re.search(r'the id "(\S+)"', text)[1]


def decide(sayso, verb, *words):
    (waiting,) = sayso.json("pending")
    sayso.execute([SAYSO, verb, waiting["run_id"], waiting["id"], *words])


def test_tools_are_listed_and_quick_calls_return_their_results(sayso):
    async def session():
        async with connect(sayso) as ask:
            assert sorted(ask.tools) == ["look", "pay", "sayso_wait"]
            assert ask.tools["look"].description == "Look someone up."
            assert ask.tools["pay"].input_schema["required"] == ["to", "cents"]
            assert [await ask("look", name="ann") for _ in range(2)] == [("Found.", False)] * 2
            assert await ask("look", name="nobody") == ("No such person.", True)
            for tool, arguments, cause in [
                ("pay", {"to": "ann"}, "cents"),
                ("steal", {}, "steal"),
                ("wire", {}, "external"),
                ("sayso_wait", {"id": "run_1"}, "No call"),
                ("sayso_wait", {"id": "run_1", "seconds": 99}, "seconds"),
            ]:
                text, is_error = await ask(tool, **arguments)
                assert is_error and cause in text

    asyncio.run(session())
    assert (sayso.ran, sayso.json("pending")) == (["look ann"] * 2, [])


def test_a_call_is_the_same_across_a_restart_until_its_result_is_collected(sayso):
    async def first():
        async with connect(sayso) as ask:
            once, again = await asyncio.gather(
                ask("pay", **PAYMENT), ask("pay", cents=500, to="ann")
            )
            assert once == again
            assert once[0].startswith("Waiting, not run") and "http" not in once[0]
            assert await ask("sayso_wait", id=id_in(once[0]), seconds=0) == once
            return id_in(once[0])

    async def second(id):
        async with connect(sayso) as ask:
            text, is_error = await ask("pay", **PAYMENT)
            assert text.startswith("Paid. This same call was sent before") and not is_error
            assert await ask("sayso_wait", id=id) == ("Paid.", False)
            new_id = id_in((await ask("pay", **PAYMENT))[0])
            assert new_id != id
            decide(sayso, "reject", "--reason", "Once is enough.")
            text, is_error = await ask("sayso_wait", id=new_id)
            assert "Once is enough." in text and is_error

    id = asyncio.run(first())
    assert sayso.ran == []
    decide(sayso, "approve")
    asyncio.run(second(id))
    assert sayso.ran == ["pay ann 500"]


def test_only_the_protocol_reaches_stdout(sayso):
    hello = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    look = {"name": "look", "arguments": {"name": "ann"}}
    with sayso.spawn("mcp", "clerk", stdin=subprocess.PIPE) as process:
        for message in (
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": look},
        ):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
            if "id" in message:
                assert "result" in json.loads(process.stdout.readline())
        rest, errors = process.communicate()
    assert (rest, process.returncode) == ("", 0)
    assert all(line in errors for line in ("Loading.", "Printed.", "From a child."))


def test_an_unknown_agent_is_named_at_the_start(sayso):
    with sayso.spawn("mcp", "clark") as process:
        output, errors = process.communicate()
    assert (output, process.returncode) == ("", 1)
    assert "The agents are: clerk" in errors


def test_it_stops_when_told_to_with_its_input_still_open(sayso):
    with sayso.spawn("mcp", "clerk", stdin=subprocess.PIPE) as process:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=process.stdin, flush=True)
        assert process.stdout.readline()
        process.terminate()
        assert process.wait(20) == 130
