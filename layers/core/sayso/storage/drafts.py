"""The reply that a model is still writing. It is only shown: no rule reads it."""

import logging
from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from sayso.core.masking import mask_unfinished
from sayso.core.state import LONG_AGO
from sayso.core.values import Origin
from sayso.errors import Unavailable
from sayso.storage import keys
from sayso.storage.ports import Clock, Store

_SHORTEST_PAUSE = timedelta(milliseconds=250)
_BYTES_PER_SECOND = 2**16  # Each write holds the whole draft, so a long one is written less often.

logger = logging.getLogger(__name__)


class Draft(NamedTuple):
    turn: int
    """The commit that took the model's lease."""

    text: str
    version: str


def read_draft(store: Store, origin: Origin) -> Draft | None:
    if (stored := store.get(keys.draft(origin))) is None:
        return None
    turn, _, text = stored.body.decode().partition("\n")
    return Draft(int(turn), text, stored.version)


class DraftWriter:
    """Keeps one turn's draft. A fault of the store delays the reader, and never fails the turn."""

    def __init__(
        self, store: Store, clock: Clock, origin: Origin, turn: int, secrets: Collection[str]
    ) -> None:
        self._store = store
        self._clock = clock
        self._origin = origin
        self._turn = turn
        self._secrets = secrets
        self._pieces: list[str] = []
        self._stored_text = ""
        self._version: str | None = None
        self._next_write = LONG_AGO

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        if self._clock.now() >= self._next_write:
            self._write(mask_unfinished("".join(self._pieces), self._secrets))

    def restart(self) -> None:
        """The request failed, so its text belongs to no reply."""
        self._pieces.clear()
        self._write("")

    def remove(self) -> None:
        """Also removes what an earlier turn left behind when its function died."""
        try:
            draft = read_draft(self._store, self._origin)
            if draft and draft.turn <= self._turn:
                self._store.delete(keys.draft(self._origin), draft.version)
        except Unavailable as error:
            logger.warning("The next turn will remove the draft instead: %s", error)

    def _write(self, text: str) -> None:
        if text == self._stored_text:
            return
        body = f"{self._turn}\n{text}".encode(errors="replace")
        try:
            if version := self._put(body):
                self._version, self._stored_text = version, text
        except Unavailable as error:
            logger.warning("A draft was not written: %s", error)
        pause = max(_SHORTEST_PAUSE, timedelta(seconds=len(body) / _BYTES_PER_SECOND))
        self._next_write = self._clock.now() + pause

    def _put(self, body: bytes) -> str | None:
        key = keys.draft(self._origin)
        if version := self._store.put(key, body, self._version):
            return version
        found = read_draft(self._store, self._origin)
        if found and found.turn > self._turn:  # This function has outlived its lease.
            return None
        return self._store.put(key, body, found.version if found else None)
