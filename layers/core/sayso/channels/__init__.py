"""The ways to reach approvers. A new one implements `Channel` and is added to `configured`."""

from sayso.deployment import Deployment
from sayso.steps.ports import Channel


def configured(deployment: Deployment) -> list[Channel]:
    """Every channel. One that is not set up has no recipients, and one half set up fails aloud."""
    # A click in Slack imports this package too, and needs neither of these.
    from sayso.channels.email.channel import Email
    from sayso.channels.slack.channel import SlackApp, SlackWebhook

    return [Email(deployment), SlackApp(deployment), SlackWebhook(deployment)]
