"""The ways to reach approvers. A new one implements `Channel` and is added to `configured`.

    email, slack         the channels
    provider, audience   the identities that a channel vouches for; who is told about a call
    links                signed links to the review page

One wording of a call, for mail, Slack and the pages:

    summary              all that an approver is told; start here
    circumstances        why it is asked about, its totals and its place in the turn
    verdicts, changes    what people have said; what an edit changed
    offers               the offer of a standing approval
    phrases              people, times and amounts in words
    layout, rendering    which form suits a value; the templates' environment
"""

from sayso.deployment import Deployment
from sayso.steps.ports import Channel


def configured(deployment: Deployment) -> list[Channel]:
    """Every channel. One that is not set up has no recipients. A partial setup fails to send."""
    # A click in Slack imports this package too, and needs neither of these.
    from sayso.channels.email.channel import Email
    from sayso.channels.slack.channel import SlackApp, SlackWebhook

    return [Email(deployment), SlackApp(deployment), SlackWebhook(deployment)]
