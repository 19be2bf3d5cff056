import harness
from pydantic_ai import Agent, DeferredToolRequests, ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from sayso.integrations.pydantic_ai import Approvals

approvals = Approvals(harness.guard, "refund")
agent = Agent(
    OpenAIChatModel("test", provider=OpenAIProvider(base_url=harness.MODEL_URL)),
    tools=[harness.refund],
    capabilities=[approvals],
    output_type=[str, DeferredToolRequests],
)


def answer(result):
    return harness.PAUSED if isinstance(result.output, DeferredToolRequests) else result.output


async def start(message, file):
    result = await agent.run(message)
    file.write_bytes(result.all_messages_json())
    return answer(result)


async def resume(file):
    history = ModelMessagesTypeAdapter.validate_json(file.read_bytes())
    results = approvals.resume(history)
    return answer(await agent.run(message_history=history, deferred_tool_results=results))


harness.main(start, resume)
