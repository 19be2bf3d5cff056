"""Limits, denials and standing approvals."""

from datetime import timedelta

import pytest
from pydantic import SecretStr

from sayso import Agent, Gate, Limit, Standing, ToolError
from sayso.errors import SetupError, Unavailable
from sayso.script import call
from sayso.tools.jobs import Report
from tests.support.desk import ANN, BOB, FINANCE, approver, refusal, vote

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
DAILY = Limit(100, per=DAY, of=lambda cents: cents, by=lambda vendor: vendor)
FOR_AN_HOUR = Standing(up_to=HOUR, by=lambda vendor: vendor, times=2)


class Payables:
    def __init__(self, world, *gates):
        self.paid, self.fault = [], None
        self.world = world(self.agent(*gates), self._model)

    def agent(self, *gates):
        def pay(vendor: str, cents: int) -> str:
            if self.fault:
                raise self.fault
            self.paid.append(cents)
            return "Paid."

        return Agent("a", gated=[Gate(pay, **gate) for gate in gates])

    def pay(self, cents, vendor="Acme", **body):
        """In a new run. Returns the call's status."""
        return self.world.start(f"{cents} {vendor}", **body)["calls"][0]["status"]

    def standing(self):
        return self.world.pages("/standing", "standing")

    def _model(self, request):
        cents, vendor = request.user_text.split(" ", 1)
        return "Done." if request.results else call("pay", vendor=vendor, cents=int(cents))


def test_a_limit_rolls_and_is_kept_for_each_key_however_it_is_spelled(world):
    p = Payables(world, {"over": DAILY})
    assert [p.pay(60), p.pay(40), p.pay(100, "Other"), p.pay(1, " ACME")].count("succeeded") == 3
    (total,) = p.world.call["totals"]
    assert (total["so_far"], total["amount"], total["limit"]) == ("100", "1", "100")
    p.world.skip(DAY)
    assert p.pay(100) == "succeeded"


def test_an_approved_call_counts_and_a_waiting_or_rejected_one_does_not(world):
    p = Payables(world, {"over": DAILY})
    assert [p.pay(500), p.pay(500)] == ["pending"] * 2
    vote(p.world, decision="reject")
    assert [p.pay(10), p.pay(95)] == ["succeeded", "pending"]
    vote(p.world)
    assert (p.pay(1), p.paid) == ("pending", [10, 95])


def test_what_may_have_run_counts_until_it_is_known_not_to_have(world):
    p = Payables(world, {"over": DAILY})
    p.fault = ToolError("Declined.")
    assert p.pay(100) == "failed"
    p.fault = ConnectionError()
    assert p.pay(100) == "unknown"
    p.fault, unknown = None, p.world.call
    assert p.pay(1) == "pending"
    p.world.decide(unknown, "reject", digest=unknown["digest"])
    assert p.pay(100) == "succeeded"


def test_a_slow_check_cannot_reserve_for_a_call_that_was_cancelled_meanwhile(world):
    p = Payables(world, {"over": DAILY})
    store, put = p.world.backend.store, p.world.backend.store.put

    def overtaken(key, body, version):
        if key.startswith("ledger/"):
            store.put = put
            p.world.post("cancel")
        return put(key, body, version)

    store.put = overtaken
    assert [p.pay(100), p.pay(100), p.paid] == ["cancelled", "succeeded", [100]]


def test_deleting_a_run_releases_what_never_started_and_keeps_what_ran(world):
    p = Payables(world, {"over": DAILY})
    engine = p.world.handlers.engine
    worker, engine.worker = engine.worker, lambda _job: Report(outcome="not_started")
    assert p.pay(100) == "approved"
    engine.worker = worker
    for expected in ("succeeded", "pending"):
        assert p.world.http("DELETE", f"/runs/{p.world.run_id}").status == 204
        assert p.pay(100) == expected


@pytest.mark.parametrize(
    "of", [lambda cents: -cents, lambda: None, lambda: float("nan"), lambda: 1 / 0]
)
def test_an_amount_that_cannot_be_measured_asks(world, of):
    assert Payables(world, {"over": Limit(100, per=DAY, of=of)}).pay(1) == "pending"


def test_with_when_too_both_must_hold(world):
    p = Payables(world, {"over": Limit(1, per=DAY), "when": lambda cents: cents > 10})
    assert [p.pay(20), p.pay(1), p.pay(20)] == ["succeeded", "succeeded", "pending"]


@pytest.mark.parametrize("gate", [{}, {"deny": "Over budget."}])
def test_a_ledger_that_cannot_be_read_asks_and_the_call_waits_to_be_counted(world, gate):
    p = Payables(world, {"over": DAILY, **gate})
    store, get = p.world.backend.store, p.world.backend.store.get

    def failing(key):
        if key.startswith("ledger/"):
            raise Unavailable("aws_error", "Down.")
        return get(key)

    store.get = failing
    assert p.pay(70) == "pending"
    with pytest.raises(Unavailable):
        vote(p.world)
    store.get = get
    p.world.skip(HOUR)
    assert (p.paid, p.pay(70)) == ([70], "rejected" if gate else "pending")


def test_a_denied_call_gives_the_model_its_reason_and_asks_nobody(world):
    p = Payables(world, {"when": lambda cents: cents > 10, "deny": "Never over 10."}, {})
    assert (p.pay(11), p.world.call["error"]["code"], p.world.call["digest"]) == (
        "rejected",
        "denied",
        None,
    )
    assert "Never over 10." in p.world.requests[1].results[0]


def test_a_standing_approval_covers_one_key_and_requester_so_many_times(world):
    p = Payables(world, {"standing": FOR_AN_HOUR, "approvers": FINANCE})
    p.pay(1)
    vote(p.world, ANN, standing_for=600)
    (given,) = p.standing()
    assert (given["given_by"], given["scope"], given["uses_left"]) == (["ann"], "Acme", 2)
    assert [p.pay(2, "Other"), p.pay(3, requester="eve")] == ["pending"] * 2
    assert [p.pay(4), p.pay(5)] == ["succeeded"] * 2
    trail = p.world.pages(f"/runs/{p.world.run_id}/audit", "entries")
    (approved,) = [entry for entry in trail if entry["event"] == "approved"]
    assert (approved["by"], given["id"] in approved["detail"]) == ("ann", True)
    assert (p.pay(6), p.standing()) == ("pending", [])


@pytest.mark.parametrize("ending", ["time", "revoked", "giver left"])
def test_a_standing_approval_ends(world, ending):
    p = Payables(world, {"standing": FOR_AN_HOUR, "approvers": FINANCE})
    p.pay(1)
    vote(p.world, ANN, standing_for=600)
    if ending == "time":
        p.world.skip(timedelta(seconds=600))
    elif ending == "revoked":
        assert p.world.http("DELETE", f"/standing/{p.standing()[0]['id']}").status == 204
    else:
        p.world.deploy(p.agent({"standing": FOR_AN_HOUR, "approvers": [approver("bob")]}))
    assert (p.pay(2), p.standing()) == ("pending", [])


def test_it_does_not_cover_an_imported_call_which_may_have_run_elsewhere(world):
    p = Payables(world, {"standing": FOR_AN_HOUR})
    p.pay(1)
    vote(p.world, standing_for=600)
    made = {"id": "c", "function": {"name": "pay", "arguments": '{"vendor": "Acme", "cents": 2}'}}
    history = [{"role": "user", "content": "2 Acme"}, {"role": "assistant", "tool_calls": [made]}]
    assert p.world.start(None, messages=history)["calls"][0]["status"] == "pending"


def test_it_needs_the_whole_quorum_and_a_stricter_gate_still_asks(world):
    two = {"standing": FOR_AN_HOUR, "approvers": FINANCE, "quorum": 2}
    p = Payables(world, two, {"when": lambda cents: cents > 10, "approvers": [approver("dan")]})
    for bob_says in ({}, {"standing_for": 60}):
        assert p.pay(1) == "pending"
        vote(p.world, ANN, standing_for=600)
        vote(p.world, BOB, **bob_says)
    assert [p.pay(2), p.pay(11)] == ["succeeded", "pending"]
    assert sorted(gate["missing"] for gate in p.world.call["gates"]) == [[], ["dan"]]


def test_it_does_not_cover_a_call_that_was_already_waiting(world):
    p = Payables(
        world,
        {"standing": FOR_AN_HOUR, "approvers": [approver("ann")]},
        {"when": lambda cents: cents > 10, "approvers": [approver("bob")]},
    )
    p.pay(11)
    waiting = p.world.call
    p.pay(1)
    vote(p.world, ANN, standing_for=600)
    p.world.client("app").recheck(waiting["run_id"])
    p.world.settle()
    assert (p.world.decide(waiting, by=BOB).json["status"], p.paid) == ("pending", [1])


def test_it_ends_when_any_one_of_its_givers_leaves(world):
    p = Payables(world, {"standing": FOR_AN_HOUR, "approvers": FINANCE, "quorum": 2})
    p.pay(1)
    vote(p.world, ANN, standing_for=600)
    vote(p.world, BOB, standing_for=600)
    p.world.deploy(p.agent({"standing": FOR_AN_HOUR, "approvers": [approver("bob")]}))
    assert p.pay(2) == "pending"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda vendor: vendor in ("Acme", "A"), lambda vendor: vendor in ("Acme", "B")),
        (lambda vendor: vendor in {"Acme", "A"}, lambda vendor: vendor in {"Acme", "B"}),
        (lambda vendor: any(c > "a" for c in vendor), lambda vendor: any(c > "b" for c in vendor)),
    ],
)
def test_it_ends_when_any_value_in_the_gates_when_changes(world, before, after):
    p = Payables(world, {"standing": FOR_AN_HOUR, "when": before})
    p.pay(1)
    vote(p.world, standing_for=600)
    assert p.pay(2) == "succeeded"
    p.world.deploy(p.agent({"standing": FOR_AN_HOUR, "when": after}))
    assert (p.pay(3), p.standing()) == ("pending", [])


@pytest.mark.parametrize(
    "source",
    [
        "FLOOR = {}; when = lambda cents: cents > FLOOR",
        "FLOORS = {{'Acme': [{}]}}; when = lambda cents: any(cents > f for f in FLOORS['Acme'])",
        "when = lambda cents, floor={}: cents > floor",
        "when = (lambda floor: lambda cents: cents > floor)({})",
        "floor = lambda n=1: floor(0) if n else {}; when = lambda cents: cents > floor()",
        "class Config: FLOOR = {}\nwhen = lambda cents: cents > Config.FLOOR",
        "from functools import partial; when = partial(lambda floor, cents: cents > floor, {})",
    ],
)
def test_it_outlasts_a_deploy_unless_a_value_that_when_reads_has_changed(world, source):
    def gate(floor):
        exec(source.format(floor), module := {})
        return {"standing": FOR_AN_HOUR, "when": module["when"]}

    p = Payables(world, gate(10))
    p.pay(11)
    vote(p.world, standing_for=600)
    p.world.deploy(p.agent(gate(10)))
    assert (p.pay(12), len(p.standing())) == ("succeeded", 1)
    p.world.deploy(p.agent(gate(5)))
    assert (p.pay(13), p.standing()) == ("pending", [])


def test_two_limits_cannot_add_different_things_to_one_total(world):
    def only(name):
        return {"over": Limit(100, DAY, of=lambda vendor, cents: cents * (vendor == name))}

    Payables(world, only("Acme"), only("Acme"))
    with pytest.raises(SetupError, match="Gate on pay: two limits"):
        Payables(world, only("Acme"), only("Other"))


def test_a_secret_that_spells_the_vendor_starts_no_new_total(world):
    def pay(vendor: str, cents: int, pin: SecretStr) -> str:
        return "Paid."

    calls = (call("pay", vendor="Acme Ltd", cents=60, pin=pin) for pin in ("12345678", "Acme Ltd"))
    run = world(Agent("a", gated=[Gate(pay, over=DAILY)]), *calls).start()
    assert [each["status"] for each in run["calls"]] == ["succeeded", "pending"]


def test_a_deputy_is_offered_none_since_it_would_cover_no_fresh_call(world):
    deputy = {"escalate_after": HOUR, "escalate_to": [approver("bob")]}
    p = Payables(world, {"standing": FOR_AN_HOUR, "approvers": [approver("ann")], **deputy})
    p.pay(1)
    p.world.skip(2 * HOUR)
    assert refusal(vote(p.world, BOB, standing_for=600)) == (400, "invalid_request")


@pytest.mark.parametrize(
    ("larger", "code"),
    [
        ({"over": DAILY, "deny": "Over budget."}, "denied"),
        ({"over": DAILY, "approvers": [approver("bob")]}, "quorum_unreachable"),
        ({"standing": FOR_AN_HOUR, "approvers": [approver("bob")]}, "quorum_unreachable"),
    ],
)
def test_an_edit_that_could_only_end_the_call_is_refused_under_a_ledger_too(world, larger, code):
    p = Payables(world, {}, {"when": lambda cents: cents > 10, **larger})
    p.pay(1, requester="bob")
    edit = vote(p.world, decision="edit", arguments={"vendor": "Acme", "cents": 101})
    assert (refusal(edit), p.world.call["status"]) == ((409, code), "pending")


@pytest.mark.parametrize(("gate", "seconds"), [({}, 60), ({"standing": FOR_AN_HOUR}, 3601)])
def test_more_than_a_gate_offers_is_refused(world, gate, seconds):
    p = Payables(world, gate)
    p.pay(1)
    assert (refusal(vote(p.world, standing_for=seconds)), p.paid) == ((400, "invalid_request"), [])


@pytest.mark.parametrize(
    ("gate", "problem"),
    [
        ({"over": 100}, "over must be a Limit"),
        ({"over": Limit(-1, per=DAY)}, "amount must be a number"),
        ({"over": Limit(1, per=3600)}, "per must be a positive timedelta"),
        ({"over": Limit(1, per=DAY, by=lambda vendr: vendr)}, "by takes `vendr`"),
        ({"standing": Standing(HOUR, times=0)}, "times must be a whole number"),
        ({"deny": "No.", "approvers": FINANCE}, "takes no approvers"),
        ({"deny": True}, "deny must be the reason"),
        ({"allow": "approve"}, "allow must be a list"),
        ({"allow": ["reject"]}, "use deny"),
        ({"approvers": lambda invoice: []}, "approvers takes `invoice`"),
        ({"timeout": HOUR}, "return Pending"),
    ],
)
def test_a_mistake_fails_at_load_and_names_the_gate(world, gate, problem):
    with pytest.raises(SetupError, match=f"Gate on pay: .*{problem}"):
        Payables(world, gate)
