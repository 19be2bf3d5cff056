"""What the model and the approvers see of a turn, and how a conversation goes on or is stopped."""

from datetime import timedelta
from decimal import Decimal
from itertools import count, permutations, takewhile

import pytest
from pydantic import BaseModel, field_validator

from sayso import Agent, Gate, ToolError
from sayso.script import ToolCall, call
from tests.support.desk import refund_of, refund_tool, refusal


def look(order: str = "A-1") -> str:
    return f"Found {order}."


def desk(world, *lines, **options):
    refund, paid = refund_tool()
    return world(Agent("a", auto=[look], gated=[refund], **options), *lines), paid


def asked_about(w):
    return [notice.call_id for notice in w.published if notice.type == "call.pending"]


def roles(messages):
    return " ".join(message["role"] for message in messages if message["role"] != "system")


def test_a_call_with_a_result_never_runs_again(world):
    w, paid = desk(world, refund_of(1), lambda _: "Done.")
    (first,) = w.start()["calls"]
    w.decide(first)
    for n in range(12):  # Long enough for the call to be archived.
        w.post("messages", {"message": f"Thanks {n}."})
        w.undelivered += w.published
        again = w.decide(first, digest=first["digest"])
        assert (again.status, again.json["result"]) == (200, "Refunded 1.")
    assert refusal(w.decide(first, "reject")) == (409, "already_decided")
    assert refusal(w.decide(first, "retry")) == (409, "already_decided")
    assert refusal(w.decide(first, "edit", arguments={"cents": 2})) == (409, "already_decided")
    w.post("resume")
    w.skip(timedelta(days=5))
    assert (paid, len(w.requests)) == ([1], 14)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_calls_approved_in_any_order_each_run_once_as_they_were_written(world, order):
    w, paid = desk(world, [refund_of(n) for n in range(3)], "Done.")
    calls = w.start()["calls"]
    for done, n in enumerate(order):
        started = list(takewhile(order[:done].__contains__, range(3)))
        assert (paid, len(w.requests), w.run["status"]) == (started, 1, "waiting")
        w.decide(calls[n])
    assert paid == [0, 1, 2]
    assert w.requests[1].results == ["Refunded 0.", "Refunded 1.", "Refunded 2."]


@pytest.mark.parametrize("wire_id", ["same", "", None])
def test_deciding_a_call_never_touches_its_twin(world, wire_id):
    def twin(cents):
        return ToolCall("refund", {"cents": cents}, wire_id)

    w, paid = desk(world, [twin(1), twin(1)], twin(2), "Done.")
    first, second = w.start()["calls"]
    w.decide(first)
    assert [c["status"] for c in w.run["calls"]] == ["succeeded", "pending"]
    assert refusal(w.decide(second, digest=first["digest"])) == (409, "stale")
    w.decide(second, "reject")
    assert w.decide(first).status == 200
    assert (w.call["status"], paid) == ("pending", [1])
    w.decide(w.call)
    messages = w.requests[-1].messages
    ids = [c["id"] for message in messages for c in message.get("tool_calls", ())]
    assert [m["tool_call_id"] for m in messages if m["role"] == "tool"] == ids
    assert (len(set(ids)), paid) == (3, [1, 2])


def test_an_auto_and_a_gated_call_give_one_request_and_two_results(world):
    w, _ = desk(world, [refund_of(1), call("look")], "Done.")
    gated, auto = w.start()["calls"]
    assert (asked_about(w), auto["status"]) == ([gated["id"]], "approved")
    assert refusal(w.decide(auto, "reject")) == (409, "not_pending")
    w.decide(gated)
    assert w.requests[1].results == ["Refunded 1.", "Found A-1."]


@pytest.mark.parametrize("repeat", [refund_of(1), call("refund", order="A-1", cents="1")])
def test_a_rejected_call_is_refused_until_the_user_writes_again(world, repeat):
    w, paid = desk(world, refund_of(1), call("look"), repeat, "Sorry.", repeat)
    w.start()
    w.decide(w.call, "reject", reason="Too late.")
    assert w.requests[1].results == ["Rejected by user. Too late."]
    assert w.call["result"].startswith("Rejected by user. This same call was already rejected.")
    assert len(asked_about(w)) == 1
    w.post("messages", {"message": "Please."})
    assert (w.call["status"], paid) == ("pending", [])


def test_what_is_shown_is_what_policy_sees_and_what_runs(world):
    seen = []

    class Payee(BaseModel):
        iban: str

        @field_validator("iban")
        @classmethod
        def tidy(cls, iban):
            return iban.replace(" ", "").upper()

    def pay(amount: Decimal, to: Payee, urgent: bool = True):
        seen.append((amount, to.iban, urgent))

    def when(amount, to, urgent):
        seen.append((amount, to.iban, urgent))
        return True

    line = call("pay", amount=1.5, to={"iban": "de 1"})
    w = world(Agent("a", gated=[Gate(pay, when)]), line, "Done.")
    w.start()
    assert w.call["arguments"] == {"amount": "1.5", "to": {"iban": "DE1"}, "urgent": True}
    w.decide(w.call)
    assert set(seen) == {(Decimal("1.5"), "DE1", True)}
    assert w.call["status"] == "succeeded"


@pytest.mark.parametrize(
    ("line", "told"),
    [
        (refund_of("all"), "cents: Input should be a valid integer"),
        (call("refund"), "cents: Field required"),
        (refund_of(1, force=True), "force: Extra inputs"),
        (ToolCall("refund", '{"cents": 1'), "not valid JSON"),
        (ToolCall("refund", '{"cents": 1e999}'), "not valid JSON"),
        (call("Refund", cents=1), "There is no tool 'Refund'. The tools are: refund, look."),
    ],
)
def test_the_model_is_told_of_a_bad_call_and_nobody_is_asked(world, line, told):
    w, paid = desk(world, line, "Sorry.")
    assert w.start()["answer"] == "Sorry."
    assert told in w.requests[1].results[0]
    assert (asked_about(w), paid) == ([], [])


@pytest.mark.parametrize("ending", ["reject", "expiry", "cancel"])
@pytest.mark.parametrize("writes_early", [False, True])
def test_every_call_gets_exactly_one_result(world, ending, writes_early):
    w, paid = desk(world, [refund_of(1), refund_of(2), call("look")], lambda _: "Done.")
    first, second, _ = w.start()["calls"]
    w.decide(first)
    if writes_early:
        w.post("messages", {"message": "Wait!"})
        assert (w.run["status"], len(w.requests)) == ("waiting", 1)
    if ending == "reject":
        w.decide(second, "reject")
    elif ending == "expiry":
        w.skip(timedelta(days=3))
    else:
        w.post("cancel")
    w.post("messages", {"message": "And now?"})
    expected = "user assistant tool tool tool" + (" user" if writes_early else "")
    assert roles(w.requests[1].messages).startswith(expected)
    assert roles(w.messages).count("tool") == 3
    assert w.decide(second).status == 409
    assert (w.run["status"], paid) == ("done", [1])


@pytest.mark.parametrize(
    ("outcome", "result"),
    [
        ("晴れ", "晴れ"),
        ({"場所": Decimal("1.50")}, '{"場所":"1.50"}'),
        (None, "null"),
        ("", "(no output)"),
        ("x" * 50_000, "x" * 50_000),
        (ToolError("The card is closed."), "The card is closed."),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_the_model_gets_the_tools_own_result(world, outcome, result):
    def act():
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    w = world(Agent("a", gated=[act]), call("act"), "Done.")
    w.start()
    w.decide(w.call)
    assert (w.requests[1].results, w.run["status"]) == ([result], "done")


def test_of_any_other_exception_the_model_gets_only_the_type(world):
    def look():
        raise KeyError("password")

    w = world(Agent("a", auto=[look]), call("look"), "Sorry.")
    assert w.start()["status"] == "done"
    assert w.requests[1].results[0].startswith("The tool raised KeyError.")
    assert "password" not in str(w.requests[1].json)


def test_a_finished_run_takes_another_message(world):
    w, _ = desk(world, call("look"), "一つ目", "二つ目")
    w.start("こんにちは")
    w.post("messages", {"message": "もう一度"})
    assert (w.run["answer"], w.run["calls"]) == ("二つ目", [])
    assert w.run["usage"]["total_tokens"] == 45
    assert roles(w.requests[-1].messages) == "user assistant tool assistant user"


def test_a_model_that_never_answers_stops_at_max_steps_for_each_message(world):
    orders = count()
    w, _ = desk(world, lambda _: call("look", order=str(next(orders))), max_steps=4)
    assert (w.start()["error"]["code"], len(w.requests)) == ("max_steps", 4)
    w.post("messages", {"message": "Try again."})
    assert (w.run["error"]["code"], len(w.requests)) == ("max_steps", 8)
    w.post("resume")
    assert len(w.requests) == 12


def test_an_answer_on_the_last_step_counts(world):
    w, _ = desk(world, call("look"), "Done.", max_steps=2)
    assert w.start()["status"] == "done"


@pytest.mark.parametrize("line", [call("nothing"), [call("look"), call("nothing")], refund_of("x")])
def test_the_same_call_with_the_same_result_stops_the_third_time(world, line):
    w, _ = desk(world, lambda _: line)
    assert (w.start()["error"]["code"], len(w.requests)) == ("repeating", 3)


def test_an_auto_tool_can_be_polled_until_max_steps(world):
    w, _ = desk(world, lambda _: call("look"), max_steps=7)
    assert (w.start()["error"]["code"], len(w.requests)) == ("max_steps", 7)


def test_a_loop_that_repeats_an_approved_effect_stops_the_third_time(world):
    w, paid = desk(world, lambda _: [refund_of(1), call("look")])
    w.start()
    while w.run["status"] == "waiting":
        w.decide(w.run["calls"][-2])
    assert (w.run["error"]["code"], paid) == ("repeating", [1, 1, 1])


def test_a_model_that_insists_on_a_rejected_call_is_stopped(world):
    w, _ = desk(world, lambda _: refund_of(1))
    w.start()
    w.decide(w.call, "reject")
    assert (w.run["error"]["code"], len(w.requests), len(asked_about(w))) == ("repeating", 3, 1)


def test_polling_whose_result_changes_is_no_repetition(world):
    states = iter(["queued", "queued", "running", "running", "ready"])

    def status() -> str:
        return next(states)

    w = world(Agent("a", auto=[status]), *[call("status")] * 5, "Ready.")
    assert w.start()["answer"] == "Ready."
