"""A worker's report as Lambda's reply, which holds at most 6 MiB.

JSON spends up to six bytes on one byte of text, so the longest result would not fit as it is.
"""

import json
from base64 import b64decode, b64encode
from typing import Any

from sayso.tools.jobs import Report

_LONGEST_PLAIN_TEXT = 2**16


def pack(report: Report) -> dict[str, Any]:
    reply = report.model_dump(mode="json")
    if len(report.text) > _LONGEST_PLAIN_TEXT:
        reply["text_base64"] = b64encode(reply.pop("text").encode()).decode()
    return reply


def unpack(body: bytes) -> Report:
    reply = json.loads(body)
    if "text_base64" in reply:
        reply["text"] = b64decode(reply.pop("text_base64")).decode()
    return Report.model_validate(reply)
