"""These run the real engine with a scripted model, and need no key, network or AWS."""

from agents import refunds
from sayso.testing import Rehearsal, call


def ask_for(cents: int) -> Rehearsal:
    model_says = call("refund", order_id="A-1001", cents=cents), "That is settled."
    return Rehearsal(refunds, *model_says).send("Please refund order A-1001.")


def test_a_small_refund_needs_nobody() -> None:
    assert [made.status for made in ask_for(2_000).calls] == ["succeeded"]


def test_a_large_refund_waits_for_a_yes() -> None:
    run = ask_for(12_000)
    assert run.status == "waiting"
    assert run.approve().status == "succeeded"
    assert run.answer == "That is settled."


def test_the_model_hears_why_a_refund_was_rejected() -> None:
    run = ask_for(12_000)
    assert run.reject(reason="It was not returned.").status == "rejected"
    assert "It was not returned." in run.requests[-1].results[-1]


def test_small_refunds_cannot_add_up_unseen() -> None:
    run = ask_for(5_000)
    model_says = call("refund", order_id="A-1001", cents=5_000), "That is settled."
    later = [run.another(*model_says).send("And again.").status for _ in range(10)]
    assert later == ["done"] * 9 + ["waiting"]

    run.skip(days=1)
    assert run.another(*model_says).send("And again.").status == "done"
