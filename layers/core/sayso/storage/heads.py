"""Reading and writing the one object that decides a run."""

import re
from copy import copy
from dataclasses import dataclass
from threading import Lock
from typing import Self

from cachetools import LRUCache

from sayso.core.faults import log_fault
from sayso.core.state import State
from sayso.core.values import Origin
from sayso.errors import Unreadable
from sayso.storage import keys
from sayso.storage.head import FORMAT, Head
from sayso.storage.ports import Store, Stored

_CACHE_BYTES = 2 * 2**20
_FORMAT_FIELD = re.compile(rb'\s*\{\s*"format"\s*:\s*(\d{1,9})\b')


@dataclass(frozen=True)
class Run:
    """A run as it was stored at one moment. It is shared, so do not change its state."""

    head: Head
    state: State
    version: str | None
    """None for a run that is not stored yet."""

    size: int = 0

    @property
    def origin(self) -> Origin:
        return self.head.origin

    def continues(self, origin: Origin) -> bool:
        return self.origin.incarnation == origin.incarnation and not self.state.deleted


class Heads:
    """Every read goes to the store. Only parsing and folding the same bytes again is saved."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._seen: LRUCache[str, tuple[Stored, Run]] = LRUCache(
            _CACHE_BYTES, getsizeof=lambda entry: min(entry[1].size, _CACHE_BYTES)
        )
        self._lock = Lock()

    def through(self, store: Store) -> Self:
        """For another way to the same objects, sharing what has been parsed."""
        twin = copy(self)
        twin._store = store
        return twin

    def get(self, run_id: str) -> Run | None:
        stored = self._store.get(keys.head(run_id))
        if stored is None:
            return None
        with self._lock:
            seen = self._seen.get(run_id)
        if seen and seen[0] == stored:
            return seen[1]
        try:
            head = Head.model_validate_json(stored.body)
        except ValueError:
            raise _unreadable(run_id, stored.body) from None
        try:
            state = head.fold()
        except (ValueError, LookupError, TypeError) as error:
            log_fault(f"Reading run {run_id}", error)  # It may be this code that is at fault.
            raise _unreadable(run_id, stored.body) from None
        if head.origin.id != run_id:  # A copy, whose writes would go to the original's key.
            raise _unreadable(run_id, stored.body)
        return self._remember(stored, head, state)

    def put(self, run: Run) -> Run | None:
        """Returns None if the stored run is no longer at `run.version`, as `Store.put` does."""
        body = run.head.model_dump_json(exclude_none=True).encode()
        version = self._store.put(keys.head(run.origin.id), body, run.version)
        return self._remember(Stored(body, version), run.head, run.state) if version else None

    def _remember(self, stored: Stored, head: Head, state: State) -> Run:
        run = Run(head, state, stored.version, len(stored.body))
        with self._lock:
            self._seen[head.origin.id] = (stored, run)
        return run


def _unreadable(run_id: str, body: bytes) -> Unreadable:
    version = _FORMAT_FIELD.match(body)
    if version and int(version[1]) > FORMAT:
        problem = f"is stored in format {int(version[1])}, and this Sayso reads up to {FORMAT}"
        return Unreadable("newer_format", f"Run {run_id} {problem}. Upgrade Sayso.")
    return Unreadable("damaged_run", f"The object {keys.head(run_id)} is damaged.")
