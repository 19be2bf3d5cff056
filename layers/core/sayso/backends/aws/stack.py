"""A deployed stack, as its administrator sees it from outside."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from botocore.config import Config

from sayso.backends.aws.subscriptions import Topic
from sayso.errors import SaysoError

if TYPE_CHECKING:
    import boto3

# A retry would start the work again while the first request still runs.
_PATIENT = Config(read_timeout=900, retries={"total_max_attempts": 1})


class FunctionFailed(SaysoError):
    """The message is the function's own."""


class Mailing(NamedTuple):
    """What the stack mails through SNS, and to whom."""

    subject: str
    topic: Topic
    address: str


@dataclass(frozen=True)
class Stack:
    name: str
    session: "boto3.Session"

    def resource(self, logical_id: str) -> str:
        """The name or ARN of what the template calls `logical_id`."""
        reply = self.session.client("cloudformation").describe_stack_resource(
            StackName=self.name, LogicalResourceId=logical_id
        )
        return str(reply["StackResourceDetail"]["PhysicalResourceId"])

    def invoke(self, function: str, event: object) -> Any:
        """Have one of Sayso's functions answer an event, with its own role and settings."""
        name = self.resource(f"{function.title()}Function")
        functions = self.session.client("lambda", config=_PATIENT)
        reply = functions.invoke(FunctionName=name, Payload=json.dumps(event))
        answer = json.load(reply["Payload"])
        if "FunctionError" in reply:
            raise FunctionFailed("function_failed", str(answer.get("errorMessage")))
        return answer

    def mailings(self) -> list[Mailing]:
        """These follow the template's `MailSubscription` and `AlarmSubscription`."""
        parameters, sns = self._parameters(), self.session.client("sns")
        approver = parameters.get("ApproverEmails", "").split(",")[0].strip()
        topic = Topic(sns, self.resource("AlarmTopic"))
        alarms = Mailing("alarms", topic, parameters.get("AlarmEmail") or approver)
        if parameters.get("SenderEmail") or not approver:
            return [alarms]
        return [Mailing("approvals", Topic(sns, self.resource("MailTopic")), approver), alarms]

    def _parameters(self) -> dict[str, str]:
        reply = self.session.client("cloudformation").describe_stacks(StackName=self.name)
        given = reply["Stacks"][0].get("Parameters", [])
        return {parameter["ParameterKey"]: parameter["ParameterValue"] for parameter in given}
