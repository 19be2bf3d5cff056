"""Bounds on what comes from outside. `docs/limits.md` lists them for users."""

from datetime import timedelta

from sayso.core import values
from sayso.errors import TooLarge

REQUEST_BYTES = 5 * 2**20  # Lambda takes 6 MB, and the gateway's envelope needs the rest.
PRINCIPAL_BYTES = 2 * 2**10  # The longest ARN that IAM allows.
MESSAGE_BYTES = 256 * 2**10
FILE_BYTES = 20 * 2**20
MESSAGE_FILES_BYTES = 40 * 2**20  # Also the most that one request to a model holds.
FILES_PER_MESSAGE = 10
FILES_OF_A_CALL = 20
INLINE_BYTES = 3 * 2**20  # As base64, this much fits in a request to Lambda or in its reply.
HISTORY_BYTES = 64 * 2**20  # With its files. Without them, `REQUEST_BYTES`.
CONTEXT_BYTES = 16 * 2**10
REASON_BYTES = 8 * 2**10
ARGUMENTS_BYTES = 256 * 2**10
RESULT_BYTES = 2**20
PREVIEW_BYTES = 8 * 2**10
REPLY_BYTES = 4 * 2**20
THREAD_REPLY_BYTES = 40 * 2**10  # More than one message holds on any channel.
REPLY_VALUES = 100_000
CALLS_PER_TURN = 128
WAITING_MESSAGES = 50
SECRETS = 1000  # Of one call, and of a whole run: every read of the run looks for each of them.
NESTING = 32
APPROVERS = 100  # That one gate's function may find.
SUB_AGENT_DEPTH = 4

LONGEST_WAIT = timedelta(days=366)
LONGEST_ATTEMPT = timedelta(minutes=14)  # Lambda stops at 15, and recording takes time.


def check_size(what: str, text: str | bytes, limit: int) -> None:
    check_bytes(what, len(text.encode() if isinstance(text, str) else text), limit)


def check_bytes(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge("too_large", f"{what}: {size:,} bytes is over the limit of {limit:,}.")


def check_nesting(what: str, value: object) -> None:
    level = [value]
    for _ in range(NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [
            child
            for item in containers
            for child in (item.values() if isinstance(item, dict) else item)
        ]
    raise TooLarge("too_deep", f"{what}: nested deeper than the limit of {NESTING} levels.")


def cut(text: str, limit: int) -> str:
    """Shorten what cannot be refused, and say so. Lone surrogates, which JSON cannot hold, go."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return data.decode()
    kept = data[:limit].decode(errors="ignore")
    return f"{kept}{values.CUT_MARK}only the first {limit:,} of {len(data):,} bytes are kept]"
