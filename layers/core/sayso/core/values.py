"""Small immutable values that events are made of."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from operator import not_
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    WithJsonSchema,
)

Json = dict[str, JsonValue]

Message = dict[str, Any]
"""One message in OpenAI chat form. What only Sayso needs to know of it sits under `META`."""

Status = Literal["working", "waiting", "done", "failed", "cancelled"]
"""Of a run. A call's are in `calls.lifecycle`."""

Runner = Literal["worker", "outside", "agent", "person"]
"""Who runs a tool: the tools' function, whoever claims the call, a sub-agent, or nobody."""

META = "sayso"
MASK = "**********"
CUT_MARK = "\n[cut: "
"""Begins the note that ends a shortened text."""

_T = TypeVar("_T")


Sparse = Annotated[_T, Field(exclude_if=not_)]
"""A field that is not stored while it is false or empty, since every step rewrites the run."""


def _decoded(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return base64.b64decode("".join(value.split()), validate=True)
    except ValueError:
        raise ValueError("expected base64") from None


Base64 = Annotated[
    bytes,
    BeforeValidator(_decoded),
    PlainSerializer(lambda data: base64.b64encode(data).decode(), when_used="json"),
    WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
]
"""Bytes, which JSON holds as base64. Pydantic's own type would decode given bytes too."""


class Frozen(BaseModel):
    # Building a schema is start-up time, so each function builds only those that it uses.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def fingerprint(*parts: JsonValue) -> str:
    """Equal for equal values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def blob_name(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:32]


def union(known: tuple[str, ...], more: Iterable[str]) -> tuple[str, ...]:
    """Keeps the order, so what was known stays a prefix."""
    return tuple(dict.fromkeys([*known, *more]))


def fork(state: _T) -> _T:
    """A copy with lists and dicts of its own, which still hold the same items."""
    twin = object.__new__(type(state))
    twin.__dict__ = {
        name: value.copy() if type(value) in (list, dict) else value
        for name, value in vars(state).items()
    }
    return twin


class Usage(Frozen):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    total_tokens: int = 0
    cached_tokens: int | None = None
    """Of the prompt's. Like the next, it is None unless the provider says."""

    reasoning_tokens: int | None = None
    """Of the completion's."""

    @property
    def counts(self) -> dict[str, int]:
        return {name: count for name, count in vars(self).items() if count is not None}

    def __add__(self, other: Self) -> "Usage":
        totals = Counter(self.counts)
        totals.update(other.counts)
        return Usage(**totals)


class Failure(Frozen):
    code: str
    message: str


class Arguments(Frozen):
    """The one validated, defaulted value that policy, display and execution all use."""

    value: Json
    masked: Json | None = None
    secrets: tuple[str, ...] = ()
    meanings: tuple[str, ...] = ()
    """Fingerprints by which a repeat is known, even if it spells 40 as 40.00.

    The first leaves out the defaults, since a default such as a request's id is new each time.
    Empty if the fingerprint of `value` is enough.
    """

    @property
    def shown(self) -> Json:
        return self.value if self.masked is None else self.masked

    def fingerprints_for(self, tool: str) -> list[str]:
        """Two calls that would do the same have one of these in common."""
        return [fingerprint(tool, each) for each in self.meanings or [fingerprint(self.value)]]


class Attachment(Frozen):
    """A file of a run. Its data is an object of its own."""

    id: str
    """The SHA-256 of its data."""

    name: str
    media_type: str
    size: int


class Result(Frozen):
    text: str
    """The whole result, or only its beginning when `blob` names the object that holds it all."""

    blob: str | None = None
    files: Sparse[tuple[Attachment, ...]] = ()

    def as_reference(self) -> "Result":
        """Equal for equal results, whether or not their text was stored apart."""
        return Result(text="", blob=self.blob or blob_name(self.text.encode()), files=self.files)


class Parent(Frozen):
    """The call that started a sub-agent's run."""

    run_id: str
    incarnation: str
    call_id: str
    agent: str
    exchange: str
    """Names the user's message at the root, whose `max_unasked` all its sub-agents share."""

    proposer: str | None = None
    """Set if the root is an outside call."""


class Thread(Frozen):
    """The place on some channel where a conversation is held, and where its answers go."""

    channel: str
    """Its name, which is also the provider that vouches for the run's requester."""

    address: str
    """How the channel finds the thread."""


class Origin(Frozen):
    """What is fixed when a run starts."""

    id: str
    incarnation: str
    """Random, and part of every key and link, so that a reused id inherits nothing."""

    agent: str
    requester: str
    context: Json
    request: str
    """A fingerprint of the request, which tells a repeat of it from another use of the id."""

    started_at: datetime
    proposer: str | None = None
    """The IAM caller who proposed the run's one call. Such a run has no conversation."""

    parent: Parent | None = None
    thread: Thread | None = None
    """A sub-agent's run has its parent's."""

    is_scripted: bool | None = None
    """Whether a script stands in for the model. None if that was not recorded."""

    @property
    def root_proposer(self) -> str | None:
        """An outside caller has no more say in a sub-agent's calls than in its own."""
        return self.parent.proposer if self.parent else self.proposer

    def call_id(self, seq: int, index: int) -> str:
        """An id that no other run has, and that says at which commit to look for its call."""
        return f"call_{seq}_{fingerprint(self.incarnation, seq, index)[:10]}"

    def idempotency_key(self, call_id: str) -> str:
        return fingerprint(self.incarnation, call_id)


def seq_of(call_id: str) -> int | None:
    """The commit that `Origin.call_id` was given, or None if this is no call's id."""
    seq = call_id.removeprefix("call_").partition("_")[0]
    return int(seq) if seq.isascii() and seq.isdigit() else None
