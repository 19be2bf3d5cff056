"""A message of any format, read but not yet fitted to its neighbours or to the agent."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from sayso.core.validation import unrounded
from sayso.formats.fields import Fields, quoted, refusal

Part = dict[str, Any]
"""Text, an image or a file, as in the `content` of an OpenAI message."""

DATA_URL = re.compile(r"data:(image/[\w.+-]+)[^,]*;base64,", re.IGNORECASE)

_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
_COUNTS = {
    "prompt_tokens": ("prompt_tokens", "input_tokens", "InputTokenCount"),
    "completion_tokens": ("completion_tokens", "output_tokens", "OutputTokenCount"),
    "total_tokens": ("total_tokens", "TotalTokenCount"),
}
_SHARES = ("cached_tokens", "reasoning_tokens")  # Parts of the counts above.
_MOST_TOKENS = 2**40


@dataclass(slots=True, eq=False)
class ImportedCall:
    place: str
    id: str
    name: str
    arguments: object
    """An object, or its JSON text."""

    is_stringified: bool = False
    """.NET may have written every argument as a string, whatever its type."""

    result: str | None = None


@dataclass(slots=True)
class ImportedResult:
    place: str
    call_id: str
    name: str
    text: str


@dataclass(slots=True)
class Entry:
    place: str
    role: str
    author: str = ""
    model: str = ""
    usage: dict[str, int] = field(default_factory=dict)
    parts: list[Part] = field(default_factory=list)
    calls: list[ImportedCall] = field(default_factory=list)
    results: list[ImportedResult] = field(default_factory=list)
    is_call_item: bool = False
    """A call that stands by itself, as in the Responses API, and is only a piece of a turn."""

    @property
    def text(self) -> str:
        if any(part["type"] != "text" for part in self.parts):
            what = "a file" if any(part["type"] == "file" for part in self.parts) else "an image"
            raise refusal(self.place, f"{what} can be carried over only in a user's message.")
        return "\n".join(part["text"] for part in self.parts)


def role_of(label: str, place: str) -> str:
    if role := _ROLES.get(label.strip().casefold()):
        return role
    problem = f"the role {quoted(label)} is unknown" if label else "the message has no role"
    raise refusal(place, f"{problem}. The roles are: {', '.join(_ROLES)}.")


def text_part(text: str) -> Part:
    return {"type": "text", "text": text}


def image_part(url: str, detail: str, place: str) -> Part:
    if not (url[:8].lower().startswith(("http://", "https://")) or DATA_URL.match(url)):
        raise refusal(place, "an image needs an http(s) URL, or base64 data with its media type.")
    image = {"url": url, "detail": detail.lower()} if detail else {"url": url}
    return {"type": "image_url", "image_url": image}


def file_part(data: str, name: str, place: str) -> Part:
    if not data or data[:8].lower().startswith(("http://", "https://")):
        raise refusal(place, "a file can be carried over only with its data, not by an id or URL.")
    return {"type": "file", "file": {"filename": name, "file_data": data}}


def usage_in(holder: Fields) -> dict[str, int]:
    if not holder.holds("usage"):
        return {}
    given = holder.child("usage")
    usage = {
        count: next(filter(None, map(given.number, names)), 0) for count, names in _COUNTS.items()
    }
    shares = {name: given.number(name) for name in _SHARES if given.holds(name)}
    if not all(0 <= n <= _MOST_TOKENS for n in (usage | shares).values()):
        raise refusal(given.place, "these are not counts of tokens.")
    usage["total_tokens"] = usage["total_tokens"] or sum(usage.values())
    return usage | shares if usage["total_tokens"] else {}


def result_text(result: object) -> str:
    if result is None or isinstance(result, str):
        return result or ""
    return json.dumps(result, ensure_ascii=False)


def parsed(text: str) -> object:
    """The value that the text spells in JSON, or else the text."""
    try:
        from_json(text.encode(), allow_inf_nan=False)  # The stricter parser of the two.
        return json.loads(text, parse_float=unrounded)
    except ValueError:
        return text
