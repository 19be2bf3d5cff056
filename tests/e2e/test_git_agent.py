"""examples/git_agent, as its README runs it: real git, the real SDK, and a browser."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from threading import Event

import pytest
from playwright.sync_api import sync_playwright

from sayso.script import call
from tests.support.model_server import serve_script
from tests.support.shell import PATIENCE, SAYSO, Shell

pytestmark = pytest.mark.e2e

ROOT = Path(__file__).parents[2]


def git(repository, *words):
    return subprocess.check_output(["git", "-C", repository, *words], text=True)


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "my repository"
    git(tmp_path, "init", "-q", folder)
    git(folder, "config", "user.name", "Ann")
    git(folder, "config", "user.email", "ann@example.com")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Begin")
    (folder / "hello.txt").write_text("Hello.\n")
    git(folder, "add", "hello.txt")
    return folder


def approve_in_the_inbox(url):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url)
        page.get_by_role("list", name="Calls").get_by_role("link").click()
        page.get_by_text("Add a greeting").first.wait_for()
        page.get_by_role("button", name="Approve", exact=True).click()
        page.wait_for_load_state()


def test_a_stock_agent_commits_once_after_an_approval(repository, tmp_path):
    sayso = Shell(shutil.copytree(ROOT / "examples/git_agent", tmp_path / "example"))
    is_waiting, told = Event(), []

    def model(request):
        told[:] = request.results
        if len(told) < 2:  # It is impatient, and sends the call again.
            return call("git_commit", repo_path=request.user_text, message="Add a greeting")
        is_waiting.set()
        open_id = re.search(r'the id "(\S+)"', told[-1])
        return call("sayso_wait", id=open_id[1], seconds=50) if open_id else told[-1]

    sayso.execute([SAYSO, "tools", "pin", "--agents", "policy.py"])
    command = [ROOT / ".venv-frameworks/bin/python", "main.py", repository]
    with sayso.dev("policy.py") as url, serve_script(model) as model_url:
        environ = os.environ | {
            "OPENAI_BASE_URL": model_url,
            "OPENAI_API_KEY": "dummy",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
        }

        def agent():
            return subprocess.Popen(
                command, cwd=sayso.folder, env=environ, stdout=subprocess.PIPE, text=True
            )

        with agent() as first:
            was_waiting = is_waiting.wait(PATIENCE)
            first.kill()
        assert was_waiting
        asked = told[0]
        is_waiting.clear()
        with agent() as second:
            try:
                assert is_waiting.wait(PATIENCE)
                assert told == [asked, asked] and asked.startswith("Waiting, not run")
                assert git(repository, "log", "--format=%s") == "Begin\n"
                approve_in_the_inbox(url)
                answer, _ = second.communicate(timeout=PATIENCE)
            finally:
                second.kill()
    assert git(repository, "log", "--format=%s") == "Add a greeting\nBegin\n"
    assert git(repository, "rev-parse", "HEAD").strip() in answer
