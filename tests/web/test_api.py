"""The HTTP API as any app meets it."""

import json
import re
import socket
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from sayso.core import limits
from sayso.dev.gateway import http_event
from sayso.web import api, approve

START = {"agent": "payer", "message": "Pay."}
SIGNED_ROUTES = [route for route in (*api.ROUTES, *approve.ROUTES) if not route.is_public]


@pytest.fixture
def http(server):
    with httpx2.Client(base_url=server.url, trust_env=False, timeout=60) as http:
        yield http


@pytest.fixture
def stored(server):
    """Every key and its contents, once the workers have stopped."""
    store = server.stack.backend.store
    return lambda: {item.key: store.get(item.key) for item in store.list("", "", 10_000)}


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def test_a_bad_request_names_its_field_and_stores_nothing(server, http, client, stored):
    run = client.wait(client.start("payer", "Pay.").id)
    server.stack.close()
    before = stored()
    send, yes = f"/runs/{run.id}/messages", {"run_id": run.id, "call_id": run.calls[0].id}
    yes["decision"] = "approve"
    edit = json.dumps(yes | {"decision": "edit", "arguments": {"cents": "N"}}).encode()
    for path, body, status, field in [
        ("/runs", {"message": "Hi."}, 400, "agent"),
        ("/runs", START | {"agent": "nobody"}, 400, "agent"),
        ("/runs", {"agent": "payer"}, 400, "`message`"),
        ("/runs", START | {"message": " \n"}, 400, "message"),
        ("/runs", START | {"message": 5}, 400, "message"),
        ("/runs", START | {"id": "../other"}, 400, "id"),
        ("/runs", START | {"id": "a\n"}, 400, "id"),
        ("/runs", START | {"contxt": {}}, 400, "contxt"),
        ("/runs", START | {"context": []}, 400, "context"),
        ("/runs", START | {"context": {"a": float("nan")}}, 400, "body"),
        ("/runs", START | {"message": "\ud800"}, 400, "body"),
        ("/runs", b'{"agent": "payer", "message": "Hi.", "context": {"a": 1e999}}', 400, "context"),
        ("/runs", START | {"messages": 5}, 400, "messages: expected a list, an object or text"),
        ("/runs", START | {"id": "a b"}, 400, "id: expected up to 128 letters"),
        ("/runs", [START], 400, "body"),
        ("/runs", b"", 400, "body"),
        ("/runs", b"\xff\xfe{", 400, "body"),
        ("/runs", b"[" * 100_000, 400, "body"),
        ("/runs", b" " * (limits.REQUEST_BYTES + 1), 413, "body"),
        ("/runs", START | {"message": "é" * (limits.MESSAGE_BYTES // 2 + 1)}, 413, "message"),
        ("/runs", START | {"context": {"a": "x" * limits.CONTEXT_BYTES}}, 413, "context"),
        ("/runs", START | {"context": nested(limits.NESTING + 1)}, 413, "context"),
        (send, {"id": "one"}, 400, "message"),
        (send, {"message": "x" * (limits.MESSAGE_BYTES + 1)}, 413, "message"),
        ("/runs/absent/messages", {"message": "Hi."}, 404, "absent"),
        ("/decisions", yes | {"decision": "yes"}, 400, "decision"),
        ("/decisions", yes | {"arguments": {"cents": 1}}, 400, "`arguments`"),
        ("/decisions", yes | {"decision": "respond"}, 400, "`result`"),
        ("/decisions", yes | {"decision": "edit", "arguments": {"cents": "all"}}, 400, "cents"),
        ("/decisions", edit.replace(b'"N"', b"6.000"), 400, "cents: A point"),
        ("/decisions", edit.replace(b'"N"', b"6.000000000000000001"), 400, "gets rounded"),
        ("/decisions", yes | {"digest": " "}, 400, "digest"),
        ("/decisions", yes | {"by": "cfo"}, 400, "by"),
        ("/decisions", yes | {"reason": "x" * (limits.REASON_BYTES + 1)}, 413, "reason"),
        ("/decisions", yes | {"call_id": "call_0"}, 404, "call_0"),
        ("/nowhere", {}, 404, "route"),
    ]:
        reply = http.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
        assert reply.status_code == status, (field, reply.text)
        assert field in reply.json()["error"]["message"]
    assert stored() == before


def test_what_is_just_within_the_limits_is_taken_with_a_byte_order_mark(http):
    body = START | {"message": "x" * limits.MESSAGE_BYTES, "context": nested(limits.NESTING)}
    assert http.post("/runs", content=json.dumps(body).encode("utf-8-sig")).status_code == 202


def test_repeats_by_id_count_once_even_when_they_race(http, client):
    def race(path, body):
        with ThreadPoolExecutor(8) as pool:
            return sorted(pool.map(lambda _: http.post(path, json=body).status_code, range(8)))

    start = {"agent": "payer", "message": "こんにちは", "id": "order:1"}
    assert race("/runs", start) == [200] * 7 + [202]
    assert http.post("/runs", json=start | {"message": "Other."}).status_code == 409
    assert race("/runs/order%3A1/messages", {"message": "Again.", "id": "m"}) == [202] * 8
    assert (
        http.post("/runs/order:1/messages", json={"message": "No.", "id": "m"}).status_code == 409
    )
    client.wait("order:1")
    reply = http.get("/runs/order:1/messages")
    said = [message["content"] for message in reply.json()["messages"] if message["role"] == "user"]
    assert said == ["こんにちは", "Again."]
    assert "こんにちは" in reply.text


def test_paging_gives_each_run_and_each_waiting_call_once(server, http, client):
    # Ids that begin with one another sort differently from their keys.
    ids = [f"r{n}{end}" for n in range(12) for end in ("", "-a", ".a", ":a", "_a")]
    for id in ids:
        client.start("payer", "Pay.", id=id)
    server.stack.wait_until_idle()
    assert all(http.get(path).json()["next"] for path in ("/runs", "/calls"))
    assert sorted(run.id for run in client.runs()) == sorted(ids)
    assert sorted(call.run_id for call in client.waiting_calls()) == sorted(ids)
    for path in ("/runs", "/calls", "/runs/r0/messages"):
        assert "cursor" in http.get(f"{path}?cursor=a b").json()["error"]["message"]


def test_details_are_a_boolean_however_it_is_spelt(http, client):
    path = f"/runs/{client.wait(client.start('payer', 'Hello.').id).id}/messages?details="
    for word, wanted in {"true": True, "True": True, "1": True, "false": False, "0": False}.items():
        assert ("usage" in http.get(path + word).json()["messages"][-1]) == wanted
    refused = http.get(path + "maybe")
    assert (refused.status_code, refused.json()["error"]["message"][:8]) == (400, "details:")


def test_null_stands_for_any_optional_field(http):
    nulls = dict.fromkeys(["messages", "id", "requester", "context"])
    assert http.post("/runs", json=START | nulls).status_code == 202


def test_no_signed_route_answers_without_a_caller(server):
    for route in SIGNED_ROUTES:
        handlers, path = server.stack.handlers, re.sub("{.*}", "run", route.path)
        event = http_event(route.method, path, {"X-Sayso-Principal": "cfo"}, b"{}", caller=None)
        reply = (handlers.api if route in api.ROUTES else handlers.approve)(event)
        assert (reply["statusCode"], json.loads(reply["body"])["error"]["code"]) == (
            403,
            "no_caller",
        )


def test_other_sites_and_hosts_are_refused(server, http, client):
    for headers in (
        {"Origin": "https://example.com"},
        {"Origin": "null", "Sec-Fetch-Site": "cross-site"},
        {"Origin": f"http://127.0.0.1:{server.port + 1}", "Sec-Fetch-Site": "same-site"},
        {"Host": f"example.com:{server.port}", "Sec-Fetch-Site": "same-origin"},
    ):
        assert http.post("/runs", json=START, headers=headers).status_code == 403
        for path in ("/calls", "/"):
            assert http.get(path, headers=headers).status_code == 403
    assert list(client.runs()) == []

    own = {"Host": f"localhost:{server.port}", "Origin": f"http://localhost:{server.port}"}
    assert http.post("/runs", json=START, headers=own).status_code == 202


def test_a_body_of_countless_unknown_fields_is_refused_in_little_memory(server):
    body = json.dumps(START | {f"{n:x}": 0 for n in range(400_000)}).encode()
    tracemalloc.start()
    try:
        answer = server.stack.request("POST", "/runs", {}, body)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (answer.status, b"400,002 fields, and takes only agent" in answer.body) == (400, True)
    assert peak < 100 * 2**20


def test_a_principal_longer_than_any_arn_is_refused(http, client):
    reply = http.post("/runs", json=START, headers={"X-Sayso-Principal": f"a{' ' * 60_000}b"})
    assert (reply.status_code, reply.json()["error"]["message"][:10]) == (413, "principal:")
    assert list(client.runs()) == []


@pytest.mark.parametrize("chunks", ["zz\r\n{}", "-2\r\n{}", "2\r\n{}junk\r\n", "ff\r\n{}", ""])
def test_a_broken_chunked_body_is_a_bad_request(server, chunks):
    head = f"POST /runs HTTP/1.1\r\nHost: localhost:{server.port}\r\nTransfer-Encoding: chunked"
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(f"{head}\r\n\r\n{chunks}".encode())
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile() as reply:
            assert " 400 " in reply.readline()
            assert "chunks are malformed" in reply.read()
