"""Asking once more, within the same turn, after a slip that a model seldom makes twice."""

from collections.abc import Callable
from dataclasses import replace

from sayso.core.values import Usage
from sayso.models.faults import fault
from sayso.models.prompt import Prompt
from sayso.models.reader import Reader
from sayso.steps.ports import ModelError, ModelReply

_HINT = "Call only the tools that you were given, with arguments that are JSON and fit the schema."


def with_second_try(
    exchange: Callable[[Prompt, Reader], ModelReply],
    prompt: Prompt,
    on_text: Callable[[str], None] | None,
) -> ModelReply:
    def attempt(prompt: Prompt, reader: Reader) -> ModelReply:
        reply = exchange(prompt, reader)
        reader.finish(reply.text or "")
        return reply

    reader = Reader(on_text)
    try:
        reply = attempt(prompt, reader)
        if not _is_empty(reply):
            return reply
        spent = reply.usage
    except ModelError as error:
        # Text that was passed on cannot be taken back from here, so that retry is the caller's.
        if error.failure.code != "malformed_call" or reader.pieces:
            raise
        spent = error.usage or Usage()
        prompt = replace(prompt, instructions=f"{prompt.instructions}\n\n{_HINT}".lstrip())
    try:
        reply = attempt(prompt, Reader(on_text))
        # After a tool has run, the work is done and a model may have nothing to add.
        if _is_empty(reply) and not prompt.follows_results():
            empty = fault("empty_reply", "The model replied with no text and no call.")
            raise replace(empty, usage=reply.usage)
    except ModelError as error:
        raise replace(error, usage=spent + (error.usage or Usage())) from None
    return replace(reply, usage=spent + reply.usage)


def _is_empty(reply: ModelReply) -> bool:
    return not (reply.text or reply.calls)
