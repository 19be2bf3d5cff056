"""One deadline for a whole request.

An HTTP client's timeout limits each silence, so a server that keeps sending a little can hold a
request for ever. Shutting the socket down ends the request wherever it is waiting.
"""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Timer
from typing import Any

_NEW_SOCKET = (".connect_tcp.complete", ".start_tls.complete")


class Watchdog:
    """Watches a client that makes one request at a time, and so has at most one socket."""

    def __init__(self) -> None:
        self.has_fired = False
        self._socket: socket.socket | None = None

    @contextmanager
    def armed(self, seconds: float) -> Iterator[None]:
        self.has_fired = False
        timer = Timer(seconds, self._fire)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()  # Or a late firing could cut the next request.

    def trace(self, event: str, details: dict[str, Any]) -> None:
        """For httpx's `trace` extension, which tells of each new socket."""
        if event.endswith(_NEW_SOCKET):
            self._socket = details["return_value"].get_extra_info("socket")
            if self.has_fired:
                self._fire()

    def _fire(self) -> None:
        self.has_fired = True
        if self._socket:
            with suppress(OSError):  # It is closed already.
                # A TLS socket's own method would first switch off encryption for a write under way.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
