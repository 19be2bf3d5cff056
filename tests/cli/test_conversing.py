"""`demo` and `chat`, with piped input and at a terminal."""

import os
import pty
import select
import sys
from contextlib import contextmanager

import pytest

from tests.support.shell import CLERK, EXAMPLES, PATIENCE, PAY, printed_command


def test_the_demo_with_no_input_prints_a_command_that_works_from_anywhere(sayso, tmp_path):
    sayso.environ["PATH"] = ""
    shown = sayso.execute([sys.executable, "-m", "sayso", "demo"]).stdout
    assert "Scripted" in shown
    assert "Refund $120.00 of $480.00; no earlier refunds" in shown
    assert not list(sayso.state.glob("demo/refunds-*"))

    approved = sayso.execute(printed_command(shown, "approve"), cwd=tmp_path).stdout
    assert "It will reach your card" in approved
    (ledger,) = sayso.state.glob("demo/refunds-*")
    assert len(ledger.read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("example", "keys", "answer"),
    [
        ("support", "maybe\n\nn: too much\n", "Rejected by user. too much"),
        ("weather", "\ufeffY\r\n ｙ \r\n", "東京は晴れ、最高気温は18度だにゃ。"),
        ("light", "yes", "灯已经打开了。"),
    ],
)
def test_the_demo_takes_piped_answers(sayso, example, keys, answer):
    lines = sayso("demo", example, input=keys).stdout.splitlines()
    assert next(line for line in lines if line.startswith("agent")).endswith(answer)


def test_the_demo_and_a_projects_own_agents_share_a_folder(sayso):
    shown = sayso("demo", "light").stdout
    own = sayso.clerk(PAY)
    assert "灯已经打开了" in sayso.paste(shown, "approve").stdout
    assert sayso.json("approve", own["id"])["answer"] == "Paid 500 to ann."
    assert sayso.json("run", "clerk", PAY)["status"] == "waiting"


def test_chat_takes_every_decision_over_several_messages(sayso):
    keys = [
        *(PAY, 'edit: {"to": "ann"}', "edit: {", 'edit: {"to": "bob", "cents": 5}'),
        *('ask_human {"question": "Which?"}', "y", "respond", "The red one"),
        *('log_in {"user": "ann", "password": "x"}', "later"),
    ]
    done = sayso("chat", "clerk", "--agents", CLERK, input="\n".join(keys))
    assert "cents: Field required" in done.stderr
    assert "agent     The red one" in done.stdout
    assert sayso.ran == ["pay bob 5"]

    (waiting,) = sayso.json("pending")
    assert waiting["digest"] in printed_command(done.stdout, "approve")
    sayso("chat", "--run", waiting["run_id"], input="y\n")
    assert sayso.ran == ["pay bob 5", "log_in ann x"]


def test_chat_leaves_a_call_that_needs_somebody_else(sayso):
    cfo = "arn:aws:iam::123456789012:user/cfo"
    done = sayso("chat", "support", "--agents", EXAMPLES, "--as", cfo, input="A-1003\ny\ny\n")
    assert "0 of 2; open to controller, treasurer" in done.stdout
    assert "Decide [" not in done.stdout and "sayso approve" not in done.stdout
    assert "refund still waits" in done.stdout


@contextmanager
def at_terminal(sayso, *words, typed_ahead=b""):
    """Yields the process, a way to type, and a way to read until some text has appeared."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed_ahead)

    def read_until(text):
        screen = b""
        while text.encode() not in screen:
            assert select.select([keyboard], [], [], PATIENCE)[0], screen
            screen += os.read(keyboard, 4096)
        return screen.decode(errors="replace")

    with sayso.spawn(*words, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        yield process, lambda keys: os.write(keyboard, keys), read_until
    os.close(keyboard)
    os.close(terminal)


def test_a_yes_typed_before_the_call_was_shown_does_not_count(sayso):
    with at_terminal(sayso, "demo", "light", typed_ahead=b"y\n") as (process, press, read_until):
        read_until("Decide [")
        press(b"n\n")
        read_until("抱歉")
        assert process.wait(PATIENCE) == 0
    assert not (sayso.state / "light.txt").exists()


def test_at_a_terminal_a_call_that_the_command_does_not_name_is_shown_first(sayso):
    run = sayso.clerk('pay {"to": "[red]:smile:\\u001b[2J", "cents": 500}')
    with at_terminal(sayso, "approve", run["id"]) as (process, press, read_until):
        assert r'to = "[red]:smile:\u001b[2J"' in read_until("[y/n]")
        press(b"n\n")
        assert process.wait(PATIENCE) == 1
    assert sayso.ran == []
