"""A run as a feed of events, read from its commits and from the draft of its reply.

Nothing is stored for a reader. Its cursor says where it is, and what it has seen of a draft.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from sayso.core import events as e
from sayso.core.calls.state import CallState
from sayso.core.masking import mask, mask_file
from sayso.core.state import State
from sayso.core.values import fingerprint
from sayso.errors import bad_cursor
from sayso.schema import LATEST, EventPage, RunEvent
from sayso.steps.engine import Engine
from sayso.storage.heads import Run
from sayso.views import sizing
from sayso.views.calls import ROOM_FOR_WHOLES, call_view
from sayso.views.runs import draft_of, run_view
from sayso.views.waiting import is_at_rest, poll

_EVENTS_PER_PAGE = 200
_CURSOR = re.compile(r"(\w{8})-(\d{1,9})-(\d{1,9})-(\d{1,9})-(\w{8})-([01])", re.ASCII)


def _mark(text: str) -> str:
    return fingerprint(text)[:8]


class Cursor(NamedTuple):
    incarnation_mark: str
    seq: int
    event: int = 0
    """How many events of commit `seq` have been read."""

    shown: int = 0
    """How many characters of an unfinished reply the reader has."""

    shown_mark: str = _mark("")
    told_rest: int = 0
    """1 if the last event was `run`, which is then not repeated."""

    @classmethod
    def parse(cls, text: str | None, run: Run) -> Self:
        own = _mark(run.origin.incarnation)
        if text in (None, LATEST):
            return cls(own, run.state.exchange.start if text else 0)
        match = _CURSOR.fullmatch(text or "")
        if not match or match[1] != own or int(match[2]) > run.state.seq:
            raise bad_cursor()
        return cls(own, int(match[2]), int(match[3]), int(match[4]), match[5], int(match[6]))

    def __str__(self) -> str:
        return "-".join(map(str, self))


def event_page(
    engine: Engine, run_id: str, cursor: str | None, wait: float = 0, caller: str | None = None
) -> EventPage:
    """Returns as soon as there is an event, or the run is at rest, or `wait` seconds are up."""
    for run in poll(engine, run_id, wait):
        page = _Feed(engine, run, Cursor.parse(cursor, run), caller).page()
        if page.events or page.is_at_rest:
            break
        cursor = page.next
    return page


class _Feed:
    """The events after a cursor, for a run as it was stored at one moment."""

    def __init__(self, engine: Engine, run: Run, cursor: Cursor, caller: str | None) -> None:
        self._engine = engine
        self._run = run
        self._at = cursor
        self._caller = caller
        self._is_at_rest = False

    def page(self) -> EventPage:
        events, has_more = sizing.take(self._events(), sizing.ROOM + 2**12, _EVENTS_PER_PAGE)
        if has_more:
            return EventPage(events=events, next=events[-1].cursor, is_at_rest=False)
        return EventPage(events=events, next=str(self._at), is_at_rest=self._is_at_rest)

    def _events(self) -> Iterator[RunEvent]:
        engine, run = self._engine, self._run
        while self._at.seq < run.state.seq:
            yield from self._of_stretch()
        if (draft := draft_of(engine, run)) is not None:
            yield from self._catch_up(draft)
        self._is_at_rest = is_at_rest(engine, run)
        if not self._is_at_rest:
            self._at = self._at._replace(told_rest=0)
        elif not self._at.told_rest:
            yield self._event("run", run=run_view(engine, run, self._caller))

    def _of_stretch(self) -> Iterator[RunEvent]:
        """Only the commits that are stored with the cursor's are read."""
        run = self._run
        start, commits = self._engine.runs.archive.stretch(run.head, self._at.seq)
        is_head = start.seq == run.head.checkpoint.seq
        calls = (run.state if is_head else State.fold(run.origin, start, commits)).calls
        for commit in commits[self._at.seq - start.seq :]:
            changed = _last_changes(commit, self._at.seq, calls)
            for event in commit.events[self._at.event :]:
                yield from self._of_event(event, changed.get(self._at.event))
            self._at = self._at._replace(seq=self._at.seq + 1, event=0)

    def _of_event(self, event: e.Event, changed: CallState | None) -> Iterator[RunEvent]:
        secrets = self._run.state.secrets
        reply = mask(event.text or "", secrets) if isinstance(event, e.ModelReplied) else ""
        if isinstance(event, e.ModelReplied | e.ModelMissed | e.RunFailed | e.RunCancelled):
            # Before the cursor moves on, so that a page can end within a reply.
            yield from self._catch_up(str(sizing.fit_value(reply, ROOM_FOR_WHOLES)))
            self._at = self._at._replace(shown=0, shown_mark=_mark(""), told_rest=0)
        self._at = self._at._replace(event=self._at.event + 1)
        if reply:
            yield self._event("text_end")
        elif isinstance(event, e.MessageReceived):
            sent = [mask_file(file, secrets) for file in event.files]
            yield self._event("message", text=mask(event.text, secrets), files=sent or None)
        elif changed:
            yield self._event(
                "call", call=call_view(self._engine, self._run, changed, self._caller)
            )

    def _catch_up(self, text: str) -> Iterator[RunEvent]:
        """Bring the reader from what it has been shown of a reply to `text`."""
        if _mark(text[: self._at.shown]) != self._at.shown_mark:
            self._at = self._at._replace(shown=0, shown_mark=_mark(""))
            yield self._event("text_reset")
        if piece := text[self._at.shown :]:
            self._at = self._at._replace(shown=len(text), shown_mark=_mark(text))
            yield self._event("text", text=piece)

    def _event(self, type: Any, **details: Any) -> RunEvent:
        self._at = self._at._replace(told_rest=int(type == "run"))
        return RunEvent(type=type, cursor=str(self._at), **details)


def _last_changes(
    commit: e.Commit, seq: int, calls: Mapping[str, CallState]
) -> dict[int, CallState]:
    """The calls that have not changed since this commit, by the place of their last event in it."""
    places = {}
    for place, event in enumerate(commit.events):
        if isinstance(event, e.CallProposed | e.CallEvent):
            places[event.call.id if isinstance(event, e.CallProposed) else event.call_id] = place
    known = ((place, calls[id]) for id, place in places.items() if id in calls)
    return {place: call for place, call in known if call.changed_seq == seq}
