"""Email: one message for each approver and turn, with links that are theirs alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from sayso.channels.audience import distinct, named_addresses
from sayso.channels.email.identity import EMAIL
from sayso.channels.email.rate import send_within_rate
from sayso.channels.links import review_url
from sayso.channels.summary import summarize
from sayso.core.calls.state import CallState
from sayso.core.events import Delivery
from sayso.core.state import State
from sayso.deployment import Deployment
from sayso.steps.ports import DeliveryError


@dataclass
class Email:
    deployment: Deployment
    name: str = "email"

    def recipients(self, call: CallState) -> Sequence[str]:
        listed = self.deployment.settings.approver_emails if call.approvals.asks_deployment else ()
        return distinct([*listed, *named_addresses(call, "email")])

    def send(self, run: State, call: CallState, recipient: str) -> None:
        self.send_together(run, [call], recipient)

    def send_together(self, run: State, calls: Sequence[CallState], recipient: str) -> None:
        # A team on Slack alone never needs Jinja2.
        from sayso.channels.email.compose import Item, compose

        if recipient.count("@") != 1 or len(recipient.split()) != 1:
            raise DeliveryError("This is not one email address. Separate addresses with commas.")
        deployment, backend = self.deployment, self.deployment.backend
        reader, now = EMAIL.voter(deployment.settings, recipient), backend.clock.now()
        items = [
            Item(summarize(run, call, now, voter=reader), review_url(deployment, run, call, reader))
            for call in calls
        ]
        send_within_rate(backend, compose(items, recipient))

    def update(self, run: State, call: CallState, delivery: Delivery) -> None:
        """A mail cannot be changed. Its link shows the call as it is now."""
