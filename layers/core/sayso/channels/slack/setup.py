"""Which way of reaching Slack is set up, and what is wrong with its settings."""

import re

from sayso.channels.slack.identity import is_open_channel
from sayso.deployment import Deployment, SecretName
from sayso.deployment.settings import Settings
from sayso.errors import Unavailable
from sayso.steps.ports import DeliveryError

_CHANNEL_ID = re.compile(r"[CGD][A-Z0-9_]+")


_USER_ID = re.compile(r"[UW][A-Z0-9_]+", re.IGNORECASE)


def check_requesters(settings: Settings) -> None:
    users = settings.slack_requesters
    if not (users and all(map(_USER_ID.fullmatch, users))):
        raise DeliveryError(
            "SAYSO_SLACK_REQUESTERS must be the member ids, such as U0123ABCD, "
            "of those who may mention the app."
        )


def check_channel(settings: Settings) -> None:
    if not settings.slack_channel:
        raise DeliveryError("SAYSO_SLACK_CHANNEL is not set.")
    if not _CHANNEL_ID.fullmatch(settings.slack_channel):
        raise DeliveryError("SAYSO_SLACK_CHANNEL must be the channel's id, such as C0123ABCD.")
    users = settings.slack_approvers
    if not (is_open_channel(settings) or (users and all(map(_USER_ID.fullmatch, users)))):
        raise DeliveryError(
            "SAYSO_SLACK_APPROVERS must be member ids, such as U0123ABCD, or only `channel`."
        )


def check_webhook(settings: Settings) -> None:
    if not is_open_channel(settings):
        raise DeliveryError(
            "Everyone in the channel could use a webhook's link. "
            "Set SAYSO_SLACK_APPROVERS=channel to allow that, or use the Slack app."
        )


def uses_webhook(deployment: Deployment) -> bool:
    has_app = bool(deployment.settings.slack_channel) and has_secret(deployment, "SLACK_BOT_TOKEN")
    return not has_app and has_secret(deployment, "SLACK_WEBHOOK_URL")


def has_secret(deployment: Deployment, secret: SecretName) -> bool:
    try:
        return bool(deployment.backend.secret(secret))
    except Unavailable:
        return True  # There is one to fetch. Sending will say why it cannot be, and try again.
