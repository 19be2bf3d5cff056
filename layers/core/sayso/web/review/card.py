"""One call as a page draws it."""

from dataclasses import dataclass, field
from datetime import datetime

from sayso.channels.summary import Summary, too_late
from sayso.errors import InvalidFields, SaysoError
from sayso.web.review.confirmation import Confirmation
from sayso.web.review.edit_form import EditForm
from sayso.web.review.files import Files
from sayso.web.review.inputs import Form


@dataclass(frozen=True)
class Card:
    """All that the macros of `call.html` and `decision.html` need to draw one call."""

    id: str
    """Starts every element's id, so that several cards can share a page."""

    run_id: str
    call_id: str
    digest: str
    call: Summary
    now: datetime
    viewer: str
    has_voted: bool
    has_decided: bool
    is_outdated: bool
    """Whether the call has changed since the request with this `digest`."""

    result: str | None
    idempotency_key: str
    view: str | None
    """Which form to draw: `edit`, `confirm`, `respond`, or the call's status for its usual one."""

    files: Files
    form: Form = field(default_factory=dict)
    error: SaysoError | None = None
    editor: EditForm | None = None
    confirmation: Confirmation | None = None
    seal: str = ""

    @property
    def status(self) -> int:
        return self.error.status if self.error else 409 if self.call.status == "replaced" else 200

    @property
    def lateness(self) -> str:
        return too_late(self.call)

    @property
    def problems(self) -> dict[str, list[str]]:
        """By the name of the field that each is about, or under "" if there is none."""
        problems = self.error.fields if isinstance(self.error, InvalidFields) else {}
        if self.editor:
            return self.editor.place(problems)
        return {name if name == "result" else "": [text] for name, text in problems.items()}
