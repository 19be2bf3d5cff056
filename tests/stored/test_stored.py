"""What any release stored opens whole and finishes. Never edit or regenerate these files."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from moto import mock_aws

from tests.stored.shop import PIN, Shop
from tests.support.emulated_aws import move_to_s3


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*.json")), ids=lambda p: p.stem)
def frozen(request):
    return json.loads(request.param.read_bytes())


@pytest.fixture(params=["sqlite", "s3"])
def shop(request, frozen, tmp_path):
    with closing(sqlite3.connect(tmp_path / "sayso.db")) as database, database:
        database.executescript(";".join(frozen["schema"]))
        database.executemany(
            "INSERT INTO objects VALUES (?, ?, ?, CAST(? AS BLOB))", frozen["objects"]
        )
        for row in frozen["wakeups"]:
            database.execute(f"INSERT INTO wakeups VALUES ({', '.join('?' * len(row))})", row)
    shop = Shop(tmp_path)
    with mock_aws():
        if request.param == "s3":
            move_to_s3(shop)
        yield shop


def as_far_as(known, value):
    """A later version may add fields to a reply, and change none."""
    if isinstance(known, dict):
        return {name: as_far_as(part, value[name]) for name, part in known.items()}
    if isinstance(known, list):
        return [as_far_as(*pair) for pair in zip(known, value, strict=True)]
    return value


def test_every_stored_run_reads_as_it_did(frozen, shop):
    statuses = {readings[""]["status"] for readings in frozen["readings"].values()}
    assert statuses == {"working", "waiting", "done", "failed", "cancelled"}
    for run_id, readings in frozen["readings"].items():
        assert as_far_as(readings, shop.readings(run_id)) == readings


def test_every_stored_run_finishes_and_no_call_runs_twice(frozen, shop):
    shop.http("POST", "/runs/failed/resume")
    shop.http("POST", "/runs/cancelled/messages", {"message": "Go on."})
    shop.http("POST", "/runs/done/messages", {"message": "Again.", "id": "m1"})
    shop.skip(timedelta(minutes=10))
    for call in shop.http("GET", "/calls").json["calls"]:
        if call["status"] == "unknown":
            shop.decide(call["run_id"], "respond", "a", result="It was paid.")
        else:
            for name in "ab"[call["approvals"]["given"] :]:
                shop.decide(call["run_id"], "approve", name)
    shop.settle()

    assert {shop.view(run_id)["answer"] for run_id in frozen["readings"]} == {"Done."}
    still_to_pay = sorted(frozen["readings"].keys() - {"done", "running", "unknown"})
    assert sorted(payment[:3] for payment in shop.paid) == [(r, 500, PIN) for r in still_to_pay]
