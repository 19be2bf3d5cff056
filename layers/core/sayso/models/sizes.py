"""Refusing a reply that is too large, before any work is spent on it."""

from collections.abc import Iterable, Sized

from sayso.core import limits
from sayso.errors import TooLarge
from sayso.models.faults import fault
from sayso.steps.ports import ModelError


def read_past(limit: int, chunks: Iterable[bytes]) -> bytes:
    """Read to the end, or stop at the first chunk that passes the limit."""
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > limit:
            break
    return bytes(body)


def checked_bytes(body: bytes) -> bytes:
    check_length(len(body))
    return body


def check_length(length: int) -> None:
    if length > limits.REPLY_BYTES:
        raise too_many_bytes()


def too_many_bytes() -> ModelError:
    return _too_large(f"{limits.REPLY_BYTES:,} bytes")


def check_calls(calls: Sized) -> None:
    if len(calls) > limits.CALLS_PER_TURN:
        problem = f"The model made {len(calls):,} calls in one turn"
        limit = f"over the limit of {limits.CALLS_PER_TURN}"
        raise fault("too_many_calls", f"{problem}, {limit}. None of them ran.")


def check_values(reply: object) -> None:
    """A few megabytes can hold a million empty objects, and each would be copied and checked."""
    count, unseen = 0, [reply]
    while unseen:
        value = unseen.pop()
        if isinstance(value, dict | list):
            count += len(value)
            if count > limits.REPLY_VALUES:
                raise _too_large(f"{limits.REPLY_VALUES:,} JSON values")
            unseen += value.values() if isinstance(value, dict) else value


def check_nesting(value: object) -> None:
    try:
        limits.check_nesting("The model's reply", value)
    except TooLarge as error:
        raise fault("reply_too_large", error.message) from None


def _too_large(limit: str) -> ModelError:
    return fault("reply_too_large", f"The model's reply is over the limit of {limit}.")
