"""Putting a streamed reply together, into the body that the server would have sent whole.

That body is then read like any other, so streaming changes nothing about which calls are taken.
"""

import json
from collections.abc import Iterable
from typing import Protocol

from httpx2 import ServerSentEvent

from sayso.models import sizes
from sayso.models.faults import fault
from sayso.models.loose import Fields, first, parse
from sayso.models.reader import Reader

_MEASURE_EVERY = 2**20  # Characters of events. Most of them are framing, which is not kept.


class Stream(Protocol):
    is_over: bool
    """Whether nothing more need be read."""

    is_whole: bool
    """Whether the server has said that the reply is finished."""

    def add(self, event: Fields) -> str:
        """Take in one event, and return the text that it adds."""

    def reply(self) -> Fields: ...


def assemble(events: Iterable[ServerSentEvent], stream: Stream, reader: Reader) -> bytes:
    unmeasured = 0
    for event in events:
        if event.data == "[DONE]":
            break
        if not event.data or event.event == "ping":
            continue
        data = first(parse(event.data))
        if event.event == "error" or data.get("error") or data.get("type") == "error":
            return _body({"error": data.get("error") or data or event.data})
        if not data:  # To skip it could drop a digit from the middle of an amount.
            raise fault("model_bad_reply", "The stream held an unreadable event.", retryable=True)
        sizes.check_values(data)
        text = stream.add(data)
        if (unmeasured := unmeasured + len(event.data)) > _MEASURE_EVERY:
            unmeasured = 0
            _body(stream.reply())
        reader.add(text)
        if stream.is_over:
            break
    if not stream.is_whole:
        raise fault("model_unavailable", "The stream ended before the reply did.", retryable=True)
    return _body(stream.reply())


def _body(reply: Fields) -> bytes:
    sizes.check_values(reply)
    try:
        text = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        raise fault("reply_too_large", "The model's reply is nested too deeply.") from None
    return sizes.checked_bytes(text.encode(errors="backslashreplace"))
