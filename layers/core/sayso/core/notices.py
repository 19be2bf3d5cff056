"""What goes on the bus. A notice only says "look at this run": the stored run says what is due."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import ConfigDict

from sayso.core.calls import notifications
from sayso.core.state import News, State
from sayso.core.values import Frozen, fingerprint

WAKE = "run.wake"


class Notice(Frozen):
    model_config = ConfigDict(extra="ignore")

    type: str
    run_id: str
    call_id: str | None = None
    id: str | None = None
    """The same for every copy of one piece of news, so that a subscriber can drop repeats."""

    agent: str | None = None
    tool: str | None = None
    status: str | None = None

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True)


def due_work(run: State, now: datetime) -> list[Notice]:
    if run.deleted:
        return []
    if run.awaits_model(now):
        return [Notice(type="run.ready", run_id=run.origin.id)]
    return [
        Notice(type=f"call.{call.status}", run_id=run.origin.id, call_id=call.id)
        for call in run.turn
        if call.awaits_worker
    ]


def due_announcements(run: State, now: datetime) -> list[Notice]:
    """The latest news of each call whose approvers have yet to hear it."""
    latest = {news.call.id: news for news in run.news if news.call}
    due = [news for news in latest.values() if news.call and notifications.is_due(news.call, now)]
    return of_news(run, due)


def of_news(run: State, items: Iterable[News]) -> list[Notice]:
    return [
        Notice(
            type=news.type,
            run_id=run.origin.id,
            call_id=news.call.id if news.call else None,
            id=fingerprint(run.origin.incarnation, news.seq, news.call.id if news.call else None),
            agent=run.origin.agent,
            tool=news.call.tool if news.call else None,
            status=news.status,
        )
        for news in items
    ]
