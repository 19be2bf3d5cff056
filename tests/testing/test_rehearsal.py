"""`sayso.testing`, used as its users would use it."""

import gc
import json
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pytest
from pydantic import BaseModel, Field, SecretStr

from sayso import Agent, Approver, Gate, Model, SaysoError, ask_human
from sayso.errors import BadRequest, Conflict, Forbidden
from sayso.testing import Raw, Rehearsal, Request, ScriptError, call
from sayso.testing.strict import objections

REFUND = call("refund", order_id="A-1", cents=9_000)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    def refund(order_id: str, cents: int) -> str:
        """Give money back."""
        paid.append(cents)
        return "Refunded."

    return refund


@pytest.fixture
def support(refund):
    return Agent("support", gated=[refund])


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_refund_waits_and_runs_once_however_often_it_is_approved(support, paid, api):
    run = Rehearsal(support, REFUND, "Done.", api=api).send("Refund A-1")
    assert (run.status, paid) == ("waiting", [])
    approved = run.approve(clicks=2)
    assert run.approve(approved).status == "succeeded"
    assert (run.answer, paid) == ("Done.", [9_000])
    assert ("input" in run.requests[0].json) == (api == "responses")
    assert run.requests[-1].messages == run.messages[:-1]


def test_a_refused_decision_raises_its_code(support):
    run = Rehearsal(support, REFUND, "Sorry.").send("Refund A-1")
    with pytest.raises(SaysoError) as refusal:
        run.approve(run.reject(reason="No."))
    assert refusal.value.code == "already_decided"


def test_a_refusal_has_the_type_that_the_client_gives_it(support):
    with pytest.raises(BadRequest, match="message"):
        Rehearsal(support).send()
    run = Rehearsal(support, REFUND).send("Refund A-1")
    with pytest.raises(BadRequest, match="`result` goes with"):
        run.respond(None)
    with pytest.raises(BadRequest, match="cannot be written as JSON"):
        run.respond(object())
    run.cancel()
    with pytest.raises(Conflict):
        run.resume()


def test_listings_go_past_their_first_page(support):
    past = [{"role": ("user", "assistant")[n % 2], "content": f"Line {n}"} for n in range(1_100)]
    calls = [call("refund", order_id="A-1", cents=n) for n in range(60)]
    run = Rehearsal(support, calls).send("Refund A-1", messages=past)
    assert [waiting.arguments["cents"] for waiting in run.waiting] == list(range(60))
    assert run.messages[:-2] == past
    assert {entry.call_id for entry in run.audit} >= {waiting.id for waiting in run.waiting}


def test_an_edit_changes_only_what_it_names(support):
    run = Rehearsal(support, REFUND, "Done.").send("Refund A-1")
    assert run.edit({"cents": 10}).arguments == {"order_id": "A-1", "cents": 10}


def test_named_approvers_answer_through_any_channel(refund):
    people = [
        Approver("ann", email="ann@example.com"),
        Approver("bob", slack="U02"),
        Approver("cat", principal="arn:aws:iam::1:user/cat"),
    ]
    agent = Agent("a", gated=[Gate(refund, approvers=people, quorum=3)])
    run = Rehearsal(agent, REFUND, "Done.").send("Refund A-1")
    with pytest.raises(SaysoError):
        run.approve()
    assert [run.approve(by=p).status for p in people] == ["pending", "pending", "succeeded"]


@pytest.fixture(params=[{"email": "ann@example.com"}, {"slack": "U01"}, {"principal": "user/ann"}])
def ann(request):
    return Approver("ann", **request.param)


def test_a_name_stands_for_its_approver_even_as_the_requester(refund, ann):
    agent = Agent("a", gated=[Gate(refund, approvers=[ann, Approver("bob", slack="U02")])])
    assert Rehearsal(agent, REFUND, "Done.").send("Go").approve(by="ann").status == "succeeded"
    with pytest.raises(Forbidden) as refusal:
        Rehearsal(agent, REFUND).send("Go", requester="ann").approve(by="ann")
    assert refusal.value.code == "own_request"


def test_a_name_stands_for_an_approver_whom_the_call_escalates_to(refund, ann):
    later = {"escalate_after": timedelta(hours=1), "escalate_to": [ann]}
    agent = Agent("a", gated=[Gate(refund, approvers=[Approver("bob", slack="U02")], **later)])
    run = Rehearsal(agent, REFUND, "Done.").send("Go")
    with pytest.raises(Forbidden, match=ann.person.identities[0].subject):
        run.approve(by="ann")
    run.skip(hours=1)
    assert run.approve(by="ann").decisions[0].by == "ann"


def test_an_approver_by_mail_is_not_one_of_the_deployments(refund):
    ann = Approver("ann", email="ann@example.com")
    gate = Gate(refund, escalate_after=timedelta(hours=1), escalate_to=[ann])
    run = Rehearsal(Agent("a", gated=[gate]), REFUND, "Done.").send("Go")
    with pytest.raises(Forbidden):
        run.approve(by="ann")
    run.skip(hours=1)
    assert run.approve(by="ann").status == "succeeded"


def test_a_name_stands_for_an_approver_of_a_call_that_no_gate_matches(refund, ann):
    agent = Agent("a", gated=[Gate(refund, when=lambda cents: cents > 9_000, approvers=[ann])])
    run = Rehearsal(agent, REFUND, REFUND, "Done.").send("Go")
    assert run.approve(by="ann").status == "succeeded"


def test_a_name_still_stands_for_an_approver_whom_an_edit_has_replaced(refund, ann):
    gates = [
        Gate(refund, when=lambda cents: cents <= 9_000, approvers=[ann]),
        Gate(refund, when=lambda cents: cents > 9_000, approvers=[Approver("bob", slack="U02")]),
    ]
    run = Rehearsal(Agent("a", gated=gates), REFUND).send("Go")
    run.edit({"cents": 9_001}, by="ann")
    with pytest.raises(Forbidden, match="other approvers decide it"):
        run.approve(by="ann")


class Speed(Enum):
    FAST = "fast"


class Card(BaseModel):
    holder: str = Field(validation_alias="cardHolder")
    pin: SecretStr


TYPED = {
    "amount": Decimal("12345678901234567.10"),
    "shares": {UUID(int=1): Decimal("0.5")},
    "day": date(2030, 1, 2),
    "speed": Speed.FAST,
    "card": Card(cardHolder="ann", pin="hunter-two"),
}


def test_a_tool_gets_the_python_values_of_a_call_and_of_an_edit():
    got = []

    def pay(amount: Decimal, shares: dict[UUID, Decimal], day: date, speed: Speed, card: Card):
        got.append({"amount": amount, "shares": shares, "day": day, "speed": speed, "card": card})

    line = call("pay", **TYPED)
    run = Rehearsal(Agent("a", gated=[pay]), line, line, line, "Done.").send("Pay")
    amount = {"amount": Decimal("0.10")}
    others = TYPED | amount | {"card": Card(cardHolder="bob", pin="hunter-six")}
    run.approve()
    run.edit(amount)
    run.edit(others)
    assert got == [TYPED, TYPED | amount, others]


def test_a_response_reads_as_it_would_from_the_tool():
    def look_up():
        return TYPED

    run = Rehearsal(Agent("a", gated=[look_up]), call("look_up"), call("look_up"), "Done.")
    run.send("Look", context={"day": TYPED["day"]})
    assert json.loads(run.respond(TYPED).result) == json.loads(run.approve().result)


def test_a_script_may_send_what_json_forbids():
    assert call("f", x=float("nan"), y="\ud800").arguments_text == '{"x": NaN, "y": "\ud800"}'


@pytest.mark.parametrize(("after_effect", "effects"), [(True, 2), (False, 1)])
def test_a_tool_crashes_once_and_in_one_rehearsal(support, refund, paid, after_effect, effects):
    run = Rehearsal(support, REFUND, "Done.").send("Refund A-1")
    run.crash(refund, after_effect=after_effect)
    assert support.tools["refund"].function is refund
    assert run.approve().status == "unknown"
    assert run.retry().status == "succeeded"
    assert len(paid) == effects


def test_a_question_is_answered_and_the_conversation_goes_on():
    agent = Agent("a", gated=[ask_human])
    run = Rehearsal(agent, call("ask_human", question="Which?"), "Red.", "Bye.").send("Pick")
    run.respond("red")
    assert run.send("Thanks").answer == "Bye."


def test_time_expires_a_call_and_ends_a_back_off(support):
    busy = Raw(status=429, headers={"retry-after": "600"})
    run = Rehearsal(support, busy, REFUND, "Too late.").send("Refund A-1")
    assert run.status == "working"
    run.skip(minutes=11)
    assert run.status == "waiting"
    run.skip(days=3)
    assert (run.calls[0].status, run.answer) == ("expired", "Too late.")


def test_a_cancel_leaves_nothing_waiting(support):
    run = Rehearsal(support, REFUND).send("Refund A-1")
    run.cancel()
    assert (run.status, run.waiting) == ("cancelled", [])


def test_a_decision_needs_exactly_one_call(support):
    typo = Rehearsal(support, call("refnud"), "Sorry.").send("Refund A-1")
    with pytest.raises(AssertionError, match=r"No call waits.*There is no tool 'refnud'"):
        typo.approve()
    two = Rehearsal(support, [REFUND, call("refund", order_id="A-2", cents=1)]).send("Both")
    with pytest.raises(AssertionError, match="2 calls wait"):
        two.approve()
    assert two.approve(two.waiting[1]).arguments["order_id"] == "A-2"


@pytest.mark.parametrize(
    "url",
    [
        "https://api.openai.com/v1",
        "https://mine.openai.azure.com/openai/v1/",
        "https://bedrock-runtime.us-east-1.amazonaws.com/openai/v1",
    ],
)
def test_an_agent_with_a_real_model_needs_no_credentials(url):
    agent = Agent("a", model=Model("big", base_url=url, api_key=lambda: 1 / 0))
    run = Rehearsal(agent, "Hello.").send("Hi")
    assert (run.answer, run.requests[0].json["model"]) == ("Hello.", "big")


def test_a_rule_finds_tools_by_name_description_or_type(refund):
    def book(day: date, seats: int | None = None) -> str:
        """Reserve a table."""

    (request,) = Rehearsal(Agent("a", gated=[refund, book]), "Hi.").send("Hi").requests
    assert request.tool("REF").name == request.tool(about="money").name == "refund"
    assert request.tool(takes="date").taking(int) == ["seats"]
    with pytest.raises(LookupError, match=r"2 tools match.*refund, book"):
        request.tool(takes=int)


def test_a_script_that_runs_out_fails_at_once(support):
    run = Rehearsal(support, REFUND).send("Refund A-1")
    with pytest.raises(ScriptError, match=r"no line for request 2.*tool message: Refunded\."):
        run.approve()
    assert len(run.requests) == 2


def test_what_a_rule_raises_reaches_the_test(support):
    with pytest.raises(ZeroDivisionError):
        Rehearsal(support, lambda request: 1 / 0).send("Hi")
    with pytest.raises(TypeError, match="not None"):
        Rehearsal(support, lambda request: None).send("Hi")


def test_a_request_that_would_be_refused_fails_with_every_reason():
    parameters = {"type": "object", "properties": {"to": {"type": "array"}}}
    move = {"type": "function", "name": "move", "parameters": parameters}
    agent = Agent("a", model=Model(params={"max_tokens": 99, "tools": [move]}))
    with pytest.raises(ScriptError, match=r"(?s)max_output_tokens.*to of move is an array"):
        Rehearsal(agent, "Hi.", api="responses").send("Hi")


def calling(id="1", name="f", arguments="{}"):
    function = {"name": name, "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": id, "function": function}]}


USER = {"role": "user", "content": "Hi"}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "ok"}


@pytest.mark.parametrize(
    ("messages", "objection"),
    [
        ([calling()], "no result"),
        ([calling(), USER, RESULT], "no result"),
        ([calling(), RESULT, RESULT], "not open"),
        ([calling(), RESULT, calling(), RESULT], "used before"),
        ([calling(name="a.b"), RESULT], "not a valid name"),
        ([calling(arguments="[]"), RESULT], "not a JSON object"),
        ([{"role": "system", "content": "Late"}], "Only the first"),
        ([{"role": "assistant", "content": None}], "is empty"),
        ([{"role": "assistant", "content": "Hi"}], "nothing to answer"),
    ],
)
def test_the_strict_checks_catch_a_bad_history(messages, objection):
    assert objection in objections(Request({"messages": [USER, *messages]}))[0]


def test_a_rehearsal_leaves_no_files(support, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    Rehearsal(support, "Hi.").send("Hi")
    gc.collect()
    assert list(tmp_path.iterdir()) == []


def test_scripts_and_the_choice_of_model_import_no_sdk():
    code = "import sys, sayso.script, sayso.models.endpoint; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "sayso.script" in loaded
    assert not {"openai", "httpx2"} & set(loaded)
