"""Files in a history that is exported or imported."""

import base64
import json

import pytest

from sayso import Agent, Call
from sayso.core import limits
from sayso.errors import BadRequest, TooLarge
from sayso.formats.export import WRITERS
from sayso.script import call
from tests.support.files import data_in, pdf, png
from tests.support.histories import asks, image, result, tool, user
from tests.support.shell import Shell

PHOTO, INVOICE = png(), pdf()
AGENTS = '''
from sayso import Agent, Call, File
from sayso.script import call

def crop(call: Call) -> File:
    """Crop."""
    return File("crop.png", "image/png", call.files[0].data + b"cropped")

def script(request):
    return call("crop") if len(request.messages) == 1 else "Done."

a = Agent("a", auto=[crop], script=script)
'''


def url(file):
    return f"data:{file.media_type};base64,{base64.b64encode(file.data).decode()}"


def as_part(file):
    return {"type": "file", "file": {"filename": file.name, "file_data": url(file)}}


def names(call: Call) -> list[str]:
    """List the files."""
    return [file.name for file in call.files]


def imported(w, messages, **details):
    w.run_id = w.client("app").start("a", messages=messages, **details).id
    w.settle()
    return w


@pytest.mark.parametrize("form", WRITERS)
def test_files_survive_the_command_line_and_each_format(tmp_path, form):
    sayso, large = Shell(tmp_path), pdf("Rechnung März.pdf", 6 * 2**20)
    (tmp_path / "agents.py").write_text(AGENTS)
    for file in (PHOTO, large):
        (tmp_path / file.name).write_bytes(file.data)
    sayso("run", "a", "Crop.", "--file", PHOTO.name, "--id", "old", "--agents", "agents.py")
    sayso("send", "old", "And this.", "--file", large.name)
    sayso("export", "old", "--format", form, "-o", "old.json")
    for _ in range(2):
        sayso("import", "old.json", "--id", "new")
    assert all(
        f"[File: {name}]" in sayso("show", "new").stdout for name in (PHOTO.name, large.name)
    )
    again = sayso("export", "new").stdout
    places = [again.index(url(PHOTO)), again.index("Returned crop.png."), again.index(url(large))]
    assert places == sorted(places)
    assert base64.b64encode(PHOTO.data + b"cropped").decode() in again


def test_imported_files_are_stored_apart_and_reach_the_model_and_the_tools(world):
    responses = {"type": "input_file", "filename": "b.pdf", "file_data": url(pdf("b.pdf"))}
    history = [user([image(url(PHOTO), detail="low"), as_part(INVOICE), responses])]
    w = imported(world(Agent("a", auto=[names]), call("names"), "Done."), history)
    assert "base64" not in json.dumps(w.messages)
    assert data_in(w.requests[0]) == [PHOTO.data, INVOICE.data, pdf("b.pdf").data]
    assert '"detail": "low"' in json.dumps(w.requests[0].json)
    assert json.loads(w.call["result"]) == ["file-1.png", "invoice.pdf", "b.pdf"]


def test_a_message_that_waits_for_a_call_keeps_its_files(world):
    history = [user(), asks(tool("names")), user([as_part(INVOICE)])]
    w = imported(world(Agent("a", auto=[names]), "Done."), history)
    assert data_in(w.requests[0]) == [INVOICE.data]


@pytest.mark.parametrize(
    ("last", "problem"),
    [
        (user([{"type": "file", "file": {"file_id": "file-1"}}]), "only with its data"),
        (user([{"type": "file", "file": {"file_data": "PHN2Zy8+"}}]), "is SVG"),
        (result(content=[image(url(PHOTO))]), "only in a user's message"),
    ],
)
def test_what_cannot_be_carried_over_is_refused(world, last, problem):
    with pytest.raises(BadRequest, match=problem):
        imported(world(Agent("a")), [user(), last])


@pytest.mark.parametrize("prefix", ["", "data:image/png;base64,"])
def test_only_files_take_a_history_past_the_size_of_a_request(world, prefix):
    with pytest.raises(TooLarge, match="without files"):
        imported(world(Agent("a")), [user(prefix + "x" * limits.REQUEST_BYTES)])
