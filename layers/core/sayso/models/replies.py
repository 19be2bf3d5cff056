"""The rules that make any server's reply safe to store, to act on and to send back."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, NamedTuple

from pydantic import JsonValue

from sayso.core.providers import LONGEST_TOOL_NAME, TOOL_NAME, plain_id
from sayso.core.values import Usage
from sayso.models import sizes
from sayso.models.faults import fault
from sayso.models.loose import string
from sayso.models.prompt import Prompt
from sayso.models.thinking import without_thinking
from sayso.steps.ports import ModelReply, ReplyCall

_NUMBERED_ID = re.compile(r"(.+:)[0-9]+")
_TOKEN_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_SHORTEST_RANDOM_ID = 20
_LONGEST_MODEL_NAME = 256

Ending = Literal["whole", "truncated", "filtered", "malformed", "context_full", "broken"]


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
    _check_whole(draft, prompt, usage)
    text = without_thinking(draft.text)
    calls = list(_calls(draft.calls, prompt))
    name = string(model)[:_LONGEST_MODEL_NAME] or prompt.endpoint.name
    provider = prompt.endpoint.provider
    if not (calls or text.strip()):  # Servers refuse reasoning that comes back with nothing after.
        return ModelReply(None, [], name, usage, provider)
    return ModelReply(text or None, calls, name, usage, provider, _storable(draft.native))


def _check_whole(draft: Draft, prompt: Prompt, usage: Usage) -> None:
    """Nothing is taken from a reply that did not end well, however complete its calls look."""
    match draft.ending:
        case "broken":
            raise fault("model_unavailable", "The server gave no finished reply.", retryable=True)
        case "malformed":
            raise fault("malformed_call", retryable=True)
        case "context_full":
            raise fault("context_too_long")
        case "filtered":
            raise fault("content_filtered", "The provider's content filter stopped the reply.")
    if draft.refusal:
        raise fault("model_refused", f"The model refused: {draft.refusal}")
    if draft.ending == "truncated" or (draft.calls and _reached_cap(prompt, usage)):
        problem = "The reply was cut off, and none of it was used. Raise the model's token limit."
        raise fault("reply_truncated", problem)


def _reached_cap(prompt: Prompt, usage: Usage) -> bool:
    """Some servers report a reply that they cut short as a finished call."""
    caps = (prompt.agent.model.params.get(name) for name in _TOKEN_CAPS)
    return any(isinstance(cap, int) and 0 < cap <= usage.completion_tokens for cap in caps)


def _storable(native: object) -> JsonValue:
    """Lone surrogates and NaN go, since no stored object and no later request can hold them."""
    sizes.check_nesting(native)
    text = string(json.dumps(native, ensure_ascii=False))
    value: JsonValue = json.loads(text, parse_constant=lambda _: None)
    return value


def _calls(drafts: Sequence[DraftCall], prompt: Prompt) -> Iterator[ReplyCall]:
    taken = prompt.call_ids() if drafts else set()
    for draft in drafts:
        wire_id = _free_id(string(draft.id), taken, prompt)
        taken.add(wire_id)
        yield ReplyCall(wire_id, _tool_name(string(draft.tool)), _arguments(draft.arguments))


def _free_id(given: str, taken: set[str], prompt: Prompt) -> str:
    """Keep the server's id unless it is blank or taken. Kimi needs `name:N` to keep that form.

    If old messages were left out of the prompt, a short or numbered id may repeat one of theirs.
    It is then replaced by a number past the conversation's length, which none of them can have.
    """
    numbered = _NUMBERED_ID.fullmatch(given)
    may_repeat = prompt.left_out and (numbered or len(given) < _SHORTEST_RANDOM_ID)
    if given.strip() and given not in taken and not may_repeat:
        return given
    first = prompt.left_out + len(prompt.history) if prompt.left_out else len(taken)
    ids = (f"{numbered[1]}{n}" if numbered else plain_id(n) for n in count(first))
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
    sizes.check_nesting(given)
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()
