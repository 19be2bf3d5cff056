"""Images and PDFs: into a run, to the model and the tools, and out again."""

import base64
import hashlib
import json
from datetime import timedelta

import pytest
from pydantic import SecretStr

from sayso import Agent, Call, File, Gate, Model
from sayso.client.files import upload
from sayso.core import limits
from sayso.errors import BadRequest, Conflict, NotFound, TooLarge
from sayso.script import Raw, call
from sayso.testing import Rehearsal
from tests.support.files import data_in, pdf, png

MB = 2**20
PHOTO, INVOICE, LARGE = png(), pdf(), pdf("large.pdf", 4 * MB)
TOO_LONG = Raw({"error": {"code": "context_length_exceeded", "message": "Too long."}}, 400)


def answers(_request):
    return "Done."


def start(w, *files, message="Look.", **details):
    w.app = w.client("app")
    w.run_id = w.app.start(w.agent_name, message, files=files, **details).id
    w.settle()
    return w


def send(w, *files, message="And this.", **details):
    w.app.send(w.run_id, message, files=files, **details)
    w.settle()


def stored(w, part=""):
    return [item.key for item in w.backend.store.list("", "", 1000) if part in item.key]


def inline(file):
    data = base64.b64encode(file.data).decode()
    return {"name": file.name, "media_type": file.media_type, "data": data}


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_the_model_gets_each_file_after_its_name(world, api):
    w = start(world(Agent("a", model=Model(api=api)), answers), PHOTO, INVOICE)
    (request,) = w.requests
    assert ("input" in request.json) == (api == "responses")
    assert data_in(request) == [PHOTO.data, INVOICE.data]
    assert request.user_text.index("[File: photo.png]") < request.user_text.index("invoice.pdf")


def test_the_largest_file_is_in_neither_the_run_nor_its_messages(world):
    largest = pdf(size=limits.FILE_BYTES)
    w = start(world(Agent("a"), answers), largest)
    assert data_in(w.requests[0]) == [largest.data]
    assert len(w.backend.store.get(f"runs/{w.run_id}.json").body) < 3000
    assert len(json.dumps(w.messages)) < 400
    assert w.app.file(w.run_id, w.messages[0]["content"][1]) == largest
    assert not stored(w, "uploads/")


def test_files_need_no_words_and_are_among_the_events(world):
    w = start(world(Agent("a"), answers), PHOTO, message=None)
    send(w, INVOICE, message="")
    events = w.app.events(w.run_id).events
    sent = [file for event in events for file in event.files or ()]
    assert [w.app.file(w.run_id, file) for file in sent] == [PHOTO, INVOICE]


@pytest.mark.parametrize(
    ("stated", "data", "named"),
    [
        ("image/png", b'<?xml version="1.0"?>\n<svg onload="x()"/>', "is SVG"),
        ("application/pdf", b"<!DOCTYPE html><p>%PDF-1.4", "is HTML"),
        ("image/jpeg", b"\0\0\0\x18ftypheic", "is HEIC"),
        ("text/csv", b"a,b\n", "is text/csv"),
        ("image/png", b"words", "is said to be image/png"),
        ("image/png", b"", "is empty"),
    ],
)
def test_another_type_is_refused_by_name_and_nothing_is_stored(world, stated, data, named):
    w, file = world(Agent("a")), File("x.png", stated, data)
    answer = w.http("POST", "/runs", {"agent": "a", "files": [inline(PHOTO), inline(file)]})
    assert (answer.status, answer.json["error"]["code"]) == (400, "unsupported_file")
    assert f"'x.png' {named}" in answer.json["error"]["message"]
    with pytest.raises(BadRequest, match=named):
        start(w, file)
    assert not stored(w, "data/")


def test_the_content_decides_the_type_and_a_name_loses_its_folder(world):
    w = start(world(Agent("a"), answers), File("C:\\fakepath\\Scan.JPG", "text/html", PHOTO.data))
    part = w.messages[0]["content"][1]
    assert (part["name"], part["media_type"]) == ("Scan.JPG", "image/png")


@pytest.mark.parametrize(
    "sizes", [[limits.FILE_BYTES + 1], [14 * MB] * 3, [100] * (limits.FILES_PER_MESSAGE + 1)]
)
def test_too_much_is_refused_before_any_upload(world, sizes):
    w = world(Agent("a"))
    with pytest.raises(TooLarge):
        start(w, *(pdf(size=size) for size in sizes))
    assert not stored(w, "uploads/")


def test_the_server_holds_an_upload_to_the_limit_and_to_its_hash(world):
    w = world(Agent("a"))
    over = upload(w.client("app"), pdf(size=limits.FILE_BYTES + 1).data).model_dump()

    def code(upload):
        body = {"agent": "a", "files": [{"name": "a.pdf", "upload": upload}]}
        return w.http("POST", "/runs", body).json["error"]["code"]

    assert code(over) == "too_large"
    assert code(over | {"sha256": "0" * 64}) == code(over | {"id": "x" * 16}) == "bad_upload"


@pytest.mark.parametrize("file", [PHOTO, LARGE], ids=["inline", "uploaded"])
def test_a_repeat_counts_once_and_other_files_conflict(world, file):
    w = world(Agent("a"), answers)
    for _ in range(2):
        start(w, file, id="once")
        send(w, file, id="again")
    assert (len(w.requests), len(stored(w, "/file-")), stored(w, "uploads/")) == (2, 1, [])
    with pytest.raises(Conflict):
        start(w, INVOICE, id="once")
    with pytest.raises(Conflict, match="other files"):
        send(w, INVOICE, id="again")


def test_a_request_whose_reply_was_lost_needs_no_second_upload(world):
    w = world(Agent("a"), answers)
    for path, body in (("/runs", {"agent": "a"}), ("/runs/one/messages", {})):
        files = [{"name": "a.pdf", "upload": upload(w.client("app"), LARGE.data).model_dump()}]
        for _ in range(2):
            assert w.http("POST", path, body | {"id": "one", "files": files}).status < 300
        w.settle()
    assert len(w.requests) == 2


def test_an_upload_that_no_message_claims_is_cleared_away(world):
    w = world(Agent("a"))
    upload(w.client("app"), LARGE.data)
    w.skip(timedelta(days=1, hours=1))
    fresh = upload(w.client("app"), INVOICE.data)
    w.deploy(Agent("a"))
    assert stored(w, "uploads/") == [f"uploads/{fresh.id}/000"]


@pytest.mark.parametrize("how", ["delete", "erase"])
def test_files_go_with_their_run(world, how):
    w = start(world(Agent("a"), answers), PHOTO, LARGE, requester="dana")
    part = w.messages[0]["content"][1]
    w.app.delete(w.run_id) if how == "delete" else w.app.erase("dana")
    assert not stored(w, "/file-") + stored(w, "uploads/")
    assert not any(b"photo.png" in w.backend.store.get(key).body for key in stored(w))
    with pytest.raises(NotFound):
        w.app.file(w.run_id, part)


def test_only_a_file_of_that_run_can_be_fetched(world):
    w = start(world(Agent("a", auto=[long]), call("long"), answers), PHOTO)
    (result,) = (key for key in stored(w, "data/") if "-" not in key.split("/")[-1])
    photo, first = w.messages[0]["content"][1]["id"], w.run_id
    start(w, INVOICE)
    assert w.http("GET", f"/runs/{w.run_id}/files/{photo}").status == 404
    assert w.http("GET", f"/runs/{first}/files/{result.split('/')[-1]}").status == 404


def long() -> list:
    """A long result."""
    return ["word " * 9000, PHOTO]


def test_a_tool_and_its_preview_read_what_had_been_sent_before_the_call():
    read = []

    def pay(call: Call) -> str:
        """Pay."""
        read.extend(call.files)
        return "Paid."

    gate = Gate(pay, preview=lambda call: f"{len(call.files[-1].data)} bytes")
    chat = Rehearsal(Agent("a", gated=[gate]), "And?", call("pay"), "Done.")
    chat.send("First.", files=[PHOTO]).send("Pay.", files=[INVOICE])
    chat.send("No, this.", files=[pdf("other.pdf")])
    assert chat.approve().preview == "200 bytes"
    assert read == [PHOTO, INVOICE]


def test_a_tool_gets_the_latest_files_of_a_run_that_has_been_archived(world):
    def names(call: Call) -> list[str]:
        """List the files."""
        return [file.name for file in call.files if file.data]

    w = start(world(Agent("a", auto=[names]), *["Seen."] * 25, call("names"), "Done."))
    for n in range(25):
        send(w, png(f"{n}.png", n))
    assert w.handlers.engine.runs.load(w.run_id).head.archive
    assert json.loads(w.call["result"]) == [f"{n}.png" for n in range(5, 25)]


def test_a_gate_that_looks_at_the_files_asks_a_person(world):
    gate = Gate(long, when=lambda call: bool(call.files))
    assert start(world(Agent("a", gated=[gate]), call("long")), PHOTO).call["status"] == "pending"


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_tool_returns_an_image_beside_a_long_result(world, api):
    w = start(world(Agent("a", auto=[long], model=Model(api=api)), call("long"), answers))
    send(w)
    assert [data_in(request) for request in w.requests] == [[], [PHOTO.data], [PHOTO.data]]
    text, image = w.messages[2]["content"]
    assert text["text"] == "word " * 9000 + "\nReturned photo.png."
    assert w.app.file(w.run_id, image) == PHOTO


@pytest.mark.parametrize(
    ("file", "why"), [(LARGE, "over the limit"), (File("a.svg", "", b"<svg/>"), "is SVG")]
)
def test_a_returned_file_that_will_not_do_costs_only_itself(world, file, why):
    def shoot() -> File:
        """Take a picture."""
        return file

    w = start(world(Agent("a", auto=[shoot]), call("shoot"), answers))
    assert (w.call["status"], why in w.call["result"]) == ("succeeded", True)


def test_a_secret_is_masked_in_a_name_and_never_in_an_id(world):
    def unlock(pin: SecretStr) -> str:
        """Unlock."""
        return "Open."

    pin = hashlib.sha256(PHOTO.data).hexdigest()[:8]
    named = File(f"{pin}.png", "image/png", PHOTO.data)
    w = start(world(Agent("a", auto=[unlock]), call("unlock", pin=pin), "Done."), named)
    part = w.messages[0]["content"][1]
    assert (part["name"], w.app.file(w.run_id, part).data) == ("**********.png", PHOTO.data)


def test_a_request_holds_the_newest_files_and_reads_no_other(world, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_FILES_BYTES", 500)
    files = [pdf(f"{n}.pdf") for n in range(3)]
    w = start(world(Agent("a"), answers), files[0])
    (oldest,) = stored(w, "/file-")
    send(w, files[1])
    w.backend.store.delete(oldest)
    send(w, files[2])
    assert data_in(w.requests[-1]) == [files[1].data, files[2].data]
    assert "[File: 0.pdf. Left out for lack of room.]" in json.dumps(w.requests[-1].json)


def test_a_full_context_loses_old_files_before_any_words(world):
    old, new = pdf("old.pdf", 300_000), pdf("new.pdf", 200_000)
    small = lambda request: TOO_LONG if len(data_in(request)) > 1 else "Done."  # noqa: E731
    w = start(world(Agent("a"), small), old, message="Remember 42.")
    send(w, new)
    assert (w.run["status"], data_in(w.requests[-1])) == ("done", [new.data])
    assert "Remember 42." in (first := w.requests[-1].messages[0]["content"])
    assert "left out" in first


def test_a_file_that_the_model_refuses_does_not_end_the_conversation(world):
    broken = png("broken.png", 1)
    refusal = Raw({"error": {"message": "You uploaded an unsupported image."}}, 400)
    w = start(world(Agent("a"), lambda r: refusal if broken.data in data_in(r) else "Hm."), PHOTO)
    send(w, broken)
    assert "the model cannot take them" in w.requests[-1].user_text
    send(w, INVOICE)
    assert (w.run["status"], len(w.requests)) == ("done", 4)
    assert data_in(w.requests[-1]) == [PHOTO.data, INVOICE.data]


def test_a_file_that_the_model_cannot_hold_costs_no_turn(world):
    w = start(world(Agent("a"), lambda r: TOO_LONG if data_in(r) else "Done."), message="First.")
    send(w, LARGE, message="Read this.")
    first, _, last = (message["content"] for message in w.requests[-1].messages)
    assert (w.run["status"], first, last[:10]) == ("done", "First.", "Read this.")
