"""The rules that make any server's reply safe to store, to act on and to send back."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, NamedTuple

from pydantic import JsonValue

from sayso.core import limits
from sayso.core.providers import LONGEST_TOOL_NAME, TOOL_NAME, plain_id
from sayso.core.values import Usage
from sayso.errors import TooLarge
from sayso.models.faults import fault
from sayso.models.loose import Fields, string
from sayso.models.prompt import Prompt
from sayso.steps.ports import ModelReply, ReplyCall

_NUMBERED_ID = re.compile(r"(.+:)[0-9]+")
_TOKEN_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_TOKEN_COUNT = re.compile(r"([0-9]{1,12})(\.[0-9]*)?")
_BYTES_PER_TOKEN = 4
_LONGEST_MODEL_NAME = 256

Ending = Literal["whole", "truncated", "filtered", "broken"]


class DraftCall(NamedTuple):
    id: object
    tool: object
    arguments: object


@dataclass(frozen=True)
class Draft:
    """A reply as its API laid it out. Nothing in it has been checked."""

    text: str
    refusal: str
    calls: Sequence[DraftCall]
    ending: Ending
    native: object
    error: object = None


def accept(draft: Draft, prompt: Prompt, model: object, usage: Usage) -> ModelReply:
    """Calls are taken only from a reply that is whole, whatever else it claims."""
    if draft.ending == "broken":
        raise fault("model_unavailable", "The server gave no finished reply.", retryable=True)
    if draft.ending == "filtered":
        problem = "The provider's content filter stopped the reply."
        raise fault("content_filtered", problem, usage=usage)
    if draft.refusal:
        raise fault("model_refused", f"The model refused: {draft.refusal}", usage=usage)
    if draft.ending == "truncated" or (draft.calls and _reached_cap(prompt, usage)):
        problem = "The reply was cut off, and none of it was used. Raise the model's token limit."
        raise fault("reply_truncated", problem, usage=usage)
    if not (draft.calls or draft.text.strip()):
        raise fault("empty_reply", "The model replied with no text and no call.", usage=usage)
    try:
        native, calls = _storable(draft.native), list(_calls(draft.calls, prompt))
    except TooLarge as error:
        raise fault("reply_too_large", error.message, usage=usage) from None
    name = string(model)[:_LONGEST_MODEL_NAME] or prompt.endpoint.name
    return ModelReply(draft.text or None, calls, name, usage, prompt.endpoint.provider, native)


def read_usage(usage: Fields) -> Usage:
    def tokens(*names: str) -> int:
        counts = (_TOKEN_COUNT.fullmatch(str(usage.get(name))) for name in names)
        return max((int(match[1]) for match in counts if match), default=0)

    read, written = (
        tokens("prompt_tokens", "input_tokens"),
        tokens("completion_tokens", "output_tokens"),
    )
    total = max(tokens("total_tokens"), read + written)
    return Usage(prompt_tokens=read, completion_tokens=written, total_tokens=total)


def estimate_usage(request: bytes, reply: bytes) -> Usage:
    return Usage(total_tokens=(len(request) + len(reply)) // _BYTES_PER_TOKEN)


def _reached_cap(prompt: Prompt, usage: Usage) -> bool:
    """Some servers report a reply that they cut short as a finished call."""
    caps = (prompt.agent.model.params.get(name) for name in _TOKEN_CAPS)
    return any(isinstance(cap, int) and 0 < cap <= usage.completion_tokens for cap in caps)


def _storable(native: object) -> JsonValue:
    """Lone surrogates and NaN go, since no stored object and no later request can hold them."""
    limits.check_nesting("The model's reply", native)
    text = string(json.dumps(native, ensure_ascii=False))
    value: JsonValue = json.loads(text, parse_constant=lambda _: None)
    return value


def _calls(drafts: Sequence[DraftCall], prompt: Prompt) -> Iterator[ReplyCall]:
    taken = prompt.call_ids() if drafts else set()
    for draft in drafts:
        wire_id = _free_id(string(draft.id), taken)
        taken.add(wire_id)
        yield ReplyCall(wire_id, _tool_name(string(draft.tool)), _arguments(draft.arguments))


def _free_id(given: str, taken: set[str]) -> str:
    """The server's own id if it will do. Else one in its numbered form, or of 9 alphanumerics."""
    if given.strip() and given not in taken:
        return given
    numbered = _NUMBERED_ID.fullmatch(given)
    ids = (f"{numbered[1]}{n}" if numbered else plain_id(n) for n in count(len(taken)))
    return next(id for id in ids if id not in taken)


def _tool_name(name: str) -> str:
    """A name that servers would refuse in the history becomes one that no tool has."""
    if TOOL_NAME.fullmatch(name):
        return name
    return f"invalid--{'_'.join(TOOL_NAME.findall(name))}"[:LONGEST_TOOL_NAME]


def _arguments(given: object) -> str:
    """Arguments change their form here, and never their content: broken ones stay broken."""
    if given is None or (isinstance(given, str) and not given.strip()):
        return "{}"
    limits.check_nesting("The model's arguments", given)
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()
