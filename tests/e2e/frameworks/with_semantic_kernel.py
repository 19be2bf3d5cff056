import harness
from openai import AsyncOpenAI
from semantic_kernel import Kernel
from semantic_kernel.connectors.ai import FunctionChoiceBehavior
from semantic_kernel.connectors.ai.open_ai import (
    OpenAIChatCompletion,
    OpenAIChatPromptExecutionSettings,
)
from semantic_kernel.contents import ChatHistory
from semantic_kernel.functions import kernel_function

from sayso.integrations.semantic_kernel import Approvals

kernel = Kernel()
kernel.add_function("Billing", kernel_function(harness.refund))
approvals = Approvals(kernel, harness.guard, "Billing-refund")
service = OpenAIChatCompletion("test", async_client=AsyncOpenAI(base_url=harness.MODEL_URL))


async def talk(history):
    behavior = FunctionChoiceBehavior.Auto()
    settings = OpenAIChatPromptExecutionSettings(function_choice_behavior=behavior)
    reply = await service.get_chat_message_content(history, settings, kernel=kernel)
    return harness.PAUSED if approvals.waiting(history) else reply.content


async def start(message, file):
    history = ChatHistory()
    history.add_user_message(message)
    answer = await talk(history)
    file.write_text(history.serialize())
    return answer


async def resume(file):
    history = ChatHistory.restore_chat_history(file.read_text())
    return await talk(history) if await approvals.resume(history) else harness.PAUSED


harness.main(start, resume)
