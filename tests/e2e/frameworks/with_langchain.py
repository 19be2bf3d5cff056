import shutil

import harness
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from sayso.integrations.langchain import Approvals

model = ChatOpenAI(model="test", base_url=harness.MODEL_URL, use_responses_api=False)


def agent(checkpointer):
    middleware = [Approvals(harness.guard, "refund")]
    return create_agent(model, [harness.refund], middleware=middleware, checkpointer=checkpointer)


async def invoke(input, thread, database):
    config = {"configurable": {"thread_id": thread}}
    if len(thread) % 2:  # The middleware has a hook for each way to invoke.
        with SqliteSaver.from_conn_string(database) as saver:
            result = agent(saver).invoke(input, config)
    else:
        async with AsyncSqliteSaver.from_conn_string(database) as saver:
            result = await agent(saver).ainvoke(input, config)
    return harness.PAUSED if "__interrupt__" in result else result["messages"][-1].content


async def start(message, file):
    return await invoke({"messages": [("user", message)]}, file.stem, str(file))


async def resume(file):
    return await invoke(None, file.stem, shutil.copy(file, "copy.db"))


harness.main(start, resume)
