"""Finished turns, kept out of the run's own object so that a step costs the same at any length."""

import sys
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from sayso.core.calls.state import CallState
from sayso.core.checkpoint import Checkpoint
from sayso.core.conversation.files import attached_to, content_with
from sayso.core.conversation.shortening import text_of
from sayso.core.events import Commit
from sayso.core.state import State
from sayso.core.values import META, Message, Origin
from sayso.storage.blobs import Objects
from sayso.storage.head import Head
from sayso.storage.segments import Segments

# Mid-exchange the bar is higher, because reading a run's status needs its whole exchange.
_ARCHIVE_BETWEEN_EXCHANGES = 4 * 2**10
_ARCHIVE_WITHIN_EXCHANGE = 24 * 2**10
_MODEST_RESULT = 32_000
_CLOCK_SKEW = timedelta(minutes=1)  # Between the writers of one run.


class Stretch(NamedTuple):
    start: Checkpoint
    """Within the archive, it holds only what the calls of `commits` depend on."""

    commits: tuple[Commit, ...]


class Archive:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._segments = Segments(objects)

    def messages(
        self, head: Head, state: State, start: int = 0, stop: int = sys.maxsize
    ) -> list[Message]:
        """A slice of the transcript. The messages are shared, so do not change them."""
        archived = head.archived_messages
        messages = []
        for segment in self._segments.of(head) if start < archived else []:
            first = segment.first_message
            if max(start, first) < min(stop, first + segment.messages):
                part = slice(max(0, start - first), stop - first)
                messages += self._segments.messages(head.origin, segment)[part]
        return messages + state.transcript[max(0, start - archived) : max(0, stop - archived)]

    def calls_of_messages(
        self, head: Head, state: State, start: int, stop: int
    ) -> dict[int, list[CallState]]:
        """The calls that the replies in a slice of the transcript made, by each reply's place."""
        found = dict(_calls_of_replies(state, self.length(head, state)))
        for segment in self._segments.of(head) if start < head.archived_messages else []:
            end = segment.first_message + segment.messages
            if max(start, segment.first_message) < min(stop, end):
                past = State.fold(head.origin, *self.stretch(head, segment.first_commit))
                found.update(_calls_of_replies(past, end))
        return found

    def length(self, head: Head, state: State) -> int:
        return head.archived_messages + len(state.transcript)

    def with_whole_result(self, origin: Origin, message: Message) -> Message:
        details = message.get(META)
        if not details or "blob" not in details:
            return message
        whole = self._objects.read(origin, details["blob"]).decode()
        text = whole + text_of(message)[details["excerpt"] :]
        return {**message, "content": content_with(text, attached_to(message)), META: {}}

    def commits(self, head: Head, since: int) -> Iterator[Commit]:
        """From a turn's start at or before `since`, fetched only as far as they are read."""
        return (commit for stretch in self._stretches(head, since) for commit in stretch.commits)

    def stretch(self, head: Head, seq: int) -> Stretch:
        """Only the commits stored together with commit `seq`."""
        if seq >= head.checkpoint.seq:
            return Stretch(head.checkpoint, head.commits)
        segment = next(s for s in reversed(self._segments.of(head)) if s.first_commit <= seq)
        # Whose vote counted depends on who had written to the run by then.
        requesters = head.checkpoint.requesters[: segment.requesters]
        start = Checkpoint(seq=segment.first_commit, requesters=requesters)
        return Stretch(start, self._segments.commits(head.origin, segment))

    def seq_before(self, head: Head, time: datetime) -> int:
        """Where the last stretch begins that began before that time, or else 0."""
        start, commits = self.stretch(head, head.checkpoint.seq)
        while start.seq and not (commits and commits[0].at + _CLOCK_SKEW < time):
            start, commits = self.stretch(head, start.seq - 1)
        return start.seq

    def replay(self, head: Head, since: int) -> State:
        """A state that holds every call and all news from commit `since` on."""
        *_, state = self._replaying(head, since)
        return state

    def call(self, head: Head, id: str, first_seq: int) -> CallState | None:
        """A call ends in the stretch that it begins in. Only its loose ends can come later."""
        calls = (state.calls.get(id) for state in self._replaying(head, first_seq))
        for call in calls:
            if not (call and call.has_loose_ends):
                break
        return call

    def compact(self, head: Head, state: State, size: int) -> Head:
        """Move finished turns out of a head that has grown. Call it only between turns."""
        is_new_exchange = state.exchange.steps == 0
        if size < (_ARCHIVE_BETWEEN_EXCHANGES if is_new_exchange else _ARCHIVE_WITHIN_EXCHANGE):
            return head
        unfinished = [call.first_seq for call in state.calls.values() if call.has_loose_ends]
        count = min(unfinished, default=state.seq) - head.checkpoint.seq
        return self.move(head, count) if count > 0 else head

    def move(self, head: Head, count: int, imported: Sequence[Message] = ()) -> Head:
        """Archive the first `count` commits. Nothing is decided until the new head is stored."""
        moved = head.commits[:count]
        past = State.fold(head.origin, head.checkpoint, moved)
        said = (self._with_modest_result(head.origin, message) for message in past.transcript)
        kept = {
            "archive": self._segments.write(head, [*imported, *said], moved),
            "checkpoint": past.checkpoint(),
            "commits": head.commits[count:],
        }
        return head.model_copy(update=kept)

    def _stretches(self, head: Head, since: int) -> Iterator[Stretch]:
        while since < head.checkpoint.seq:
            yield (stretch := self.stretch(head, since))
            since = stretch.start.seq + len(stretch.commits)
        yield self.stretch(head, since)

    def _replaying(self, head: Head, since: int) -> Iterator[State]:
        """One state, again after each stretch that it takes in."""
        stretches = self._stretches(head, since)
        yield (state := State.fold(head.origin, *next(stretches)))
        for stretch in stretches:
            state.replay(stretch.commits)
            yield state

    def _with_modest_result(self, origin: Origin, message: Message) -> Message:
        """Copy a modest result into its message, which saves a cold start one request for each."""
        whole = self.with_whole_result(origin, message)
        return whole if whole is message or len(text_of(whole)) <= _MODEST_RESULT else message


def _calls_of_replies(state: State, end: int) -> Iterator[tuple[int, list[CallState]]]:
    """Counted back from the place where its transcript ends, since imported messages come first."""
    calls = (call for call in state.calls.values() if call.proposal.wire_id is not None)
    for place, message in enumerate(state.transcript, end - len(state.transcript)):
        yield place, list(islice(calls, len(message.get("tool_calls", ()))))
