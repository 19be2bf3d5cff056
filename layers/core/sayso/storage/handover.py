"""How a commit sees that its run goes on: with notices, and a wake-up in case they are lost."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, partial

from sayso.core import notices
from sayso.core.events import Commit
from sayso.core.notices import Notice
from sayso.core.state import LONG_AGO
from sayso.errors import Unavailable
from sayso.storage.heads import Run
from sayso.storage.ports import Bus, Clock

EARLY_NOTICE_WAIT = timedelta(seconds=2)
"""How long the receiver of an early notice waits for the commit that it announces."""

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Change:
    """A commit that is not known to be stored."""

    before: Run
    after: Run

    @property
    def seq(self) -> int:
        return self.before.state.seq

    @property
    def commit(self) -> Commit:
        return self.after.head.commits[-1]

    @property
    def new_hints(self) -> list[str]:
        known = set(self.before.head.hints)
        return [key for key in self.after.head.hints if key not in known]

    @property
    def arms(self) -> bool:
        return self.after.head.watched_until != self.before.head.watched_until

    @cached_property
    def work(self) -> list[Notice]:
        before, after = self.before.state, self.after.state
        already_due = set(notices.due_work(before, before.now) if self.before.version else ())
        return [n for n in notices.due_work(after, after.now) if n not in already_due]

    @property
    def urgent_work(self) -> list[Notice]:
        """Messages to people can follow the commit. Their writes would only race the run's."""
        return [n for n in self.work if n.type not in notices.SUBSCRIPTIONS["notify"]]

    @cached_property
    def news(self) -> list[Notice]:
        state = self.after.state
        return notices.of_news(state, (item for item in state.news if item.seq == self.seq))


@dataclass
class Handover:
    """It lasts through every try at one commit."""

    bus: Bus
    clock: Clock
    run: Run
    wake_after: timedelta
    needs_wake_up: bool
    """Whether the put must wait for one. A busy run has one, so there another only saves time."""

    is_early: bool = False
    """Whether to publish work ahead of the put, so that the notice travels meanwhile."""

    _renew_at: datetime = LONG_AGO
    _announced: Change | None = None

    def plan(self, change: Change) -> None:
        """Note in the head that the commit arms a wake-up, unless a recent one still lies ahead."""
        head, now = change.after.head, change.commit.at
        self.needs_wake_up |= not change.before.state.is_busy
        is_watched = head.watched_until and now < head.watched_until
        if not is_watched and (self.needs_wake_up or change.work or change.news):
            watched = head.model_copy(update={"watched_until": now + self.wake_after / 2})
            change.after = replace(change.after, head=watched)

    def before_put(self, change: Change) -> Iterator[Callable[[], None]]:
        if self.needs_wake_up and change.arms:
            yield self._keep_armed
        if self.is_early and change.urgent_work and change.before.version:
            self.is_early = False
            yield partial(self._announce, change)

    def finish(self, change: Change | None) -> None:
        """`change` is what was stored, if anything."""
        if change:
            self._publish(change)
        if change.arms if change else self.needs_wake_up:
            # One from before the put may have fired too soon, and seen nothing to do.
            with nullcontext() if self.needs_wake_up else _left_to_the_wake_up():
                self._keep_armed()

    def _announce(self, change: Change) -> None:
        with _left_to_the_wake_up():
            seq = change.after.state.seq
            self.bus.publish(
                [notice.model_copy(update={"seq": seq}) for notice in change.urgent_work]
            )
            self._announced = change

    def _publish(self, change: Change) -> None:
        is_awaited = self.clock.now() < change.commit.at + EARLY_NOTICE_WAIT / 2
        sent = change.urgent_work if change is self._announced and is_awaited else []
        work = [notice for notice in change.work if notice not in sent]
        if work or change.news:
            with _left_to_the_wake_up():
                self.bus.publish(work + change.news)

    def _keep_armed(self) -> None:
        """A put that is slower than its wake-up fails its condition: see `wake`."""
        if (now := self.clock.now()) >= self._renew_at:
            first_seq = None if self.run.version else 1
            wake_up = Notice(type=notices.WAKE, run_id=self.run.origin.id, seq=first_seq)
            self.bus.publish_at(wake_up, now + self.wake_after)
            self._renew_at = now + self.wake_after / 2  # Early, since the bus's clock is not ours.


@contextmanager
def _left_to_the_wake_up() -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        logger.warning("The run's wake-up will make up for this: %s", error)
