"""What stays in a run's object when its older commits move to the archive."""

from dataclasses import dataclass, field

from sayso.core.conversation.exchange import Exchange
from sayso.core.conversation.fit import Fit
from sayso.core.conversation.outbox import Outbox
from sayso.core.values import Attachment, Sparse, Usage


@dataclass(kw_only=True)
class Checkpoint:
    """All that the rules remember of archived commits. Its values are immutable."""

    seq: int = 0
    turns: int = 0
    usage: Usage = field(default_factory=Usage)
    requesters: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    exchange: Exchange = field(default_factory=Exchange)
    misses: tuple[str, ...] = ()
    """The error code of each model request since the last one that brought a reply."""

    reopenings: int = 0
    opening: str | None = None
    """How the message that started the run begins, so that a listing need not read the archive."""

    fit: Fit | None = None
    """What the model is sent. None while that is the whole conversation."""

    files: Sparse[tuple[Attachment, ...]] = ()
    """The latest that users sent. They change only between turns, so never under an open call."""

    outbox: Outbox | None = None
    """None while the run owes its thread nothing, or has no thread."""
