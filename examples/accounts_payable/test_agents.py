import books
import pytest

import agents
from sayso.errors import Conflict, Forbidden
from sayso.testing import Rehearsal, call


@pytest.fixture(autouse=True)
def fresh_books():
    books.reset()


def ask(message, **details):
    return Rehearsal(agents.payables).send(message, **details)


def test_a_days_payments_to_one_vendor_add_up_across_runs():
    first = ask("Pay INV-1")
    assert first.answer == "Paid $600.00 of INV-1."

    second = first.another().send("Pay INV-2")
    assert second.waiting[0].preview == "Pay Acme $750.00 of the $750.00 due, into DE00 1111 1111"
    with pytest.raises(Forbidden):
        second.approve(by="dee")  # She owns another vendor.
    assert second.approve(by="ann").status == "succeeded"


def test_an_owner_corrects_an_amount_alone():
    run = ask("Pay INV-1 and INV-2")
    assert run.edit({"cents": 50_000}, by="bob").status == "succeeded"
    assert books.invoices["INV-2"].due == 25_000


def test_an_owner_cannot_approve_what_they_asked_for():
    run = ask("Pay INV-1 and INV-2", requester="ann@example.com")
    with pytest.raises(Forbidden):
        run.approve(by="ann")


def test_a_large_payment_needs_its_owner_and_treasury():
    run = ask("Pay INV-3")
    assert run.approve(by="dee").status == "pending"
    assert run.approve(by="controller").status == "succeeded"


def test_a_payment_over_the_weeks_budget_is_refused_and_the_rest_go_on():
    run = ask("Pay INV-1 and INV-4")
    assert [made.status for made in run.calls] == ["succeeded", "rejected"]
    assert "$50,000 a week" in run.answer


def test_a_handover_moves_a_waiting_payment(tmp_path, monkeypatch):
    run = ask("Pay INV-1 and INV-2")
    monkeypatch.setattr(agents, "OWNERS", tmp_path / "owners.csv")
    agents.OWNERS.write_text("vendor,name,email\nAcme,eve,eve@example.com\n")
    run.recheck()
    assert run.approve(by="eve").status == "succeeded"


def test_a_new_account_takes_two_people_and_no_edit():
    run = ask("Change the account of Acme to GB00 3333 3333")
    with pytest.raises(Conflict):
        run.edit({"account": "GB00 6666 6666"}, by="cfo")
    assert run.approve(by="cfo").status == "pending"
    run.approve(by="controller")
    assert books.accounts["Acme"] == "GB00 3333 3333"


def test_a_yes_does_not_survive_a_change_of_account():
    run = ask("Pay INV-3")
    run.approve(by="dee")
    books.accounts["Globex"] = "GB00 6666 6666"
    asked_again = run.approve(by="cfo")
    assert asked_again.status == "pending"
    assert "GB00 6666 6666" in asked_again.preview


def test_naming_another_vendor_does_not_get_round_a_limit():
    line = call("pay", invoice_id="INV-3", vendor="Acme", cents=90_000)
    run = Rehearsal(agents.payables, line, "It failed.").send("Pay INV-3")
    assert run.calls[0].status == "failed"
    assert books.invoices["INV-3"].payments == {}
