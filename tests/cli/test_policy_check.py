"""`sayso policy check`. What it predicts is compared with what the engine then does."""

from datetime import timedelta
from pathlib import Path
from random import Random

import pytest
from pydantic import SecretStr

from sayso import Agent, Approver, Gate, Limit, ToolError
from sayso.agent.catalog import by_name
from sayso.cli.policy.command import report_on
from sayso.script import call
from sayso.testing.stack import SteppedStack
from tests.cli.agents import script
from tests.support.shell import CLERK, PAY

DAY = timedelta(days=1)
FAILS = 300


def pay(to: str, cents: int) -> str:
    if cents == FAILS:
        raise ToolError("The bank refused.")
    return "Paid."


def daily(amount):
    return Limit(amount, per=DAY, of=lambda cents: cents, by=lambda to: to)


POLICIES = {
    "always": lambda: Agent("a", gated=[pay], script=script),
    "auto": lambda: Agent("a", auto=[pay], script=script),
    "threshold": lambda: Agent(
        "a", gated=[Gate(pay, when=lambda cents: cents > 400)], max_unasked=1, script=script
    ),
    "limit": lambda: Agent("a", gated=[Gate(pay, over=daily(900))], script=script),
    "context": lambda: Agent(
        "a", gated=[Gate(pay, when=lambda call: call.context["is_new"])], script=script
    ),
}


class History:
    def __init__(self, folder, agent):
        folder.mkdir(exist_ok=True)
        self.stack = SteppedStack([agent], folder)
        self.app, self.began = self.stack.client("app"), self.stack.clock.now()

    def approve_all(self):
        self.stack.settle()
        while waiting := next(self.app.waiting_calls(), None):
            self.stack.client("approver").decide(waiting, "approve")
            self.stack.settle()

    def ask(self, message, **details):
        self.app.start("a", message, **details)
        self.stack.skip(timedelta(minutes=1))

    def play(self, seed):
        random = Random(seed)
        for n in range(14):
            calls = [
                call("pay", to=random.choice("xy"), cents=random.randrange(100, 600, 100))
                for _ in range(random.randint(1, 3))
            ]
            # A failure cancels the calls after it, which would make the histories differ.
            calls.sort(key=lambda each: each.arguments["cents"] == FAILS)
            del calls[sum(each.arguments["cents"] != FAILS for each in calls) + 1 :]
            details = {"id": f"r{n}", "context": {"is_new": random.random() < 0.4}}
            if n % 3:
                self.app.start("a", "\n".join(f"pay {c.arguments_text}" for c in calls), **details)
            else:
                self.app.propose("a", "pay", calls[0].arguments, **details)
            self.approve_all()
            self.stack.skip(timedelta(minutes=random.choice([5, 5, 900])))
        return self

    def check(self, agent, since=None):
        return report_on(self.app, by_name([agent]), since or self.began, self.stack.clock.now())


@pytest.mark.parametrize("seed", [1])
def test_it_predicts_what_the_engine_does_under_each_policy(tmp_path, seed):
    histories = {n: History(tmp_path / n, agent()).play(seed) for n, agent in POLICIES.items()}
    for name, agent in POLICIES.items():
        unchanged = histories[name].check(agent())
        assert (unchanged.now, unchanged.newly_passing) == (unchanged.was, []), name
        predicted = histories["always"].check(agent())
        assert predicted.now == unchanged.was, name
        assert len(predicted.newly_passing) == unchanged.was["passed"]
        assert histories["auto"].check(agent()).now == unchanged.was, name


def test_a_total_includes_calls_from_before_the_period_and_counts_an_edit_as_it_ran(tmp_path):
    history = History(tmp_path, POLICIES["always"]())
    history.ask('pay {"to": "x", "cents": 1000}')
    (first,) = history.app.waiting_calls()
    history.stack.client("approver").decide(first, "edit", arguments={"to": "x", "cents": 500})
    history.stack.skip(timedelta(hours=5))
    since = history.stack.clock.now()
    for cents in (500, 400):
        history.ask(f'pay {{"to": "x", "cents": {cents}}}')
    report = history.check(POLICIES["limit"](), since)
    assert (report.calls, [f.arguments["cents"] for f in report.newly_passing]) == (2, [400])


def test_a_repeat_of_a_call_that_was_withdrawn_is_still_a_repeat(tmp_path):
    history = History(tmp_path, POLICIES["limit"]())
    history.ask("\n".join([f'pay {{"to": "x", "cents": {FAILS}}}', PAY, PAY]))
    report = history.check(POLICIES["limit"]())
    assert (report.now["asked"], report.newly_passing) == (1, [])


def test_a_failed_call_counts_for_the_call_behind_it_and_not_for_a_later_one(tmp_path):
    history = History(tmp_path, POLICIES["limit"]())
    large = 'pay {"to": "x", "cents": 700}'
    history.ask(f'pay {{"to": "x", "cents": {FAILS}}}\n{large}')
    history.ask(large)
    report = history.check(POLICIES["limit"]())
    assert (report.now, report.now["passed"]) == (report.was, 2)


def test_sub_agents_of_one_message_share_their_unasked_calls(tmp_path):
    def family(gate):
        payer = Agent("payer", gated=[gate], max_unasked=1, script=script)
        return Agent("a", auto=[payer], script=script)

    history = History(tmp_path, family(pay))
    lines = (call("payer", message=f'pay {{"to": "{to}", "cents": 1}}') for to in "xy")
    history.ask("\n".join(f"payer {line.arguments_text}" for line in lines))
    report = history.check(family(Gate(pay, when=lambda: False)))
    assert (len(report.newly_passing), report.now["asked"]) == (1, 1)


def test_what_rests_on_a_secret_cannot_be_told(tmp_path):
    def log_in(user: str, password: SecretStr) -> None: ...

    history = History(tmp_path, Agent("a", gated=[log_in], script=script))
    history.ask('log_in {"user": "ann", "password": "hunter2"}')
    report = history.check(Agent("a", gated=[Gate(log_in, when=lambda password: not password)]))
    assert "`password`" in report.cannot_tell[0].why
    assert (report.newly_passing, report.waiting[0].effect) == ([], "cannot_tell")
    report = history.check(Agent("a", gated=[Gate(log_in, when=lambda user: user != "ann")]))
    assert len(report.newly_passing) == 1


def with_a_memo():
    def pay(to: str, cents: int, memo: str = "") -> str: ...

    return pay


@pytest.mark.parametrize(
    ("gates", "effect"),
    [
        ([Gate(pay, expires=DAY)], None),
        ([pay, Gate(pay, over=daily(600), deny="Too much.")], None),
        ([Gate(pay, approvers=[Approver("ann", slack="U1")])], "changes"),
        ([Gate(pay, when=lambda: False)], "changes"),
        ([with_a_memo()], "changes"),
        ([Gate(pay, deny="Never.")], "ends"),
        ([], "ends"),
    ],
)
def test_it_names_the_waiting_calls_that_a_deploy_then_changes(tmp_path, gates, effect):
    history = History(tmp_path, POLICIES["always"]())
    history.ask(PAY)
    history.approve_all()
    history.ask(PAY, id="r")
    (before,) = history.app.waiting_calls()
    agent = Agent("a", gated=gates, script=script)
    assert [change.effect for change in history.check(agent).waiting] == [effect] * bool(effect)

    history.stack.deploy(agent)
    history.stack.settle()
    (after,) = history.app.get("r").calls
    happened = "changes" if after.digest != before.digest else None
    assert effect == (happened if after.awaits_person else "ends")


def test_no_preview_or_lookup_runs(tmp_path):
    ran = []
    history = History(tmp_path, POLICIES["always"]())
    history.ask(PAY)
    gate = Gate(pay, preview=lambda: ran.append(1), approvers=lambda: ran.append(2))
    report = history.check(Agent("a", gated=[gate]))
    assert (ran, report.now["asked"], report.waiting[0].effect) == ([], 1, "cannot_tell")


def test_the_command_fails_ci_for_a_looser_file_and_changes_nothing(sayso):
    sayso("approve", sayso.clerk(PAY)["id"])
    waiting = sayso.clerk(PAY)
    assert "Would newly pass unasked: 0" in sayso("policy", "check").stdout

    looser = sayso.folder / "looser.py"
    source = Path(CLERK).read_text().replace("Gate(pay,", "Gate(pay, lambda cents: cents > 500,")
    looser.write_text(f"{source}\nprint('loading')")
    shown = sayso("policy", "check", "--agents", looser, status=1).stdout
    assert "Would newly pass unasked: 2" in shown and "It still waits for a person." in shown
    report = sayso.json("policy", "check", "--agents", looser, status=1)
    assert (report["was"]["asked"], report["now"]["passed"]) == (2, 2)
    assert [change["run_id"] for change in report["waiting"]] == [waiting["id"]]
    assert sayso.json("policy", "check", "--agents", looser, "--until", "1d")["calls"] == 0
    assert sayso.json("pending") == waiting["calls"]
    assert sayso.ran == ["pay ann 500"]
