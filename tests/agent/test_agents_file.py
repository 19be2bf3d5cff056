import sys

import pytest

from sayso.agent.catalog import load_agents
from sayso.errors import SetupError

PRELUDE = """\
import functools, sys
from datetime import timedelta
from sayso import *
def refund(order: str, cents: int) -> str: ...
ann, bob = Approver("ann", email="ann@x.org"), Approver("bob", slack="U2")
DAY = timedelta(days=1)
SSO = "arn:aws:sts::1:assumed-role/AWSReservedSSO_"
def gated(*gates): return Agent("a", gated=gates)
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load(source):
        (tmp_path / "agents.py").write_bytes(
            source if isinstance(source, bytes) else source.encode()
        )
        return load_agents(tmp_path / "agents.py")

    return load


def mistake(load, source):
    with pytest.raises(SetupError) as raised:
        load(PRELUDE + source)
    return raised.value.message


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ("when=lambda cent: cent > 5", "takes `cent`, but the tool takes order, cents"),
        ("when=lambda amount=0: amount > 5", "takes `amount`"),
        ("when=lambda order, cent=0: cent > 5", "takes `cent`"),
        ("when=lambda cents, /: cents > 5", "by name"),
        ("when=False", "must be a function"),
        ("preview=lambda order_id: order_id", "preview takes `order_id`"),
        ("aprovers=[ann]", "aprovers"),
        ("approvers=[]", "one or more Approver"),
        ("approvers=ann", "one or more Approver"),
        ("approvers=['ann@x.org']", "one or more Approver"),
        ("approvers=[ann, ann], quorum=2", "can never be met"),
        ("quorum=2", "can never be met"),
        ("approvers=[ann], quorum=0", "can never be met"),
        (
            "approvers=[ann, Approver('f', principal='arn:aws:iam::1:role/AWSReservedSSO_F_1')],"
            " quorum=2",
            "could vote twice",
        ),
        ("expires=3600", "positive timedelta"),
        ("expires=-DAY", "positive timedelta"),
        ("remind=3 * DAY", "shorter than expires"),
        ("escalate_after=DAY", "go together"),
        ("escalate_after=5 * DAY, escalate_to=[bob]", "shorter than expires"),
        ("idempotent='no'", "True or False"),
    ],
)
def test_a_mistake_in_a_gate_fails_at_load_and_names_the_tool(load, options, problem):
    message = mistake(load, f"a = gated(Gate(refund, {options}))")
    assert "refund" in message
    assert problem in message


@pytest.mark.parametrize(
    ("definition", "problem"),
    [
        ("def pay(cents): ...", "cents has no type annotation"),
        ("def pay(*cents: int): ...", "cannot be passed by name"),
        ("def pay(**rest: int): ...", "cannot be passed by name"),
        ("def pay(cents: 'Money'): ...", "'Money' is not defined"),
        ("def pay(cents: int = 'all'): ...", "default of cents"),
        ("def pay(agent: Agent): ...", "schema"),
        ("def pay(calls: list[Call]): ...", "could forge it"),
        ("def pay(): yield", "generator"),
        ("class pay: ...", "pass an instance"),
        ("pay = 'pay'", "neither a named function nor"),
        ("def pay(cents: int): ...\npay = functools.partial(pay, cents=1)", "partial"),
        ("def pay(): ...\npay.__name__ = 'pay 払う'", "ASCII"),
    ],
)
def test_a_mistake_in_a_tool_fails_at_load_and_names_it(load, definition, problem):
    message = mistake(load, f"{definition}\na = gated(pay)")
    assert message.replace("'", "").startswith("Tool pay")
    assert problem in message


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("Agent('a', auto=[refund], gated=[refund])", "refund is listed as both"),
        ("Agent('a', auto=[Gate(refund)])", "Gate on refund belongs in `gated`"),
        ("gated(refund, functools.cache(refund))", "two different tools are named refund"),
        ("Agent('a', auto=[ask_human])", "ask_human waits for a person"),
        ("gated(Gate(ask_human, approvers=[ann, bob], quorum=2))", "takes no quorum"),
        ("Agent('a', gated=refund)", "must be lists"),
        ("Agent('a', [refund])", "`instructions` must be text"),
        ("Agent('a b')", "a name has"),
        ("Agent('a', max_steps=0)", "`max_steps`"),
        ("Agent('a', max_unasked=None)", "`max_unasked`"),
        ("Agent('a', model=4)", "Model: `name`"),
        ("Agent('a', output=dict)", "`output`"),
        ("Agent('a', script=['Done.'])", "`script` must be a function"),
        ("Agent('a', tools=[refund])", "tools"),
        ("a, b = Agent('a'), Agent('a')", "Two agents are named a"),
        ("", "no Agent at module level"),
        ("import missing", "agents.py, line 9 (import missing): ModuleNotFoundError"),
        ("sys.exit(1)", "line 9 (sys.exit(1)): SystemExit"),
        ("def (", "line 9"),
        ("Approver('cat')", "Approver cat: give an email"),
        ("Approver('', slack='U3')", "name must be text"),
        ("Approver('cat', email='c@x.org, d@x.org')", "not one email address"),
        ("Approver('cat', slack='@cat')", "not a Slack member id"),
        ("Approver('cat', principal='arn:aws:sts::1:assumed-role/Ops/cat')", "picks its name"),
        ("Approver('cat', principal='arn:aws:sts::1:federated-user/cat')", "picks its name"),
    ],
)
def test_any_other_mistake_fails_at_load_and_names_the_cause(load, source, problem):
    assert problem in mistake(load, source)


@pytest.mark.parametrize(
    ("other", "problem"),
    [
        ("Approver('boss', email=' ANN@x.org')", "ann and boss share"),
        ("Approver('boss', principal=SSO + 'Admin_1/ann@x.org')", "ann and boss share"),
        ("Approver('Ann', slack='U1')", "defined in two different ways"),
    ],
)
def test_one_person_cannot_hold_two_seats(load, other, problem):
    assert problem in mistake(load, f"a = gated(Gate(refund, approvers=[ann, {other}], quorum=2))")


def test_a_when_may_hold_a_constant_or_take_every_argument(load):
    gates = "Gate(refund, lambda cents, limit=5: cents > limit), Gate(refund, lambda **all: 1)"
    assert list(load(f"{PRELUDE}a = gated({gates})")["a"].tools) == ["refund"]


def test_a_file_saved_on_windows_loads(load):
    source = "from sayso import Agent\r\na = also = Agent('案内', '猫')\r\n"
    assert load(source.encode("utf-8-sig"))["案内"].instructions == "猫"
