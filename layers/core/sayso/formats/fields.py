"""Reading a JSON object so that nothing in it is dropped unseen."""

from functools import lru_cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from sayso.errors import BadRequest
from sayso.formats import bookkeeping

_T = TypeVar("_T")
_KINDS: dict[type, str] = {str: "text", list: "a list", dict: "an object"}
_LONGEST_QUOTE = 80
_WHOLE_NUMBER = TypeAdapter(int)


def refusal(place: str, problem: str) -> BadRequest:
    return BadRequest("invalid_history", f"{place}: {problem}")


def quoted(name: str) -> str:
    return repr(name[:_LONGEST_QUOTE])


def fold(name: str) -> str:
    """The same for `GetLocalNow`, `getLocalNow` and `get_local_now`."""
    return "".join(filter(str.isalnum, name.casefold()))


# A long history has the same few keys many thousand times.
_fold_key = lru_cache(maxsize=256)(fold)

_ALWAYS = frozenset(map(fold, bookkeeping.ALWAYS))
_USUAL = {fold(name): values for name, values in bookkeeping.USUAL_VALUES.items()}
_WRAPPERS = frozenset(map(fold, bookkeeping.WRAPPERS))


class Fields:
    """An object at `place` in a history. Its keys may be in any case style."""

    def __init__(self, value: object, place: str) -> None:
        if not isinstance(value, dict):
            raise refusal(place, "expected an object.")
        self.place = place
        self._values: dict[str, Any] = value
        self._unread: dict[str, str] = {}
        for key in value:
            if (twin := self._unread.setdefault(_fold_key(key), key)) != key:
                raise refusal(place, f"{quoted(twin)} and {quoted(key)} are the same field.")

    def holds(self, name: str, kind: type = object) -> bool:
        key = self._unread.get(_fold_key(name))
        return key is not None and isinstance(self._values[key], kind)

    def take(self, name: str, kind: type[_T]) -> _T | None:
        key = self._unread.pop(_fold_key(name), None)
        value = None if key is None else self._values[key]
        if value is None or isinstance(value, kind):
            return value
        raise refusal(f"{self.place}.{name}", f"expected {_KINDS[kind]}.")

    def text(self, *names: str) -> str:
        """The first of these fields that says anything."""
        found = ""
        for name in names:
            value = self.take(name, str)
            found = found or value or ""
        return found

    def number(self, name: str) -> int:
        """A history that has been through a data frame or a database may spell 7 as 7.0 or "7"."""
        try:
            return _WHOLE_NUMBER.validate_python(self.take(name, object) or 0)
        except ValidationError:
            raise refusal(f"{self.place}.{name}", "expected a whole number.") from None

    def child(self, name: str) -> "Fields":
        return Fields(self.take(name, dict) or {}, f"{self.place}.{name}")

    def children(self, name: str) -> list["Fields"]:
        items = self.take(name, list) or ()
        return [Fields(item, f"{self.place}.{name}[{n}]") for n, item in enumerate(items)]

    def finish(self, *ignored: str) -> None:
        """Refuse whatever was not read, unless it says nothing of the conversation."""
        for name, key in self._unread.items():
            if name not in map(_fold_key, ignored) and not _says_nothing(name, self._values[key]):
                raise refusal(self.place, f"the field {quoted(key)} cannot be carried over.")


def _says_nothing(name: str, value: object) -> bool:
    waiting = [(name, value)]
    while waiting:
        name, value = waiting.pop()
        if name in _WRAPPERS and isinstance(value, dict):
            waiting += [(_fold_key(key), inner) for key, inner in value.items()]
        elif not (name in _ALWAYS or value in bookkeeping.EMPTY or value in _USUAL.get(name, ())):
            return False
    return True
