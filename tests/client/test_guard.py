"""`Client.guard`, against a whole stack in which things happen only between its requests."""

import asyncio
import pickle
from datetime import date, timedelta
from decimal import Decimal

import pytest
from pydantic import BaseModel, SecretStr

from sayso import Agent, Call, External, Gate, Pending, SaysoError, ToolError
from sayso.client import Client
from sayso.client.guard import Answered, NotRun, StillOpen
from sayso.dev.gateway import forward
from sayso.errors import BadRequest, Conflict, SetupError, Unavailable
from sayso.script import call

ROLE = "arn:aws:sts::123456789012:assumed-role/app/"


class Receipt(BaseModel):
    amount: Decimal
    on: date


class Shop:
    """`then` holds what people do, one thing each time that a call is found waiting."""

    def __init__(self, world, gate=External, *lines):
        self.ran, self.then, self.fault, self.lost = [], [], None, None

        def refund(order_id: str, amount: Decimal, on: date = date(2030, 1, 1)) -> Receipt:
            self.ran.append((order_id, amount, on))
            if self.fault:
                raise self.fault
            return Receipt(amount=amount, on=on)

        async def later(order_id: str, amount: Decimal, on: date = date(2030, 1, 1)) -> Receipt:
            return refund(order_id, amount, on)

        later.__name__ = "refund"
        self.refund, self.later = refund, later
        self.world = world(Agent("shop", gated=[gate(refund)]), *lines)
        self.ann = self.world.client("ann")

    def client(self, session="one"):
        return Client(self._request, principal=ROLE + session, tries=1)

    def decides(self, choice, **details):
        self.then.append(lambda waiting: self.ann.decide(waiting, choice, **details))

    def _request(self, method, target, *rest):
        if target == self.lost:
            raise Unavailable("unreachable", "No reply.")
        self.world.settle()
        if self.then and (waiting := next(self.ann.waiting_calls(), None)):
            self.then.pop(0)(waiting)
        return forward(self.world.handlers, method, target, *rest)


@pytest.fixture
def shop(world):
    return Shop(world)


@pytest.fixture(params=["sync", "async"])
def guarded(request, shop):
    """`guarded(session, **options)` is the function, as a new process would wrap it."""

    def guarded(session="one", **options):
        guard = shop.client(session).guard("shop", **options)
        if request.param == "sync":
            return guard(shop.refund)
        return lambda *args, **kwargs: asyncio.run(guard(shop.later)(*args, **kwargs))

    return guarded


def test_an_edit_runs_as_the_functions_own_types(shop, guarded):
    shop.decides("edit", arguments={"order_id": "A-1", "amount": "4.50", "on": "2031-02-03"})
    receipt = guarded(id="r1")("A-1", Decimal("40.00"))
    assert shop.ran == [("A-1", Decimal("4.50"), date(2031, 2, 3))]
    assert receipt == Receipt(amount=Decimal("4.50"), on=date(2031, 2, 3))
    assert shop.ann.get("r1").calls[0].status == "succeeded"


def test_a_resumed_process_gets_the_stored_result_and_runs_nothing(shop, guarded):
    options = {"id": lambda order_id: f"refund-{order_id}"}
    with pytest.raises(StillOpen, match="Waiting, not run"):
        guarded("one", timeout=0, **options)("A-1", Decimal(5))
    shop.decides("approve")
    first = guarded("two", **options)("A-1", Decimal(5))
    assert guarded("three", **options)(amount=Decimal(5), order_id="A-1") == first
    with pytest.raises(Conflict, match="another body"):
        guarded(**options)("A-1", Decimal(6))
    assert len(shop.ran) == 1


def test_calls_with_no_id_are_each_asked_about(shop, guarded):
    for _ in range(2):
        shop.decides("approve")
        guarded()("A-1", Decimal(5))
    assert (len(shop.ran), shop.then) == (2, [])


@pytest.mark.parametrize(
    ("choice", "details", "error", "code"),
    [
        ("reject", {"reason": "Too late."}, NotRun, "rejected"),
        ("respond", {"result": "Too late."}, Answered, "answered"),
    ],
)
def test_another_decision_is_raised(shop, guarded, choice, details, error, code):
    shop.decides(choice, **details)
    with pytest.raises(error, match="Too late") as raised:
        guarded()("A-1", Decimal(5))
    assert (pickle.loads(pickle.dumps(raised.value)).code, shop.ran) == (code, [])


def test_an_expiry_is_raised(shop, guarded):
    shop.then.append(lambda _: shop.world.skip(timedelta(days=40)))
    with pytest.raises(NotRun) as raised:
        guarded()("A-1", Decimal(5))
    assert (raised.value.code, shop.ran) == ("expired", [])


def test_a_tool_error_is_stored_and_raised_again(shop, guarded):
    shop.decides("approve")
    shop.fault = ToolError("No such order.")
    for _ in range(2):
        with pytest.raises(ToolError, match=r"^No such order.$"):
            guarded(id="r1")("A-1", Decimal(5))
    assert (shop.ann.get("r1").calls[0].status, len(shop.ran)) == ("failed", 1)


def test_a_crash_becomes_unknown_and_runs_again_only_on_a_retry(shop, guarded):
    shop.decides("approve")
    shop.fault = OSError("Reset.")
    with pytest.raises(OSError, match="Reset"):
        guarded(id="r1")("A-1", Decimal(5))
    shop.fault = None
    for status in ("running", "unknown"):
        with pytest.raises(StillOpen) as raised:
            guarded(id="r1", timeout=0)("A-1", Decimal(5))
        assert (raised.value.code, len(shop.ran)) == (status, 1)
        shop.world.skip(timedelta(minutes=20))
    shop.decides("retry")
    assert guarded(id="r1")("A-1", Decimal(5)).amount == 5
    assert len(shop.ran) == 2


def test_a_result_that_cannot_be_reported_still_reaches_the_caller(shop, guarded, caplog):
    shop.decides("approve")
    shop.lost = "/results"
    assert guarded()("A-1", Decimal(5)).amount == 5
    assert "was not recorded" in caplog.text


def test_of_two_that_both_saw_the_approval_one_runs(shop):
    one, two = (shop.client(name).guard("shop") for name in ("one", "two"))
    arguments = {"order_id": "A-1", "amount": 5}
    shop.ann.decide(one.propose("refund", arguments, id="r1").view, "approve")
    calls = [guard.propose("refund", arguments, id="r1") for guard in (one, two)]
    assert [each.finish(lambda _: "Ran.", timeout=None) for each in calls] == ["Ran.", None]
    assert calls[1].stored_result() == "Ran."


def test_if_sayso_has_the_tool_the_wrapper_only_waits(world):
    shop = Shop(world, Gate)

    @shop.client().guard("shop")
    def refund(order_id: str, amount: Decimal) -> Receipt:
        raise AssertionError("Sayso runs it.")

    shop.decides("approve")
    assert refund("A-1", Decimal("5.10")) == Receipt(amount=Decimal("5.10"), on=date(2030, 1, 1))
    assert len(shop.ran) == 1


def test_a_secret_and_the_call_reach_the_function(world):
    def log_in(password: SecretStr, call: Call) -> str:
        return f"{password.get_secret_value()[::-1]} {call.requester} {call.context['shop']}"

    w = world(Agent("it", auto=[External(log_in)]))
    guard = w.client("app").guard("it", requester="bo", context={"shop": 7}, timeout=0)
    assert guard(log_in)(SecretStr("hunter2")) == "2retnuh bo 7"


def test_an_approval_that_the_function_cannot_take_fails_unrun(shop):
    @shop.client().guard("shop", id="r1")
    def refund(order_id: str, amount: Decimal) -> str:
        raise AssertionError("It would ignore the date that was approved.")

    shop.decides("approve")
    with pytest.raises(ToolError, match="does not take what was approved"):
        refund("A-1", Decimal(5))
    assert shop.ann.get("r1").calls[0].status == "failed"


def test_mistakes_are_named_before_anything_is_proposed(shop):
    with pytest.raises(BadRequest, match="amount"):
        shop.client().guard("shop")(shop.refund)("A-1", "lots")
    with pytest.raises(SetupError, match="`id` takes order,"):
        shop.client().guard("shop", id=lambda order: order)(shop.refund)("A-1", 5)
    with pytest.raises(TypeError, match="no option 'key'"):
        shop.client().guard("shop", key="r1")
    assert list(shop.ann.runs()) == []


@pytest.mark.parametrize(
    ("hint", "value"),
    [(str, '"5"'), (str | None, None), (str | None, "ok"), (None, None), (list[int], [1])],
)
def test_a_stored_result_is_what_was_returned(world, hint, value):
    def look():
        return value

    look.__annotations__["return"] = hint
    w = world(Agent("it", auto=[External(look)]))
    guarded = w.client("app").guard("it", id="r1", timeout=0)(look)
    assert [guarded(), guarded()] == [value, value]
    look.__annotations__["return"] = Receipt
    with pytest.raises(SaysoError, match="succeeded, but"):
        guarded()


def test_an_app_runs_a_models_approved_calls(world):
    asked = call("refund", order_id="A-1", amount="5.10")
    shop = Shop(world, External, asked, lambda request: request.results[0])
    guard = shop.client().guard("shop")
    guard(shop.later)
    run = guard.run_approved(guard.client.start("shop", "Refund A-1.").id)
    assert (run.status, shop.ran) == ("waiting", [])
    shop.ann.decide(run.calls[0], "approve")
    for _ in range(2):
        assert guard.run_approved(run.id).answer == '{"amount":"5.10","on":"2030-01-01"}'
    assert shop.ran == [("A-1", Decimal("5.10"), date(2030, 1, 1))]


def test_an_app_runs_a_sub_agents_calls_with_the_runs_context(world):
    ran = []

    def ship(call: Call) -> str:
        ran.append(call.context)
        return "Shipped."

    lead = Agent("lead", auto=[Agent("desk", auto=[Agent("depot", gated=[External(ship)])])])
    lines = call("desk", message="Ship."), call("depot", message="Ship."), call("ship")
    w = world(lead, *lines, lambda request: request.results[0])
    client = Client(lambda *request: w.settle() or forward(w.handlers, *request), principal="app")
    guard, other = client.guard("depot"), client.guard("lead")
    guard(ship), other(ship)
    run = guard.run_approved(client.start("lead", "Ship.", context={"tenant": 7}).id)
    w.decide(w.http("GET", "/calls").json["calls"][0])
    assert (other.run_approved(run.id).status, ran) == ("waiting", [])
    assert (guard.run_approved(run.id).answer, ran) == ("Shipped.", [{"tenant": 7}])


def test_a_function_that_returns_pending_leaves_the_report_to_its_job(world):
    tokens = []

    def reindex(call: Call) -> Pending:
        tokens.append(call.token)
        return Pending(timeout=timedelta(minutes=1))

    client = world(Agent("it", auto=[External(reindex)])).client("app")
    client.guard("it", id="r1", timeout=0)(reindex)()
    assert client.get("r1").calls[0].status == "running"
    assert client.report(*tokens, "Reindexed.").result == "Reindexed."
