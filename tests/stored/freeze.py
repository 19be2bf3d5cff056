"""Stores a run in every status, once for each format: `python -m tests.stored.freeze`."""

import json
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from unittest.mock import patch

from sayso.errors import SetupError
from sayso.storage import segments
from sayso.storage.head import FORMAT
from tests.stored.shop import PIN, Shop
from tests.support.mishaps import Killed

HISTORY = [{"role": "user", "content": "你好"}, {"role": "assistant", "content": "你好！"}]


def make_runs(shop):
    def start(run_id, fault=None, **more):
        shop.http("POST", "/runs", {"agent": "shop", "message": "Pay.", "id": run_id, **more})
        settle(fault)

    def approve(run_id):
        for name in "ab":
            shop.decide(run_id, "approve", name)

    def settle(fault=None):
        shop.fault = fault
        with suppress(Killed):
            shop.settle()
        shop.fault = None
        shop.undelivered.clear()

    start("done", messages=HISTORY, requester="helpdesk", context={"tenant": 7})
    shop.decide("done", "edit", "a", arguments={"cents": 400, "pin": PIN})
    settle()
    shop.decide("done", "approve", "b", reason="Fine.")
    settle()
    shop.http("POST", "/runs/done/messages", {"message": "Again.", "id": "m1"})
    with patch.object(segments, "_FULL_COMMITS", 0):  # Segments as in a far longer history.
        settle()
    shop.decide("done", "reject", "a", reason="Once is enough.")
    settle()

    start("waiting")
    shop.decide("waiting", "approve", "a")
    start("cancelled")
    shop.http("POST", "/runs/cancelled/cancel")
    settle()
    start("failed", SetupError("no_model", "No model is set."))
    start("asking-the-model", Killed())
    for run_id, fault in (("unknown", OSError()), ("running", Killed())):
        start(run_id)
        approve(run_id)
        settle(fault)
    start("approved")
    approve("approved")
    shop.undelivered.clear()
    shop.http("POST", "/runs", {"agent": "shop", "message": "Pay.", "id": "ready"})


def main():
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder))
        make_runs(shop)
        with closing(sqlite3.connect(Path(folder, "sayso.db"))) as database:
            rows = database.execute
            frozen = {
                "schema": [sql for (sql,) in rows("SELECT sql FROM sqlite_master") if sql],
                "objects": rows(
                    "SELECT key, version, modified, CAST(body AS TEXT) FROM objects"
                    " WHERE key != 'link-key'"
                ).fetchall(),
                "wakeups": rows("SELECT * FROM wakeups").fetchall(),
                "readings": {
                    r["id"]: shop.readings(r["id"]) for r in shop.http("GET", "/runs").json["runs"]
                },
            }
    with Path(__file__).with_name(f"format-{FORMAT}.json").open("x", encoding="utf-8") as file:
        json.dump(frozen, file, ensure_ascii=False, indent=1)


if __name__ == "__main__":
    main()
