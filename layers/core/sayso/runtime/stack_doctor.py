"""Checking a deployed stack. Its functions check themselves; its topics are checked from here."""

from collections.abc import Iterator

from sayso.backends.aws.clients import reaching
from sayso.backends.aws.stack import FunctionFailed, Mailing, Stack
from sayso.runtime.doctor import CHECKS, Finding

_WHERE_TO_SET = (
    "On a stack, a setting such as SAYSO_SLACK_CHANNEL is a parameter (SlackChannel), and so is "
    "the model's key (OpenAIApiKey). Other secrets are in Secrets Manager, as {stack}/NAME."
)


def examine_stack(stack: Stack) -> Iterator[Finding]:
    with reaching("AWS"):
        findings = [finding for name in CHECKS for finding in _ask(stack, name)]
    yield from findings
    yield from examine_subscriptions(stack)
    if any(finding.verdict == "fault" for finding in findings):
        yield Finding("settings", "note", _WHERE_TO_SET.format(stack=stack.name))


def examine_subscriptions(stack: Stack) -> list[Finding]:
    with reaching("AWS"):
        return [_subscription(mailing, stack.name) for mailing in stack.mailings()]


def _ask(stack: Stack, function: str) -> list[Finding]:
    try:
        return [Finding(**finding) for finding in stack.invoke(function, {"checkup": True})]
    except FunctionFailed as error:
        return [Finding(function, "fault", f"The function failed, and its log says more: {error}")]


def _subscription(mailing: Mailing, stack: str) -> Finding:
    """No subscriber is named, since a pager's URL holds its key."""
    subscribers, subject = mailing.topic.subscribers(), mailing.subject
    heading = "mail" if subject == "approvals" else subject
    if any(map(mailing.topic.is_protected, subscribers)):
        return Finding(heading, "ok", f"No link in a mail can unsubscribe you from {subject}.")
    if subscribers:
        problem = f"A mail scanner that follows the unsubscribe link would end the {subject}"
    else:
        problem = f"The {subject} reach nobody"
    return Finding(heading, "fault", f"{problem}: run `sayso subscribe --stack {stack}`.")
