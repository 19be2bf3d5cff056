"""A conversation that outgrows its model goes on with less, and its history stays whole."""

import json
import re
from datetime import timedelta
from itertools import pairwise
from random import Random

import pytest
from pydantic import BaseModel, SecretStr

from sayso import Agent
from sayso.script import Raw, Say, call

READ_MORE = "sayso_read_more"
TOO_LONG = Raw({"error": {"code": "context_length_exceeded", "message": "Too long."}}, 400)
REPORT = "".join(f"line {n:07}\n" for n in range(60_000))


class Small:
    """A model that refuses a request of over `limit` characters."""

    def __init__(self, limit, script):
        self.limit, self.script, self.taken, self.refused = limit, script, [], 0

    def __call__(self, request):
        if len(json.dumps(request.json)) > self.limit:
            self.refused += 1
            return TOO_LONG
        self.taken.append(request)
        return self.script(request)


def report() -> str:
    """The report."""
    return REPORT


def pay(cents: int) -> str:
    """Pay."""
    return "Paid."


def reporter(request):
    return call("report") if request.user_text == "Report." and not request.results else "Done."


def say(w, text):
    w.post("messages", {"message": text})
    assert w.run["status"] == "done", w.run["error"]


def offers_paging(request):
    return READ_MORE in [tool.name for tool in request.tools]


def read_on(text):
    message, offset = re.search(r"message=(\d+), offset=(\d+)", text).groups()
    return {"message": int(message), "offset": int(offset)}


def prefix_changes(requests):
    return sum(b.messages[: len(a.messages)] != a.messages for a, b in pairwise(requests))


def data_read(w, action):
    """The bytes of results and segments that a fresh container fetches."""
    del w.handlers.engine.runs
    store, keys = w.backend.store, []
    store.get = lambda key, get=store.get: keys.append(key) or get(key)
    action()
    del store.get
    return sum(len(store.get(key).body) for key in keys if key.startswith("data/"))


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_large_result_is_shortened_once_and_stays_whole_in_the_history(world, api):
    model = Small(70_000, reporter)
    w = world(Agent("a", auto=[report]), model, environ={"SAYSO_MODEL_API": api})
    assert w.start("Report.")["answer"] == "Done."
    assert list(map(offers_paging, model.taken)) == [False, True]
    (sent,) = model.taken[1].results
    assert sent.startswith(REPORT[: read_on(sent)["offset"]] + "\n[Shortened.")
    assert sent.endswith(REPORT[-1000:])
    assert w.messages[2]["content"] == REPORT

    refused = model.refused
    for text in ("Thanks.", "Bye."):
        say(w, text)
    assert prefix_changes(model.taken) == 0
    for _ in range(12):
        say(w, "Report.")
    assert model.refused == refused
    assert model.taken[-1].messages[0]["content"] == "Report."  # No turn had to go.


def test_a_long_chat_loses_its_oldest_turns_and_is_refused_once(world):
    model = Small(20_000, lambda request: "Noted.")
    w = world(Agent("a", "Be brief."), model)
    w.start("Hello.", messages=[{"role": "system", "content": "Speak French."}])
    for n in range(100):
        say(w, f"{n} {'x' * 500}")
    system, first, *_ = model.taken[-1].messages
    left_out = 2 + 2 * int(first["content"].split()[0])
    assert all(part in system["content"] for part in ("brief", "French", f"{left_out} earlier"))
    assert (model.refused, len(w.messages)) == (1, 203)
    assert prefix_changes(model.taken) <= 12
    assert not any(map(offers_paging, model.taken))


def test_a_long_exchange_keeps_its_question_and_its_last_results(world):
    def step(n: int) -> str:
        return f"{n} {'x' * 900}"

    lines = iter([*(call("step", n=n) for n in range(40)), "Done."])
    model = Small(10_000, lambda request: next(lines))
    w = world(Agent("a", auto=[step], max_steps=50), model)
    assert w.start("Count.")["answer"] == "Done."
    assert (model.taken[-1].user_text, model.taken[-1].results[-1]) == ("Count.", step(39))
    ids = [m["tool_call_id"] for m in w.messages if m["role"] == "tool"]
    assert len(set(ids)) == 40


def test_the_model_can_page_through_all_of_a_result(world):
    pages, where = [], {}

    def reader(request):
        if not request.results:
            return call("report")
        last = request.results[-1]
        if not where:
            where.update(read_on(last))
            pages.append(last[: where["offset"]])
        else:
            text, _, footer = last.rpartition("\n[Characters")
            pages.append(text)
            if "the end" in footer:
                return "Done."
            where["offset"] = int(re.search(r"offset=(\d+)", footer)[1])
        return call(READ_MORE, **where)

    w = world(Agent("a", auto=[report], max_steps=99), Small(300_000, reader))
    assert w.start()["answer"] == "Done."
    assert "".join(pages) == REPORT
    assert sum(notice.type == "call.approved" for notice in w.published) == 1


def test_paging_neither_waits_for_a_gated_call_nor_holds_one_up(world):
    mixed = [
        call(READ_MORE, message=99),
        call("pay", cents=5),
        call(READ_MORE, message=2, find="line 0031234"),
        call(READ_MORE, offset="far"),
    ]
    lines = iter([call("report"), mixed, "Done."])
    w = world(Agent("a", auto=[report], gated=[pay]), Small(70_000, lambda r: next(lines)))
    _, missing, payment, found, invalid = w.start()["calls"]
    assert (missing["status"], invalid["status"]) == ("failed", "failed")
    assert "line 0031234" in found["result"]
    w.decide(payment)
    assert (w.run["calls"][2]["result"], w.run["answer"]) == ("Paid.", "Done.")
    assert w.pages(f"/runs/{w.run_id}/audit", "entries")


def test_a_page_never_shows_half_a_secret(world):
    def log_in(password: SecretStr) -> str:
        return REPORT[:300_000] + password.get_secret_value() + REPORT[:9_000]

    page = call(READ_MORE, message=2, offset=300_004)
    lines = iter([call("log_in", password="open-sesame-42"), page, "Done."])
    w = world(Agent("a", auto=[log_in]), Small(70_000, lambda r: next(lines)))
    assert w.start()["calls"][1]["status"] == "succeeded"
    assert "sesame" not in json.dumps([w.run, w.messages])


def test_an_approvers_comment_survives_shortening(world):
    model = Small(70_000, reporter)
    w = world(Agent("a", gated=[report]), model)
    w.decide(w.start("Report.")["calls"][0], reason="Only this once.")
    assert model.taken[-1].results[0].endswith("Only this once.")


def test_a_huge_message_is_shortened_and_the_next_is_answered(world):
    model = Small(9_000, lambda request: request.user_text[-5:])
    w = world(Agent("a"), model)
    assert w.start(REPORT[:250_000] + " Why?")["answer"] == " Why?"
    assert offers_paging(model.taken[-1])
    say(w, "Hello")
    assert w.run["answer"] == "Hello"


def test_instructions_that_never_fit_fail_the_run_until_a_resume_finds_room(world):
    model = Small(5_000, lambda request: "Done.")
    w = world(Agent("a", "x" * 6_000), model)
    assert w.start("y" * 4_000)["error"]["code"] == "context_too_long"
    assert model.refused <= 6
    w.deploy(Agent("a"))
    w.post("resume")
    assert (w.run["answer"], model.taken[-1].user_text) == ("Done.", "y" * 4_000)


def test_a_deploy_may_bring_a_larger_model(world):
    model = Small(70_000, reporter)
    w = world(agent := Agent("a", auto=[report]), model)
    w.start("Report.")
    model.limit = 10**7
    w.deploy(agent)
    say(w, "Report.")
    assert model.taken[-1].results == [REPORT]


@pytest.mark.parametrize("seed", range(6))
def test_any_mix_of_sizes_is_answered(world, seed):
    """The scripted model also refuses any request that parts a call from its result."""
    random = Random(seed)

    def text():
        return "x" * random.choice([5, 300, 3_000, 40_000])

    def echo(text: str, size: int) -> str:
        return "y" * size

    def script(request):
        calls = (call("echo", text=text(), size=len(text())) for _ in range(random.randrange(3)))
        return Say(text(), tuple(calls))

    agent = Agent("a", auto=[echo], max_steps=99, window=random.choice([None, 6]))
    w = world(agent, Small(random.choice([6_000, 50_000]), script))
    w.start(text())
    for _ in range(8):
        say(w, text())


def test_many_shortened_results_are_not_fetched_again_once_read(world):
    def dump(n: int) -> str:
        return f"{n} {REPORT}"

    lines = iter([[call("dump", n=n) for n in range(20)], "Done.", "Bye."])
    w = world(Agent("a", auto=[dump]), Small(70_000, lambda r: next(lines)))
    w.start()
    w.http("POST", f"/runs/{w.run_id}/messages", {"message": "Thanks."})
    assert data_read(w, w.settle) < 100_000
    assert w.run["answer"] == "Bye."


def test_a_window_reads_only_the_end_of_the_archive(world):
    w = world(Agent("a", window=2), lambda request: "Noted.")
    w.start()
    for n in range(70):
        say(w, f"{n} {'x' * 250_000}")
    w.http("POST", f"/runs/{w.run_id}/messages", {"message": "Thanks."})
    assert data_read(w, w.settle) < 70 * 250_000 / 2


def test_requests_that_bring_no_reply_count_against_the_budget(world):
    choice = {"message": {"content": None}, "finish_reason": "MALFORMED_FUNCTION_CALL"}
    malformed = Raw({"choices": [choice], "usage": {"total_tokens": 100}})
    w = world(Agent("a", auto=[pay], token_budget=500), lambda request: malformed)
    w.start()
    w.skip(timedelta(hours=1))
    assert w.run["error"]["code"] == "token_budget"
    assert w.run["usage"]["total_tokens"] == 100 * len(w.requests) == 800


@pytest.mark.parametrize(
    "text",
    [
        '```json\n{"ok": true}\n```',
        '\n```\r\n{"ok": true}\r\n```\n',
        '```JSON {"ok": true}```',
        '```json{"ok": true}```',
        '{"ok": true}',
    ],
)
def test_a_structured_answer_is_read_out_of_a_code_fence(world, text):
    class Verdict(BaseModel):
        ok: bool

    assert world(Agent("a", output=Verdict), text).start()["answer"] == {"ok": True}
