"""What a request says, whichever API carries it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Any

from pydantic import BaseModel, PydanticUserError
from pydantic_core import to_json

from sayso.agent.agent import Agent
from sayso.core.values import Message
from sayso.errors import SetupError
from sayso.models import schemas
from sayso.models.attachments import moved_out_of_results, well_formed
from sayso.models.endpoint import Endpoint
from sayso.models.loose import Fields, text_of
from sayso.models.plain import plain

_NO_REPLY = "(no reply)"


@dataclass(frozen=True)
class Prompt:
    agent: Agent
    endpoint: Endpoint
    instructions: str
    history: Sequence[Message]
    left_out: int
    built_in: Sequence[Fields]
    is_streamed: bool
    is_plain: bool
    """Whether the server has refused the history as it is, and gets its plainest form."""

    def opening(self) -> list[Message]:
        """One system message, since some servers refuse a second, or one in any other place."""
        texts = [self.instructions]
        texts += [text_of(m.get("content")) for m in self.history if m["role"] == "system"]
        if output := self.output():  # Some servers ignore the field that is meant for this.
            schema = to_json(output["schema"]).decode()
            texts.append(f"Give your final answer as JSON alone, to this schema: {schema}")
        text = "\n\n".join(dict.fromkeys(filter(None, texts)))
        return [{"role": "system", "content": text}] if text else []

    def conversation(self) -> Iterator[Message]:
        """The messages that follow the opening, in a form that the server takes."""
        messages: Iterator[Message] = (_sendable(m) for m in self.history if m["role"] != "system")
        if self.endpoint.api == "chat":
            messages = moved_out_of_results(messages)
        return plain(messages) if self.is_plain else messages

    def follows_results(self) -> bool:
        """Whether a tool result has come in since the model last spoke."""
        unread = takewhile(lambda message: message["role"] != "assistant", reversed(self.history))
        return any(message["role"] == "tool" for message in unread)

    def functions(self) -> list[Fields]:
        own = [
            {
                "name": tool.name,
                "description": tool.description,
                "parameters": schemas.parameters(tool.schema),
            }
            for tool in self.agent.tools.values()
        ]
        return [*own, *self.built_in]

    def output(self) -> Fields | None:
        if self.agent.output is None:
            return None
        return {"name": "answer", "schema": _schema(self.agent.output), "strict": False}

    def kept(self, native: Fields) -> Fields:
        """A provider's own fields, less those that the agent's `Model` drops."""
        drop = self.agent.model.drop
        return {name: native[name] for name in native if name not in drop} if drop else native

    def body(self, tools: list[Fields], **own: object) -> Fields:
        """The agent's parameters win over `own`, and its extra tools join ours."""
        params: Any = self.agent.model.params
        every_tool = [*tools, *(params.get("tools") or ())]
        own["stream"] = self.is_streamed or None
        body = {"model": self.endpoint.name, **own, **params, "tools": every_tool or None}
        return {name: value for name, value in body.items() if value is not None}

    def call_ids(self) -> set[str]:
        return {message["tool_call_id"] for message in self.history if message["role"] == "tool"}


def _sendable(message: Message) -> Message:
    """This runs for every message of every request, so it copies only those that it changes."""
    content = message.get("content")
    if not content and message["role"] == "assistant" and not message.get("tool_calls"):
        # Servers refuse an empty message, and without it some refuse the order of the others.
        return {**message, "content": _NO_REPLY}
    if isinstance(content, list):
        return {**message, "content": [well_formed(part) for part in content]}
    return message


@cache
def _schema(output: type[BaseModel]) -> Fields:
    try:
        schema: Fields = schemas.sendable(output.model_json_schema())
    except PydanticUserError as error:
        problem = f"The `output` type {output.__name__} has no JSON schema: {error.message}"
        raise SetupError("bad_agent", problem) from error
    return schema
