"""The API's pages of runs and of waiting calls, with secrets masked."""

from functools import partial

from sayso.core.masking import mask
from sayso.core.state import OPENING_CHARS
from sayso.core.text import shorten
from sayso.core.values import Message
from sayso.errors import NotFound, Unreadable
from sayso.schema import CallPage, ListedRun, RunPage
from sayso.steps.engine import Engine
from sayso.storage.heads import Run
from sayso.views import search, sizing
from sayso.views.calls import call_view
from sayso.views.runs import summary
from sayso.views.search import CallFilter, RunFilter

_SHOWN_CHARS = 120
_MESSAGES_SEARCHED = 10


def run_page(engine: Engine, wanted: RunFilter, cursor: str | None = None) -> RunPage:
    page = search.runs(engine, wanted, cursor)
    return RunPage(runs=engine.in_parallel(partial(_listed, engine), page.items), next=page.next)


def waiting_page(
    engine: Engine, wanted: CallFilter, cursor: str | None = None, caller: str | None = None
) -> CallPage:
    page = search.waiting_calls(engine, wanted, cursor)
    views = (call_view(engine, run, call, caller) for run, call in page.items)
    calls, is_full = sizing.take(views, sizing.ROOM)
    return CallPage(calls=calls, next=page.items[len(calls) - 1].cursor if is_full else page.next)


def first_message(engine: Engine, run: Run) -> str | None:
    """How it begins, masked and on one line."""
    text, secrets = run.state.opening, run.state.secrets
    # Half of a secret would not be recognised, so mask the whole message and shorten it after.
    if text is None or (secrets and len(text) == OPENING_CHARS):
        text = next((m["content"] for m in _earliest(engine, run) if m["role"] == "user"), None)
    if not isinstance(text, str):
        return None
    line = " ".join(mask(text, secrets)[:OPENING_CHARS].split())
    return shorten(line, _SHOWN_CHARS)


def _earliest(engine: Engine, run: Run) -> list[Message]:
    try:
        return engine.runs.archive.messages(run.head, run.state, 0, _MESSAGES_SEARCHED)
    except (NotFound, Unreadable):
        return []


def _listed(engine: Engine, run: Run) -> ListedRun:
    return ListedRun(**dict(summary(engine, run)), first_message=first_message(engine, run))
