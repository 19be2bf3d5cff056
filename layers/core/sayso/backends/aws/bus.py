"""The bus on SNS, with wake-ups on SQS: delayed there if they are near, or else by Scheduler."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime

from botocore.exceptions import ClientError

from sayso.backends.aws.clients import Clients, error_code, reaching
from sayso.core.notices import Notice
from sayso.core.timing import FIRST_WAKE_UP
from sayso.core.values import fingerprint
from sayso.errors import Unavailable
from sayso.storage.ports import Clock

_BATCH = 10
_LEAD = timedelta(seconds=10)
_MOST_TRIES = 3


@dataclass(frozen=True)
class AwsBus:
    clients: Clients
    clock: Clock
    topic_arn: str
    schedule_group: str
    wake_queue_arn: str
    wake_queue_url: str
    scheduler_role_arn: str

    def publish(self, notices: Sequence[Notice]) -> None:
        failed = 0
        for first in range(0, len(notices), _BATCH):
            batch = enumerate(notices[first : first + _BATCH])
            entries = [{"Id": str(number), "Message": notice.to_json()} for number, notice in batch]
            with reaching("SNS"):
                reply = self.clients["sns"].publish_batch(
                    TopicArn=self.topic_arn, PublishBatchRequestEntries=entries
                )
            failed += len(reply.get("Failed", ()))  # These come with a 200.
        if failed:
            raise Unavailable("aws_error", f"SNS refused {failed} of {len(notices)} notices.")

    def publish_at(self, notice: Notice, time: datetime) -> None:
        """SQS could wait longer, but only schedules merge, and that keeps a run to one chain."""
        if (delay := time - self.clock.now()) > FIRST_WAKE_UP:
            self._schedule_ahead(notice, time)
            return
        with reaching("SQS"):
            self.clients["sqs"].send_message(
                QueueUrl=self.wake_queue_url,
                MessageBody=notice.to_json(),
                DelaySeconds=max(0, math.ceil(delay.total_seconds())),
            )

    def _schedule_ahead(self, notice: Notice, time: datetime) -> None:
        """Only Scheduler's own clock can tell whether a schedule is yet to fire.

        By a clock that lags, a minute still lies ahead when its schedule has already fired and may
        still hold its name. So each reply's date is checked, and a later minute taken if need be.
        """
        lag = timedelta(0)
        for _ in range(_MOST_TRIES):
            minute = _next_minute(max(time, self.clock.now() + _LEAD) + lag)
            answered_at = self._schedule(notice, minute)
            lag = max(answered_at - self.clock.now(), timedelta(0))
            if minute >= max(time + lag, answered_at + _LEAD / 2):
                return
        raise Unavailable("aws_error", "Scheduler answered too slowly to arm a wake-up.")

    def _schedule(self, notice: Notice, minute: datetime) -> datetime:
        """Returns Scheduler's time. The name makes a run's chains of wake-ups merge into one."""
        with reaching("Scheduler"):
            try:
                reply = self.clients["scheduler"].create_schedule(
                    GroupName=self.schedule_group,
                    Name=f"{fingerprint(notice.run_id)}-{minute:%Y%m%dT%H%M}",
                    ScheduleExpression=f"at({minute:%Y-%m-%dT%H:%M:%S})",
                    FlexibleTimeWindow={"Mode": "OFF"},
                    ActionAfterCompletion="DELETE",
                    Target={
                        "Arn": self.wake_queue_arn,
                        "RoleArn": self.scheduler_role_arn,
                        "Input": notice.to_json(),
                    },
                )
            except ClientError as error:
                if error_code(error) != "ConflictException":
                    raise
                reply = error.response
        date = reply["ResponseMetadata"]["HTTPHeaders"].get("date")  # An emulator may send none.
        return parsedate_to_datetime(date) if date else self.clock.now()


def _next_minute(time: datetime) -> datetime:
    start = time.replace(second=0, microsecond=0)
    return start if start == time else start + timedelta(minutes=1)
