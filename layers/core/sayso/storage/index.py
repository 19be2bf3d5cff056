"""Keys that say where to look. They are only hints: the run itself decides, and can rebuild them.

A hint is written before the commit that needs it, so that no listing misses a run. The head lists
the hints that were written, and the wake-up removes those that the run no longer needs.
"""

from sayso.core.state import State
from sayso.storage import keys


def hints(run: State) -> list[str]:
    """The keys that must exist while the run is in this state.

    A key that leaves this list must never come back, or a slow removal would lose it.
    """
    origin = run.origin
    is_followed = any(call.requests or call.policy.runner == "outside" for call in run.turn)
    return [keys.waiting(origin.id, origin.incarnation, run.turns)] if is_followed else []
