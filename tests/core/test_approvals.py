"""Who may decide, and whose vote counts: the rules themselves, with no engine around them."""

from datetime import UTC, datetime, timedelta

import pytest

from sayso.core.calls.approvals import Approvals, Vote
from sayso.core.calls.policy import Grant, Offer, Policy, Rule
from sayso.core.events import Decision
from sayso.core.identity import Identity, Person, Voter

NOW = datetime(2030, 1, 1, tzinfo=UTC)
OFFER = Offer(key="standing/k", up_to=timedelta(hours=1), times=1)
ANYONE = Rule()


def person(name, provider="email"):
    return Person(name=name, identities=(Identity(provider=provider, subject=name),))


def voter(name, provider="email", **more):
    return Voter(provider=provider, subject=name, **more)


def named(*names, deputies=(), **options):
    people = {"approvers": names, "escalate_to": deputies}
    return Rule(
        audience="named", **{k: tuple(map(person, v)) for k, v in people.items()}, **options
    )


def approvals(*rules, yes=(), requesters=("eve",), **facts):
    """Each of `yes` votes at the commit of their place in it, counted from 1."""
    voters = [voter(each) if isinstance(each, str) else each for each in yes]
    votes = [Vote(n, NOW, Decision(choice="approve", by=by)) for n, by in enumerate(voters, 1)]
    return Approvals(Policy(gated=True, rules=rules), requesters, votes=votes, **facts)


def grant(*names):
    return Grant(id="g", offer=OFFER, until=NOW, givers=tuple(map(voter, names)), names=names)


def test_a_gate_that_names_nobody_takes_the_deployments_approvers():
    assert approvals(ANYONE, yes=[voter("ann", is_listed=True)]).is_met
    assert not approvals(ANYONE, yes=["ann"]).is_met


def test_a_gate_that_names_people_takes_only_them():
    assert approvals(named("ann")).accepts(voter("ann"))
    assert not approvals(named("ann")).accepts(voter("bob", is_listed=True))


def test_it_takes_the_place_of_a_gate_that_names_nobody():
    assert approvals(ANYONE, named("ann"), yes=["ann"]).is_met
    assert not approvals(ANYONE, named("ann")).accepts(voter("bob", is_listed=True))


def test_each_named_gate_has_a_count_of_its_own():
    both = approvals(named("ann"), named("bob", "cat"), yes=["ann"])
    assert [(c.given, c.needed, c.missing) for c in both.counts] == [
        (1, 1, []),
        (0, 1, ["bob", "cat"]),
    ]
    assert (both.progress, both.is_met) == ((1, 2), False)


def test_one_person_is_one_vote():
    assert not approvals(named("ann", "bob", quorum=2), yes=["ann", "ann"]).is_met


def test_the_requester_has_no_named_seat():
    assert not approvals(named("eve", "ann"), yes=["eve"]).is_met


def test_a_deputys_vote_counts_only_if_it_came_after_the_escalation():
    rule = named("ann", deputies=["dan"])
    assert not approvals(rule).accepts(voter("dan"))
    assert approvals(rule, yes=["dan"], escalations={rule: 0}).is_met
    assert not approvals(rule, yes=["dan"], escalations={rule: 2}).is_met


def test_deputies_join_at_once_if_the_approvers_are_too_few():
    assert approvals(named("eve", deputies=["dan"]), yes=["dan"]).is_met


def test_a_gate_that_nobody_can_meet_is_unreachable():
    rule = named("eve", "ann", quorum=2)
    assert approvals(rule).unreachable == [rule]


@pytest.mark.parametrize(
    ("rule", "yes", "is_met"),
    [
        (named("ann"), ["ann"], True),
        (named("ann", "bob"), ["ann"], False),
        (named("ann", "bob"), ["ann", "bob"], True),
        (named("ann", "bob"), ["bob"], True),
        (named("ann", "bob", edit_alone=True), ["ann"], True),
    ],
)
def test_among_several_approvers_an_edit_needs_someone_else(rule, yes, is_met):
    assert approvals(rule, yes=yes, editor=voter("ann")).is_met == is_met


def test_an_outside_calls_proposer_has_no_say_through_the_api():
    outside = approvals(ANYONE, proposer="bot")
    assert not outside.accepts(voter("bot", "api", is_listed=True))
    assert outside.accepts(voter("ann", "api", is_listed=True))


def test_the_apps_user_meets_their_own_gate_and_no_other():
    own = Rule(audience="requester", approvers=(person("eve", "app"),))
    assert approvals(own, yes=[voter("eve", "app")]).is_met
    assert not approvals(own).accepts(voter("eve", "api", is_listed=True))
    assert not approvals(own, ANYONE, yes=[voter("eve", "app")]).is_met


def test_a_standing_approval_meets_its_own_gate_while_its_giver_is_an_approver():
    assert approvals(named("ann", offer=OFFER), grants=[grant("ann")]).is_met
    assert not approvals(named("bob", offer=OFFER), grants=[grant("ann")]).is_met
    assert not approvals(named("ann", offer=OFFER), named("ann"), grants=[grant("ann")]).is_met
    assert not approvals(named("ann", offer=OFFER), ANYONE, grants=[grant("ann")]).is_met
