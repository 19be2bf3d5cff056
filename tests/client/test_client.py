import pickle
import socket
from datetime import UTC, datetime, timedelta

import pytest

from sayso.client import Client
from sayso.errors import (
    BadRequest,
    Conflict,
    Forbidden,
    InvalidFields,
    NotFound,
    SaysoError,
    TooLarge,
    Unavailable,
)


def test_a_run_goes_from_start_to_deletion(server, paid):
    with Client(server.url, principal="太郎") as client:
        run = client.wait(client.start("payer", "Pay.", requester="ann").id)
        assert (run.status, run.requester) == ("waiting", "ann")
        (call,) = client.waiting_calls()
        assert client.decide(call, "edit", arguments={"cents": 5}).decisions[0].by == "太郎"
        assert client.wait(run.id).status == "done"
        client.send(run.id, "ありがとう")
        assert client.wait(run.id).answer == "ありがとう"
        roles = [message["role"] for message in client.messages(run.id)]
        assert roles == ["user", "assistant", "tool", "assistant", "user", "assistant"]
        assert [e.decision for e in client.audit(run.id) if e.event == "decided"] == ["edit"]
        assert list(client.audit(since=datetime.now(UTC) + timedelta(hours=1))) == []
        client.delete(run.id)
        assert list(client.runs()) == []
    assert paid == [5]


def test_when_every_first_reply_is_lost_nothing_happens_twice(server, paid):
    answered = set()

    def lossy(method, target, headers, body):
        answer = server.stack.request(method, target, headers, body)
        if method == "GET" or (target, body) in answered:
            return answer
        answered.add((target, body))
        server.stack.wait_until_idle()
        return 504, {}, b'{"message": "Gateway Timeout"}'

    client = Client(lossy)
    run = client.wait(client.start("payer", "Pay.").id)
    assert client.decide(run.calls[0], "approve").status == "succeeded"
    client.send(run.id, "Thanks.")
    assert [m["content"] for m in client.messages(run.id) if m["role"] == "user"] == [
        "Pay.",
        "Thanks.",
    ]
    assert [listed.id for listed in client.runs()] == [run.id]
    assert paid == [500]
    client.delete(run.id)
    with pytest.raises(NotFound):
        client.delete(run.id)


def test_a_decision_is_for_the_call_as_it_was_read(client, paid):
    (call,) = client.wait(client.start("payer", "Pay.").id).calls
    for digest, code in (("of-another-asking", "stale"), (None, "not_asked_yet")):
        with pytest.raises(Conflict) as refusal:
            client.decide(call.model_copy(update={"digest": digest}), "approve")
        assert refusal.value.code == code
    assert paid == []


@pytest.mark.parametrize("error", [NotFound("no", "Gone."), InvalidFields("bad", {"a": "Wrong."})])
def test_a_refusal_can_cross_to_another_process(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), vars(copy), str(copy)) == (type(error), vars(error), error.message)


def test_refusals_are_typed(client):
    with pytest.raises(BadRequest, match="The agents are: payer"):
        client.start("nobody", "Hello.")
    with pytest.raises(BadRequest, match="cannot be written as JSON"):
        client.start("payer", "\udcff")
    with pytest.raises(TooLarge, match="message"):
        client.start("payer", "x" * 2**19)


@pytest.mark.parametrize("id", ["", "..", "a/cancel", "a?cursor=", "a\n"])
def test_an_id_never_leads_to_another_route(id):
    with pytest.raises(NotFound):
        Client(lambda *request: pytest.fail(f"Sent {request}")).get(id)


@pytest.mark.parametrize(
    ("status", "body", "error", "requests"),
    [
        (403, b'{"message": "Forbidden"}', Forbidden, 1),
        (429, b'{"message": "Too Many Requests"}', Unavailable, 2),
        (500, b'{"message": "Internal Server Error"}', Unavailable, 2),
        (500, b'{"error": {"code": "damaged_run", "message": "Damaged."}}', SaysoError, 1),
        (503, b'{"error": {"code": "store_busy", "message": "Busy."}}', Unavailable, 2),
        (200, b"<html>", SaysoError, 1),
    ],
)
def test_only_what_may_pass_is_tried_again(status, body, error, requests):
    sent = []
    with pytest.raises(SaysoError) as raised:
        Client(lambda *request: sent.append(request) or (status, {}, body), tries=2).get("run")
    assert (raised.type, len(sent)) == (error, requests)


def test_a_start_with_no_reply_names_the_run_that_it_may_have_made():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        client = Client(f"http://127.0.0.1:{deaf.getsockname()[1]}", tries=1)
        with pytest.raises(Unavailable, match=r"No reply from .* If it started, it is run_"):
            client.start("payer", "Pay.")


def test_waiting_gives_up_in_time(server, client):
    server.stack.workers.stop()
    with pytest.raises(TimeoutError, match="still working"):
        client.wait(client.start("payer", "Pay.").id, timeout=0.05)
