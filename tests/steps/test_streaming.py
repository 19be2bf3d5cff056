"""A reply reaches its reader while it is written, and instructions follow the run's context."""

import json
from datetime import timedelta
from urllib.parse import quote

import httpx2
import pytest
from pydantic import SecretStr

from sayso import Agent
from sayso.core.masking import mask, mask_unfinished
from sayso.errors import SetupError, Unavailable
from sayso.models.scripted import scripted_transport
from sayso.script import Say, call
from sayso.testing.model import ScriptedModel
from sayso.testing.stack import SteppedStack

STORY = " ".join(f"word{n}" for n in range(40))


class Died(BaseException):
    pass


class Live(SteppedStack):
    """A model that takes its time over each word, and a reader who looks after each."""

    def __init__(self, folder, agent, *lines, pace=0.3, api="chat"):
        script = scripted_transport(ScriptedModel(lines))
        self.events, self.faults, self.puts, self.cursor = [], [], [], None

        def slowly(chunks):
            fault = self.faults.pop(0) if self.faults else None
            for n, chunk in enumerate(chunks):
                if fault and n == 10:
                    fault()
                yield chunk
                self.clock.time += timedelta(seconds=pace)
                self.read()

        def answer(request):
            reply = script.handle_request(request)
            return httpx2.Response(200, headers=reply.headers, content=slowly(reply.iter_bytes()))

        super().__init__([agent], folder, httpx2.MockTransport(answer), {"SAYSO_MODEL_API": api})
        self.app, store = self.client("app"), self.backend.store
        store.put = lambda key, *rest, put=store.put: self.puts.append(key) or put(key, *rest)
        self.app.start(agent.name, "Go.", id="run")

    def read(self):
        page = self.app.events("run", cursor=self.cursor)
        self.events, self.cursor = self.events + page.events, page.next

    def finish(self):
        self.skip(timedelta(minutes=30))
        self.read()
        assert not [
            item for item in self.backend.store.list("data/", "", 99) if "draft" in item.key
        ]

    def count(self, type):
        return sum(event.type == type for event in self.events)

    @property
    def replies(self):
        """As a chat window would show them."""
        texts = [""]
        for event in self.events:
            if event.type in ("text", "text_reset"):
                texts[-1] = texts[-1] + event.text if event.text else ""
            elif event.type == "text_end":
                texts.append("")
        return [text for text in texts if text]

    @property
    def draft_writes(self):
        return sum(key.endswith("/draft") for key in self.puts)


def raising(error):
    def fault(*_):
        raise error

    return fault


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_the_pieces_add_up_to_the_reply(tmp_path, api):
    live = Live(tmp_path, Agent("a", stream=True), STORY, api=api)
    live.finish()
    assert (live.replies, live.count("text"), live.count("text_reset")) == ([STORY], 40, 0)
    assert [m["content"] for m in live.app.messages("run")] == ["Go.", STORY]


def test_a_fast_model_is_written_four_times_a_second(tmp_path):
    live = Live(tmp_path, Agent("a", stream=True), STORY, pace=0.025)
    live.finish()
    assert (live.replies, live.draft_writes) == ([STORY], 4)


def test_an_agent_that_does_not_stream_touches_no_draft(tmp_path):
    live = Live(tmp_path, Agent("a"), STORY)
    store, read = live.backend.store, []
    store.get = lambda key, get=store.get: read.append(key) or get(key)
    live.finish()
    assert (live.replies, live.count("text")) == ([STORY], 1)
    assert not [key for key in read + live.puts if key.endswith("/draft")]


def test_a_retry_replaces_the_draft_and_no_call_comes_of_half_a_reply(tmp_path):
    def pay(cents: int) -> str:
        return "Paid."

    half = Say("I will pay that now.", (call("pay", cents=5), call("pay", cents=6)))
    live = Live(tmp_path, Agent("a", auto=[pay], stream=True), half, "I will not.")
    live.faults.append(raising(httpx2.ReadError("Lost.")))
    live.finish()
    assert (live.replies, live.count("text_reset"), live.count("call")) == (["I will not."], 1, 0)


def test_the_turn_after_a_dead_function_takes_its_draft_over(tmp_path):
    live = Live(tmp_path, Agent("a", stream=True), STORY, "Another story.")
    live.faults.append(raising(Died()))
    live.backend.store.delete = raising(Unavailable("gone", "The function is dead."))
    with pytest.raises(Died):
        live.settle()
    del live.backend.store.delete
    live.finish()
    assert (live.replies, live.count("text_reset")) == (["Another story."], 1)


def test_cancelling_takes_back_the_draft(tmp_path):
    live = Live(tmp_path, Agent("a", stream=True), STORY)
    live.faults.append(lambda: live.app.cancel("run"))
    live.finish()
    assert (live.replies, live.events[-1].run.status) == ([], "cancelled")


def test_a_store_that_refuses_drafts_only_delays_the_text(tmp_path):
    live = Live(tmp_path, Agent("a", stream=True), STORY)
    put, refuse = live.backend.store.put, raising(Unavailable("store_error", "Down."))
    live.backend.store.put = lambda key, *rest: (refuse if "draft" in key else put)(key, *rest)
    live.finish()
    assert (live.replies, live.count("text")) == ([STORY], 1)


def test_a_secret_that_arrives_in_pieces_stays_masked(tmp_path):
    def log_in(password: SecretStr) -> str:
        return "In."

    secret = " ".join(["horse battery staple"] * 5)
    agent = Agent("a", auto=[log_in], stream=True)
    live = Live(tmp_path, agent, call("log_in", password=secret), f"{STORY} {secret} {STORY}")
    live.finish()
    assert live.replies == [f"{STORY} ********** {STORY}"]
    assert live.count("text") > 40
    assert "horse" not in "".join(event.model_dump_json() for event in live.events)


@pytest.mark.parametrize("spell", [str, quote, json.dumps])
@pytest.mark.parametrize("secret", ["123", "pa ss/word", "合言葉は山と川" * 9, "🔑" * 30])
def test_every_draft_is_a_beginning_of_the_masked_reply(secret, spell):
    text = f"{STORY} {spell(secret)} {STORY}"
    whole = mask(text, [secret])
    assert whole != text
    assert all(whole.startswith(mask_unfinished(text[:n], [secret])) for n in range(len(text)))


def test_instructions_are_worked_out_for_each_turn(world):
    days = iter(["Monday", "Tuesday"])
    w = world(Agent("a", lambda context: f"{context.pop('name')}, {next(days)}"), "Hi.", "Bye.")
    w.start(context={"name": "Ann"})
    w.post("messages", {"message": "Again."})
    assert [r.messages[0]["content"] for r in w.requests] == ["Ann, Monday", "Ann, Tuesday"]


@pytest.mark.parametrize(
    ("instructions", "cause"), [(lambda c: c["plan"], "raised KeyError"), (lambda c: c, "dict")]
)
def test_broken_instructions_fail_the_run_until_they_are_mended(world, instructions, cause):
    w = world(Agent("a", instructions), "Hi.")
    assert cause in w.start()["error"]["message"]
    w.deploy(Agent("a", "Be kind."))
    w.post("resume")
    assert w.run["answer"] == "Hi."


@pytest.mark.parametrize(
    "option", [{"instructions": lambda: ""}, {"instructions": 5}, {"stream": 1}]
)
def test_a_wrong_option_is_refused_at_once(option):
    with pytest.raises(SetupError, match=next(iter(option))):
        Agent("a", **option)
