"""Runs a block of docs/outside-agents.md from stdin, and approves its call where it says "Later".

Each function gives the names that the block takes from the reader's own program.
"""

import ast
import asyncio
import re
import sys
from pathlib import Path

import harness
from openai import AsyncOpenAI

from sayso.client import Client


def openai_agents():
    from agents import Agent

    return {"Agent": Agent}


def langchain():
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    return {
        "create_agent": create_agent,
        "model": ChatOpenAI(model="test", use_responses_api=False),
        "saver": InMemorySaver(),
        "thread": {"configurable": {"thread_id": "1"}},
    }


def pydantic_ai():
    from pydantic_ai import Agent, DeferredToolRequests
    from pydantic_ai.models.openai import OpenAIChatModel

    model = OpenAIChatModel("test")
    return {"Agent": Agent, "DeferredToolRequests": DeferredToolRequests, "model": model}


def semantic_kernel():
    from semantic_kernel import Kernel
    from semantic_kernel.connectors.ai import FunctionChoiceBehavior, open_ai
    from semantic_kernel.contents import ChatHistory
    from semantic_kernel.functions import kernel_function

    kernel, history, behavior = Kernel(), ChatHistory(), FunctionChoiceBehavior.Auto()
    kernel.add_function("Billing", kernel_function(harness.refund))
    history.add_user_message("Refund order A-1.")
    return {
        "kernel": kernel,
        "history": history,
        "service": open_ai.OpenAIChatCompletion("test", async_client=AsyncOpenAI()),
        "settings": open_ai.OpenAIChatPromptExecutionSettings(function_choice_behavior=behavior),
    }


def approve():
    assert not Path("ran.txt").exists()
    ann = Client(harness.SAYSO_URL, principal="ann")
    (waiting,) = ann.waiting_calls()
    ann.decide(waiting, "approve")


source = re.sub(r"^(?=.*# Later)", "approve()\n", sys.stdin.read(), flags=re.MULTILINE)
names = globals()[harness.STEP]() | {"guard": harness.guard, "refund": harness.refund}
code = compile(source, "app.py", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
if coroutine := eval(code, names | {"approve": approve}):
    asyncio.run(coroutine)
