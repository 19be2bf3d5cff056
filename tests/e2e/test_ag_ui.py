"""The AG-UI adapter against the real `@ag-ui/client`, which checks each event that it gets."""

import json
import os
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from sayso.client import AsyncClient, Client
from sayso.dev.stack import LocalStack
from sayso.integrations.ag_ui import Chat
from sayso.integrations.ag_ui.chat import WAITING_NOTE
from tests.support.chat import HeldModel, back_end, script, serve, shop
from tests.support.model_server import serve_script

pytestmark = pytest.mark.e2e

HERE = Path(__file__).parent
NODE_MODULES = HERE.parents[1] / ".venv-npm/node_modules"


class StockClient:
    def __init__(self, url):
        self._node = subprocess.Popen(
            ["node", HERE / "ag_ui_client.cjs", f"{url}/chat"],
            env=os.environ | {"NODE_PATH": str(NODE_MODULES)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,  # So a warning of the client's fails the test.
            text=True,
        )

    def run(self, on_piece=lambda: None, **order):
        """Returns the text of every message that the client then holds."""
        print(json.dumps(order), file=self._node.stdin, flush=True)
        while (line := self._node.stdout.readline()) == '"piece"\n':
            on_piece()
        assert line.startswith("{"), line
        held = json.loads(line)
        self.interrupts = held["interrupts"]
        return [m.get("content") or m["toolCalls"][0]["function"] for m in held["messages"]]

    def confirm(self):
        yes = {"status": "resolved", "payload": {"approved": True}}
        return self.run(resume=[{"interruptId": asked["id"], **yes} for asked in self.interrupts])

    def close(self):
        self._node.kill()
        self._node.communicate()


class Site:
    def __init__(self, folder, exits):
        self.ran, self.model, self._exits = [], HeldModel(), exits
        environ = {
            "SAYSO_STATE": str(folder),
            "SAYSO_MODEL": "served",
            "OPENAI_BASE_URL": exits.enter_context(serve_script(script, self.model)),
        }
        agents = {"shop": shop(self.ran)}
        stack = exits.enter_context(closing(LocalStack(environ, lambda: agents)))
        stack.workers.watch_wake_ups()
        self.staff = Client(stack.request, principal="staff")
        chat = Chat(AsyncClient(stack.request, principal="app"), "shop")
        self._url = exits.enter_context(serve(back_end(chat)))
        exits.callback(self.model.go_on.set)

    def open(self):
        return self._exits.enter_context(closing(StockClient(self._url)))


@pytest.fixture
def site(tmp_path):
    with ExitStack() as exits:
        yield Site(tmp_path, exits)


def shown(tool):
    return {"name": tool, "arguments": '{"plan": "gold"}'}


def test_it_confirms_a_call_and_a_reloaded_page_can_too(site):
    site.model.go_on.set()
    first, asked = site.open(), ["cancel_plan", "One moment.", shown("cancel_plan")]
    assert first.run(say="cancel_plan") == asked
    reloaded = site.open()
    assert (reloaded.run(), site.ran) == (asked, [])
    assert reloaded.confirm() == first.confirm() == [*asked, "approved", "Done."]
    assert (first.interrupts, site.ran) == ([], ["cancel_plan"])


def test_it_waits_for_staff_and_picks_the_answer_up(site):
    site.model.go_on.set()
    client, waiting = site.open(), ["refund", "One moment.", WAITING_NOTE]
    assert client.run(say="refund") == client.run() == waiting
    site.staff.decide(next(site.staff.waiting_calls()), "approve")
    assert client.run() == client.run() == [*waiting, "Done."]


@pytest.mark.parametrize("breaks_off", [False, True])
def test_it_reads_a_reply_as_it_is_written_and_a_retry_replaces_the_draft(site, breaks_off):
    site.model.breaks_off = breaks_off
    messages = site.open().run(say="Hello there", on_piece=site.model.go_on.set)
    assert messages == ["Hello there", "You said: Hello there"]


def test_a_reply_that_a_lost_connection_cut_is_shown_once_and_whole(site):
    client, whole = site.open(), "You said: Hello there"
    _, part = client.run(say="Hello there", hangUp=True)
    assert whole.startswith(part) and part != whole
    site.model.go_on.set()
    assert client.run() == ["Hello there", whole]
