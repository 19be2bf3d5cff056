"""Email: one message for each approver, with a link that is theirs alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from sayso.channels.audience import distinct, named_addresses
from sayso.channels.layout import lay_out, split_preview
from sayso.channels.links import review_url
from sayso.channels.summary import Summary, summarize
from sayso.core.calls.state import CallState
from sayso.core.events import Delivery
from sayso.core.identity import Identity
from sayso.core.state import State
from sayso.core.text import shorten, unlinked, visible
from sayso.deployment import Deployment, Mail
from sayso.steps.ports import DeliveryError

_LONGEST_SUBJECT = 99  # SNS refuses a longer one.
_LONGEST_VALUE = 600
_MOST_ARGUMENTS = 20
_INVITATIONS = {"pending": "Review and decide", "question": "Answer", "unknown": "Settle it"}


@dataclass
class Email:
    deployment: Deployment
    name: str = "email"

    def recipients(self, call: CallState) -> Sequence[str]:
        listed = self.deployment.settings.approver_emails if call.approvals.asks_deployment else ()
        return distinct([*listed, *named_addresses(call, "email")])

    def send(self, run: State, call: CallState, recipient: str) -> None:
        if recipient.count("@") != 1 or len(recipient.split()) != 1:
            raise DeliveryError("This is not one email address. Separate addresses with commas.")
        url = review_url(self.deployment, run, call, Identity(provider="email", subject=recipient))
        summary = summarize(run, call, self.deployment.backend.clock.now())
        self.deployment.backend.mailer().send(_compose(summary, recipient, url))

    def update(self, run: State, call: CallState, delivery: Delivery) -> None:
        """A mail cannot be changed. Its link shows the call as it is now."""


def _compose(summary: Summary, recipient: str, url: str) -> Mail:
    from sayso.channels.rendering import templates  # A team on Slack alone never needs Jinja2.

    arguments = [
        (shorten(name, _LONGEST_VALUE), lay_out(value, most=_LONGEST_VALUE))
        for name, value in islice(summary.arguments.items(), _MOST_ARGUMENTS)
    ]
    is_whole = [name for name, shown in arguments if not shown.is_cut] == list(summary.arguments)
    preview = split_preview(summary.headline, summary.tool)
    standing = f"Reminder: {summary.standing.lower()}" if summary.is_reminder else summary.standing
    context = {
        "call": summary,
        "standing": standing,
        "preview": preview,
        "arguments": arguments,
        "is_cut": not is_whole,
        "invitation": _INVITATIONS.get(summary.status, "Review"),
        "url": url,
        "inert": unlinked,
    }
    text, html = (
        templates("sayso.channels.email").get_template(name).render(context)
        for name in ("mail.txt", "mail.html")
    )
    subject = visible(unlinked(f"{standing}: {preview.title}".replace("\t", " ")))
    # A mail client would decode "=?utf-8?...?=" into any characters at all.
    return Mail(recipient, shorten(subject.replace("=?", "= ?"), _LONGEST_SUBJECT), text, html)
