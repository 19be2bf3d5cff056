"""`--show-requests`: each request to the model and its reply, made readable."""

import json
from contextlib import suppress
from typing import Any

from sayso.cli import output


def print_exchange(request: bytes, reply: bytes) -> None:
    output.note(f"→ request\n{_readable(request)}\n← reply\n{_readable(reply)}", keep_lines=True)


def _readable(body: bytes) -> str:
    """Servers write other scripts as escapes, and a call's arguments as JSON inside JSON."""

    def unescaped(part: dict[str, Any]) -> dict[str, Any]:
        with suppress(KeyError, TypeError, ValueError):
            part["arguments"] = json.dumps(json.loads(part["arguments"]), ensure_ascii=False)
        return part

    try:
        return output.json_text(json.loads(body, object_hook=unescaped))
    except (ValueError, RecursionError):
        return body.decode(errors="replace")
