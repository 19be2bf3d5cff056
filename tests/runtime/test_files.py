"""The largest file through the functions, with Lambda's 6 MB each way and moto's S3 on loopback."""

import hashlib
import re
from datetime import timedelta
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import boto3
import httpx2
import pytest
from moto.server import ThreadedMotoServer

from sayso import Agent, Call, File, Gate
from sayso.backends.aws.clients import Clients
from sayso.backends.aws.store import S3Store
from sayso.backends.aws.worker import LambdaWorker
from sayso.client import Client
from sayso.core import limits
from sayso.core.values import Attachment
from sayso.dev.gateway import forward
from sayso.runtime.worker import WorkerHandler
from sayso.script import call
from tests.support.approvers import ANN, Page, mailed_link
from tests.support.emulated_aws import move_to_s3
from tests.support.files import data_in, pdf, png
from tests.support.lambda_server import LARGEST_REPLY, LambdaServer, returning


def pay(call: Call) -> list:
    """Pay."""
    photo, invoice = call.files
    largest = File("receipt.png", "image/png", photo.data.ljust(limits.INLINE_BYTES))
    return [hashlib.sha256(invoice.data).hexdigest(), largest, "\0" * limits.RESULT_BYTES]


AGENT = Agent("a", gated=[Gate(pay, preview=lambda call: f"{len(call.files[1].data)} bytes")])


@pytest.fixture
def w(world, monkeypatch):
    s3 = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    s3.start()
    with LambdaServer() as service:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", "http://{}:{}".format(*s3.get_host_and_port()))
        monkeypatch.setenv("AWS_ENDPOINT_URL_LAMBDA", service.url)
        w = world(AGENT, call("pay"), "Paid.", environ=ANN)
        worker = WorkerHandler(Path(__file__), w.clock)
        service.answer = returning(lambda job: worker(job, "worker"))
        w.handlers.engine.signed_url = move_to_s3(w).signed_url
        w.handlers.engine.worker = LambdaWorker(Clients(), w.clock, "worker")
        yield w
    s3.stop()


def test_the_largest_file_reaches_the_model_the_approver_the_tool_and_the_app(w):
    def gateway(method, target, headers, body):
        answer = forward(w.handlers, method, target, headers, body)
        assert max(len(body), len(answer.body)) < LARGEST_REPLY
        return answer

    client, photo, invoice = Client(gateway), png(), pdf(size=limits.FILE_BYTES)
    w.run_id = client.start("a", "Pay.", files=[photo, invoice]).id
    w.settle()
    assert data_in(w.requests[0]) == [photo.data, invoice.data]
    assert w.call["preview"] == f"{limits.FILE_BYTES} bytes"

    page = Page(w, link := mailed_link(w))
    opened = gateway("GET", link + re.findall(r'href="(\?file=\w+)"', page.html)[1], {}, b"")
    served = httpx2.get(location := opened.headers["Location"], trust_env=False)
    assert (served.content, served.headers["Content-Type"]) == (invoice.data, "application/pdf")
    assert page.headers["Content-Security-Policy"].endswith(urlsplit(location).netloc)

    page.press("Approve")
    assert w.call["result"].startswith(hashlib.sha256(invoice.data).hexdigest())
    assert len(data_in(w.requests[1])[2]) == limits.INLINE_BYTES
    parts = next(client.messages(w.run_id))["content"][1:]
    assert [client.file(w.run_id, part) for part in parts] == [photo, invoice]

    client.delete(w.run_id)
    left = boto3.client("s3").list_object_versions(Bucket="sayso")["Versions"]
    assert not [each for each in left if each["Key"].startswith(("data/", "uploads/"))]


def test_a_url_is_signed_for_the_buckets_own_region(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    file = Attachment(id="0", name="a.pdf", media_type="application/pdf", size=1)
    url = urlsplit(S3Store(Clients(), "sayso").signed_url("key", file, timedelta(minutes=1)))
    query = parse_qs(url.query)
    assert url.netloc == "sayso.s3.eu-west-1.amazonaws.com"
    assert (query["X-Amz-Algorithm"], query["X-Amz-Expires"]) == (["AWS4-HMAC-SHA256"], ["60"])
