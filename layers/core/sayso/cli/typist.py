"""Printing a reply while the model is still writing it."""

from collections.abc import Callable

from sayso.cli import output
from sayso.client import Client
from sayso.schema import LATEST


class Typist:
    """Prints only replies that it finds unfinished, so an agent that does not stream has none."""

    def __init__(self, client: Client, run_id: str, before_typing: Callable[[], None]) -> None:
        self._client = client
        self._run_id = run_id
        self._before_typing = before_typing
        self._cursor = LATEST
        self._unprinted = ""
        self.is_typing = False
        self.typed = ""
        """What has been printed of the latest reply."""

    def read(self) -> None:
        """Go on with the reply that is being printed. A new one waits for `begin`."""
        page = self._client.events(self._run_id, cursor=self._cursor)
        self._cursor = page.next
        for event in page.events:
            if event.type == "text" and self.is_typing:
                self._type(event.text or "")
            elif event.type == "text":
                self.typed, self._unprinted = "", self._unprinted + (event.text or "")
            elif event.type in ("text_end", "text_reset"):
                self._end(is_withdrawn=event.type == "text_reset")

    def begin(self) -> None:
        if self._unprinted:
            self._before_typing()
            output.begin_field("agent", "bold green")
            self._type(self._unprinted)
            self._unprinted, self.is_typing = "", True

    def _type(self, piece: str) -> None:
        output.extend_field(piece)
        self.typed += piece

    def _end(self, *, is_withdrawn: bool) -> None:
        if self.is_typing:
            output.say()
        if self.is_typing and is_withdrawn:
            output.field("", "That text was withdrawn, and is no part of the reply.")
            self.typed = ""
        self._unprinted, self.is_typing = "", False
