"""Reading runs, with secrets masked. Nothing here writes."""

import logging
import re
from collections.abc import Iterator

from sayso.core.calls.state import CallState
from sayso.core.masking import mask, mask_message
from sayso.core.state import Status
from sayso.core.values import META, Message
from sayso.errors import Unreadable, bad_cursor
from sayso.schema import (
    ID_PATTERN,
    CallPage,
    CallView,
    MessagePage,
    RunPage,
    RunSummary,
    RunView,
    UsageView,
)
from sayso.steps.engine import Engine
from sayso.storage import keys
from sayso.storage.heads import Run
from sayso.views import sizing
from sayso.views.calls import (
    ROOM_FOR_OUTLINES,
    ROOM_FOR_WHOLES,
    call_outline,
    call_view,
    failure_view,
)

PAGE = 50
_MESSAGES_PER_PAGE = 1000
_MOST_LOADS = 200
_ID = ID_PATTERN.strip("^$")

logger = logging.getLogger(__name__)


def run_view(engine: Engine, run: Run, caller: str | None = None) -> RunView:
    """With an IAM `caller`, each call's choices are theirs."""
    state = run.state
    start = state.exchange.start
    is_all_here = start >= run.head.checkpoint.seq
    known = (state if is_all_here else engine.runs.archive.replay(run.head, start)).calls
    calls = [call for call in known.values() if call.first_seq >= start]
    answer = sizing.fit_value(mask(state.answer, state.secrets), ROOM_FOR_WHOLES)
    views = _views_that_fit(engine, run, calls, caller, ROOM_FOR_WHOLES - sizing.size(answer))
    return RunView(
        **dict(_summary(engine, run)),
        answer=answer,
        calls=[views[call.id] for call in calls if call.id in views],
        calls_left_out=len(calls) - len(views),
    )


def status_of(engine: Engine, run: Run) -> Status:
    """A run waits when its sub-agents do, which only their own runs can say."""
    delegated = {c.id: c.child_id for c in run.state.turn if c.child_id and c.status == "running"}
    children = {id: readable(engine, child_id) for id, child_id in delegated.items()}
    idle = [id for id, child in children.items() if child and status_of(engine, child) == "waiting"]
    return run.state.status_given(idle)


def _views_that_fit(
    engine: Engine, run: Run, calls: list[CallState], caller: str | None, room: int
) -> dict[str, CallView]:
    """Open calls come first and then the newest: whole while there is room, and then in outline."""
    newest_first = reversed(calls)
    ranked = sorted(newest_first, key=lambda call: call.has_ended)
    wholes, _ = sizing.take((call_view(engine, run, call, caller) for call in ranked), room)
    rest = (call_outline(engine, run, call, caller) for call in ranked[len(wholes) :])
    outlines, _ = sizing.take(rest, ROOM_FOR_OUTLINES)
    return {view.id: view for view in wholes + outlines}


def message_page(
    engine: Engine, run: Run, cursor: str | None, *, details: bool = False
) -> MessagePage:
    """With `details`, the assistant's messages also give their `model` and `usage`."""
    _check_cursor(cursor, "[0-9]{1,9}")
    start, archive = int(cursor or 0), engine.runs.archive
    settled = archive.length(run.head, run.state)
    messages = archive.messages(run.head, run.state, start, start + _MESSAGES_PER_PAGE)
    if start + len(messages) >= settled:
        messages += run.state.unfinished_messages()[max(0, start - settled) :]
    shown = (sizing.fit_message(_public(engine, run, m, details=details)) for m in messages)
    page, is_full = sizing.take(shown, sizing.ROOM)
    end = start + len(page)
    return MessagePage(messages=page, next=str(end) if is_full or end < settled else None)


def run_page(engine: Engine, cursor: str | None) -> RunPage:
    _check_cursor(cursor, rf"{_ID}\.json")
    listed = engine.store.list(keys.RUNS, keys.RUNS + cursor if cursor else "", PAGE + 1)
    runs = [run for item in listed[:PAGE] if (run := readable(engine, keys.run_id_of(item.key)))]
    last = listed[PAGE - 1].key.removeprefix(keys.RUNS) if len(listed) > PAGE else None
    return RunPage(runs=[_summary(engine, run) for run in runs], next=last)


def waiting_page(engine: Engine, cursor: str | None, caller: str | None = None) -> CallPage:
    """The calls that wait on a person. Hints say which runs to look at, and the runs decide."""
    _check_cursor(cursor, f"{_ID}/({_ID})?")
    last_run, _, last_call = (cursor or "").partition("/")
    after = f"{keys.WAITING}{last_run}/{'' if last_call else '~'}" if cursor else ""
    hints = engine.store.list(keys.WAITING, after, _MOST_LOADS)
    run_ids = list(dict.fromkeys(keys.run_id_of(hint.key) for hint in hints))
    runs = filter(None, (readable(engine, run_id) for run_id in run_ids))
    views = (
        call_view(engine, r, call, caller) for r in runs for call in _waiting(engine, r, last_call)
    )
    calls, is_full = sizing.take(views, sizing.ROOM, PAGE)
    if is_full:
        return CallPage(calls=calls, next=f"{calls[-1].run_id}/{calls[-1].id}")
    return CallPage(calls=calls, next=f"{run_ids[-1]}/" if len(hints) == _MOST_LOADS else None)


def readable(engine: Engine, run_id: str) -> Run | None:
    """For listings, where one damaged run must not hide the others."""
    try:
        run = engine.runs.find(run_id)
    except Unreadable as error:
        logger.error("Left out of a listing: %s", error)
        return None
    return run if run and not run.state.deleted else None


def _check_cursor(cursor: str | None, pattern: str) -> None:
    if cursor and not re.fullmatch(pattern, cursor):
        raise bad_cursor()


def _waiting(engine: Engine, run: Run, after: str) -> Iterator[CallState]:
    turn = list(run.state.turn)
    for call in turn[next((n for n, call in enumerate(turn, 1) if call.id == after), 0) :]:
        if call.awaits_person and not call.is_overdue(engine.clock.now()):
            yield call


def _summary(engine: Engine, run: Run) -> RunSummary:
    return RunSummary(
        id=run.origin.id,
        agent=run.origin.agent,
        requester=run.origin.requester,
        status=status_of(engine, run),
        error=failure_view(run.state.error, run.state.secrets) if run.state.ended else None,
        usage=UsageView(**run.state.usage.counts),
        updated_at=run.state.now,
        started_at=run.origin.started_at,
        parent_run_id=run.origin.parent.run_id if run.origin.parent else None,
    )


def _public(engine: Engine, run: Run, message: Message, *, details: bool) -> Message:
    shown = mask_message(
        engine.runs.archive.with_whole_result(run.origin, message), run.state.secrets
    )
    private = shown.pop(META, {})
    return shown | {
        name: private[name] for name in ("model", "usage") if details and name in private
    }
