"""Asking a deployed stack's functions to check themselves."""

import json
from collections.abc import Iterator, Mapping

import boto3
from botocore.config import Config

from sayso.backends.aws.clients import Clients, reaching
from sayso.backends.aws.mail import confirmed_subscribers, how_to_subscribe
from sayso.runtime.doctor import CHECKS, Finding

# A retry would ask the model again while the first request still runs.
_PATIENT = Config(read_timeout=900, retries={"total_max_attempts": 1})

_WHERE_TO_SET = (
    "On a stack, a setting such as SAYSO_SLACK_CHANNEL is a parameter (SlackChannel), and so is "
    "the model's key (OpenAIApiKey). Other secrets are in Secrets Manager, as {stack}/NAME."
)


def examine_stack(stack: str, outputs: Mapping[str, str]) -> Iterator[Finding]:
    clients = Clients()
    findings = [finding for name in CHECKS for finding in _ask(clients, stack, name)]
    yield from findings
    yield _alarms(clients, outputs["AlarmTopicArn"])
    if any(finding.verdict == "fault" for finding in findings):
        yield Finding("settings", "note", _WHERE_TO_SET.format(stack=stack))


def _ask(clients: Clients, stack: str, function: str) -> list[Finding]:
    with reaching("AWS"):
        resource = clients["cloudformation"].describe_stack_resource(
            StackName=stack, LogicalResourceId=f"{function.title()}Function"
        )
        reply = (
            boto3.Session()
            .client("lambda", config=_PATIENT)
            .invoke(
                FunctionName=resource["StackResourceDetail"]["PhysicalResourceId"],
                Payload=json.dumps({"checkup": True}),
            )
        )
        answer = json.load(reply["Payload"])
    if "FunctionError" in reply:
        problem = f"The function failed, and its log says more: {answer.get('errorMessage')}"
        return [Finding(function, "fault", problem)]
    return [Finding(**finding) for finding in answer]


def _alarms(clients: Clients, topic_arn: str) -> Finding:
    with reaching("SNS"):
        listeners = confirmed_subscribers(clients, topic_arn)
    if listeners:  # Not named, since a pager's URL holds its key.
        return Finding("alarms", "ok", "They reach a confirmed subscriber.")
    problem = f"They reach nobody: {how_to_subscribe('Sayso alarms', topic_arn)}"
    return Finding("alarms", "fault", problem)
