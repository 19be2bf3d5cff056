"""A press of Approve, as Slack signs it."""

import json
import time
from typing import Any
from urllib.parse import urlencode

from slack_sdk.signature import SignatureVerifier

from sayso.dev.gateway import http_event

SIGNING_SECRET, CHANNEL, APPROVER = "dummy", "C1", "U1"


def click_event(call: dict[str, Any]) -> dict[str, Any]:
    ticket = f"{call['run_id']} {call['id']} {call['digest']}"
    payload = {
        "type": "block_actions",
        "user": {"id": APPROVER, "team_id": "T1"},
        "team": {"id": "T1"},
        "container": {"channel_id": CHANNEL, "message_ts": "1.1"},
        "actions": [{"action_id": "approve", "value": ticket}],
    }
    body, now = urlencode({"payload": json.dumps(payload)}), str(int(time.time()))
    signature = SignatureVerifier(SIGNING_SECRET).generate_signature(timestamp=now, body=body)
    headers = {"x-slack-request-timestamp": now, "x-slack-signature": signature}
    return http_event("POST", "/slack", headers, body.encode(), None)
