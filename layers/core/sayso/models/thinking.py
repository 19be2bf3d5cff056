"""Telling a model's answer from the thinking that some servers leave in front of it."""

import re

_TAGS = ("think", "thinking", "thought", "reasoning")
_OPENING = re.compile(f"<({'|'.join(_TAGS)})>")
_WHOLE_BLOCKS = re.compile(rf"(?:\s*+{_OPENING.pattern}.*?</\1>)++", re.DOTALL)
_LONGEST_CLOSING = max(len(f"</{tag}>") for tag in _TAGS)


class ThinkingFilter:
    """Takes a reply's text piece by piece, and gives back what is known to be the answer."""

    def __init__(self) -> None:
        self._held = ""
        self._has_thought = self._is_answering = False

    def feed(self, piece: str) -> str:
        if self._is_answering:
            return piece
        self._held += piece
        if blocks := _WHOLE_BLOCKS.match(self._held):
            self._held, self._has_thought = self._held[blocks.end() :], True
        start = self._held.lstrip()
        if opening := _OPENING.match(start):  # Keep only enough to recognise the closing tag.
            self._held = opening[0] + start[opening.end() :][-_LONGEST_CLOSING:]
            return ""
        if any(f"<{tag}>".startswith(start) for tag in _TAGS):
            return ""
        self._is_answering = True
        return self.finish()

    def finish(self) -> str:
        """What was held back in case it began a tag. Thinking that never closed is no answer."""
        held, self._held = self._held, ""
        if _OPENING.match(held):
            return ""
        return held.lstrip() if self._has_thought else held


def without_thinking(text: str) -> str:
    thinking = ThinkingFilter()
    return thinking.feed(text) + thinking.finish()
