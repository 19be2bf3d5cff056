"""Who is told about a call, and who counts as one of the deployment's approvers."""

from collections.abc import Iterable

from sayso.channels.email.identity import EMAIL
from sayso.channels.provider import Provider
from sayso.channels.slack.identity import SLACK, WEBHOOK
from sayso.core.calls.state import CallState
from sayso.core.identity import API, APP, INBOX, Voter
from sayso.deployment.settings import Settings

_IAM = Provider(API, "through the API", lambda *_: True)  # IAM let the caller through.
_APP_USER = Provider(APP, "in the app", lambda *_: False)
_INBOX = Provider(INBOX, "in the inbox", lambda *_: False)  # It vouches for nobody itself.
_PROVIDERS = {each.name: each for each in (_IAM, _APP_USER, _INBOX, EMAIL, SLACK, WEBHOOK)}


def provider(name: str) -> Provider:
    """A run may hold decisions from a channel that this deployment no longer has."""
    return _PROVIDERS.get(name) or Provider(name, f"through {name}", lambda *_: False)


def is_listed(settings: Settings, voter: Voter) -> bool:
    return provider(voter.provider).is_listed(settings, voter)


def named_addresses(call: CallState, channel: str) -> list[str]:
    """Where a gate's own approvers are reached. Those who have said yes are not reminded."""
    approvals = call.approvals
    is_reminder = call.request is not None and bool(call.request.reminded)
    spared = approvals.names if is_reminder and not approvals.is_met else []
    addresses = (
        person.subject(channel) for person in approvals.people if person.name not in spared
    )
    return [address for address in addresses if address]


def distinct(addresses: Iterable[str]) -> list[str]:
    return list({address.casefold(): address for address in addresses}.values())
