"""A wake-up: fire what is due, publish what is owed, and arm the next one unless the run rests.

Any failure here must escape, so that the wake-up is delivered again.
"""

from dataclasses import replace
from functools import partial

from sayso.core import notices, timers
from sayso.core.calls import checks
from sayso.core.state import State
from sayso.steps.engine import Engine
from sayso.steps.erase import remove_remains
from sayso.steps.indexing import index_if_missing
from sayso.steps.manage import purge, sweep_strays
from sayso.storage.heads import Run


def wake(engine: Engine, run_id: str, *, may_be_new: bool = False) -> None:
    now = engine.clock.now()
    found = engine.runs.find(run_id)
    if found is None and may_be_new:  # Its first put may still come, and no write can stop that.
        engine.runs.arm(run_id, now + engine.timing.pace)
        return
    if found is None:
        sweep_strays(engine, run_id, absent_at=now)
        return
    if found.state.deleted:
        purge(engine, found)
        return
    if found.state.erased:
        remove_remains(engine, found)
    found = index_if_missing(engine, found)
    run = engine.runs.commit(found, partial(_catch_up, engine)).run
    if due := timers.next_wake(run.state, now, engine.timing):
        engine.runs.arm(run_id, due)
    had_news = _publish_owed(engine, run)
    run = engine.runs.index.drop_stale(run)
    if not run.state.is_busy:
        _sign_off(engine, run)
    elif had_news:
        _move_cursor(engine, run)  # Losing this write only means that the news is repeated.


def _catch_up(engine: Engine, state: State) -> None:
    timers.tick(state, engine.timing)
    if state.turn:  # A function from before a deploy may have written since the sweep.
        checks.mark_outdated(state, engine.deploy())


def _publish_owed(engine: Engine, run: Run) -> bool:
    head, state, now = run.head, run.state, engine.clock.now()
    past = (
        state
        if head.published >= head.checkpoint.seq
        else engine.runs.archive.replay(head, head.published)
    )
    news = notices.of_news(state, (item for item in past.news if item.seq >= head.published))
    if owed := notices.due_work(state, now) + news:
        engine.bus.publish(owed)
    return bool(news) or past is not state


def _sign_off(engine: Engine, run: Run) -> None:
    """Stop watching a run only with a write.

    Whoever armed this wake-up may have a put still on its way. After this write that put fails its
    condition, so it cannot land with no wake-up left to see it.
    """
    if not _move_cursor(engine, run, watched_until=None):
        engine.runs.arm(run.origin.id, engine.clock.now() + engine.timing.pace)


def _move_cursor(engine: Engine, run: Run, **changes: object) -> bool:
    moved = replace(run, head=run.head.changed(published=run.state.seq, **changes))
    return engine.runs.heads.put(moved) is not None
