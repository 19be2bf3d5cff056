"""Reading runs, with secrets masked. Nothing here writes."""

import logging
import re

from sayso.core.calls.state import CallState
from sayso.core.masking import mask, mask_message
from sayso.core.state import State
from sayso.core.values import META, Message, Status
from sayso.errors import Unreadable, bad_cursor
from sayso.schema import (
    CallView,
    MessagePage,
    ModelRequestView,
    RetryView,
    RunSummary,
    RunView,
    UsageView,
)
from sayso.steps.engine import Engine
from sayso.storage.drafts import read_draft
from sayso.storage.heads import Run
from sayso.views import sizing
from sayso.views.calls import (
    ROOM_FOR_OUTLINES,
    ROOM_FOR_WHOLES,
    call_outline,
    call_view,
    failure_view,
)

_MESSAGES_PER_PAGE = 1000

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
        **dict(summary(engine, run)),
        answer=answer,
        calls=[views[call.id] for call in calls if call.id in views],
        calls_left_out=len(calls) - len(views),
    )


def status_of(engine: Engine, run: Run) -> Status:
    """A run waits when its sub-agents do, which only their own runs can say."""
    return run.state.status_given(_idle_calls(engine, run))


def _idle_calls(engine: Engine, run: Run) -> list[str]:
    return [call.id for call in run.state.turn if _child_waits(engine, call)]


def _child_waits(engine: Engine, call: CallState) -> bool:
    child = readable(engine, call.child_id) if call.child_id and call.status == "running" else None
    if child is None or (call.run_was_cancelled and not child.state.ended):  # It is about to be.
        return False
    return child.state.waits_given(_idle_calls(engine, child))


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
    if cursor and not re.fullmatch("[0-9]{1,9}", cursor):
        raise bad_cursor()
    start, archive = int(cursor or 0), engine.runs.archive
    finished = archive.length(run.head, run.state)
    messages = archive.messages(run.head, run.state, start, start + _MESSAGES_PER_PAGE)
    if start + len(messages) >= finished:
        messages += run.state.unfinished_messages()[max(0, start - finished) :]
    shown = (sizing.fit_message(_public(engine, run, m, details=details)) for m in messages)
    page, is_full = sizing.take(shown, sizing.ROOM)
    end = start + len(page)
    return MessagePage(messages=page, next=str(end) if is_full or end < finished else None)


def readable(engine: Engine, run_id: str) -> Run | None:
    """For listings, where one damaged run must not hide the others."""
    try:
        run = engine.runs.find(run_id)
    except Unreadable as error:
        logger.error("Left out of a listing: %s", error)
        return None
    return run if run and not run.state.deleted else None


def summary(engine: Engine, run: Run) -> RunSummary:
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
        retrying=_retrying(run.state),
        model_request=_model_request(engine, run.state),
    )


def draft_of(engine: Engine, run: Run) -> str | None:
    """What the model has written so far, if it is streaming a reply now."""
    if not (run.state.lease and run.state.is_streaming):
        return None
    draft = read_draft(engine.store, run.origin)
    # A draft that is gone was committed just now, and the next look finds that.
    return draft.text if draft and draft.turn == run.state.lease.seq else None


def _retrying(state: State) -> RetryView | None:
    if state.ended or not (error := failure_view(state.error, state.secrets)):
        return None
    return RetryView(error=error, failed_tries=len(state.misses), next_try_at=state.retry_at)


def _model_request(engine: Engine, state: State) -> ModelRequestView | None:
    if state.ended or not state.lease:
        return None
    until = state.lease.work_deadline
    return ModelRequestView(sent_at=until - engine.timing.model_timeout, gives_up_at=until)


def _public(engine: Engine, run: Run, message: Message, *, details: bool) -> Message:
    shown = mask_message(
        engine.runs.archive.with_whole_result(run.origin, message), run.state.secrets
    )
    private = shown.pop(META, {})
    return shown | {
        name: private[name] for name in ("model", "usage") if details and name in private
    }
