"""`sayso export` and `sayso import`, and what survives the trip from one to the other."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from sayso.cli import main
from sayso.cli.opening import local_target
from sayso.formats.export import WRITERS
from tests.support.histories import EVERYTHING, REFUND, asks, ran, result, says, tool, user
from tests.support.shell import printed_command

AGENTS = """
from tests.support.histories import log_in
from tests.support.histories import shop

agent = shop(log_in, script=lambda request: f"I read {len(request.messages)} messages.")
"""


@pytest.fixture
def sayso(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SAYSO_STATE", str(tmp_path / "state"))
    Path("agents.py").write_text(AGENTS)
    return lambda *words, input=None: CliRunner().invoke(main, words, input)


def imported(sayso, history, *options):
    text = history if isinstance(history, str | bytes) else json.dumps(history)
    answer = sayso("import", "-", "--json", *options, input=text)
    assert answer.exit_code == 0, answer.output
    return json.loads(answer.stdout)


def exported(sayso, run, *options):
    answer = sayso("export", run["id"], *options)
    assert answer.exit_code == 0, answer.output
    return answer.stdout


def decide(sayso, run, decision, index=0):
    with local_target(Path("state"), works=True, run_id=run["id"]) as target:
        target.decide(target.client.get(run["id"]).calls[index], decision)
        return target.follow(run["id"])


@pytest.mark.parametrize("form", WRITERS)
def test_each_format_makes_the_round_trip(sayso, form):
    run = imported(sayso, EVERYTHING)
    assert exported(sayso, run, "--format", form, "-o", "out.json") == ""
    again = json.loads(sayso("import", "out.json", "--json").stdout)
    assert json.loads(exported(sayso, again)) == EVERYTHING
    assert (again["status"], again["usage"]) == ("done", run["usage"])


def test_dotnet_gets_its_own_shape(sayso):
    run = imported(sayso, [user(), asks(tool(REFUND, order_id="A", cents=5)), result(), says("")])
    _, turn, answer, _ = json.loads(exported(sayso, run, "--format", "sk-dotnet"))
    names = [("PluginName", "BillingPlugin"), ("FunctionName", "refund_order")]
    assert turn["Role"] == {"Label": "assistant"}
    assert [list(item.items()) for item in turn["Items"] + answer["Items"]] == [
        [
            ("$type", "FunctionCallContent"),
            ("Id", "c1"),
            *names,
            ("Arguments", {"order_id": "A", "cents": 5}),
        ],
        [("$type", "FunctionResultContent"), ("CallId", "c1"), *names, ("Result", "ok")],
    ]


@pytest.mark.parametrize(("turn", "kept"), [(0, 2), (1, 5), (2, 7)])
def test_a_turn_number_replays_from_there(sayso, turn, kept):
    history = [*EVERYTHING, user("Thanks."), says("Bye.")]
    text = exported(sayso, imported(sayso, history), "--turn", str(turn))
    assert json.loads(text) == history[:kept]
    assert imported(sayso, text)["answer"].startswith("I read")
    assert ran == []


@pytest.mark.parametrize("options", [(), ("--turn", "0")])
def test_the_export_of_a_waiting_run_prints_the_command_that_cancels_it(sayso, options):
    run = imported(sayso, [user(), asks(tool(REFUND, order_id="A"))])
    words = printed_command(sayso("export", run["id"], *options).stderr, "cancel")
    assert "is cancelled" in sayso(*words[words.index("cancel") :]).stdout
    assert json.loads(sayso("pending", "--json").stdout) == []
    assert sayso("export", run["id"], *options).stderr == ""


def test_a_failed_export_leaves_the_file_alone(sayso):
    Path("out.json").write_text("kept")
    answer = sayso("export", imported(sayso, EVERYTHING)["id"], "--turn", "3", "-o", "out.json")
    assert (answer.exit_code, Path("out.json").read_text()) == (1, "kept")
    assert "last turn is number 2" in answer.stderr


@pytest.mark.parametrize("form", WRITERS)
def test_rejected_and_unknown_calls_stay_unrun_and_a_waiting_one_asks_again(sayso, form):
    calls = [tool(REFUND, id, order_id=id) for id in ("unwanted", "crash", "undecided")]
    run = imported(sayso, [user(), asks(*calls)], "--message", "Well?")
    decide(sayso, run, "reject", 0)
    original = decide(sayso, run, "approve", 1)
    assert [call.status for call in original.calls] == ["rejected", "unknown", "pending"]

    answer = sayso("export", run["id"], "--format", form)
    assert "may have taken effect" in answer.stderr and "still waits" in answer.stderr
    copy = imported(sayso, answer.stdout)
    rejected, unknown, waiting = copy["calls"]
    assert (rejected["status"], waiting["status"], ran) == ("rejected", "pending", [])
    assert unknown["result"].endswith("It may have taken effect.")
    decide(sayso, copy, "approve", 2)
    assert ran == [("refund", "undecided", 100)]
    assert json.loads(exported(sayso, copy))[-2] == user("Well?")


def test_a_masked_secret_is_never_given_to_a_tool(sayso):
    run = imported(sayso, [user(), asks(tool("log_in", user_name="ann", password="hunter-two"))])
    text = exported(sayso, run)
    assert "hunter" not in text
    answer = sayso("import", "-", input=text)
    assert answer.exit_code == 1
    assert "A secret argument is masked" in answer.stderr


@pytest.mark.parametrize("form", WRITERS)
def test_an_answered_call_keeps_its_other_arguments_beside_a_masked_secret(sayso, form):
    def history(password):
        return [user(), asks(tool("log_in", user_name="ann", password=password)), result()]

    run = imported(sayso, history("hunter-two"))
    again = imported(sayso, exported(sayso, run, "--format", form))
    assert json.loads(exported(sayso, again))[:3] == history("**********")


def test_an_export_cannot_steer_a_terminal(sayso):
    history = [user("\x1b[2J\x9b\u202e猫"), says("Hi.")]
    text = exported(sayso, imported(sayso, history))
    assert r"\u001b[2J\u009b\u202e猫" in text
    assert json.loads(text) == history


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read(sayso, encoding):
    data = json.dumps(EVERYTHING, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert json.loads(exported(sayso, imported(sayso, data.encode(encoding)))) == EVERYTHING


def test_a_file_in_a_legacy_encoding_is_refused(sayso):
    answer = sayso("import", "-", input='[{"role": "user", "content": "é"}]'.encode("cp1252"))
    assert (answer.exit_code, "Save the file as UTF-8" in answer.stderr) == (1, True)


def test_an_agents_sdk_session_database_is_named_as_one(sayso):
    answer = sayso("import", "-", input=b"SQLite format 3\x00\x10\x00\xff")
    assert (answer.exit_code, "`get_items()` as JSON" in answer.stderr) == (1, True)


def test_indentation_does_not_count_against_the_request_limit(sayso):
    text = json.dumps(EVERYTHING).replace("[", "[" + " " * 6 * 2**20, 1)
    assert imported(sayso, text)["status"] == "done"


def test_one_of_several_agents_has_to_be_named(sayso):
    Path("agents.py").write_text(f"{AGENTS}\nfrom sayso import Agent\nother = Agent('other')")
    answer = sayso("import", "-", input=json.dumps(EVERYTHING))
    assert (answer.exit_code, "shop, other" in answer.stderr) == (2, True)
    assert imported(sayso, EVERYTHING, "--agent", "other")["agent"] == "other"
