"""Restoring from the bucket's versions, on moto."""

from contextlib import suppress
from datetime import timedelta

import boto3
import pytest
from moto import mock_aws

from sayso import Agent, Call, Gate, Pending
from sayso.core import inputs
from sayso.core.values import blob_name
from sayso.errors import Conflict, NotFound, Unreadable
from sayso.models.scripted import scripted_transport
from sayso.script import call
from sayso.steps.restore import restore
from sayso.storage import keys
from sayso.testing.stack import SteppedStack
from tests.support.emulated_aws import move_to_s3
from tests.support.files import png

HEAD = "runs/r.json"


class Shop(SteppedStack):
    def __init__(self, folder, *calls):
        self.ran, self.tokens = [], []

        def note(text: str, call: Call) -> str:
            self.ran.append(call.idempotency_key)
            return text

        def pay(cents: int, call: Call) -> str:
            return note("Paid.", call)

        def ship(call: Call) -> Pending:
            self.tokens.append(call.token)
            return Pending(timeout=timedelta(hours=1))

        def say(request):
            if request.results:
                return "Done."
            return call("pay", cents=900) if request.user_text == "Help." else list(calls)

        gate = Gate(pay, when=lambda cents: cents > 10, preview=lambda: "Pay", idempotent=True)
        helper = Agent("helper", gated=[gate])
        shop = Agent("shop", auto=[note, helper], gated=[gate, ship])
        super().__init__([shop], folder, scripted_transport(say))
        self.store, self.app, self.ann = move_to_s3(self), self.client("app"), self.client("ann")
        self.app.start("shop", "Go.", id="r")
        self.settle()

    def approve_all(self):
        while pending := [c for c in self.app.waiting_calls() if c.status == "pending"]:
            self.ann.decide(pending[0], "approve")
            self.settle()

    def damage(self, key=HEAD, keep=None):
        """Only the first `keep` versions still read."""
        bodies = list(self.store.versions(key))[::-1]
        self.store.delete(key)
        kept = bodies[:keep]
        for body in kept + [b"damaged"] * max(1, len(bodies) - len(kept)):
            boto3.client("s3").put_object(Bucket="sayso", Key=key, Body=body)

    def restore(self):
        restored = restore(self.handlers.engine, self.store, "r", by="admin")
        self.skip(timedelta(minutes=30))
        return restored


@pytest.fixture(autouse=True)
def aws():
    with mock_aws():
        yield


def test_no_version_of_a_run_starts_a_call_again(tmp_path):
    calls = [call("note", text="a"), call("pay", cents=5), call("pay", cents=50)]
    shop = Shop(tmp_path, *calls, call("helper", message="Help."))
    shop.approve_all()
    assert (shop.app.get("r").status, len(shop.ran)) == ("done", 4)
    history, statuses = list(shop.store.versions(HEAD))[::-1], set()
    for last, body in enumerate(history[:-1]):
        shop.store.delete(HEAD)
        for each in (body, *[b"damaged"] * (len(history) - last - 1)):
            boto3.client("s3").put_object(Bucket="sayso", Key=HEAD, Body=each)
        shop.restore()
        run = shop.app.get("r")
        assert run.status == "cancelled"
        for made in run.calls:
            statuses.add(made.status)
            assert "did not run" not in (made.result or "")
            with suppress(Conflict):
                shop.ann.decide(made, "retry")
        shop.skip(timedelta(minutes=1))
        assert len(shop.ran) == 4
    assert statuses == {"succeeded", "unknown", "failed"}


def test_a_person_settles_the_call_and_the_conversation_goes_on(tmp_path):
    shop = Shop(tmp_path, call("pay", cents=50))
    shop.damage()
    assert shop.http("GET", "/runs/r").status == 500
    (waiting,) = shop.restore().may_have_run
    (made,) = shop.app.waiting_calls()
    assert (waiting, made.status) == (f"{made.id} (pay)", "unknown")
    shop.ann.decide(made, "reject")
    shop.app.send("r", "Again.")
    shop.settle()
    shop.approve_all()
    assert (shop.app.get("r").answer, len(shop.ran)) == ("Done.", 1)
    assert [e.by for e in shop.app.audit("r") if e.event == "run_restored"] == ["admin"]


def test_no_new_call_gets_the_idempotency_key_of_a_lost_one(tmp_path):
    shop = Shop(tmp_path, call("note", text="a"))
    for _ in range(3):
        shop.app.send("r", "Again.")
        shop.settle()
    last_seq = shop.handlers.engine.runs.load("r").state.seq
    shop.damage(keep=1)
    shop.restore()
    assert shop.handlers.engine.runs.load("r").state.seq > last_seq
    shop.app.send("r", "Again.")
    shop.settle()
    assert len(set(shop.ran)) == len(shop.ran) == 5


def test_a_job_that_was_running_can_still_report(tmp_path):
    shop = Shop(tmp_path, call("ship"))
    shop.approve_all()
    boto3.client("s3").delete_object(Bucket="sayso", Key=HEAD)
    shop.restore()
    assert shop.app.report(*shop.tokens, "Shipped.").status == "succeeded"


def test_a_sub_agent_that_only_the_lost_versions_knew_of_is_cancelled(tmp_path):
    shop = Shop(tmp_path, call("helper", message="Help."))
    shop.damage(keep=1)
    shop.restore()
    assert [run.status for run in shop.app.runs()] == ["cancelled"] * 2
    assert not list(shop.app.waiting_calls())


@pytest.mark.parametrize("is_removed", [False, True])
def test_an_object_of_the_history_comes_back_and_the_run_loses_nothing(tmp_path, is_removed):
    shop = Shop(tmp_path, call("note", text="a" * 5000), call("pay", cents=50))
    key = keys.data(shop.handlers.engine.runs.load("r").origin) + blob_name(b"a" * 5000)
    if is_removed:
        boto3.client("s3").delete_object(Bucket="sayso", Key=key)
    else:
        shop.damage(key)
    restored = shop.restore()
    assert (restored.objects, restored.went_back, restored.status) == (1, False, "waiting")
    assert shop.store.get(key).body == b"a" * 5000


def test_a_damaged_file_comes_back(tmp_path):
    shop = Shop(tmp_path, call("pay", cents=50))
    shop.app.send("r", files=[png()])
    part = list(shop.app.messages("r"))[-1]["content"][0]
    shop.damage(keys.file(shop.handlers.engine.runs.load("r").origin, part["id"]))
    assert shop.restore().objects == 1
    assert shop.app.file("r", part) == png()


def test_a_run_that_is_whole_newer_or_deleted_is_left_alone(tmp_path):
    shop = Shop(tmp_path, call("pay", cents=50))
    with pytest.raises(Conflict, match="nothing that a version could restore"):
        shop.restore()
    shop.app.delete("r")
    left = boto3.client("s3").list_object_versions(Bucket="sayso")
    assert {item["Key"] for item in left["Versions"]} == {keys.SWEEP}
    assert "DeleteMarkers" not in left
    with pytest.raises(NotFound, match="No readable version"):
        shop.restore()
    shop.store.put(HEAD, b'{"format": 99}', None)
    with pytest.raises(Unreadable, match="Upgrade Sayso"):
        shop.restore()


def test_a_deleted_run_whose_versions_were_left_behind_stays_deleted(tmp_path):
    shop = Shop(tmp_path, call("pay", cents=50))
    runs = shop.handlers.engine.runs
    runs.commit(runs.load("r"), inputs.delete)
    boto3.client("s3").delete_object(Bucket="sayso", Key=HEAD)
    with pytest.raises(NotFound):
        shop.restore()


def test_an_erased_run_leaves_no_version_to_restore(tmp_path):
    shop = Shop(tmp_path, call("note", text="Elm Street " * 500), call("pay", cents=900))
    shop.approve_all()
    assert shop.app.erase("app").erased == ["r"]
    s3 = boto3.client("s3")
    for each in s3.list_object_versions(Bucket="sayso")["Versions"]:
        stored = s3.get_object(Bucket="sayso", Key=each["Key"], VersionId=each["VersionId"])
        assert b"Elm Street" not in stored["Body"].read()
