"""Who may sign in: those who could have something to see."""

import re
from contextlib import suppress

from sayso.channels.audience import distinct
from sayso.channels.email.identity import EMAIL
from sayso.channels.provider import is_among
from sayso.deployment import Deployment
from sayso.deployment.settings import Settings
from sayso.errors import SetupError

_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]{1,64}@[A-Za-z0-9.-]{1,189}", re.ASCII)


def is_address(text: str) -> bool:
    """Only ASCII, because case folding makes some other letters equal to an approver's."""
    return bool(_ADDRESS.fullmatch(text))


def as_listed(settings: Settings, address: str) -> str:
    """One spelling for each person, so that a mailed link and the inbox give one vote in all."""
    listed = (*distinct(settings.approver_emails), *settings.operator_emails)
    return next((each for each in listed if is_among(address, [each])), address.lower())


def is_named_by_a_gate(deployment: Deployment, address: str) -> bool:
    with suppress(SetupError):  # Agents that do not load must not lock the operators out.
        people = (
            person for agent in deployment.engine.agents().values() for person in agent.people
        )
        return is_among(address, [person.subject(EMAIL.name) or "" for person in people])
    return False


def is_known(deployment: Deployment, address: str) -> bool:
    """Whether the settings list them, a call waits for them, or they have decided one."""
    from sayso.views import search

    settings, engine = deployment.settings, deployment.engine
    voter = EMAIL.voter(settings, address)
    if is_among(address, (*settings.approver_emails, *settings.operator_emails)):
        return True
    if search.decided_calls(engine, [voter]).items:
        return True
    page = search.waiting_calls(engine, search.CallFilter((voter,)))
    while page.next and not page.items:
        page = search.waiting_calls(engine, search.CallFilter((voter,)), page.next)
    return bool(page.items)
