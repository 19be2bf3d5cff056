"""Where things are in the store. Run ids are checked on the way in, so none holds a slash."""

from sayso.core.values import Origin

RUNS = "runs/"
WAITING = "waiting/"
_DATA = "data/"


def head(run_id: str) -> str:
    return f"{RUNS}{run_id}.json"


def run_id_of(key: str) -> str:
    name = key.split("/")[1]
    return name.removesuffix(".json") if key.startswith(RUNS) else name


def folders(run_id: str) -> tuple[str, ...]:
    """Where every run that ever had this id keeps all but its head."""
    return f"{_DATA}{run_id}/", f"{WAITING}{run_id}/"


def data(origin: Origin) -> str:
    """The folder of a run's immutable objects."""
    return f"{_DATA}{origin.id}/{origin.incarnation}/"


def waiting(origin: Origin) -> str:
    """The folder of hints that a turn of this run may wait on a person."""
    return f"{WAITING}{origin.id}/{origin.incarnation}/"
