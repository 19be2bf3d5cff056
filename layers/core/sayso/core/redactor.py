"""Finding secrets in text, however they are escaped, in time that is linear in the text."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from urllib.parse import quote, quote_plus

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from sayso.core.values import CUT_MARK, MASK

Span = tuple[int, int]

_SHORT = 4  # Hiding every "a" would garble the text, so a shorter secret is hidden only as a word.
_TELLING = 128  # So many characters of a secret are enough to recognise its beginning.
_WORD = re.compile(r"\w", re.ASCII)
_NUMBER = re.compile(r"(-?)0*([1-9][0-9]*|0)(?:\.([0-9]+))?")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}

# One character, as JSON or Python escapes it. Each level of nesting only adds backslashes.
_ESCAPE = re.compile(
    r"""\\\\*(?:
        (?P<cut_short> (?:u[dD][89abAB]\w\w\\*)? (?:u[0-9a-fA-F]{0,3})? \Z )
      | u(?P<high>[dD][89abAB][0-9a-fA-F]{2}) \\+u(?P<low>[dD][c-fC-F][0-9a-fA-F]{2})
      | (?P<code> x[0-9a-f]{2} | u[0-9a-fA-F]{4} | U000[0-9a-f]{5} )
      | (?P<letter> . )
    )""",
    re.VERBOSE | re.DOTALL,
)


class Redactor:
    def __init__(self, secrets: Collection[str]) -> None:
        spellings = {text for secret in secrets for text in _spellings(secret) if text not in MASK}
        self._long = [text for text in spellings if len(text) >= _SHORT]
        self._long_finder = _finder(self._long, MatchKind.LeftmostLongest)
        self._short_finder = _finder(spellings.difference(self._long), MatchKind.Standard)

    def redact(self, text: str) -> str:
        spans = _in_any_escaping(self._find, text)
        if kept := text.rpartition(CUT_MARK)[0]:
            spans += _in_any_escaping(self._find_cut_short, kept)
        pieces, done = [], 0
        for start, end in sorted(spans):
            if start >= done:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def _find(self, text: str) -> Iterator[Span]:
        for _, start, end in self._long_finder.find_matches_as_indexes(text):
            yield start, end
        for _, start, end in self._short_finder.find_matches_as_indexes(text, overlapping=True):
            if not (start and _WORD.match(text, start - 1)) and not _WORD.match(text, end):
                yield start, end

    def _find_cut_short(self, text: str) -> Iterator[Span]:
        """Text that was cut may end half-way through a secret."""
        for spelling in self._long:
            start = text.find(spelling[:_SHORT], max(0, len(text) - len(spelling)))
            while start >= 0 and not spelling.startswith(text[start : start + _TELLING]):
                start = text.find(spelling[:_SHORT], start + 1)
            if start >= 0:
                yield start, len(text)


def _in_any_escaping(find: Callable[[str], Iterator[Span]], text: str) -> list[Span]:
    spans = list(find(_without_surrogates(text)))
    if "\\" in text and (found := list(find(_unescape(text)))):
        spans += _before_unescaping(found, text)
    return spans


def _finder(spellings: Iterable[str], kind: MatchKind) -> AhoCorasick:
    # The default for a few patterns is a table that takes up to a kilobyte for each of their bytes.
    return AhoCorasick(spellings, kind, implementation=Implementation.ContiguousNFA)


def _spellings(secret: str) -> Iterator[str]:
    secret = _without_surrogates(secret)
    yield from (secret, quote(secret), quote(secret, safe=""), quote_plus(secret))
    yield _unescape(secret)
    # In `DOMAIN\name`, unescaping takes the first letter of the name for a part of an escape.
    if len(joined := _unescape(f"\\{secret}")) >= _SHORT:
        yield joined
    if number := _NUMBER.fullmatch(secret):  # As a number, "040.50" is 40.5.
        yield f"{number[1]}{number[2]}.{(number[3] or '').rstrip('0')}".rstrip(".")


def _unescape(text: str) -> str:
    """Undo every level of escaping at once. Backslashes go, even those of the original."""
    return _without_surrogates(_ESCAPE.sub(_character, text))


def _character(escape: re.Match[str]) -> str:
    if letter := escape["letter"]:
        return _CONTROLS.get(letter, letter)
    if code := escape["code"]:
        return chr(int(code[1:], 16))
    if escape["high"]:
        return bytes.fromhex(escape["high"] + escape["low"]).decode("utf-16-be")
    return ""


def _before_unescaping(spans: list[Span], text: str) -> list[Span]:
    """Where spans of `_unescape(text)` are in `text`."""
    places, shifts = [0], [0]
    for escape in _ESCAPE.finditer(text):
        if escape["cut_short"] is None:
            places.append(escape.start() - shifts[-1] + 1)
            shifts.append(escape.end() - places[-1])

    def moved(place: int) -> int:
        return place + shifts[bisect_right(places, place) - 1]

    return [(moved(start), moved(end)) for start, end in spans]


def _without_surrogates(text: str) -> str:
    """The search takes only valid UTF-8. Each character keeps its place."""
    return text.encode(errors="replace").decode()
