"""The model refuses the three edits that 0.1 ran at once, and lets the right person approve."""

from datetime import UTC, datetime, timedelta

from tests.reference.model import (
    Actor,
    Call,
    Facts,
    Gate,
    Person,
    approve,
    check,
    edit,
    may_decide,
    may_edit,
    may_start,
    wait,
)

NOW, DAY = datetime(2030, 1, 1, tzinfo=UTC), timedelta(days=1)
SMALL, LARGE = {"cents": 9_000}, {"cents": 900_000}


def up_to(cents):
    return lambda arguments: arguments["cents"] <= cents


def over(cents):
    return lambda arguments: arguments["cents"] > cents


def only(name):
    return (Person(name, email=f"{name}@example.com"),)


def mail(name, is_listed=False):
    return Actor("email", f"{name}@example.com", is_listed)


def edited_up(call, editor, facts):
    assert may_edit(call, editor, LARGE, facts)
    edited = edit(call, editor, LARGE, facts)
    assert not may_start(edited)
    assert not may_decide(edited, editor)
    return edited


def test_a_requester_who_holds_the_role_cannot_edit_their_way_past_it():
    role = Person("finance", principal="arn:aws:iam::1:role/AWSReservedSSO_Finance_ab12")
    dana, eve = (
        Actor("api", f"arn:aws:sts::1:assumed-role/AWSReservedSSO_Finance_ab12/{name}")
        for name in ("dana", "eve")
    )
    facts = Facts(NOW, (Gate("small", over(5_000)), Gate("large", over(100_000), (role,))))
    edited = edited_up(check(Call(SMALL, requester=dana.subject), facts), dana, facts)
    assert may_start(approve(edited, eve))


def test_a_junior_cannot_edit_their_way_past_the_deployments_approvers():
    facts = Facts(NOW, (Gate("small", up_to(10_000), only("junior")), Gate("large", over(10_000))))
    edited = edited_up(check(Call(SMALL, requester="app"), facts), mail("junior"), facts)
    assert may_start(approve(edited, mail("lead", is_listed=True)))


def test_a_deputy_cannot_carry_one_tiers_escalation_into_another():
    deputy = {"escalate_after": DAY, "escalate_to": only("deputy")}
    gates = (
        Gate("small", up_to(10_000), only("junior"), **deputy),
        Gate("large", over(10_000), only("senior"), **deputy),
    )
    escalated = wait(check(Call(SMALL, requester="app"), Facts(NOW, gates)), NOW + DAY)
    edited = edited_up(escalated, mail("deputy"), Facts(NOW + DAY, gates))
    assert may_start(approve(edited, mail("senior")))
    assert not may_decide(wait(edited, NOW + 1.9 * DAY), mail("deputy"))
    next_day = wait(edited, NOW + 2 * DAY)
    assert not may_start(next_day)
    assert may_start(approve(next_day, mail("deputy")))
