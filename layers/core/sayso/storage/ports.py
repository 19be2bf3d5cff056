"""What storage needs of the outside world."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from typing import NamedTuple, Protocol, TypeVar

from sayso.core.notices import Notice
from sayso.core.values import Attachment

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class InParallel(Protocol):
    """Like `map`, for work that mostly waits on the network. It raises the first error."""

    def __call__(
        self, work: Callable[[_Item], _Result], items: Iterable[_Item], /
    ) -> list[_Result]: ...


def one_by_one(work: Callable[[_Item], _Result], items: Iterable[_Item], /) -> list[_Result]:
    return list(map(work, items))


class Stored(NamedTuple):
    body: bytes
    version: str


class Listed(NamedTuple):
    key: str
    modified: datetime


class Store(Protocol):
    """Strongly consistent objects. Any method may raise `Unavailable`."""

    def get(self, key: str) -> Stored | None: ...

    def put(self, key: str, body: bytes, version: str | None) -> str | None:
        """Write only if the object is still at `version`, or with None, does not exist.

        Returns the new version, or None on a conflict. A put that reports a conflict may have
        landed all the same, when a retry of it ran into the first try.
        """

    def list(self, prefix: str, after: str, limit: int) -> Sequence[Listed]:
        """Keys past `after`, in order. Fewer than `limit` means that there are no more."""

    def delete(self, key: str, version: str | None = None) -> None:
        """Remove an object for good, if it exists and, given a `version`, is still at it."""


class Versions(Protocol):
    """What a store remembers of the objects that were overwritten or removed from outside."""

    def versions(self, key: str) -> Iterable[bytes]:
        """All that the object has held, from the newest back."""

    def replaced(self, prefix: str) -> Iterable[str]:
        """The keys that have a version other than their current one."""

    def forget(self, key: str) -> None:
        """Remove all but the current version of an object."""


SignedUrl = Callable[[str, Attachment, timedelta], str]
"""For a file's key, where anyone can get it for that long. It is not on Sayso's origin."""


class Bus(Protocol):
    """Notices may be lost, repeated or reordered. Any method may raise `Unavailable`."""

    def publish(self, notices: Sequence[Notice]) -> None: ...

    def publish_at(self, notice: Notice, time: datetime) -> None:
        """Deliver a wake-up no sooner than `time`, and again until its handler succeeds.

        The time is by the caller's clock. Wake-ups may merge, but not into one that has fired.
        """


class Clock(Protocol):
    def now(self) -> datetime: ...

    def sleep(self, pause: timedelta, /) -> None: ...

    def watch(
        self, limit: timedelta, /, on_timeout: Callable[[], None]
    ) -> AbstractContextManager[None]:
        """Call `on_timeout` from another thread if the block is still running after `limit`."""
