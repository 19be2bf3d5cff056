import harness
from openai import AsyncOpenAI

from agents import Agent, OpenAIChatCompletionsModel, Runner
from sayso.integrations.openai_agents import Approvals

approvals = Approvals(harness.guard)
model = OpenAIChatCompletionsModel("test", AsyncOpenAI(base_url=harness.MODEL_URL))
agent = Agent(name="shop", model=model, tools=[approvals.function_tool(harness.refund)])


async def start(message, file):
    if message == "twice":  # The tool works under the SDK's own runner too.
        return (await Runner.run(agent, message)).final_output
    result, paused = await approvals.run(agent, message)
    file.write_text(paused or "")
    return harness.PAUSED if result.interruptions else result.final_output


async def resume(file):
    result, paused = await approvals.resume(agent, file.read_text())
    return harness.PAUSED if paused else result.final_output


harness.main(start, resume)
