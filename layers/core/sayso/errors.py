"""Every error that Sayso raises on purpose, split by who has to act on it."""

import logging
import traceback
from collections.abc import Mapping
from typing import ClassVar


class ToolError(Exception):
    """Raised by a tool to say that it failed and changed nothing. The model gets the message."""


class SaysoError(Exception):
    """A fault with a stable `code` for programs and a `message` for people."""

    status: ClassVar[int] = 500

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)  # Pickle calls the class with these.
        self.code = code
        self.message = message

    @property
    def is_server_fault(self) -> bool:
        """Whether it is for whoever runs the deployment to mend, and not for the caller."""
        return self.status >= 500

    def __str__(self) -> str:
        return self.message


class BadRequest(SaysoError):
    status = 400


class InvalidFields(BadRequest):
    """Values that do not fit a schema. `fields` maps each dotted path to what is wrong there."""

    def __init__(self, code: str, fields: Mapping[str, str]) -> None:
        super().__init__(code, "; ".join(f"{path}: {why}" for path, why in fields.items()))
        self.fields = dict(fields)
        self.args = (code, self.fields)


class Forbidden(SaysoError):
    status = 403


class NotFound(SaysoError):
    status = 404


class Conflict(SaysoError):
    status = 409


class TooLarge(SaysoError):
    status = 413


class SetupError(SaysoError):
    """The agents file or a setting is wrong, and a developer has to mend it."""


class Unreadable(SaysoError):
    """A stored object is damaged, or newer than this code. It is left as it is."""


class Unavailable(SaysoError):
    """A service failed in a way that may pass. A write that raises this may still have landed."""

    status = 503


def no_such_run(run_id: str) -> NotFound:
    return NotFound("no_such_run", f"There is no run {run_id!r}.")


def bad_cursor() -> BadRequest:
    return BadRequest("invalid_request", "cursor: pass the `next` of an earlier page.")


def log_fault(culprit: str, error: BaseException) -> None:
    """Log an exception's type and place, and not its text, which may hold a secret."""
    place = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger(__name__).error("%s raised %s at:\n%s", culprit, type(error).__name__, place)
