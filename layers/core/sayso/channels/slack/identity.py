"""Slack vouches for a member id. A webhook's shared link vouches only for being in the channel."""

from sayso.channels.provider import Provider, is_among
from sayso.core.identity import Identity, Voter
from sayso.deployment.settings import Settings


def is_open_channel(settings: Settings) -> bool:
    """Whether everyone in the Slack channel may decide."""
    return [entry.casefold() for entry in settings.slack_approvers] == ["channel"]


def _is_listed(settings: Settings, voter: Voter) -> bool:
    if is_open_channel(settings):
        return voter.place is not None and voter.place == settings.slack_channel
    return is_among(voter.subject, settings.slack_approvers)


SLACK = Provider("slack", "in Slack", _is_listed, label="Slack user {}")
WEBHOOK = Provider("slack_webhook", "with the shared link", lambda s, _: is_open_channel(s))
WEBHOOK_READER = Identity(provider=WEBHOOK.name, subject="someone in the Slack channel")


def is_our_workspace(settings: Settings, installed_in: str, member_of: str) -> bool:
    """Whether the app's workspace and the member's are both ours. Slack Connect mixes in others."""
    ours = settings.slack_workspaces or [installed_in]
    return is_among(installed_in, ours) and is_among(member_of, ours)
