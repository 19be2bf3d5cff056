"""Showing text from a user, a model or a tool as what it is."""

import json
import re
import unicodedata
from collections.abc import Callable
from typing import Any

# Controls, format characters (bidi, zero-width, tags), surrogates, private use, unassigned,
# and the separators that break a line or pass for a space.
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp", "Zs"})
# Unicode calls these letters or marks, but they draw nothing: fillers and variation selectors.
_BLANKS = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)
_EMOJI = (
    r"[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23fa\u24c2\u25aa-\u27bf\u2934\u2935"
    r"\u2b05-\u2b55\u3030\u303d\u3297\u3299\U0001f000-\U0001faff][\ufe0e\ufe0f]?"
)
_ARABIC_LETTER = r"[\u0620-\u065f\u066e-\u06d3\u06d5]"
_VIRAMA = r"[\u094d\u09cd\u0a4d\u0acd\u0b4d\u0bcd\u0c4d\u0ccd\u0d4d\u0dca]"
# Tag characters can spell any hidden text, so only the three flags that use them may.
_FLAG_TAGS = "|".join(
    "".join(chr(0xE0000 + ord(letter)) for letter in region)
    for region in ("gbeng", "gbsct", "gbwls")
)
# The places where everyday writing needs a character that is hidden anywhere else.
_ORDINARY = (
    rf"\U0001f3f4(?:{_FLAG_TAGS})\U000e007f",
    rf"{_EMOJI}(?:\u200d{_EMOJI})*",
    r"(?<=[0-9#*])\ufe0f\u20e3",  # A keycap.
    rf"(?<={_ARABIC_LETTER}|[\u06f0-\u06f9])\u200c(?={_ARABIC_LETTER})",  # Persian's half space.
    rf"(?<={_VIRAMA})[\u200c\u200d]",  # These choose a letter's form in Indic scripts.
    r"(?<=\S)[\xa0\u2009\u202f](?=\S)",  # The no-break and thin spaces of French.
    r"(?<=[\u3400-\u9fff])[\ufe00-\ufe02\U000e0100-\U000e011f]",  # A variant of a kanji.
    r"\u3000",  # The space of Japanese and Chinese.
)
_NOT_PLAIN_ASCII = re.compile(rf"(?=[^ -~])(?:(?P<ordinary>{'|'.join(_ORDINARY)})|.)", re.DOTALL)
_WORTH_INDENTING = range(40, 20_000)  # Indenting can make deep JSON thirty times as long.
# What a mail client makes a link of. Without a scheme or "www", only the ending of a name tells
# `example.com/100` from the division `o.total/100`.
_LINKABLE = re.compile(
    r"(?:://|\bwww\.)[^\s/\"]*"
    r"|\.(?:com|net|org|edu|gov|info|biz|app|dev|xyz|top|site|online|shop|club|cloud|link|click"
    r"|live|page|tech|zip|io|co|ly|me)(?=[/?])"
    r"|\.[a-z]{2}(?=/(?!\d+\b)|\?\w+=)",
    re.IGNORECASE,
)


def as_escape(character: str) -> str:
    return character.encode("unicode_escape").decode()


def visible(text: str, *, keep_lines: bool = False, spell: Callable[[str], str] = as_escape) -> str:
    """Write out, as an escape, each character that could hide, reorder or forge other text.

    `keep_lines` leaves line breaks and tabs as they are.
    """

    def show(match: re.Match[str]) -> str:
        found = match[0]
        if match["ordinary"] or (keep_lines and found in "\n\t"):
            return found
        if unicodedata.category(found) in _HIDDEN_CATEGORIES or _BLANKS.match(found):
            return spell(found)
        return found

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
    """A message's words, with the name or the type of each part that has none."""
    if isinstance(content, list):
        return "\n".join(map(_part_text, content))
    return content or ""


def _part_text(part: dict[str, Any]) -> str:
    if part.get("type") == "attachment":
        return f"[File: {part['name']}]"
    return part.get("text") or f"[{part.get('type')}]"
