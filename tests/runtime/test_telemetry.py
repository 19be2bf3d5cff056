"""What a function writes to its log. Each runs in a process of its own, as on Lambda."""

import json
import os
import subprocess
import sys

from sayso.project import bundled

INVOKE = """
import json, runpy, sys
handler = runpy.run_path("functions/advance/app.py")["handler"]
for event in json.load(sys.stdin):
    handler(event, None)
"""


def invoke(tmp_path, *events):
    environ = {
        "SAYSO_BACKEND": "local",
        "SAYSO_STATE": str(tmp_path),
        "SAYSO_STACK": "payments",
        "PYTHONPATH": "layers/agents",
    }
    done = subprocess.run(
        [sys.executable, "-c", INVOKE],
        cwd=bundled(),
        env=os.environ | environ,
        input=json.dumps(events),
        capture_output=True,
        text=True,
    )
    return [json.loads(line) for line in done.stdout.splitlines()], done.stdout + done.stderr


def test_lines_are_keyed_by_run_and_call_and_metrics_by_stack(tmp_path):
    starts = ({"agent": "weather", "message": "card-4242", "id": id} for id in ("one", "two"))
    lines, printed = invoke(tmp_path, *starts)
    asked = [line for line in lines if "call_asked" in line.get("message", "")]
    assert [(line["function"], line["run_id"], len(line["call_ids"])) for line in asked] == [
        ("advance", "one", 1),
        ("advance", "two", 1),
    ]
    metrics = [line for line in lines if "PendingCalls" in line]
    assert [line["Stack"] for line in metrics] == ["payments"] * 2
    assert metrics[0]["_aws"]["CloudWatchMetrics"][0]["Dimensions"] == [["Stack"]]
    assert "card-4242" not in printed


def test_a_fault_is_logged_by_run_without_its_text(tmp_path):
    notice = json.dumps({"type": ["card-4242"], "run_id": "one", "call_id": "call_1"})
    (line,), printed = invoke(tmp_path, {"Records": [{"Sns": {"Message": notice}}]})
    assert (line["error"], line["run_id"], line["call_ids"]) == (
        "ValidationError",
        "one",
        ["call_1"],
    )
    assert "Sayso raised ValidationError" in printed
    assert "card-4242" not in printed
