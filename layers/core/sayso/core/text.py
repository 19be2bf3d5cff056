"""Showing text from a user, a model or a tool as what it is."""

import json
import re
import unicodedata
from collections.abc import Callable
from typing import Any

# Controls, format characters (bidi, zero-width, tags), surrogates, private use, unassigned,
# and the separators that break a line or pass for a space.
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp", "Zs"})
# Letters and marks by category, which still draw nothing: fillers and variation selectors.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0d\uffa0"
    "\U000e0100-\U000e01ef]"
)
_NOT_PLAIN_ASCII = re.compile("[^ -~]")
_IDEOGRAPHIC_SPACE = "\u3000"
_WORTH_INDENTING = range(40, 20_000)  # Indenting can make deep JSON thirty times as long.
# What a mail client makes a link of: a host after a scheme or "www", or one before a path.
_LINKABLE = re.compile(r"(?:://|\bwww\.)[^\s/\"]*|\.[a-z]{2,24}(?=[/?])", re.IGNORECASE)


def as_escape(character: str) -> str:
    return character.encode("unicode_escape").decode()


def visible(text: str, *, keep_lines: bool = False, spell: Callable[[str], str] = as_escape) -> str:
    """Write out, as an escape, each character that could hide, reorder or forge other text."""

    def show(match: re.Match[str]) -> str:
        character = match[0]
        if character == _IDEOGRAPHIC_SPACE or (keep_lines and character == "\n"):
            return character
        if unicodedata.category(character) in _HIDDEN_CATEGORIES or _BLANKS.match(character):
            return spell(character)
        return character

    return _NOT_PLAIN_ASCII.sub(show, text)


def visible_json(value: object, *, indented: bool = False) -> str:
    """JSON in which nothing is hidden, and which reads back as the same value."""
    text = json.dumps(value, ensure_ascii=False)
    if indented and len(text) in _WORTH_INDENTING:
        text = json.dumps(value, ensure_ascii=False, indent=2)
    return escape_hidden(text)


def escape_hidden(json_text: str) -> str:
    return visible(json_text, keep_lines=True, spell=lambda character: json.dumps(character)[1:-1])


def unlinked(text: str) -> str:
    """Break web addresses, so that no scanner fetches one and no reader takes one for ours."""
    return _LINKABLE.sub(lambda m: m[0].replace("://", "[:]//").replace(".", "[.]"), text)


def shorten(text: str, most: int, mark: str = "…") -> str:
    return text if len(text) <= most else text[: most - len(mark)] + mark


def content_text(content: str | list[dict[str, Any]] | None) -> str:
    """A message's words, with the type of each part that has none."""
    if isinstance(content, list):
        return "\n".join(part.get("text") or f"[{part.get('type')}]" for part in content)
    return content or ""
