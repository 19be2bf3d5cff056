"""Keeping secret arguments out of all that leaves a run."""

from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any, TypeVar, cast

from sayso.core.calls.state import CallState
from sayso.core.conversation.files import PART, with_parts
from sayso.core.conversation.transcript import as_text
from sayso.core.values import CUT_MARK, MASK, META, Attachment, Json, Message

_T = TypeVar("_T")

_HELD_BACK = 48  # Room for four characters, each in its longest escape.


def mask(value: _T, secrets: Collection[str]) -> _T:
    """Hide secrets wherever a JSON value repeats them: plain, escaped or as a number."""
    return cast(_T, _hide(value, _redactor(tuple(secrets)))) if secrets else value


def mask_unfinished(text: str, secrets: Collection[str]) -> str:
    """The part of a growing text that is safe to show, though it may end within a secret."""
    if not secrets:
        return text
    # Just before this mark, the first four characters of a secret are enough to find it.
    return mask(text + CUT_MARK, secrets).removesuffix(CUT_MARK)[:-_HELD_BACK]


def shown_arguments(call: CallState, secrets: Collection[str]) -> Json:
    """A gated call's arguments are masked only where its schema says secret, never by value.

    The model picks the secrets, and could otherwise hide a payee by also passing it as a PIN.
    """
    return call.arguments.shown if call.policy.gated else mask(call.arguments.shown, secrets)


def mask_message(message: Message, secrets: Collection[str]) -> Message:
    masked = message.get(META, {}).get("masked", {})
    if isinstance(content := message.get("content"), list):
        shown = with_parts(message, lambda part: [_mask_part(part, secrets)])
    else:
        shown = {**message, "content": mask(content, secrets)}
    if calls := message.get("tool_calls"):
        shown["tool_calls"] = [_mask_call(call, masked.get(call["id"]), secrets) for call in calls]
    return shown


def mask_file(file: Attachment, secrets: Collection[str]) -> Attachment:
    return file.model_copy(update={"name": mask(file.name, secrets)})


def _mask_part(part: Message, secrets: Collection[str]) -> Message:
    """A file's id and size are Sayso's own, and hold a secret's digits only by chance."""
    if part["type"] == PART:
        return part | {"name": mask(part["name"], secrets)}
    return mask(part, secrets)


def _mask_call(call: Message, masked: Message | None, secrets: Collection[str]) -> Message:
    arguments = call["function"]["arguments"] if masked is None else as_text(masked)
    return {**call, "function": {**call["function"], "arguments": mask(arguments, secrets)}}


@lru_cache(maxsize=8)  # A page masks each of its messages for the same secrets.
def _redactor(secrets: tuple[str, ...]) -> Callable[[str], str]:
    from sayso.core.redactor import Redactor  # Most runs have no secrets, and need not load it.

    return Redactor(secrets).redact


def _hide(value: Any, redact: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_hide(key, redact): _hide(item, redact) for key, item in value.items()}
    if isinstance(value, list):
        return [_hide(item, redact) for item in value]
    if type(value) in (int, float):
        return value if redact(str(value)) == str(value) else MASK
    return redact(value) if isinstance(value, str) else value
