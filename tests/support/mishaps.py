"""Single faults, placed by hand. The simulation places them by the thousand."""

from functools import partial
from math import inf


class Killed(BaseException):
    """Plays the death of a process: nothing in Sayso catches it."""


def intercept_puts(world, interceptor, times=inf):
    """Pass the next writes of a run's own object to `interceptor`, as functions that make them."""
    store = world.backend.store
    put = partial(type(store).put, store)

    def intercepted(key, body, version):
        nonlocal times
        if not (times and key.startswith("runs/")):
            return put(key, body, version)
        times -= 1
        return interceptor(partial(put, key, body, version))

    store.put = intercepted
