"""Immutable objects named by their content: written before the run refers to them, cached after."""

from collections.abc import Callable, Iterator
from threading import Lock

from cachetools import LRUCache

from sayso.core.values import Origin, Result, blob_name
from sayso.errors import Unavailable, Unreadable
from sayso.storage import keys
from sayso.storage.ports import Listed, Store, Stored

_CACHE_BYTES = 32 * 2**20
_INLINE_RESULT_CHARS = 4000
_EXCERPT_CHARS = 500
_PAGE = 1000


class Objects:
    def __init__(self, store: Store, on_missing: Callable[[Origin], None]) -> None:
        """`on_missing` raises if there is a better explanation than damage."""
        self._store = store
        self._on_missing = on_missing
        self._cache: LRUCache[str, bytes] = LRUCache(_CACHE_BYTES, getsizeof=len)
        self._lock = Lock()

    def write(self, origin: Origin, body: bytes) -> str:
        name = blob_name(body)
        put_once(self._store, keys.data(origin) + name, body)
        self._remember(keys.data(origin) + name, body)
        return name

    def read(self, origin: Origin, name: str) -> bytes:
        key = keys.data(origin) + name
        with self._lock:
            body = self._cache.get(key)
        if body is None:
            stored = self._store.get(key)
            if stored is None:
                self._on_missing(origin)
            if stored is None or blob_name(stored.body) != name:
                raise Unreadable("damaged_run", f"The object {key} is missing or damaged.")
            self._remember(key, body := stored.body)
        return body

    def keep_result(self, origin: Origin, text: str) -> Result:
        """A large result would be written again with every later step, so it is stored apart."""
        if len(text) <= _INLINE_RESULT_CHARS:
            return Result(text=text)
        return Result(text=text[:_EXCERPT_CHARS], blob=self.write(origin, text.encode()))

    def whole_result(self, origin: Origin, result: Result) -> str:
        return self.read(origin, result.blob).decode() if result.blob else result.text

    def _remember(self, key: str, body: bytes) -> None:
        if len(body) <= _CACHE_BYTES:
            with self._lock:
                self._cache[key] = body


def put_once(store: Store, key: str, body: bytes) -> bytes:
    """Make sure that an object exists, and return what it holds."""
    for _ in range(3):  # After a conflict, it may be that nobody's write has landed.
        if store.put(key, body, None):
            return body
        existing: Stored | None = store.get(key)
        if existing:
            return existing.body
    raise Unavailable("store_busy", f"Could not write {key}.")


def keys_under(store: Store, prefix: str) -> Iterator[str]:
    return (item.key for item in listed_under(store, prefix))


def listed_under(store: Store, prefix: str) -> Iterator[Listed]:
    after = ""
    while page := store.list(prefix, after, _PAGE):
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1].key
