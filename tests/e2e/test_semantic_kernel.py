"""Both directions of the Python form, against the real semantic-kernel package."""

import json
import subprocess
from pathlib import Path

import pytest

from sayso.formats.export import as_python
from sayso.script import call
from tests.support.histories import EVERYTHING, image, ran, shop, user
from tests.support.model_server import serve_script

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
PHOTO = image("data:image/png;base64,iVBORw==")


@pytest.fixture(scope="module")
def app():
    """`app(script, message, saved)` is the history that a Semantic Kernel app saves."""
    environment = ROOT / ".venv-semantic-kernel"
    command = [environment / "bin/python", "-Xutf8", ROOT / "tests/e2e/semantic_kernel_app.py"]

    def app(script, message, saved=""):
        with serve_script(script) as url:
            return subprocess.check_output([*command, url, message], input=saved, encoding="utf-8")

    return app


def details(w):
    return w.pages(f"/runs/{w.run_id}/messages?details=true", "messages")


def test_a_history_that_the_package_saved_resumes_at_its_unanswered_call(app, world):
    def script(request):
        name = "Billing-RefundOrder" if request.results else "Orders-FindOrder"
        return call(name, orderId="A-1")

    w = world(shop(), "Done.")
    run = w.start(None, messages=app(script, "返金して"))
    assert (run["status"], run["usage"]["total_tokens"], ran) == ("waiting", 30, [])
    w.decide(w.call)
    assert (w.run["answer"], ran) == ("Done.", [("refund", "A-1", 100)])
    system, question, turn, found, *_ = details(w)
    assert system == {"role": "system", "content": "Hi"}
    assert question == user([{"type": "text", "text": "返金して"}, PHOTO])
    assert turn["model"] == "gpt-test"
    assert turn["tool_calls"][0]["function"] == {
        "name": "find_order",
        "arguments": '{"order_id": "A-1"}',
    }
    assert found["content"] == "{'id': 'A-1', 'paid': True}"


def test_the_package_carries_on_from_an_export_and_hands_it_back_whole(app, world):
    sent = []

    def script(request):
        sent.extend(request.messages)
        return "Welcome."

    w = world(shop())
    w.start(None, messages=EVERYTHING)
    saved = app(script, "Thanks.", json.dumps(as_python(details(w))))
    assert sent[:2] == EVERYTHING[:2]
    assert sent[2]["tool_calls"] == EVERYTHING[2]["tool_calls"]
    assert sent[3:5] == EVERYTHING[3:5]
    assert w.start(None, messages=saved)["answer"] == "Welcome."
    assert details(w)[:-2] == EVERYTHING
