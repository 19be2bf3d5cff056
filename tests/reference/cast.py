"""The people of a trial, and random gates over them."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from tests.reference.model import DEPLOYMENT, REQUESTER, Actor, Gate, Limit, Person, Standing

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
AMOUNTS = (1_000, 9_000, 900_000)
FEATURES = (
    "allow",
    "edit_alone",
    "deny",
    "limit",
    "standing",
    "owners",
    "requester",
    "outside",
    "leavers",
)
"""What a trial may use beyond tiers, quorums, edits, escalation and `max_unasked`."""


def _user(name):
    return f"arn:aws:iam::1:user/{name}"


def _session(permission_set, name):
    return f"arn:aws:sts::1:assumed-role/AWSReservedSSO_{permission_set}_ab12/{name}@example.com"


PEOPLE = (
    Person("ann", "ann@example.com", "UANN", _user("ann")),
    Person("bob", "bob@example.com"),
    Person("cy", slack="UCY", principal=_user("cy")),
    Person("dee", "dee@example.com", principal=_session("Admin", "dee")),
)
FINANCE = Person("finance", principal="arn:aws:iam::1:role/AWSReservedSSO_Finance_ab12")
_HOLDERS = (_session("Finance", "fay"), _session("Finance", "gus"))

LEAD = Actor("email", "lead@example.com", is_listed=True)
LISTED = (
    Actor("email", "ann@example.com", is_listed=True),
    LEAD,
    Actor("slack", "UCY", is_listed=True),
)
CALLERS = (_user("app"), _user("ann"), _session("Admin", "dee"), *_HOLDERS)
REQUESTERS = (
    "customer",
    "Bob@Example.com",
    "ann",
    "UCY",
    _session("Sales", "dee"),
    "fay@example.com",
)
ACTORS = (
    *LISTED,
    *(Actor("email", f"{name}@example.com") for name in ("bob", "dee", "stranger")),
    *(Actor("slack", member) for member in ("UANN", "USTRANGER")),
    *(Actor("api", principal) for principal in (*CALLERS, _user("cy"))),
)


class Tier(NamedTuple):
    """A `when` in both forms. Each has code of its own, by which Sayso tells that it changed."""

    name: str
    function: Callable[[int], bool]

    def __call__(self, arguments):
        return self.function(arguments["cents"])

    def __repr__(self):
        return self.name


_SMALL = Tier("up to 10,000", lambda cents: cents <= 10_000)
_LARGE = Tier("over 10,000", lambda cents: cents > 10_000)
_TIERS = (
    _SMALL,
    _LARGE,
    Tier("over 5,000", lambda cents: cents > 5_000),
    Tier("any amount", lambda cents: True),
)


def random_gates(random, features):
    """Often two tiers that do not overlap, since an edit from one to the other is the hard case."""
    tiers = random.choices(_TIERS, k=random.randint(1, 3))
    if random.random() < 0.4:
        tiers = [_SMALL, _LARGE]
    return tuple(_gate(random, features, place, when) for place, when in enumerate(tiers))


def redeployed(random, features, gates):
    place = random.randrange(len(gates))
    gate = gates[place]
    changes = [gate, _gate(random, features, place, gate.when), replace(gate, quorum=1)]
    if gate.names_people:
        changes.append(with_other_approvers(random, gate))
    if random.random() < 0.2:
        return random_gates(random, features)
    return (*gates[:place], random.choice(changes), *gates[place + 1 :])


def with_other_approvers(random, gate):
    others = [person for person in PEOPLE if person not in gate.escalate_to]
    size = min(len(others), gate.quorum + random.randrange(2))
    return replace(gate, approvers=_some(random, others, size))


def _gate(random, features, place, when):
    def uses(feature, chance):
        return feature in features and random.random() < chance

    gate = Gate(f"gate {place}, {when.name}", when)
    if uses("limit", 0.5):
        gate = replace(gate, over=Limit(random.choice((9_000, 10_000, 900_000)), 2 * DAY))
    if uses("deny", 0.2):
        return replace(gate, deny=True)
    if uses("allow", 0.4):
        others = random.sample(["reject", "edit", "respond"], random.randrange(3))
        gate = replace(gate, allow=frozenset({"approve", *others}))
    if uses("standing", 0.7):
        gate = replace(gate, standing=Standing(2 * DAY, random.randint(1, 2)))
    if uses("requester", 0.4):
        return replace(gate, approvers=REQUESTER)
    gate = _with_people(random, replace(gate, edit_alone=uses("edit_alone", 0.5)))
    return replace(gate, is_looked_up=bool(gate.named) and uses("owners", 0.6))


def _with_people(random, gate):
    some = [_some(random, PEOPLE, size) for size in (1, 1, 2, 2, 3)]
    gate = replace(gate, approvers=random.choice([*[DEPLOYMENT, (FINANCE,)] * 2, *some]))
    if len(gate.named) > 1:
        gate = replace(gate, quorum=random.randint(1, 2))
    if random.random() < 0.5:
        others = [person for person in PEOPLE if person not in gate.named]
        deputy = random.choice([others[0], others[0], others[-1]])  # So gates often share one.
        gate = replace(gate, escalate_after=DAY, escalate_to=(deputy,))
    return gate


def _some(random, people, size):
    return tuple(sorted(random.sample(people, size)))
