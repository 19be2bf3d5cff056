"""AWS in memory, behind botocore's own clients. It is only as complete as the scenarios need."""

import json
from bisect import bisect_right, insort
from collections import Counter
from datetime import datetime, timedelta
from functools import partial
from io import BytesIO
from itertools import count
from threading import Lock
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree

from botocore.awsrequest import AWSResponse
from urllib3 import HTTPResponse

DELAYS_MS = {
    "GetObject": 20,
    "DeleteObjects": 20,
    "PutObject": 35,
    "ListObjectsV2": 40,
    "ListObjectVersions": 40,
    "CreateSchedule": 80,
    "PublishBatch": 20,
    "SendMessage": 15,
    "Invoke": 20,
    "GetSecretValue": 20,
}
"""Assumptions, and not measurements of AWS."""

HOP = timedelta(milliseconds=100)
"""From SNS or SQS to a function."""

_SCHEDULER_LAG = timedelta(seconds=30)  # It fires at some time within the minute.


class Aws:
    def __init__(self, clock, deliver, invoke) -> None:
        """`deliver` takes the text of a notice, and `invoke` a function's name and its event."""
        self.objects: dict[str, tuple[bytes, str]] = {}
        self.keys: list[str] = []
        self.requests: Counter[str] = Counter()
        self.written_bytes = 0
        self._clock, self._deliver, self._invoke = clock, deliver, invoke
        self._versions, self._schedules, self._lock = count(), set(), Lock()

    def answer(self, request, event_name: str, **_) -> AWSResponse:
        """A request takes effect half-way through its delay. The worker starts after all of it."""
        operation = event_name.rpartition(".")[2]
        delay = timedelta(milliseconds=DELAYS_MS[operation])
        there = delay if operation == "Invoke" else delay / 2
        self._clock.sleep(there)
        self.requests[operation] += 1
        url, body = urlsplit(request.url), request.body or b""
        body = body.read() if hasattr(body, "read") else body
        path, query = unquote(url.path[1:]), dict(parse_qsl(url.query))
        status, headers, reply = getattr(self, operation)(path, query, request.headers, body)
        self._clock.sleep(delay - there)
        reply = reply if isinstance(reply, bytes) else reply.encode()
        raw = HTTPResponse(BytesIO(reply), preload_content=False)
        return AWSResponse(request.url, status, headers | {"Content-Length": str(len(reply))}, raw)

    def add(self, objects: dict[str, bytes]) -> None:
        self.objects |= {key: (body, "first") for key, body in objects.items()}
        self.keys = sorted(self.objects)

    def GetObject(self, key, *_):
        if found := self.objects.get(key):
            return 200, {"ETag": found[1]}, found[0]
        return 404, {}, _xml("Error", Code="NoSuchKey")

    def PutObject(self, key, _query, headers, body):
        with self._lock:
            self.written_bytes += len(body)
            version = self.objects.get(key, (b"", ""))[1]
            if headers.get("If-Match", b"") != version.encode():
                return 412, {}, _xml("Error", Code="PreconditionFailed")
            if not version:
                insort(self.keys, key)
            self.objects[key] = body, str(next(self._versions))
            return 200, {"ETag": self.objects[key][1]}, ""

    def ListObjectsV2(self, _path, query, *_):
        prefix = query["prefix"]
        first = bisect_right(self.keys, query.get("start-after", prefix))
        page = self.keys[first : first + int(query["max-keys"])]
        now = self._clock.now().isoformat()
        items = (_xml("Contents", Key=k, LastModified=now) for k in page if k.startswith(prefix))
        return 200, {}, _xml("ListBucketResult", *items)

    def ListObjectVersions(self, _path, query, *_):
        key = query["prefix"]
        version = _xml("Version", Key=key, VersionId="1", IsLatest="true")
        return 200, {}, _xml("ListVersionsResult", version if key in self.objects else "")

    def DeleteObjects(self, _path, _query, _headers, body):
        with self._lock:
            for key in ElementTree.fromstring(body).findall(".//{*}Key"):
                if self.objects.pop(key.text, None):
                    self.keys.remove(key.text)
        return 200, {}, _xml("DeleteResult")

    def PublishBatch(self, _path, _query, _headers, body):
        for name, notice in parse_qsl(body):
            if name.endswith(".Message"):
                self._send(timedelta(milliseconds=DELAYS_MS["PublishBatch"] / 2), notice)
        return 200, {}, _xml("PublishBatchResponse", _xml("PublishBatchResult"))

    def SendMessage(self, _path, _query, _headers, body):
        message = json.loads(body)
        self._send(timedelta(seconds=message["DelaySeconds"]), message["MessageBody"])
        return 200, {}, "{}"

    def CreateSchedule(self, name, _query, _headers, body):
        if name not in self._schedules:
            self._schedules.add(name)
            schedule = json.loads(body)
            due = datetime.fromisoformat(f"{schedule['ScheduleExpression'][3:-1]}Z")
            self._send(due - self._clock.now() + _SCHEDULER_LAG, schedule["Target"]["Input"])
        return 200, {}, "{}"

    def Invoke(self, path, _query, _headers, body):
        return 200, {}, json.dumps(self._invoke(path.split("/")[2], json.loads(body)))

    def GetSecretValue(self, *_):
        return 200, {}, json.dumps({"SecretString": "dummy" * 8})

    def _send(self, delay: timedelta, notice: str) -> None:
        self._clock.after(delay + HOP, partial(self._deliver, notice))


def _xml(tag: str, *children: str, **fields: str) -> str:
    inner = "".join([*children, *(_xml(name, text) for name, text in fields.items())])
    return f"<{tag}>{inner}</{tag}>"
