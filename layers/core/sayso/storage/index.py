"""Empty objects whose names say where to look. They are only hints: the run itself decides.

A hint is written before the commit that needs it, so no listing misses a run. There are two kinds:

- `hints` describe a run as it is now. Its head lists them, and its wake-up removes stale ones.
- `marks` describe what one commit did. They stay until the run is deleted.

Nothing here does I/O. docs/storage.md has a table of the folders.
"""

import re
import zlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple, Self

from pydantic import JsonValue

from sayso.core import events as e
from sayso.core.calls.state import CallState
from sayso.core.identity import Identity, Voter, aliases
from sayso.core.state import State
from sayso.core.values import Origin, fingerprint
from sayso.errors import bad_cursor
from sayso.storage import keys

RUNS, OPEN, WAITING, ACTIVE, ASKED = "runs", "open", "waiting", "active", "asked"
UNREADABLE = "unreadable"
_DECIDED = "decided"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_MS = 16**12 - 1
_POSITION = re.compile(r"[0-9a-f]{12}(/[\w.:-]{1,128}){3}", re.ASCII)
_LISTED, _ANYONE = "listed", "anyone"
_MOST_SEATS = 60  # A key holds at most 1,024 bytes.
_SKETCH_BITS = 512
_LONGEST_SKETCHED = 2000


class Hint(NamedTuple):
    """The parts of a key. A folder lists in the order of `place`, then by run, then by `item`."""

    folder: str
    place: str
    run_id: str
    incarnation: str = "-"
    item: str = "-"
    serial: str = "-"
    """It grows with the run's history, so that a hint that went stale is never needed again."""

    tags: str = "-"
    """Hashes of what can be filtered by, so that a reader can skip a run without loading it."""

    sketch: str = "-"

    @classmethod
    def parse(cls, key: str) -> Self | None:
        parts = key.split("/")
        return cls(*parts[1:]) if len(parts) == len(cls._fields) + 1 else None

    @property
    def key(self) -> str:
        return keys.INDEX + "/".join(self)

    @property
    def position(self) -> str:
        """Its place in the folder, which it shares with any hint that replaces it."""
        return "/".join(self[1:5])

    @property
    def call_id(self) -> str:
        return self.item.rpartition(".")[2]

    def is_of(self, origin: Origin) -> bool:
        return self.run_id == origin.id and origin.incarnation.startswith(self.incarnation)

    def has_tags(self, wanted: Iterable[str]) -> bool:
        return set(wanted) <= set(self.tags.split("."))

    def may_wait_for(self, voter: Voter) -> bool:
        seats = [_ANYONE, *(tag(voter.provider, alias) for alias in aliases(voter.subject))]
        return not set(self.tags.split(".")).isdisjoint(seats + [_LISTED] * voter.is_listed)

    def may_mention(self, text: str) -> bool:
        return self.sketch == "-" or not _trigrams(text.casefold()) & ~int(self.sketch, 16)


def hints(run: State) -> list[str]:
    """The keys that must exist while the run is in this state.

    A key that leaves this list must never come back, or a slow removal would lose it.
    """
    origin = run.origin
    tags = f"{tag('agent', origin.agent)}.{tag('requester', origin.requester)}"
    start = _hint(origin, RUNS, newest_first(origin.started_at))._replace(tags=tags)
    folders = (RUNS, folder_of("agent", origin.agent), folder_of("requester", origin.requester))
    found = [start._replace(folder=folder) for folder in folders]
    if run.ended != "done":  # Most runs are done, so that folder would only repeat `runs`.
        found.append(start._replace(folder=run.ended or OPEN, serial=str(run.reopenings)))
    found += [waiting(run, call) for call in run.turn if call.awaits_person]
    return [hint.key for hint in found]


def waiting(run: State, call: CallState) -> Hint:
    origin, request = run.origin, call.requests[-1]
    # Who is waited for changes only with a request, a vote or an escalation.
    changes = [call.asked_seq, *(v.seq for v in request.decisions), *call.escalations.values()]
    return _hint(origin, WAITING, soonest_first(request.expires_at))._replace(
        item=f"{run.turn.index(call):03}.{call.id}",
        serial=str(max(changes)),
        tags=".".join([tag("agent", origin.agent), tag("tool", call.tool), *_seats(call)]),
        sketch=_sketch(searchable(call)),
    )


def marks(origin: Origin, commit: e.Commit) -> list[str]:
    found = [_hint(origin, ACTIVE, day(commit.at))]
    for event in commit.events:
        if isinstance(event, e.CallAsked):
            found.append(_hint(origin, ASKED, day(commit.at)))
        elif isinstance(event, e.CallDecided):
            at = event.decision.received_at or commit.at
            mark = _hint(origin, decided_by(event.decision.by), newest_first(at))
            found.append(mark._replace(item=event.call_id, serial=str(at.microsecond)))
    return [mark.key for mark in found]


def remembered(known: Iterable[str], run: State, commit: e.Commit) -> tuple[str, ...]:
    """What a head lists after a commit. It keeps today's marks, which spares writing them again."""
    today = [_hint(run.origin, folder, day(commit.at)).key for folder in (ACTIVE, ASKED)]
    kept = (key for key in known if key in today or not is_mark(key))
    return tuple(dict.fromkeys([*kept, *hints(run), *marks(run.origin, commit)]))


def stale(known: Iterable[str], run: State) -> list[str]:
    """An erased run's head also lists the marks of the run that it replaced."""
    needed = set(hints(run))

    def is_own_mark(key: str) -> bool:
        return is_mark(key) and bool((mark := Hint.parse(key)) and mark.is_of(run.origin))

    return [key for key in known if not (key in needed or is_own_mark(key))]


def past(cursor: str | None) -> str:
    """Where in a folder to go on from, after every hint at a cursor's position."""
    if cursor and not _POSITION.fullmatch(cursor):
        raise bad_cursor()
    return f"{cursor}/~" if cursor else ""


def is_mark(key: str) -> bool:
    return key.startswith((prefix(ACTIVE), prefix(ASKED), keys.INDEX + _DECIDED))


def names_a_call(key: str) -> bool:
    """Such a key belongs to the one commit that first needs it."""
    return key.startswith((prefix(WAITING), keys.INDEX + _DECIDED))


def prefix(folder: str) -> str:
    return f"{keys.INDEX}{folder}/"


def folder_of(attribute: str, value: str) -> str:
    return f"{attribute}-{_hash(attribute, value)[:12]}"


def decided_by(voter: Identity) -> str:
    return folder_of(_DECIDED, f"{voter.provider} {aliases(voter.subject)[0]}")


def tag(attribute: str, value: str) -> str:
    return _hash(attribute, value)[:6]


def day(time: datetime) -> str:
    return time.astimezone(UTC).date().isoformat()


def soonest_first(time: datetime | None) -> str:
    return f"{_milliseconds(time) if time else _LAST_MS:012x}"


def newest_first(time: datetime) -> str:
    return f"{_LAST_MS - _milliseconds(time):012x}"


def searchable(call: CallState) -> str:
    """The text that a search of waiting calls looks through. It holds no secret argument."""
    preview = call.request.preview if call.request else None
    return "\n".join([*_words(call.arguments.shown), preview or ""]).casefold()


def _hint(origin: Origin, folder: str, place: str) -> Hint:
    return Hint(folder, place, origin.id, origin.incarnation[:8])


def _seats(call: CallState) -> list[str]:
    approvals = call.approvals
    counts = approvals.counts
    people = (p for c in counts for p in c.people if approvals.is_met or p.name not in c.votes)
    seats = {tag(i.provider, aliases(i.subject)[0]) for p in people for i in p.identities}
    named = sorted(seats) if len(seats) <= _MOST_SEATS else [_ANYONE]
    return named + [_LISTED] * approvals.asks_deployment


def _words(value: JsonValue) -> Iterator[str]:
    if isinstance(value, dict):
        value = [part for pair in value.items() for part in pair]
    if isinstance(value, list):
        yield from (word for item in value for word in _words(item))
    else:
        yield "null" if value is None else str(value)


def _sketch(text: str) -> str:
    """A Bloom filter, which can prove that a text does not contain what is searched for."""
    return f"{_trigrams(text):x}" if len(text) <= _LONGEST_SKETCHED else "-"


@lru_cache(maxsize=256)
def _trigrams(text: str) -> int:
    data = text.encode(errors="replace")
    bits = {zlib.crc32(data[n : n + 3]) % _SKETCH_BITS for n in range(len(data) - 2)}
    return sum(1 << bit for bit in bits)


def _milliseconds(time: datetime) -> int:
    return max(0, (time - _EPOCH) // timedelta(milliseconds=1))


_hash = lru_cache(maxsize=1024)(fingerprint)
