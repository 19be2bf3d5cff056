"""Which step follows which.

For each commit, `due_work` reads off the run what is due, and that is published. A notice only says
"look at this run", so an early, repeated, late or forged one does nothing.
"""

from collections.abc import Iterable
from datetime import datetime

from pydantic import ConfigDict

from sayso.core.calls import notifications
from sayso.core.state import News, State
from sayso.core.values import Frozen, fingerprint

WAKE = "run.wake"
SWEEP = "sweep"
SIGN_IN = "signin.requested"

SUBSCRIPTIONS = {
    "advance": ("run.ready",),
    "execute": ("call.approved", "call.proposed", "run.chores"),
    "notify": ("run.notify", "run.reply", SIGN_IN),
    "wake": (WAKE, SWEEP),
}
"""The notices that each function takes. The template's filters say the same."""


class LinkRequest(Frozen):
    """Someone typed this address into the inbox's sign-in form. That proves nothing."""

    address: str
    back: str
    is_named: bool
    """Whether a gate names the address."""


class Notice(Frozen):
    model_config = ConfigDict(extra="ignore")

    type: str
    run_id: str = ""
    call_id: str | None = None
    id: str | None = None
    """The same for every copy of one piece of news, so that a subscriber can drop repeats."""

    seq: int | None = None
    """On a notice that is sent ahead of a commit: the run's `seq` once that is stored."""

    agent: str | None = None
    tool: str | None = None
    status: str | None = None
    link: LinkRequest | None = None

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True)


def due_work(run: State, now: datetime) -> list[Notice]:
    def notice(type: str, call_id: str | None = None) -> Notice:
        return Notice(type=type, run_id=run.origin.id, call_id=call_id)

    if run.deleted:
        return []
    work = [notice("run.ready")] if run.awaits_model(now) else []
    work += [notice("call.proposed", call.id) for call in run.turn if call.awaits_check]
    work += [notice("call.approved", call.id) for call in run.ready_to_run(now)]
    work += [notice("run.chores", call.id) for call in run.calls.values() if call.chores]
    work += [notice("run.notify")] if notifications.to_send(run, now) else []
    work += [notice("run.reply")] if run.owes_reply(now) else []
    return work + ([notice("run.chores")] if run.owes_parent else [])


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
