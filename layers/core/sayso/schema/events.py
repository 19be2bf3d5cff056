"""What a reader who follows a run is told."""

from typing import Literal

from sayso.core.values import Attachment
from sayso.schema.views import CallView, RunView, View

LONGEST_HOLD_SECONDS = 20
"""The most that `wait` can be. API Gateway gives up after 30."""

LATEST = "latest"
"""The cursor for what has happened since the last user message."""


class RunEvent(View):
    type: Literal["message", "text", "text_reset", "text_end", "call", "run"]
    cursor: str = ""
    """Reading from here gives the events that follow this one."""

    text: str | None = None
    """A user's `message`, or for `text`, the next piece of the model's reply."""

    files: list[Attachment] | None = None
    """Those of a `message`."""

    call: CallView | None = None
    """A `call` that is new or has changed, as it is now."""

    run: RunView | None = None
    """The `run`, once it has ended or waits on a person."""


class EventPage(View):
    events: list[RunEvent]
    next: str
    """Never null, since a decision or a message can bring more."""

    is_at_rest: bool
    """Whether these are the last events until a person or an app acts."""
