"""Who is told about a call, and who counts as one of the deployment's approvers."""

from collections.abc import Iterable

from sayso.core.calls.policy import Actor
from sayso.core.calls.state import CallState
from sayso.deployment.settings import Settings

WEBHOOK_READER = Actor(channel="slack_webhook", id="someone in the Slack channel")


def is_open_channel(settings: Settings) -> bool:
    """Whether everyone in the Slack channel may decide."""
    return [entry.casefold() for entry in settings.slack_approvers] == ["channel"]


def is_listed(settings: Settings, actor: Actor, place: str | None) -> bool:
    """Whether the settings list an actor now. `place` is the Slack channel that they acted in."""
    match actor.channel:
        case "email":
            return _is_among(actor.id, settings.approver_emails)
        case "slack" if is_open_channel(settings):
            return place is not None and place == settings.slack_channel
        case "slack":
            return _is_among(actor.id, settings.slack_approvers)
        case "slack_webhook":
            return is_open_channel(settings)
        case "api":
            return True  # IAM let the caller through.


def named_addresses(call: CallState, channel: str) -> list[str]:
    """Where a gate's own approvers are reached. Those who have said yes are not reminded."""
    is_reminder = call.asking is not None and bool(call.asking.reminded)
    spared = awaiting_others(call) if is_reminder else []
    addresses = (
        person.address(channel) for person in call.panel.people if person.name not in spared
    )
    return [address for address in addresses if address]


def awaiting_others(call: CallState) -> list[str]:
    """The names of those who have said yes to a call that needs more."""
    return [] if call.panel.is_met(call.votes) else call.approved_by


def distinct(addresses: Iterable[str]) -> list[str]:
    return list({address.casefold(): address for address in addresses}.values())


def _is_among(address: str, listed: Iterable[str]) -> bool:
    return address.casefold() in map(str.casefold, listed)
