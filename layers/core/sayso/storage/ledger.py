"""Reading and conditionally writing the ledger's books."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sayso.core.calls.ledger import Book
from sayso.core.calls.state import CallState
from sayso.core.values import Origin
from sayso.errors import Unreadable
from sayso.storage import keys
from sayso.storage.ports import Clock, Store


class StoredBook(NamedTuple):
    key: str
    book: Book
    version: str | None


@dataclass(frozen=True)
class Ledger:
    store: Store
    clock: Clock
    tries: Callable[[], Iterator[int]]

    def read(self, key: str) -> StoredBook:
        stored = self.store.get(keys.LEDGER + key)
        if stored is None:
            return StoredBook(key, Book(), None)
        try:
            return StoredBook(key, Book.model_validate_json(stored.body), stored.version)
        except ValueError:
            raise Unreadable("damaged_ledger", f"{keys.LEDGER}{key} is damaged.") from None

    def write(self, read: StoredBook, book: Book) -> bool:
        """False if the book has changed since it was read. Every change is safe to make twice."""
        if book == read.book:
            return True
        body = book.next_revision(self.clock.now()).model_dump_json(exclude_none=True).encode()
        return self.store.put(keys.LEDGER + read.key, body, read.version) is not None

    def update(self, key: str, change: Callable[[Book], Book]) -> None:
        for _ in self.tries():
            read = self.read(key)
            if self.write(read, change(read.book)):
                return

    def release(self, origin: Origin, call: CallState) -> None:
        """The call took no effect and never will, so nothing that it reserved should count."""
        entry = origin.idempotency_key(call.id)
        for key in call.ledger_keys:
            with suppress(Unreadable):
                self.update(key, lambda book: book.without_entry(entry, self.clock.now()))

    def remove_if_run_out(self, key: str) -> None:
        """Conditionally, so that a reservation made meanwhile is kept. A damaged book stays too."""
        with suppress(Unreadable):
            read = self.read(key)
            left = read.book.next_revision(self.clock.now())
            if read.version and not (left.entries or left.standing):
                self.store.delete(keys.LEDGER + key, read.version)
