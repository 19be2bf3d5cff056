"""Reading and writing the one object that decides a run."""

import re
from dataclasses import dataclass
from datetime import datetime
from threading import Lock

from cachetools import LRUCache
from pydantic_core import from_json

from sayso.core.state import LONG_AGO, State
from sayso.core.values import Origin
from sayso.errors import Unreadable, log_fault
from sayso.storage import keys
from sayso.storage.head import FORMAT, Head
from sayso.storage.ports import Clock, Store, Stored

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
    frozen_until: datetime = LONG_AGO
    """An older Sayso is running a tool, and could not record its result in a newer format."""

    @property
    def origin(self) -> Origin:
        return self.head.origin

    def continues(self, origin: Origin) -> bool:
        return self.origin.incarnation == origin.incarnation and not self.state.deleted


class Heads:
    """Every read goes to the store. Only parsing and folding the same bytes again is saved."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._seen: LRUCache[str, tuple[Stored, Run]] = LRUCache(
            _CACHE_BYTES, getsizeof=lambda entry: min(entry[1].size, _CACHE_BYTES)
        )
        self._lock = Lock()

    def get(self, run_id: str) -> Run | None:
        stored = self._store.get(keys.head(run_id))
        return stored and self.read(run_id, stored)

    def read(self, run_id: str, stored: Stored) -> Run:
        with self._lock:
            seen = self._seen.get(run_id)
        if seen and seen[0] == stored:
            return seen[1]
        try:
            head, is_old = _parse(stored.body)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise _unreadable(run_id, stored.body) from None
        try:
            state = head.fold()
        except (ValueError, LookupError, TypeError) as error:
            log_fault(f"Reading run {run_id}", error)  # It may be this code that is at fault.
            raise _unreadable(run_id, stored.body) from None
        if head.origin.id != run_id:  # A copy, whose writes would go to the original's key.
            raise _unreadable(run_id, stored.body)
        leases = [call.lease for call in state.turn if is_old and call.status == "running"]
        frozen_until = max((lease.until for lease in leases if lease), default=LONG_AGO)
        return self._remember(stored, head, state, frozen_until)

    def put(self, run: Run) -> Run | None:
        """Returns None if the stored run is no longer at `run.version`, as `Store.put` does."""
        if self._clock.now() < run.frozen_until:
            return None
        body = run.head.model_dump_json(exclude_none=True).encode()
        version = self._store.put(keys.head(run.origin.id), body, run.version)
        return self._remember(Stored(body, version), run.head, run.state) if version else None

    def _remember(
        self, stored: Stored, head: Head, state: State, frozen_until: datetime = LONG_AGO
    ) -> Run:
        run = Run(head, state, stored.version, len(stored.body), frozen_until)
        with self._lock:
            self._seen[head.origin.id] = (stored, run)
        return run


def _parse(body: bytes) -> tuple[Head, bool]:
    """The head in today's format, and whether it is stored in an older one."""
    if _format(body) != 1:
        return Head.model_validate_json(body), False
    from sayso.storage.migration import upgrade_head

    return Head.model_validate(upgrade_head(from_json(body))), True


def _format(body: bytes) -> int:
    field = _FORMAT_FIELD.match(body)
    return int(field[1]) if field else FORMAT


def _unreadable(run_id: str, body: bytes) -> Unreadable:
    if (version := _format(body)) > FORMAT:
        problem = f"is stored in format {version}, and this Sayso reads up to {FORMAT}"
        return Unreadable("newer_format", f"Run {run_id} {problem}. Upgrade Sayso.")
    return Unreadable("damaged_run", f"The object {keys.head(run_id)} is damaged.")
