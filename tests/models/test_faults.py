"""Each fault of a model's server has a name, and only those that may pass are tried again."""

import gzip
import socket
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Event, Thread
from typing import get_args

import pytest
from openai.types.responses import ResponseError

from sayso.deployment.settings import Settings
from sayso.models.client import OpenAIModels
from sayso.models.scripted import scripted_transport
from sayso.steps.ports import ModelError
from sayso.testing import Raw, Rehearsal
from tests.support.wire import HI, cashier, chat, items


def error(status, message="No.", headers=None, **fields):
    return Raw({"error": {"message": message, **fields}}, status, headers or {})


def fault_of(reply=None, url="", seconds=30, **options):
    transport = reply and scripted_transport(lambda request: reply)
    settings = Settings.of({"SAYSO_MODEL": "m", "OPENAI_BASE_URL": url})
    with pytest.raises(ModelError) as caught:
        OpenAIModels(settings, lambda name: None, transport).ask(
            cashier(), [{"role": "user", "content": "Hi"}], timedelta(seconds=seconds), **options
        )
    return caught.value


HELP = "See: https://help.aliyun.com/zh/model-studio/error-code#token-limit"
LASTING = [
    ("model_auth", error(401, code="invalid_api_key")),
    ("model_auth", Raw({"message": "Not authorized to perform InvokeModel"}, 403)),
    ("model_auth", Raw([{"error": {"code": 400, "message": "API key not valid."}}], 400)),
    ("model_quota", error(429, type="insufficient_quota", code="credit_balance_exhausted")),
    ("model_quota", error(429, code="insufficient_quota")),
    ("model_quota", error(429, code="project_spend_limit_exceeded")),
    ("model_quota", error(429, code="billing_not_active")),
    ("model_quota", error(429, code="PostpaidBillOverdue")),
    (
        "model_quota",
        error(429, f"Free allocated quota exceeded. {HELP}", code="insufficient_quota"),
    ),
    ("model_quota", error(402)),
    ("model_quota", error(200, code=402)),
    ("context_too_long", error(400, code="context_length_exceeded")),
    ("context_too_long", Raw({"message": "The maximum context length is 4096 tokens"}, 400)),
    ("context_too_long", error(500, "The request exceeds the available context size")),
    ("context_too_long", Raw(b"<h1>Too large</h1>", 413)),
    ("content_filtered", error(400, code="content_filter")),
    ("content_filtered", error(200, code="bio_policy")),
    ("model_not_found", Raw({"error": "model 'm' not found"}, 404)),
    ("model_not_found", Raw(status=307, headers={"location": "http://other.test/"})),
    (
        "model_needs_responses",
        error(400, "Function tools are not supported", param="reasoning_effort"),
    ),
    ("model_bad_request", Raw([{"error": {"message": "A thought_signature is missing"}}], 400)),
    ("model_bad_request", Raw({"detail": [{"msg": "\ud800"}]}, 422)),
    ("model_bad_request", error(200, code="invalid_prompt")),
    ("model_unavailable", error(500, headers={"x-should-retry": "false"})),
]
PASSING = [
    ("model_rate_limited", error(429, "Allocated quota exceeded.", code="insufficient_quota")),
    (
        "model_rate_limited",
        error(429, f"You exceeded your quota. {HELP}", code="insufficient_quota"),
    ),
    ("model_rate_limited", error(429, "You exceeded your current quota.", code=429)),
    ("model_rate_limited", error(200, code="rate_limit_exceeded")),
    ("model_unavailable", error(408)),
    ("model_unavailable", error(529)),
    ("model_unavailable", Raw(b"\xff<html>Bad gateway", 502)),
    ("model_unavailable", error(200, code=502)),
    ("model_unavailable", Raw({"error": "overloaded"})),
    ("model_unavailable", Raw({"choices": None})),
    ("model_unavailable", Raw({"choices": [{"error": {"message": "Lost."}}]})),
    ("model_unavailable", chat(content="Half", finish="error")),
    ("model_bad_reply", Raw(b"<html>Welcome</html>")),
    ("model_bad_reply", Raw(b"")),
    ("model_bad_reply", Raw(b'{"choices": [{"mess')),
    ("model_bad_reply", Raw(b"[" * 100_000)),
    ("model_bad_reply", Raw("text")),
]


@pytest.mark.parametrize(("code", "reply"), LASTING)
def test_a_lasting_fault_fails_at_once_and_resume_continues(code, reply):
    run = Rehearsal(cashier(), reply, "Hello.", api="chat").send("Hi")
    assert (run.status, run.error.code, len(run.requests)) == ("failed", code, 1)
    run.resume()
    assert run.answer == "Hello."


@pytest.mark.parametrize(("code", "reply"), PASSING)
def test_a_passing_fault_is_tried_again(code, reply):
    assert fault_of(reply).failure.code == code
    assert Rehearsal(cashier(), reply, "Hello.", api="chat").send("Hi").answer == "Hello."


@pytest.mark.parametrize("code", get_args(ResponseError.model_fields["code"].annotation))
def test_of_the_sdks_codes_for_a_failed_response_only_the_servers_own_are_tried_again(code):
    passing = ("server_error", "rate_limit_exceeded", "vector_store_timeout")
    assert fault_of(error(200, code=code)).retryable == (code in passing)


@pytest.mark.parametrize("reply", [items(status="failed"), Raw({"status": "in_progress"})])
def test_an_unfinished_response_is_tried_again(reply):
    assert Rehearsal(cashier(), reply, "Hello.", api="responses").send("Hi").answer == "Hello."


FULL_CONTEXT = {
    "OpenAI": "This model's maximum context length is 8192 tokens.",
    "OpenAI Responses": "Your input exceeds the context window of this model.",
    "Azure": "Input tokens exceed the configured limit of 272000 tokens.",
    "OpenAI, one message": "Invalid 'messages[3].content': string too long.",
    "vLLM": "The decoder prompt (length 5000) is longer than the maximum model length of 4096.",
    "vLLM, no room left": "max_tokens must be at least 1, got -53.",
    "llama.cpp": "request (5000 tokens) exceeds the available context size (4096 tokens)",
    "LM Studio": "The number of tokens to keep is greater than the context length.",
    "Ollama": "prompt too long; exceeded max context length by 9 tokens",
    "Anthropic": "prompt is too long: 213462 tokens > 200000 maximum",
    "Anthropic, with output": "input length and `max_tokens` exceed context limit: 9 + 9 > 10",
    "Gemini": "The input token count (1196265) exceeds the maximum number of tokens allowed.",
    "Gemini, bytes": "Request payload size exceeds the limit: 20971520 bytes.",
    "Mistral": "Prompt contains 40000, too large for model with 32768 maximum context length",
    "Bedrock": "Input is too long for requested model.",
    "Bedrock, tokens": "Too many input tokens. Max input tokens: 8192",
    "Bedrock, bytes": "The model returned the following errors: too many total text bytes",
    "xAI": "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
    "Groq": "Please reduce the length of the messages or completion.",
    "DashScope": "Range of input length should be [1, 30720]",
    "Moonshot": "Your request exceeded model token limit: 8192",
    "Z.ai": "Prompt exceeds max length",
    "Cohere": "too many tokens: total number of tokens in the prompt cannot exceed 4081",
    "Hugging Face": "`inputs` tokens + `max_new_tokens` must be <= 4096.",
}


@pytest.mark.parametrize("text", FULL_CONTEXT.values(), ids=FULL_CONTEXT)
def test_a_full_context_is_known_by_each_providers_words_in_any_wrapping(text):
    wrapped = [
        error(400, text),
        error(200, text),
        error(500, text),
        error(400, "Provider returned error", metadata={"raw": text}),
        Raw([{"error": {"message": text}}], 400),
        Raw({"Message": text}, 400),
        Raw({"error": "Bad Request", "message": text}, 400),
        Raw({"error": text}, 422),
        Raw(text.encode(), 400),
    ]
    faults = [fault_of(reply) for reply in wrapped]
    assert {(f.failure.code, f.retryable) for f in faults} == {("context_too_long", False)}


@pytest.mark.parametrize(
    ("reply", "is_full"),
    [
        (chat(content="Half", finish="model_context_window_exceeded"), True),
        (chat(content="Half", finish="model_length"), True),
        (error(400, type="request_too_large"), True),
        (
            error(429, "Request too large for gpt-4o on tokens per min: Limit 9, Requested 10."),
            True,
        ),
        (error(429, "Too many tokens, please wait before trying again."), False),
        (error(200, "Too many tokens, please wait before trying again."), False),
        (error(400, "Invalid 'input[1].call_id': string too long."), False),
        (error(400, "Unknown parameter: 'search_context_size'."), False),
        (error(400, "max_tokens is too large: 99999."), False),
    ],
)
def test_a_full_context_is_told_from_what_sending_less_would_not_cure(reply, is_full):
    assert (fault_of(reply).failure.code == "context_too_long") == is_full


def test_a_401_is_quoted_if_it_names_a_right_and_not_if_it_may_quote_the_key():
    denial = "User: arn:aws:sts::1:r is not authorized to perform: bedrock:InvokeModel on project/x"
    assert denial in fault_of(error(401, denial, code="access_denied")).failure.message
    assert "sk-01" not in fault_of(error(401, "Incorrect API key: sk-01**ef")).failure.message


def test_an_outage_that_never_ends_fails_with_the_servers_words():
    run = Rehearsal(cashier(), lambda request: error(503, "Down for repairs.")).send("Hi")
    run.skip(days=1)
    assert run.error.code == "model_unavailable"
    assert "HTTP 503: Down for repairs." in run.error.message


def test_a_long_error_is_cut():
    assert len(fault_of(Raw(b"x" * 100_000, 500)).failure.message) < 1100


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "6500"}, 6.5),
        (
            {
                "retry-after": "Tue, 01 Jan 2030 00:02:00 GMT",
                "date": "Tue, 01 Jan 2030 00:00:00 GMT",
            },
            120,
        ),
        ({"retry-after": "Thu, 01 Jan 1970 00:00:00 GMT"}, 0),
        ({"retry-after": "9" * 400}, 86_400),
        ({"retry-after": "nan"}, 0),
        ({"retry-after": "-5"}, 0),
    ],
)
def test_retry_after_is_read_in_each_form(headers, seconds):
    assert fault_of(error(429, headers=headers)).retry_after == timedelta(seconds=seconds)


@contextmanager
def serving(behave):
    """A server on loopback that gives one connection to `behave`. Yields its URL."""
    over = Event()

    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.recv(2**16)
            behave(connection, over)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=serve, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            over.set()


def stall(connection, over):
    over.wait()


def dripping(start, drop):
    def drip(connection, over):
        connection.sendall(start)
        while not over.wait(0.02):
            connection.sendall(drop)

    return drip


GZIP = b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"")[:10]
EMPTY_GZIP_BLOCK = b"\x00\x00\x00\xff\xff"
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
DRIPS = {
    "blank lines": dripping(b"HTTP/1.1 200 OK\r\n\r\n", b"\n"),
    "102": dripping(b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
    "header": dripping(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a"),
    "gzip": dripping(b"HTTP/1.1 200 OK\r\n" + GZIP, EMPTY_GZIP_BLOCK),
    "error": dripping(b"HTTP/1.1 500 Oops\r\n" + GZIP, EMPTY_GZIP_BLOCK),
    "comments": dripping(STREAM, b": busy\n\n"),
}


def hang_up(connection, over):
    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{")


def flood(connection, over):
    connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    while not over.is_set():
        connection.sendall(b" " * 2**16)


@pytest.mark.parametrize(
    ("behave", "seconds", "code", "retryable"),
    [
        (stall, 0.5, "model_timeout", True),
        (hang_up, 60, "model_unavailable", True),
        (flood, 60, "reply_too_large", False),
    ],
)
def test_a_server_cannot_hold_a_request_for_ever(behave, seconds, code, retryable):
    with serving(behave) as url:
        fault = fault_of(url=url, seconds=seconds)
    assert (fault.failure.code, fault.retryable) == (code, retryable)


@pytest.mark.parametrize("drip", DRIPS.values(), ids=DRIPS)
def test_a_server_that_keeps_sending_a_little_is_hung_up_on(drip):
    hung_up = Event()

    def behave(connection, over):
        with suppress(OSError):
            drip(connection, over)
        hung_up.set()

    with serving(behave) as url:
        fault = fault_of(url=url, seconds=0.3, on_text=[].append)
        assert hung_up.wait(30)
    assert (fault.failure.code, fault.retryable) == ("model_timeout", True)


def test_the_deadline_holds_on_a_socket_kept_from_an_earlier_request():
    def behave(connection, over):
        body = b'{"choices": [{"message": {"content": "Hi."}}]}'
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        while b"Again" not in connection.recv(2**16):
            pass
        DRIPS["102"](connection, over)

    with serving(behave) as url:
        models = OpenAIModels(Settings.of({"SAYSO_MODEL": "m", "OPENAI_BASE_URL": url}), {}.get)
        assert models.ask(cashier(), HI, timedelta(seconds=30)).text == "Hi."
        with pytest.raises(ModelError) as caught:
            models.ask(cashier(), [{"role": "user", "content": "Again"}], timedelta(seconds=0.3))
    assert caught.value.failure.code == "model_timeout"


def test_an_endless_error_is_named_by_its_status():
    with serving(dripping(b"HTTP/1.1 503 Busy\r\n\r\n", b"x" * 2**19)) as url:
        assert "HTTP 503" in fault_of(url=url).failure.message


def test_a_server_that_is_not_there_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        fault = fault_of(url=f"http://{address}/v1")
    assert fault.retryable
    assert address in fault.failure.message
