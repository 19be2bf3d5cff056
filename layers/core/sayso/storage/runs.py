"""The one commit loop: load, apply a pure transition, put if unchanged, publish."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from random import Random
from typing import NamedTuple

from sayso.core import notices
from sayso.core.events import Commit
from sayso.core.state import LONG_AGO, State, Transition
from sayso.core.timing import Timing
from sayso.core.values import Origin
from sayso.errors import SaysoError, Unavailable, Unreadable, no_such_run
from sayso.storage import index, keys
from sayso.storage.archive import Archive
from sayso.storage.blobs import Objects, keys_under
from sayso.storage.handover import EARLY_NOTICE_WAIT, Change, Handover
from sayso.storage.heads import Heads, Run
from sayso.storage.indexer import Indexer
from sayso.storage.ledger import Ledger
from sayso.storage.ports import Bus, Clock, InParallel, Store

_LEAST_TRIES = 3
_FIRST_PAUSE = timedelta(milliseconds=10)
_LONGEST_PAUSE = timedelta(milliseconds=500)
_LONGEST_OWN_PAUSE = timedelta(seconds=2)  # Longer, so that writes with a caller waiting go first.
_PATIENCE = timedelta(seconds=20)  # API Gateway gives up after 30.
_PAUSE_BETWEEN_POLLS = timedelta(milliseconds=25)
_MOST_HINTS = 16

logger = logging.getLogger(__name__)

Observer = Callable[[State, Commit], None]


class Committed(NamedTuple):
    run: Run
    seq: int | None
    """Where the commit landed, or None if the transition had nothing to say."""


class Runs:
    def __init__(
        self,
        store: Store,
        bus: Bus,
        clock: Clock,
        random: Random,
        timing: Timing,
        observer: Observer,
        retry_lock: AbstractContextManager[object],
        in_parallel: InParallel,
    ) -> None:
        self.heads = Heads(store, clock)
        self.objects = Objects(store, on_missing=self._check_not_deleted)
        self.archive = Archive(self.objects)
        self.ledger = Ledger(store, clock, self.tries)
        self.index = Indexer(store, self.archive, in_parallel)
        self._in_parallel = in_parallel
        self._store = store
        self._bus = bus
        self.clock = clock
        self._random = random
        self._timing = timing
        self._observer = observer
        self._retry_lock = retry_lock

    def find(self, run_id: str) -> Run | None:
        """The stored run, even one whose deletion has begun."""
        return self.heads.get(run_id)

    def load(self, run_id: str) -> Run:
        run = self.find(run_id)
        if run is None or run.state.deleted:
            raise no_such_run(run_id)
        return run

    def load_announced(self, run_id: str, seq: int | None) -> Run:
        """A notice can overtake its commit. Its `seq` then says what to wait for."""
        give_up_at = self.clock.now() + EARLY_NOTICE_WAIT
        while (run := self.load(run_id)).state.seq < (seq or 0) and self.clock.now() < give_up_at:
            self.clock.sleep(_PAUSE_BETWEEN_POLLS)
        return run

    def accept(self, run: Run, transition: Transition) -> Committed:
        """Commit outside input. Whatever then fails, a wake-up sees that the run goes on."""
        handover = self._handover(run, needs_wake_up=True, is_early=self._timing.announces_early)
        return self._loop(run, transition, handover, self.tries(_LONGEST_PAUSE))

    def commit(self, run: Run, transition: Transition, until: datetime = LONG_AGO) -> Committed:
        """Commit a function's own work, which the wake-up of a busy run already watches over.

        What cannot be done again is worth more patience: it is tried at least `until` then.
        """
        handover = self._handover(run, needs_wake_up=False)
        return self._loop(run, transition, handover, self.tries(_LONGEST_OWN_PAUSE, until))

    def _handover(self, run: Run, *, needs_wake_up: bool, is_early: bool = False) -> Handover:
        wake_after = self._timing.first_wake_up
        return Handover(self._bus, self.clock, run, wake_after, needs_wake_up, is_early)

    def _loop(
        self, run: Run, transition: Transition, handover: Handover, tries: Iterator[int]
    ) -> Committed:
        sent: list[Change] = []
        for is_retry in tries:
            try:
                with self._retry_lock if is_retry else nullcontext():
                    run = self._reload(run, sent) if is_retry else self._with_few_hints(run)
                    if change := self._landed(run, sent):
                        break
                    if (change := self._change(run, transition, sent)) is None:
                        break
                    self._prepare(change, handover, sent)
                    sent.append(change)
                    if stored := self.heads.put(change.after):
                        run = stored
                        break
            except Unavailable as error:
                logger.warning("A write will be tried again: %s", error)
        if change:
            self._observer(change.after.state, change.commit)
        handover.finish(change)
        self._withdraw_hints(run, sent, change)
        return Committed(run, change.seq if change else None)

    def tries(
        self, longest_pause: timedelta = _LONGEST_PAUSE, until: datetime = LONG_AGO
    ) -> Iterator[int]:
        """Count the tries, pausing at random between them so that rivals draw apart."""
        give_up_at = max(self.clock.now() + _PATIENCE, until)
        for tries in count():
            yield tries
            if tries >= _LEAST_TRIES and self.clock.now() >= give_up_at:
                break
            longest = min(_FIRST_PAUSE * 2 ** min(tries, 10), longest_pause)
            self.clock.sleep(longest * self._random.random())
        raise Unavailable("store_busy", "The run could not be written. It is safe to try again.")

    def _change(self, run: Run, transition: Transition, sent: list[Change]) -> Change | None:
        try:
            outcome = run.head.after(run.state, transition, self.token(12), self.clock.now())
        except SaysoError:
            # The run is unchanged, so a deadline has passed since the last try. That try's put may
            # still land, so refusing now could turn out to be untrue. Send the same commit again.
            if sent and sent[-1].before.version == run.version:
                return sent[-1]
            self._withdraw_hints(run, sent)
            raise
        return Change(run, replace(run, head=outcome[0], state=outcome[1])) if outcome else None

    def arm(self, run_id: str, time: datetime) -> None:
        self._bus.publish_at(notices.Notice(type=notices.WAKE, run_id=run_id), time)

    def remove_data(self, origin: Origin) -> None:
        """Remove every object of a run but its head and its keys in the index."""
        for folder in (keys.waiting(origin.id, origin.incarnation), keys.data(origin)):
            self._in_parallel(self._store.delete, keys_under(self._store, folder))

    def token(self, length: int) -> str:
        return f"{self._random.getrandbits(4 * length):0{length}x}"

    def _reload(self, run: Run, sent: list[Change]) -> Run:
        try:
            current = self.find(run.origin.id)
        except Unreadable:
            if run.version is None:  # The id is taken, by a damaged run.
                self._remove_traces(run.origin, sent)
            raise
        if current and current.continues(run.origin):
            return current
        if current is None and run.version is None:
            return run
        self._remove_traces(run.origin, sent)
        raise no_such_run(run.origin.id)

    def _remove_traces(self, origin: Origin, sent: list[Change]) -> None:
        """The run is deleted, or its id is another's, so what this writer stored has no owner."""
        self.index.remove(sorted({key for change in sent for key in change.new_hints}))
        self.remove_data(origin)

    def _check_not_deleted(self, origin: Origin) -> None:
        current = self.find(origin.id)
        if not (current and current.continues(origin)):
            raise no_such_run(origin.id)

    def _landed(self, run: Run, sent: list[Change]) -> Change | None:
        """A put can land and still report failure, so look for it before trying again."""
        if not sent or run.version is None:
            return None
        stored = {commit.id for commit in self.archive.commits(run.head, since=sent[0].seq)}
        return next((change for change in sent if change.commit.id in stored), None)

    def _prepare(self, change: Change, handover: Handover, sent: list[Change]) -> None:
        """The wake-up and the hints must exist before the put, but need not wait for each other."""
        handover.plan(change)
        tasks = [*handover.before_put(change)]
        # A write between the reload and the put would make a retry likelier to lose again.
        marked = {key for earlier in sent for key in earlier.new_hints if index.is_mark(key)}
        tasks += [partial(self.index.write, key) for key in change.new_hints if key not in marked]
        self._in_parallel(lambda task: task(), tasks)

    def _with_few_hints(self, run: Run) -> Run:
        """A run can move much faster than its wake-up, which usually removes stale hints."""
        is_crowded = len(run.head.hints) > _MOST_HINTS + 2 * len(run.state.turn)
        return self.index.drop_stale(run) if is_crowded else run

    def _withdraw_hints(self, run: Run, sent: list[Change], landed: Change | None = None) -> None:
        """Remove what was written for commits that lost a race, and that no later one can need."""
        lost = (change for change in sent if change is not landed and change.seq < run.state.seq)
        written = {key for change in lost for key in change.new_hints}
        needed = {*run.head.hints, *(landed.after.head.hints if landed else ())}
        with suppress(Unavailable):  # The sweep finds them.
            self.index.remove(sorted(filter(index.names_a_call, written - needed)))
