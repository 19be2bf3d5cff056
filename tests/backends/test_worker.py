"""What each way that an invoke can end means for its call."""

import socket

import botocore.session
import pytest

from sayso.backends.aws.clients import Clients
from sayso.backends.aws.reports import pack
from sayso.backends.aws.worker import LambdaWorker
from sayso.backends.clock import SystemClock
from sayso.core import limits
from sayso.tools.jobs import Job, Report
from tests.support.lambda_server import LambdaServer, failing, returning

INVOKE = botocore.session.get_session().get_service_model("lambda").operation_model("Invoke")
DOCUMENTED = {s.name: s.metadata["error"]["httpStatusCode"] for s in INVOKE.error_shapes}


@pytest.fixture
def service(monkeypatch):
    with LambdaServer() as service:
        monkeypatch.setenv("AWS_ENDPOINT_URL_LAMBDA", service.url)
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "5")  # No setting may bring a second send back.
        yield service


@pytest.fixture
def invoke(service):
    clock = SystemClock()
    worker = LambdaWorker(Clients(), clock, "worker")
    return lambda: worker(Job.to_load("agent", clock.now()))


def error(code, status):
    return lambda _event: (status, {"X-Amzn-ErrorType": code} if code else {}, b"{}")


def test_a_documented_error_means_not_started_unless_it_can_follow_the_start(service, invoke):
    outcomes = {}
    for code, status in DOCUMENTED.items():
        service.answer = error(code, status)
        outcomes[code] = invoke().outcome
    lost = {"ServiceException": "lost", "EFSIOException": "lost"}
    assert outcomes == dict.fromkeys(DOCUMENTED, "not_started") | lost
    assert len(service.callers) == len(DOCUMENTED)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (error("AccessDeniedException", 403), "not_started"),
        (error("ThrottlingException", 400), "not_started"),
        (error("ServiceUnavailableException", 503), "lost"),
        (error(None, 502), "lost"),
        (error(None, 408), "lost"),
        (failing, "lost"),
        (lambda _: None, "lost"),
        (lambda _: (200, {"Content-Length": 99}, b'{"outcome": "succeeded"}'), "lost"),
        (lambda _: (200, {}, b"<html>"), "lost"),
        (returning(lambda _: None), "lost"),
    ],
)
def test_any_other_ending_is_sent_once_and_lost_unless_it_is_a_refusal(
    service, invoke, answer, outcome
):
    service.answer = answer
    assert (invoke().outcome, len(service.callers)) == (outcome, 1)


def test_a_job_that_found_no_connection_has_not_started(invoke, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL_LAMBDA", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert invoke().outcome == "not_started"


def test_no_job_goes_out_on_a_connection_that_has_lain_idle(service, invoke):
    service.answer = returning(lambda _: {"outcome": "succeeded"})
    assert [invoke().outcome for _ in range(2)] == ["succeeded"] * 2
    assert len(set(service.callers)) == 2


@pytest.mark.parametrize("character", ["a", "\x01", '"', "é", "東", "😀"])
def test_the_longest_result_of_any_characters_fits_in_the_reply(service, invoke, character):
    text = limits.cut(character * (limits.RESULT_BYTES + 1), limits.RESULT_BYTES)
    report = Report(outcome="succeeded", text=text)
    service.answer = returning(lambda _: pack(report))
    assert invoke() == report
