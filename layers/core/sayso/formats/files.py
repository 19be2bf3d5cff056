"""Finding the messages in a file's text, or in the JSON that wraps them."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from sayso.core.validation import unrounded
from sayso.formats.bookkeeping import EMPTY
from sayso.formats.fields import Fields, quoted, refusal

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = r"//[^\r\n]*+|/\*.*?\*/"
_TRAILING_COMMA = rf",(?=(?:\s|{_COMMENT})*+[\]}}])"
_FENCE = r"`{3,}+\w*+|~{3,}+\w*+"
_ODD_SPACE = r"[\xa0\u2000-\u200b\u202f\u3000\ufeff]"  # Web pages and editors put these in.
# A string, or a comment that is never closed, is matched only so that it is passed over whole.
_EXTRAS = re.compile(
    rf"{_STRING}|(?P<extra>{_COMMENT}|{_TRAILING_COMMA}|{_FENCE}|{_ODD_SPACE})|/\*.*", re.DOTALL
)
_BETWEEN_VALUES = re.compile(r"[\s,]*")

# What the text looks like where it stops being JSON, and what to tell its owner.
_CAUSES = {
    r"'|(?:None|True|False)\b|\w+\(": "This looks like Python. Write it out with `json.dumps`.",
    r"[\u2018-\u201f]": "An editor has made the quotes curly. Use straight ones.",
    r"\\rtf": "This is rich text. Save it as plain text.",
    r"\.\.\.|\u2026": "Something was left out here.",
    r"\w+:": "If this is a key, it needs double quotes.",
    r"\w": "Remove any text around the JSON, and escape any quote inside a string.",
    r"\Z": "The file is cut short.",
}
# With one of these, `input` is only a part of the conversation.
_ELSEWHERE = {
    "previous_response_id": "points at earlier turns that the provider keeps",
    "conversation": "points at earlier turns that the provider keeps",
    "output": "holds later turns",
}


class _RepeatedKey(Exception):
    """Decoded in place of the key's values, and raised once it is known which message holds it."""

    def throw(self) -> NoReturn:
        raise self


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members: dict[str, object] = {}
    for key, value in pairs:
        members[key] = _RepeatedKey(key) if key in members else value
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=unrounded, strict=False)
_STRICT_JSON = json.JSONEncoder(allow_nan=False, ensure_ascii=False, default=_RepeatedKey.throw)


def messages_in(source: object) -> list[Any]:
    """The messages of a list, a request body, a `ChatHistory`, or the text of any of these."""
    value = _parse(source) if isinstance(source, str) else source
    if isinstance(value, str):  # Encoded twice, as in a log or a database's text column.
        value = _parse(value)
    messages = _unwrap(value) if isinstance(value, dict) else value
    if not isinstance(messages, list):
        _check(messages, "messages")
        problem = "expected a list of messages, or an object that has `messages` or `input`."
        raise refusal("messages", problem)
    for n, message in enumerate(messages):
        _check(message, f"messages[{n}]")
    return messages


def refuse_repeated_keys(text: str, place: str) -> None:
    """For valid JSON that is about to be rewritten, which would keep only a key's last value."""
    _check(_DECODER.decode(text), place)


def _check(value: object, place: str) -> None:
    try:
        _STRICT_JSON.encode(value).encode()
    except _RepeatedKey as key:
        raise refusal(place, f"the field {quoted(str(key))} is given twice.") from None
    except (ValueError, RecursionError):
        problem = "holds what JSON cannot: NaN, Infinity or half of a surrogate pair."
        raise refusal(place, problem) from None


def _unwrap(value: dict[str, Any]) -> object:
    body = Fields(value, "messages")
    if body.holds("role") or body.holds("call_id"):  # JSON Lines, of one line.
        return [value]
    # A request's other fields are settings, and the agent has its own.
    prompts = [body.take(name, object) for name in ("system", "system_message", "instructions")]
    messages = body.take("messages", object) if body.holds("messages") else _input(body)
    if not isinstance(messages, list):
        return messages
    return [*({"role": "system", "content": prompt} for prompt in prompts if prompt), *messages]


def _input(body: Fields) -> object:
    """The conversation in a request to the Responses API."""
    items = body.take("input", object)
    for name, problem in _ELSEWHERE.items():
        if items is not None and body.take(name, object) not in EMPTY:
            raise refusal("messages", f"`{name}` {problem}. Put every turn in `input` instead.")
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def _parse(text: str) -> object:
    """Several values, as in JSON Lines, are read as a list."""
    try:
        values = list(_values(_EXTRAS.sub(_blanked, text)))
    except json.JSONDecodeError as error:
        raise refusal("messages", _explained(error)) from None
    except ValueError as error:  # A number with thousands of digits.
        raise refusal("messages", f"not valid JSON: {error}.") from None
    except RecursionError:
        raise refusal("messages", "the file is nested too deeply.") from None
    if not values:
        raise refusal("messages", "the file is empty.")
    return values[0] if len(values) == 1 else values


def _explained(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    found = repr(rest[0]) if rest else "the end of the file"
    cause = next((cause for sign, cause in _CAUSES.items() if re.match(sign, rest)), "")
    return f"not valid JSON: {error}, at {found}. {cause}".rstrip()


def _blanked(match: re.Match[str]) -> str:
    """Spaces keep the line and column of any error that follows."""
    return re.sub(r"[^\r\n]", " ", match[0]) if match["extra"] else match[0]


def _values(text: str) -> Iterator[object]:
    end = 0
    while (gap := _BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        value, end = _DECODER.raw_decode(text, gap.end())
        yield value
