"""Where things are in the store. Run ids are checked on the way in, so none holds a slash."""

from sayso.core.values import Origin, fingerprint

RUNS = "runs/"
INDEX = "index/"
LEDGER = "ledger/"
UPLOADS = "uploads/"
SIGN_IN = "signin/"
"""Nothing here is of use for more than a day after it was written."""

SWEEP = "index/sweep"
MAIL_RATE = "index/mail-rate"
WAITING = "waiting/"
"""Where format 1 noted the turns that wait. The sweep moves these notes into the index."""

_DATA = "data/"


def head(run_id: str) -> str:
    return f"{RUNS}{run_id}.json"


def run_id_of(key: str) -> str:
    """For any key outside the index and the ledger."""
    name = key.split("/")[1]
    return name.removesuffix(".json") if key.startswith(RUNS) else name


def folders(run_id: str) -> tuple[str, ...]:
    """Where every run that ever had this id keeps all but its head and its hints."""
    return f"{_DATA}{run_id}/", f"{WAITING}{run_id}/"


def data(origin: Origin) -> str:
    """The folder of a run's immutable objects."""
    return f"{_DATA}{origin.id}/{origin.incarnation}/"


def draft(origin: Origin) -> str:
    return f"{data(origin)}draft"


def file(origin: Origin, id: str) -> str:
    return f"{data(origin)}file-{id}"


def upload(id: str) -> str:
    """The folder of an upload's parts."""
    return f"{UPLOADS}{id}/"


def waiting(run_id: str, incarnation: str, turn: int | str = "") -> str:
    """Format 1's note that a turn may be waiting. Without a turn, the folder of a run's notes."""
    return f"{WAITING}{run_id}/{incarnation}/{turn}"


def session(secret: str) -> str:
    return f"{SIGN_IN}sessions/{fingerprint(secret)}"


def sign_in_links(address: str) -> str:
    return f"{SIGN_IN}links/{fingerprint(address.casefold())}"


def child_id(origin: Origin, call_id: str = "") -> str:
    """The id of a sub-agent's run. Without a call, how the ids of all of a run's children begin."""
    return f"sub_{fingerprint(origin.incarnation)[:16]}_{call_id and fingerprint(call_id)[:10]}"
