"""Following a deploy. The sweep runs each minute, and is idle while the agents stay the same."""

import logging
from datetime import timedelta
from functools import partial

from sayso.core.calls import checks
from sayso.core.values import Frozen
from sayso.errors import NotFound, Unreadable
from sayso.steps.engine import Engine
from sayso.storage import keys

_PAGE = 200
_PATIENCE = timedelta(seconds=40)  # The next sweep goes on from where this one stops.

logger = logging.getLogger(__name__)


class _Progress(Frozen):
    deploy: str
    after: str | None = ""
    """The last hint that was dealt with. None once all have been."""


def sweep(engine: Engine) -> None:
    stored = engine.store.get(keys.SWEEP)
    earlier = stored and _Progress.model_validate_json(stored.body)
    after = earlier.after if earlier and earlier.deploy == engine.deploy() else ""
    if after is None:
        return
    stop_at = engine.clock.now() + _PATIENCE
    while after is not None and engine.clock.now() < stop_at:
        hints = engine.store.list(keys.WAITING, after, _PAGE)
        run_ids = dict.fromkeys(keys.run_id_of(hint.key) for hint in hints)
        engine.in_parallel(partial(_mark, engine), run_ids)
        after = hints[-1].key if len(hints) == _PAGE else None
    progress = _Progress(deploy=engine.deploy(), after=after).model_dump_json().encode()
    engine.store.put(keys.SWEEP, progress, stored and stored.version)


def _mark(engine: Engine, run_id: str) -> None:
    try:
        mark = partial(checks.mark_outdated, deploy=engine.deploy())
        engine.runs.commit(engine.runs.load(run_id), mark)
    except NotFound:
        pass
    except Unreadable as error:
        logger.error("Left out of the sweep: %s", error)
