"""`sayso dev` as a process of its own."""

import email
import email.policy
import re
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx2
import pytest

from sayso.agent.catalog import load_agents
from sayso.client import Client
from sayso.dev.workers import _THREADS_PER_FUNCTION
from tests.support.model_server import serve_script
from tests.support.shell import CLERK, EXAMPLES, PATIENCE, PAY, iter_until, wait_for

EXAMPLE_RUNS = {
    "weather": ("今日の東京の天気は？", 2, "東京は晴れ、最高気温は18度だにゃ。"),
    "light": ("请把灯打开", 1, "灯已经打开了。"),
    "support": ("Refund $120 of order A-1001", 1, "It will reach your card within five days."),
}


def test_the_examples_run_against_a_separate_model_server(sayso):
    agents = load_agents(Path(EXAMPLES))
    scripts = {message: agents[name].script for name, (message, *_) in EXAMPLE_RUNS.items()}
    with serve_script(lambda request: scripts[request.user_text](request)) as model:
        sayso.environ |= {"OPENAI_BASE_URL": model, "OPENAI_API_KEY": "dummy", "SAYSO_MODEL": "any"}
        with sayso.dev(EXAMPLES) as url, Client(url) as client:
            for name, (message, yeses, answer) in EXAMPLE_RUNS.items():
                run = client.wait(client.start(name, message).id)
                for _ in range(yeses):
                    assert run.status == "waiting"
                    client.decide(run.calls[-1], "approve")
                    run = client.wait(run.id)
                assert run.answer.endswith(answer)
                assert list(client.messages(run.id, details=True))[-1]["model"] == "served"
    assert (sayso.state / "light.txt").read_text() == "on\n"


def test_a_restart_picks_up_a_run_even_if_its_wake_ups_were_lost(sayso):
    sayso.environ["SAYSO_TOOL_TIMEOUT"] = "3"
    run = sayso.clerk("hold")
    with sayso.spawn("approve", run["id"]):
        wait_for(lambda: sayso.ran)
    with closing(sqlite3.connect(sayso.state / "sayso.db")) as database, database:
        database.execute("DELETE FROM wakeups")
    with sayso.dev(CLERK) as url, Client(url) as client:
        assert client.wait(run["id"]).calls[0].status == "unknown"
    assert sayso.ran == ["hold"]


def test_tools_that_time_out_are_not_rerun_beside_themselves_and_hold_up_nothing(sayso):
    sayso.environ["SAYSO_TOOL_TIMEOUT"] = "2"
    hangs = [f'hang {{"number": {number}}}' for number in range(_THREADS_PER_FUNCTION + 1)]
    with sayso.dev(CLERK) as url, Client(url) as client:
        run = client.wait(client.start("clerk", "\n".join(hangs)).id)
        for call in run.calls:
            client.decide(call, "approve")
        calls = client.wait(run.id, timeout=PATIENCE).calls
        assert {(call.status, call.error.code) for call in calls} == {("unknown", "tool_timeout")}
        assert len(sayso.ran) == len(set(sayso.ran))

        first = sayso.ran[0]
        client.decide(calls[int(first.split()[1])], "retry")
        wait_for(lambda: sayso.ran.count(first) == 2)


def test_the_server_and_commands_share_a_folder_and_its_inbox(sayso):
    with sayso.dev(CLERK) as url, Client(url) as client:
        run_id = sayso.json("run", "clerk", PAY)["id"]
        (file,) = wait_for(lambda: list(sayso.state.glob("outbox/*.eml")))
        mail = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
        assert f"{url}/review/" in mail.get_body("plain").get_content()
        assert "Pay 500 out of 900" in httpx2.get(url, trust_env=False).text
        sayso("approve", run_id)
        assert client.wait(run_id).answer == "Paid 500 to ann."
    assert sayso.ran == ["pay ann 500"]


@pytest.mark.parametrize(
    ("source", "problem"), [("x = (", "was never closed"), ("x = 1", "has no Agent")]
)
def test_a_bad_agents_file_fails_at_the_start(sayso, source, problem):
    (sayso.folder / "agents.py").write_text(source)
    assert problem in sayso.error("dev", "--port", "0")


def test_a_port_in_use_fails_at_the_start(sayso):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"Cannot listen on port {port}" in sayso.error("dev", "--port", port)


def test_an_unexpected_fault_is_answered_as_internal(sayso):
    with sayso.dev(CLERK) as url:
        (sayso.state / "outbox/folder.eml").mkdir(parents=True)
        reply = httpx2.get(f"{url}/inbox/mail", trust_env=False)
    assert (reply.status_code, reply.json()["error"]["code"]) == (500, "internal")
    assert "IsADirectoryError" in (sayso.folder / "dev.log").read_text()


def test_a_saved_agents_file_is_loaded_again_and_a_broken_one_is_reported(sayso):
    file, log = sayso.folder / "agents.py", sayso.folder / "dev.log"
    source = Path(CLERK).read_text()
    file.write_text(source)
    with sayso.dev(file) as url, Client(url) as client:
        first, second = (client.wait(client.start("clerk", PAY).id) for _ in range(2))
        file.write_text("import nothing_like_this\n")
        wait_for(lambda: "agents.py, line 1 (import nothing_like_this)" in log.read_text())
        client.decide(first.calls[0], "approve")
        assert client.wait(first.id).answer == "Paid 500 to ann."

        file.write_text(source.replace("Paid {cents}", "Sent {cents}"))
        wait_for(lambda: "Reloaded agents.py" in log.read_text())
        client.decide(second.calls[0], "approve")
        assert client.wait(second.id).answer == "Sent 500 to ann."


def test_the_links_in_earlier_mail_follow_the_server_to_another_port(sayso):
    sayso.environ["SAYSO_APPROVER_EMAILS"] = "ann@example.com"
    sayso.clerk('pay {"to": "太郎", "cents": 500}')
    (file,) = sayso.state.glob("outbox/*.eml")
    with sayso.dev(CLERK) as url:
        mail = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
        for kind in ("plain", "html"):
            text = mail.get_body((kind,)).get_content()
            link = re.search(rf'{url}/review/[^\s"]+', text)[0]
            assert "太郎" in text and "太郎" in httpx2.get(link, trust_env=False).text


def test_the_server_stops_when_its_folder_is_given_to_another_file(sayso):
    with sayso.spawn("dev", "--agents", CLERK, "--port", "0") as server:
        list(iter_until(server.stdout, "Ready"))
        sayso("use", EXAMPLES)
        server.wait(PATIENCE)
        assert f"now belongs to {EXAMPLES}" in server.stderr.read()
