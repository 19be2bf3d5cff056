"""A call in a list: enough to tell it from its neighbours, and never enough to approve it."""

from datetime import datetime
from itertools import islice
from typing import NamedTuple

from sayso.channels.layout import split_preview
from sayso.channels.summary import Summary, summarize
from sayso.core.calls.state import CallState
from sayso.core.identity import Voter
from sayso.core.text import shorten, visible_json
from sayso.storage.heads import Run

_LONGEST_TITLE = 160
_MOST_ARGUMENTS = 6
_LONGEST_ARGUMENT = 60


class Row(NamedTuple):
    run_id: str
    call_id: str
    call: Summary

    @classmethod
    def of(cls, run: Run, call: CallState, now: datetime, voter: Voter | None = None) -> "Row":
        return cls(run.origin.id, call.id, summarize(run.state, call, now, voter=voter))

    @property
    def path(self) -> str:
        return call_path(self.run_id, self.call_id)

    @property
    def title(self) -> str:
        return shorten(split_preview(self.call.headline, self.call.tool).title, _LONGEST_TITLE)

    @property
    def arguments(self) -> list[tuple[str, str]]:
        shown = {} if self.call.is_only_a_question else self.call.arguments
        return [
            (shorten(name, _LONGEST_ARGUMENT), _in_short(value))
            for name, value in islice(shown.items(), _MOST_ARGUMENTS)
        ]

    @property
    def more_arguments(self) -> int:
        return max(0, len(self.call.arguments) - _MOST_ARGUMENTS)


def call_path(run_id: str, call_id: str) -> str:
    return f"/inbox/runs/{run_id}/calls/{call_id}"


def _in_short(value: object) -> str:
    text = " ".join(value.split()) if isinstance(value, str) else ""
    return shorten(text or visible_json(value), _LONGEST_ARGUMENT)
