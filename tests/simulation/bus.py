"""The bus, with the faults of SNS. Wake-ups go through each back end's own code."""

import sqlite3
from datetime import datetime
from email.utils import format_datetime
from types import SimpleNamespace

from botocore.exceptions import ClientError

from sayso.backends.aws.bus import AwsBus
from sayso.backends.local.bus import LocalBus
from sayso.backends.local.database import SCHEMA
from sayso.core.notices import SUBSCRIPTIONS, WAKE, Notice
from tests.simulation.services import LONGEST_DELAY, Service
from tests.simulation.timeline import moment, seconds

_NAME_IS_HELD = 60
"""For how long a schedule that has fired may still exist."""


class Bus(Service):
    def __init__(self, world, scheduler):
        super().__init__(world)
        self.publish_at = scheduler(world).publish_at

    def publish(self, notices):
        is_partial = self.world.faults.strikes("part of a batch fails")
        taken = [n for n in notices if not is_partial or self.world.random.random() < 0.5]
        description = f"publish {' '.join(notice.type for notice in taken)}"
        self.request(description, lambda: [self._fan_out(notice) for notice in taken])
        if is_partial:
            raise self._failed("the rest of the batch")

    def _fan_out(self, notice):
        world, strikes = self.world, self.world.faults.strikes
        world.record.notices.append(notice)
        world.claimants.hear(notice)
        if notice.type == "run.failed" and world.random.random() < 0.5:  # The app subscribes.
            world.timeline.after(world.pause(), world.http, "POST", f"/runs/{notice.run_id}/resume")
        for function, types in SUBSCRIPTIONS.items():
            if notice.type in types and not strikes("lost event"):
                for _ in range(2 if strikes("duplicate event") else 1):
                    world.timeline.after(_delay(world), world.deliver, function, notice)


class Scheduler(Service):
    """EventBridge Scheduler, whose clock is right, and the queue behind it."""

    def __init__(self, world):
        super().__init__(world)
        self._held_until = {}
        self.publish_at = AwsBus(
            {"scheduler": self, "sqs": self}, world.timeline, *[""] * 5
        ).publish_at

    def create_schedule(self, **schedule):
        reply = self.request(f"arm {schedule['ScheduleExpression']}", lambda: self._add(schedule))
        if "Error" in reply:
            raise ClientError(reply, "CreateSchedule")
        return reply

    def send_message(self, **message):
        delay = message["DelaySeconds"]
        self.request(f"arm in {delay} s", lambda: self._enqueue(delay, message["MessageBody"]))

    def headers(self):
        return {"date": format_datetime(moment(self.world.timeline.time), usegmt=True)}

    def _add(self, schedule):
        world, now = self.world, self.world.timeline.time
        reply = {"ResponseMetadata": {"HTTPHeaders": self.headers()}}
        if now < self._held_until.get(schedule["Name"], 0):
            return reply | {"Error": {"Code": "ConflictException"}}
        minute = schedule["ScheduleExpression"].removeprefix("at(").removesuffix(")")
        due = max(now, seconds(datetime.fromisoformat(f"{minute}Z")))
        self._held_until[schedule["Name"]] = due + _NAME_IS_HELD * world.random.random()
        self._enqueue(due - now, schedule["Target"]["Input"])
        return reply

    def _enqueue(self, delay, body):
        world, notice = self.world, Notice.model_validate_json(body)
        for _ in range(2 if world.faults.strikes("duplicate event") else 1):
            world.timeline.after(delay + _delay(world), world.insist, notice)
        return notice


class LocalScheduler(Service):
    """The table of wake-ups, and the thread that polls it by the machine's clock."""

    Bus = LocalBus

    def __init__(self, world):
        super().__init__(world)
        table = sqlite3.connect(":memory:", isolation_level=None)
        table.executescript(SCHEMA)
        database = SimpleNamespace(run=lambda sql, *args: table.execute(sql, args).fetchall())
        self._bus = self.Bus(database, clock=self)
        self._polls = set()

    def now(self):
        return moment(self.world.timeline.time + self.world.machine.clock_error)

    def publish_at(self, notice, time):
        def arm():
            self._bus.publish_at(notice, time)
            return self._poll_when_due()

        self.request(f"arm {seconds(time):.1f}", arm)

    def _poll_when_due(self):
        if (due := self._bus.next_due()) and due not in self._polls:
            self._polls.add(due)
            delay = max(0, (due - self.now()).total_seconds()) + 1e-3
            self.world.timeline.after(delay, self._poll, due)
        return due

    def _poll(self, due):
        self._polls.remove(due)
        for wake_up in self._bus.take_due(limit=100):
            self.world.timeline.after(_delay(self.world), self._wake, wake_up)
        self._poll_when_due()

    def _wake(self, wake_up):
        world = self.world
        is_set_back = world.skew and world.faults.strikes("clock set back under a wake-up")
        if is_set_back:
            world.machine.clock_error = -world.skew
        world.insist(Notice(type=WAKE, run_id=wake_up.run_id))
        self._bus.done(wake_up)
        if is_set_back:
            world.machine.clock_error = world.skew
            self._poll_when_due()


def _delay(world):
    is_late = world.faults.strikes("late event")
    return world.random.random() * (LONGEST_DELAY if is_late else 4 * world.latency)
