"""The history in its plainest form, for a server that has refused it as it is.

Other servers get it unchanged, since some models stop calling tools if their ids are rewritten.
"""

import re
from collections.abc import Iterable, Iterator

from sayso.core.providers import PLAIN_ID, plain_id
from sayso.core.values import Failure, Message

_COMPLAINT = re.compile(r"role '?user'? after role|call[_ ]id\b|tool_calls\[\d+\]\.id", re.I)
_BRIDGE = {"role": "assistant", "content": "I have the results."}


def might_help(failure: Failure) -> bool:
    return failure.code == "model_bad_request" and bool(_COMPLAINT.search(failure.message))


def plain(history: Iterable[Message]) -> Iterator[Message]:
    """Each call id is nine alphanumerics, and the user never speaks straight after a tool."""
    last_role = None
    for message in history:
        role = message["role"]
        if role == "tool":
            yield {**message, "tool_call_id": _as_plain(message["tool_call_id"])}
        elif calls := message.get("tool_calls"):
            yield {**message, "tool_calls": [{**c, "id": _as_plain(c["id"])} for c in calls]}
        elif (last_role, role) == ("tool", "user"):
            yield from (_BRIDGE, message)
        else:
            yield message
        last_role = role


def _as_plain(id: str) -> str:
    return id if PLAIN_ID.fullmatch(id) else plain_id(id)
