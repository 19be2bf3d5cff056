"""A state folder belongs to one agents file."""

import json
import shutil
from pathlib import Path

import pytest

from sayso.dev.stack import LocalStack
from sayso.storage import keys
from tests.support.shell import CLERK, EXAMPLES, PAY


@pytest.fixture
def sandbox(sayso):
    """Another file with the same agent and tools, whose payments are not real."""
    file = sayso.folder / "sandbox.py"
    file.write_text(Path(CLERK).read_text().replace('f"pay {to}', 'f"pretend {to}'))
    return file


def stack_of(sayso):
    return LocalStack({"SAYSO_STATE": str(sayso.state)})


def as_0_1_left_it(sayso, files):
    """With no owner, and a file noted for each run."""
    stack = stack_of(sayso)
    stack.backend.store.delete("owner")
    for run in stack.runs():
        home = json.dumps([str(files[run.origin.id]), None]).encode()
        stack.backend.store.put(f"{keys.data(run.origin)}home", home, None)


def test_another_file_is_refused_before_anything_is_stored(sayso, sandbox):
    run = sayso.json("run", "clerk", PAY, "--agents", sandbox)
    store = stack_of(sayso).backend.store
    before = store.list("", "", 1000)
    for words in (
        ("approve", run["id"]),
        ("send", run["id"], PAY),
        ("run", "clerk", PAY),
        ("dev", "--port", "0"),
    ):
        assert f"belongs to {sandbox}" in sayso.error(*words, "--agents", CLERK)
    sayso.environ["SAYSO_AGENTS"] = CLERK
    assert "sayso use FILE" in sayso.error("approve", run["id"])
    assert store.list("", "", 1000) == before

    del sayso.environ["SAYSO_AGENTS"]
    shutil.copy(CLERK, sayso.folder)
    sayso("approve", run["id"])
    assert sayso.ran == ["pretend ann 500"]


def test_a_moved_file_takes_its_folder_back(sayso, sandbox):
    run = sayso.json("run", "clerk", PAY, "--agents", sandbox)
    sandbox.rename(sayso.folder / "moved.py")
    assert "not a Python file" in sayso.error("use", "misspelt.py")
    assert "sandbox.py, which is gone" in sayso.error("approve", run["id"])
    sayso("use", "moved.py")
    sayso("approve", run["id"])
    assert sayso.ran == ["pretend ann 500"]


def test_the_demo_works_before_and_beside_a_project(sayso):
    sayso("demo", "light")
    shutil.copy(CLERK, sayso.folder)
    run = sayso.json("run", "clerk", PAY)
    sayso.environ["SAYSO_AGENTS"] = "agents.py"
    assert "灯已经打开了" in sayso.paste(sayso("demo", "light").stdout, "approve").stdout
    assert [each["id"] for each in sayso.json("runs")] == [run["id"]]


def test_a_folder_from_0_1_goes_on_with_its_runs_file(sayso, sandbox):
    sayso("run", "light", "请把灯打开", "--id", "demo", "--agents", EXAMPLES)
    sayso("use", sandbox)
    sayso("run", "clerk", PAY, "--id", "mine")
    as_0_1_left_it(sayso, {"demo": EXAMPLES, "mine": sandbox})
    shutil.copy(CLERK, sayso.folder)
    sayso("approve", "mine")
    assert sayso.ran == ["pretend ann 500"]


def test_a_folder_that_two_files_shared_in_0_1_needs_a_choice(sayso, sandbox):
    for id in ("real", "trial"):
        sayso("run", "clerk", PAY, "--id", id, "--agents", CLERK)
    as_0_1_left_it(sayso, {"real": CLERK, "trial": sandbox})
    assert f"Run trial began with {sandbox}" in sayso.error("approve", "real")
    sayso("cancel", "trial")
    sayso("approve", "real")
    assert sayso.ran == ["pay ann 500"]


def test_a_tool_may_change_the_working_directory(sayso):
    shutil.copy(CLERK, sayso.folder)
    shown = sayso("run", "clerk", f"wander\n{PAY}", "--agents", "agents.py").stdout
    assert "Moved." in shown
    assert "Moved. Paid 500 to ann." in sayso.paste(shown, "approve").stdout
