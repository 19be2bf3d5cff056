"""A wake-up that is armed is yet to fire, however wrong the clock of whoever arms it."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError

from sayso.backends.aws.bus import AwsBus
from sayso.backends.local.bus import LocalBus
from sayso.backends.local.database import Database
from sayso.core.notices import WAKE, Notice
from sayso.testing.clock import ManualClock

NOTICE = Notice(type=WAKE, run_id="r")
NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
SECOND = timedelta(seconds=1)


class SchedulerJustAfterNoon:
    """The schedule for 12:00 has fired, and still holds its name."""

    def __init__(self):
        self.created = []

    def create_schedule(self, **schedule):
        date = format_datetime(NOON + SECOND, usegmt=True)
        reply = {"ResponseMetadata": {"HTTPHeaders": {"date": date}}}
        if schedule["Name"].endswith("T1200"):
            raise ClientError(reply | {"Error": {"Code": "ConflictException"}}, "CreateSchedule")
        self.created.append(schedule["ScheduleExpression"][-9:-4])
        return reply


@pytest.mark.parametrize(
    ("lag", "due", "created"),
    [
        pytest.param(0, 60, ["12:01"], id="a right clock takes one request"),
        pytest.param(-30, 60, ["12:01"], id="and so does a fast one"),
        pytest.param(30, 0, ["12:01"], id="the minute that has just fired"),
        pytest.param(90, 0, ["12:02"], id="a lag of over a minute"),
        pytest.param(30, 60, ["12:01", "12:02"], id="a minute that would come too soon"),
    ],
)
def test_on_aws_the_scheduler_says_what_lies_ahead(lag, due, created):
    scheduler, clock = SchedulerJustAfterNoon(), ManualClock()
    clock.time = NOON + (1 - lag) * SECOND
    AwsBus({"scheduler": scheduler}, clock, *[""] * 5).publish_at(NOTICE, NOON + due * SECOND)
    assert scheduler.created == created


@pytest.mark.parametrize(("ahead", "delay"), [(-3, 0), (0.2, 1), (15, 15)])
def test_on_aws_a_near_wake_up_is_a_delayed_message(ahead, delay):
    sent, clock = [], ManualClock()
    sqs = SimpleNamespace(send_message=lambda **message: sent.append(message["DelaySeconds"]))
    AwsBus({"sqs": sqs}, clock, *[""] * 5).publish_at(NOTICE, clock.time + ahead * SECOND)
    assert sent == [delay]


def test_locally_a_wake_up_can_arm_its_own_time_after_the_clock_is_set_back(tmp_path):
    clock = ManualClock()
    clock.time = NOON
    bus = LocalBus(Database(tmp_path), clock)
    bus.publish_at(NOTICE, NOON)
    (fired,) = bus.take_due(limit=10)
    clock.time -= 0.6 * SECOND
    bus.publish_at(NOTICE, NOON)
    bus.publish_at(NOTICE, NOON)
    bus.done(fired)
    clock.time = NOON + SECOND
    assert len(bus.take_due(limit=10)) == 1
