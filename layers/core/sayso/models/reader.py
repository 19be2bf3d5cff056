"""Passing an answer's text on as it is written."""

from collections.abc import Callable

from sayso.models.loose import string
from sayso.models.thinking import ThinkingFilter


class Reader:
    """Gives `on_text` the pieces of one reply, which add up to its text."""

    def __init__(self, on_text: Callable[[str], None] | None) -> None:
        self._on_text = on_text
        self._thinking = ThinkingFilter()
        self._half_character = ""
        self.pieces: list[str] = []

    def add(self, piece: str) -> None:
        piece, self._half_character = self._half_character + piece, ""
        if "\ud800" <= piece[-1:] <= "\udbff":  # JSON's escapes let a server split an emoji.
            piece, self._half_character = piece[:-1], piece[-1]
        joined = piece.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        self._pass_on(self._thinking.feed(string(joined)))

    def finish(self, text: str) -> None:
        """Pass on the rest, which is all of it if the server did not stream."""
        so_far = "".join(self.pieces)
        if text.startswith(so_far):
            self._pass_on(text.removeprefix(so_far))

    def _pass_on(self, text: str) -> None:
        if text and self._on_text:
            self.pieces.append(text)
            self._on_text(text)
