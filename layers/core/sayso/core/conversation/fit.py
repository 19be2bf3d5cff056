"""Choosing what to send of a conversation that is too long for its model.

Sizes are in characters, and the room is learnt from refusals, so no tokenizer or table of models is
needed. While a conversation fits its room nothing changes, which keeps the provider's cache valid.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from sayso.core.values import Frozen

MOST_ROOM = 8 * 2**20
"""More than any model takes today, and little enough for a function's memory."""

NOTE = 160
"""The room for the words that mark a cut."""

_STUB = 800  # No more than the run holds of any result, so that none has to be fetched for it.
_MOST_FETCHED = 16  # A result is fetched whole for each turn, however little of it is sent.
_SHORTEST = 300
_LEAST_LARGE, _MOST_LARGE = 2_000, 32_000
_FRAMING = 20  # What a message costs beyond its text.

Kind = Literal["system", "question", "reply", "result", "correction"]


class Fit(Frozen):
    """What is sent of a transcript. Messages are named by their place in it."""

    start: int = 0
    kept: tuple[int, ...] = ()
    """Sent although they come before `start`: system messages, and the question being answered."""

    cuts: tuple[tuple[int, int], ...] = ()
    """Each shortened message, and its size."""

    has_dropped: bool = False
    """Whether turns were left out for lack of room, and not only by a `window`."""

    room: int = MOST_ROOM
    deploy: str | None = None
    """The version of the agents under which `room` was learnt. The next may have another model."""

    @property
    def large(self) -> int:
        """The size above which a result is shortened before any turn is left out."""
        return max(_LEAST_LARGE, min(self.room // 8, _MOST_LARGE))


class Entry(NamedTuple):
    place: int
    kind: Kind
    size: int
    files: int = 0
    """How much of the size is that of files. Any cut leaves them out."""


class Plan:
    """A `Fit` in the making, from the messages that the last one still sends."""

    def __init__(self, fit: Fit, entries: Iterable[Entry]) -> None:
        self._fit = fit
        self._entries = list(entries)
        self._cuts = dict(fit.cuts)
        replies = (entry.place for entry in reversed(self._entries) if entry.kind == "reply")
        self._last_reply = next(replies, -1)

    @property
    def fit(self) -> Fit:
        cuts = tuple((e.place, e.size) for e in self._entries if e.place in self._cuts)
        return self._fit.model_copy(update={"cuts": cuts})

    @property
    def size(self) -> int:
        return _total(self._entries)

    def keep_within_room(self) -> None:
        """Shortening only what is new keeps the prefix. Failing that, free room for many turns."""
        room = self._fit.room
        if self.size > room:
            self._cut(self._fit.large, (r for r in self._results if r.place > self._last_reply))
        if self.size > room:
            self._shrink_to(room * 3 // 4)
        read = (result for result in self._results if result.place < self._last_reply)
        fetched = [result for result in read if self._cuts.get(result.place, 0) > _STUB]
        if len(fetched) > _MOST_FETCHED:
            self._cut(_STUB, fetched)

    def halve(self, *, trusts_last_turn: bool) -> bool:
        """The model refused this plan. Returns whether there is a smaller one.

        The new plan fills its half, so that if the model takes it, that much room is proven.
        """
        refused = self.size
        half = refused // 2
        taken = _total(e for e in self._entries if e.place < self._last_reply)
        proven = min(taken, refused * 3 // 4) if trusts_last_turn else 0
        # A little more than half, or the very next message would change the prefix again.
        self._fit = self._fit.model_copy(update={"room": max(proven, half + half // 32)})
        self._cut(max(self._level(self._results, half), self._fit.large), self._results)
        self._shrink_to(half)
        return self.size < refused

    def forgo_files(self) -> bool:
        """The model refused a file. Returns whether any was being sent. The unread go first."""
        unread = [entry for entry in self._with_files if entry.place > self._last_reply]
        suspects = unread or self._with_files
        for entry in suspects:
            self._cut_files(entry)
        return bool(suspects)

    def start_at(self, place: int) -> None:
        self._entries = self._from(place)
        kept = tuple(entry.place for entry in self._entries if entry.place < place)
        self._fit = self._fit.model_copy(update={"start": place, "kept": kept})

    def _shrink_to(self, goal: int) -> None:
        """Each step loses more than the one before, and is taken only if it is needed."""
        if self.size > goal:
            self._cut(self._fit.large, self._results)
        if self.size > goal:
            read = (result for result in self._results if result.place < self._last_reply)
            self._cut(_STUB, (result for result in read if result.size >= self._fit.large))
        if self.size > goal:
            self._leave_out_files(goal)
        if self.size > goal:
            self._drop_turns("question", goal)
        if self.size > goal:
            read = (entry for entry in self._entries if entry.place < self._last_reply)
            self._cut(max(goal // 2, _SHORTEST), (e for e in read if e.kind == "question"))
            self._drop_turns("reply", goal)
        if self.size > goal:
            self._cut(max(self._level(self._entries, goal), _SHORTEST), self._entries)

    @property
    def _results(self) -> list[Entry]:
        return [entry for entry in self._entries if entry.kind == "result"]

    def _cut(self, size: int, entries: Iterable[Entry]) -> None:
        cuts = {entry.place: size for entry in entries if entry.size > size}
        self._cuts |= cuts
        self._entries = [e._replace(size=cuts.get(e.place, e.size)) for e in self._entries]

    def _leave_out_files(self, goal: int) -> None:
        """From the oldest on. One that the model has yet to read stays, if it could fit alone."""
        for entry in self._with_files:
            if self.size > goal and (entry.place < self._last_reply or entry.files > goal):
                self._cut_files(entry)

    @property
    def _with_files(self) -> list[Entry]:
        return [entry for entry in self._entries if entry.files and entry.place not in self._cuts]

    def _cut_files(self, entry: Entry) -> None:
        self._cut(entry.size - entry.files + NOTE, [entry])

    def _level(self, entries: Sequence[Entry], goal: int) -> int:
        """The largest size to which cutting these entries meets the goal."""
        sizes = sorted(entry.size for entry in entries)
        left = goal - self.size + sum(sizes)
        for n, size in enumerate(sizes):
            if size > (share := left // (len(sizes) - n)):
                return share
            left -= size
        return goal

    def _drop_turns(self, kind: Kind, goal: int) -> None:
        """Start at the first message of this kind that meets the goal, or else at the last."""
        unread = (entry for entry in self._entries if entry.place > self._last_reply)
        # The last reply has to stay if what follows it is its results or its correction.
        latest = next((e.place for e in unread if e.kind != "system"), self._last_reply)
        start, excess, question = None, self.size - goal, 0
        for entry in self._entries:
            if entry.place > latest:
                break
            if entry.kind == kind and entry.place >= self._fit.start:
                start = entry.place
                if excess + (question if kind == "reply" else 0) <= 0:
                    break
            if entry.kind != "system":
                excess -= _total([entry])
            question = _total([entry]) if entry.kind == "question" else question
        if start is not None and len(self._from(start)) < len(self._entries):
            self.start_at(start)
            self._fit = self._fit.model_copy(update={"has_dropped": True})

    def _from(self, place: int) -> list[Entry]:
        """Servers want a user message first, and the model needs the question that it answers."""
        questions = (e for e in reversed(self._entries) if e.kind == "question")
        question = next((entry for entry in questions if entry.place <= place), None)
        return [e for e in self._entries if e.place >= place or e.kind == "system" or e is question]


def _total(entries: Iterable[Entry]) -> int:
    return sum(entry.size + _FRAMING for entry in entries)
