"""The command that confirms a stack's email subscriptions, so that no link can end them."""

import click

from sayso.backends.aws.stack import Mailing, Stack
from sayso.cli import output, prompts
from sayso.client.aws import explaining, project_session
from sayso.errors import BadRequest


@click.command()
@click.option("--stack", "name", metavar="NAME", required=True, help="The deployed stack.")
def subscribe(name: str) -> None:
    """Subscribe the stack's addresses to its approvals and alarms, and confirm them safely.

    AWS mails each address a link. Paste it here instead of opening it. After a click, any mail
    scanner could end the subscription by following the unsubscribe link of a later mail.
    """
    session = project_session(name)
    with explaining(f"Could not subscribe to the stack {name}", session):
        outcomes = [_protect(mailing) for mailing in Stack(name, session).mailings()]
    if not all(outcomes):
        raise click.ClickException("Not every subscription is confirmed safely. Run this again.")


def _protect(mailing: Mailing) -> bool:
    subject, topic, address = mailing
    subscriber = topic.subscriber(address)
    if not (subscriber and topic.is_protected(subscriber)):
        if subscriber:
            if not _may_replace(mailing):
                return False
            topic.remove(subscriber)
        topic.invite(address)
        if not _confirm(mailing):
            return False
    output.say(f"{address} gets the {subject}, and no link in a mail can end that.")
    return True


def _may_replace(mailing: Mailing) -> bool:
    """SNS takes a confirmation only once, so a subscription cannot be protected afterwards."""
    subject, _, address = mailing
    output.say(f"{address} confirmed the {subject} by a click, so a link can also end them.")
    question = f"Subscribe again? No {subject} arrive until you paste the new link. [y/N] "
    return prompts.is_yes(prompts.read_answer(question))


def _confirm(mailing: Mailing) -> bool:
    output.say(f'{mailing.address} has a mail from "Sayso {mailing.subject}".')
    output.say('Copy the address of its link "Confirm subscription". Do not open it.')
    while link := prompts.read_line("Link, or Enter to skip: "):
        try:
            mailing.topic.confirm(link)
        except BadRequest as error:
            output.note(error.message)
        else:
            return True
    return False
