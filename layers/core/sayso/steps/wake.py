"""A wake-up: fire what is due, publish what is owed, and arm the next one unless the run rests.

Any failure here must escape, so that the wake-up is delivered again.
"""

from dataclasses import replace

from sayso.core import notices, timers
from sayso.steps.engine import Engine
from sayso.steps.manage import purge, sweep_strays
from sayso.storage import keys
from sayso.storage.blobs import keys_under
from sayso.storage.heads import Run


def wake(engine: Engine, run_id: str) -> None:
    now = engine.clock.now()
    found = engine.runs.find(run_id)
    if found is None:
        sweep_strays(engine, run_id, absent_at=now)
        return
    if found.state.deleted:
        purge(engine, found)
        return
    run = engine.runs.commit(found, lambda state: timers.tick(state, engine.timing)).run
    if due := timers.next_wake(run.state, now, engine.timing):
        engine.runs.arm(run_id, due)
    had_news = _publish_owed(engine, run)
    if not run.state.is_busy:
        _sign_off(engine, run)
    elif had_news:
        _move_cursor(engine, run)  # Losing this write only means that the news is repeated.
    _drop_stale_hints(engine, run)


def _publish_owed(engine: Engine, run: Run) -> bool:
    head, state, now = run.head, run.state, engine.clock.now()
    past = (
        state
        if head.published >= head.checkpoint.seq
        else engine.runs.archive.replay(head, head.published)
    )
    news = notices.of_news(state, (item for item in past.news if item.seq >= head.published))
    owed = [*notices.due_work(state, now), *news, *notices.due_announcements(state, now)]
    if owed:
        engine.bus.publish(list(dict.fromkeys(owed)))
    return bool(news) or past is not state


def _sign_off(engine: Engine, run: Run) -> None:
    """Stop watching a run only with a write.

    Whoever armed this wake-up may have a put still on its way. After this write that put fails its
    condition, so it cannot land with no wake-up left to see it.
    """
    if not _move_cursor(engine, run):
        engine.runs.arm(run.origin.id, engine.clock.now() + engine.timing.pace)


def _move_cursor(engine: Engine, run: Run) -> bool:
    moved = replace(run, head=run.head.changed(published=run.state.seq))
    return engine.runs.heads.put(moved) is not None


def _drop_stale_hints(engine: Engine, run: Run) -> None:
    """A turn never opens again, so the hint for one that has closed is safe to remove."""
    last_closed = run.state.turns - 1 if run.state.turn else run.state.turns
    folder = keys.waiting(run.origin)
    for key in keys_under(engine.store, folder):
        if int(key.removeprefix(folder)) <= last_closed:
            engine.store.delete(key)
