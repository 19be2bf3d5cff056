"""Email subscriptions to SNS topics.

Every mail from SNS has a link that unsubscribes, and mail scanners follow links. That link stops
working only if the subscription was confirmed by a signed request, and not by a click.
"""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import unquote

from sayso.errors import BadRequest, Conflict


class Subscriber(NamedTuple):
    endpoint: str
    protocol: str
    arn: str


@dataclass(frozen=True)
class Topic:
    sns: Any
    arn: str

    def subscribers(self) -> list[Subscriber]:
        """Those that are confirmed."""
        pages = self.sns.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=self.arn)
        return [
            Subscriber(row["Endpoint"], row["Protocol"], row["SubscriptionArn"])
            for page in pages
            for row in page.get("Subscriptions", [])
            if row["SubscriptionArn"].startswith("arn:")  # Not "PendingConfirmation" or "Deleted".
        ]

    def subscriber(self, address: str) -> Subscriber | None:
        same = (s for s in self.subscribers() if s.endpoint.casefold() == address.casefold())
        return next(same, None)

    def is_protected(self, subscriber: Subscriber) -> bool:
        """Whether no link in a mail can end this subscription."""
        if subscriber.protocol not in ("email", "email-json"):
            return True
        return self._was_signed(subscriber.arn)

    def invite(self, address: str) -> None:
        """Have SNS mail the address a link to confirm with."""
        self.sns.subscribe(TopicArn=self.arn, Protocol="email", Endpoint=address)

    def confirm(self, link: str) -> None:
        """The link is only read. Opening it would confirm with no protection."""
        text = unquote(unquote(link))  # A mail scanner may have wrapped it in a link of its own.
        if not (token := re.search(r"\bToken=(\w+)", text)):
            raise BadRequest("invalid_link", 'This is not the link "Confirm subscription".')
        if not re.search(rf"\bTopicArn={re.escape(self.arn)}(?![\w-])", text):
            raise BadRequest("invalid_link", f"This link is not for the topic {self.arn}.")
        reply = self.sns.confirm_subscription(
            TopicArn=self.arn, Token=token[1], AuthenticateOnUnsubscribe="true"
        )
        if not self._was_signed(reply["SubscriptionArn"]):
            problem = "A person or a mail scanner opened the link first. Run this again."
            raise Conflict("already_confirmed", problem)

    def remove(self, subscriber: Subscriber) -> None:
        self.sns.unsubscribe(SubscriptionArn=subscriber.arn)

    def _was_signed(self, subscription: str) -> bool:
        reply = self.sns.get_subscription_attributes(SubscriptionArn=subscription)
        return bool(reply["Attributes"].get("ConfirmationWasAuthenticated") == "true")
