"""Keeping secret arguments out of all that leaves a run."""

import json
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus

from sayso.core.calls.state import CallState
from sayso.core.conversation.transcript import as_text
from sayso.core.values import MASK, META, Json, Message

_T = TypeVar("_T")
_SHORT = 4  # Hiding every "a" would garble the text, so a shorter secret is hidden only as a word.
_CUT = "\n[cut: "


def mask(value: _T, secrets: Collection[str]) -> _T:
    """Hide secrets wherever the text of a JSON value repeats them, plain or escaped."""
    spellings = _longest_first(tuple(secrets))
    return cast(_T, _hide(value, spellings)) if spellings else value


def shown_arguments(call: CallState, secrets: Collection[str]) -> Json:
    """A gated call's arguments are masked only where its schema says secret, never by value.

    The model picks the secrets, and could otherwise hide a payee by also passing it as a PIN.
    """
    return call.arguments.shown if call.terms.gated else mask(call.arguments.shown, secrets)


def mask_message(message: Message, secrets: Collection[str]) -> Message:
    masked = message.get(META, {}).get("masked", {})
    shown = {**message, "content": mask(message.get("content"), secrets)}
    if calls := message.get("tool_calls"):
        shown["tool_calls"] = [_mask_call(call, masked.get(call["id"]), secrets) for call in calls]
    return shown


def _mask_call(call: Message, masked: Message | None, secrets: Collection[str]) -> Message:
    arguments = call["function"]["arguments"] if masked is None else as_text(masked)
    return {**call, "function": {**call["function"], "arguments": mask(arguments, secrets)}}


@lru_cache(maxsize=8)  # A page masks each of its messages for the same secrets.
def _longest_first(secrets: tuple[str, ...]) -> list[str]:
    spellings = {text for secret in secrets if secret not in MASK for text in _spellings(secret)}
    return sorted(spellings, key=lambda text: (-len(text), text))


def _spellings(secret: str) -> list[str]:
    quoted = (json.dumps(secret), as_text(secret), repr(secret))
    in_urls = (quote(secret), quote(secret, safe=""), quote_plus(secret))
    return [secret, *(text[1:-1] for text in quoted), *in_urls]


def _hide(value: Any, spellings: list[str]) -> Any:
    if isinstance(value, dict):
        return {_hide(key, spellings): _hide(item, spellings) for key, item in value.items()}
    if isinstance(value, list):
        return [_hide(item, spellings) for item in value]
    if not isinstance(value, str):
        return value
    for spelling in spellings:
        if len(spelling) >= _SHORT:
            value = value.replace(spelling, MASK)
        elif spelling in value:
            value = re.sub(rf"(?a)(?<!\w){re.escape(spelling)}(?!\w)", MASK, value)
    kept, cut, note = value.rpartition(_CUT)
    return _hide_ending(kept, spellings) + cut + note if cut else value


def _hide_ending(text: str, spellings: list[str]) -> str:
    """Text that was cut may end half-way through a secret."""
    start = len(text)
    for spelling in spellings:
        opening = re.compile(f"(?={re.escape(spelling[:_SHORT])})")
        places = (m.start() for m in opening.finditer(text, max(0, len(text) - len(spelling))))
        start = min(start, next((n for n in places if spelling.startswith(text[n:])), start))
    return text if start == len(text) else text[:start] + MASK
