"""Slack: an app's messages with buttons, or a link posted through an incoming webhook.

The deployment's approvers are asked in the channel. A gate's own approvers each get a direct
message, so that nobody else sees the call. A conversation that is held in the channel is asked
about in its own thread.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sayso.channels.audience import distinct, named_addresses
from sayso.channels.links import review_url
from sayso.channels.slack import blocks
from sayso.channels.slack.identity import SLACK, WEBHOOK, WEBHOOK_READER, is_open_channel
from sayso.channels.slack.setup import check_channel, check_webhook, has_secret, uses_webhook
from sayso.channels.slack.thread import SlackThread, ending_message, waiting_message
from sayso.channels.summary import summarize, withheld
from sayso.core.calls.state import CallState
from sayso.core.conversation.outbox import Reply
from sayso.core.events import Delivery
from sayso.core.identity import Voter
from sayso.core.state import State
from sayso.deployment import Deployment

_UNSET_CHANNEL = "channel"
# Slack would otherwise fetch an address that the model wrote, before anyone has approved.
_NO_UNFURLING = {"unfurl_links": False, "unfurl_media": False}


@dataclass
class SlackApp:
    deployment: Deployment
    name: str = "slack"

    def recipients(self, call: CallState) -> Sequence[str]:
        people = distinct(user.upper() for user in named_addresses(call, "slack"))
        if call.approvals.asks_deployment and self._is_meant_for_the_channel():
            return [self._channel, *people]
        return people

    def send(self, run: State, call: CallState, recipient: str) -> str:
        assert call.request
        if recipient == self._channel:
            check_channel(self.deployment.settings)
        message = self._message(run, call, call.request.digest, recipient)
        address = self._address(run, call, recipient)
        posted = self._request("chat.postMessage", **address, **message, **_NO_UNFURLING)
        return f"{posted['channel']} {posted['ts']}"

    def update(self, run: State, call: CallState, delivery: Delivery) -> None:
        channel, ts = str(delivery.handle).split()
        message = self._message(run, call, delivery.digest, delivery.recipient)
        self._request("chat.update", channel=channel, ts=ts, **message)

    def reply(self, run: State, reply: Reply) -> None:
        thread = SlackThread.of(run.origin)
        assert thread
        if reply.status != "waiting":
            message = ending_message(run, reply)
        elif unseen := [call for call in run.turn if self._waits_elsewhere(run, call)]:
            message = waiting_message(unseen)
        else:
            return
        self._request("chat.postMessage", **thread.address, **message, **_NO_UNFURLING)

    def _address(self, run: State, call: CallState, recipient: str) -> dict[str, object]:
        thread = SlackThread.of(run.origin)
        if not (thread and recipient == self._asked_in_thread(run, call)):
            return {"channel": recipient}
        # Where nobody is mentioned, approvers would not notice a message that is only in a thread.
        is_for_all = recipient == self._channel and is_open_channel(self.deployment.settings)
        return {**thread.address, "reply_broadcast": is_for_all}

    def _asked_in_thread(self, run: State, call: CallState) -> str | None:
        """The recipient, if any, whose message about a call belongs in the run's thread."""
        thread, audiences = SlackThread.of(run.origin), _audiences(call)
        if not thread or thread.channel != self._channel or "named" in audiences:
            return None
        return self._channel if "deployment" in audiences else run.origin.requester.upper()

    def _waits_elsewhere(self, run: State, call: CallState) -> bool:
        is_all_here = self._asked_in_thread(run, call) and len(_audiences(call)) == 1
        return call.awaits_person and not is_all_here

    @property
    def _channel(self) -> str:
        return self.deployment.settings.slack_channel or _UNSET_CHANNEL

    def _is_meant_for_the_channel(self) -> bool:
        settings = self.deployment.settings
        if uses_webhook(self.deployment):
            return False
        if settings.slack_channel or settings.slack_approvers:
            return True
        # A token with no channel is enough for direct messages. But if no mail goes out either,
        # nobody would be asked, so try the channel and report that it is not set.
        return not settings.approver_emails and has_secret(self.deployment, "SLACK_BOT_TOKEN")

    def _message(self, run: State, call: CallState, digest: str, recipient: str) -> dict[str, Any]:
        settings, now = self.deployment.settings, self.deployment.backend.clock.now()
        reader = self._reader(recipient)
        if placeholder := withheld(run, call, now, reader):
            return blocks.placeholder_message(placeholder)
        summary = summarize(run, call, now, digest, reader)
        is_for_listed = recipient == self._channel and not is_open_channel(settings)
        return blocks.app_message(
            summary,
            ticket=blocks.Ticket(run.origin.id, call.id, digest),
            mentions=settings.slack_approvers if is_for_listed else (),
            member=run.origin.requester if SlackThread.of(run.origin) else None,
        )

    def _reader(self, recipient: str) -> Voter:
        """The channel's message is for any one of the deployment's approvers."""
        if recipient == self._channel:
            return Voter(provider=SLACK.name, subject=recipient, is_listed=True)
        return SLACK.voter(self.deployment.settings, recipient)

    def _request(self, method: str, **body: object) -> Any:
        from sayso.channels.slack import api  # A team on email alone never needs slack_sdk.

        return api.request(self.deployment, method, body)


@dataclass
class SlackWebhook:
    """Every reader gets the same link, so a gate's named approvers are never asked here."""

    deployment: Deployment
    name: str = "slack_webhook"

    def recipients(self, call: CallState) -> Sequence[str]:
        return (
            ["channel"] if call.approvals.asks_deployment and uses_webhook(self.deployment) else []
        )

    def send(self, run: State, call: CallState, recipient: str) -> None:  # noqa: ARG002
        from sayso.channels.slack import api

        webhook = self.deployment.backend.secret("SLACK_WEBHOOK_URL") or ""
        check_webhook(self.deployment.settings)
        reader = WEBHOOK.voter(self.deployment.settings, WEBHOOK_READER.subject)
        summary = summarize(run, call, self.deployment.backend.clock.now(), voter=reader)
        url = review_url(self.deployment, run, call, WEBHOOK_READER)
        api.post_to_webhook(webhook, blocks.link_message(summary, url) | _NO_UNFURLING)

    def update(self, run: State, call: CallState, delivery: Delivery) -> None:
        """A webhook cannot change what it posted. The link shows the call as it is now."""


def _audiences(call: CallState) -> set[str]:
    return {rule.audience for rule in call.approvals.rules}
