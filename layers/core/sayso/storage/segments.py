"""The immutable objects that hold finished turns, and how they merge.

A segment is three lines of JSON: the list of all earlier segments, its messages as the model saw
them, and its commits. Each reader parses only the line that it needs.
"""

from collections.abc import Sequence
from functools import cache
from threading import Lock

from cachetools import LRUCache
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from sayso.core.events import Commit
from sayso.core.values import Message, Origin
from sayso.storage.blobs import Objects
from sayso.storage.head import FORMAT, Head, Segment

_GROWTH = 4
_FULL_MESSAGES = 4 * 2**20
_FULL_COMMITS = 2**19
_PARSED_BYTES = 16 * 2**20
_EARLIER, _MESSAGES, _COMMITS = range(3)


class Segments:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._parsed: LRUCache[str, tuple[int, list[Message]]] = LRUCache(
            _PARSED_BYTES, getsizeof=lambda entry: min(entry[0], _PARSED_BYTES)
        )
        self._lock = Lock()

    def of(self, head: Head) -> list[Segment]:
        if head.archive is None:
            return []
        earlier = from_json(self._line(head.origin, head.archive, _EARLIER))
        return [*(Segment(**segment) for segment in earlier), head.archive]

    def messages(self, origin: Origin, segment: Segment) -> list[Message]:
        with self._lock:
            entry = self._parsed.get(segment.hash)
        if entry is None:
            line = self._line(origin, segment, _MESSAGES)
            entry = (len(line), from_json(line))
            with self._lock:
                self._parsed[segment.hash] = entry
        return entry[1]

    def commits(self, origin: Origin, segment: Segment) -> tuple[Commit, ...]:
        return _commit_list().validate_json(self._line(origin, segment, _COMMITS))

    def write(
        self, head: Head, new_messages: Sequence[Message], new_commits: tuple[Commit, ...]
    ) -> Segment:
        """Absorbing the segments that are not much larger keeps them few, at little rewriting."""
        messages = to_json(new_messages)
        commits = _commit_list().dump_json(new_commits, exclude_none=True)
        first_commit, requesters = head.checkpoint.seq, len(head.checkpoint.requesters)
        first_message = head.archived_messages
        earlier = self.of(head)
        emptied: list[Segment] = []
        while earlier and earlier[-1].bytes <= min(_GROWTH * len(messages), _FULL_MESSAGES):
            last = earlier.pop()
            if last.bytes:
                messages = _join_arrays(self._line(head.origin, last, _MESSAGES), messages)
                first_message = last.first_message
            if last.bytes and not emptied:
                joined = _join_arrays(self._line(head.origin, last, _COMMITS), commits)
                if len(joined) <= _FULL_COMMITS:
                    commits, first_commit, requesters = joined, last.first_commit, last.requesters
                    continue
            # Its commits stay where they are, so that a model's turn need not read them.
            emptied.insert(0, last.model_copy(update={"bytes": 0, "messages": 0}))
        body = b"\n".join([to_json(earlier + emptied), messages, commits])
        return Segment(
            hash=self._objects.write(head.origin, body),
            bytes=len(messages),
            first_message=first_message,
            messages=head.archived_messages + len(new_messages) - first_message,
            first_commit=first_commit,
            requesters=requesters,
        )

    def _line(self, origin: Origin, segment: Segment, number: int) -> bytes:
        line = self._stored_line(origin, segment, number)
        return line if segment.format == FORMAT else _upgraded(line, number)

    def _stored_line(self, origin: Origin, segment: Segment, number: int) -> bytes:
        body = self._objects.read(origin, segment.hash)
        start = 0
        for _ in range(number):
            start = body.index(b"\n", start) + 1
        end = body.find(b"\n", start)
        return body[start:] if end < 0 else body[start:end]


def _upgraded(line: bytes, number: int) -> bytes:
    from sayso.storage import migration

    items = from_json(line)
    if number == _EARLIER:
        return to_json([migration.upgrade_segment(entry) for entry in items])
    upgrade = migration.upgrade_messages if number == _MESSAGES else migration.upgrade_commits
    return to_json(upgrade(items))


@cache
def _commit_list() -> TypeAdapter[tuple[Commit, ...]]:
    return TypeAdapter(tuple[Commit, ...])


def _join_arrays(first: bytes, second: bytes) -> bytes:
    return b"[" + b",".join(filter(None, (first[1:-1], second[1:-1]))) + b"]"
