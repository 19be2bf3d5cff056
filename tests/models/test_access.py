"""Which server is asked, on which API, and with what proof. A transport answers for them all."""

import json
import sys
from datetime import timedelta

import httpx2
import pytest

from sayso import Agent, Model
from sayso.deployment.settings import Settings
from sayso.errors import SetupError
from sayso.models.client import OpenAIModels
from sayso.models.endpoint import endpoint_for, is_scripted
from sayso.models.scripted import scripted_transport
from sayso.steps.ports import ModelError
from sayso.testing import Raw

OPENAI = "https://api.openai.com/v1"
AZURE = "https://mine.openai.azure.com/openai/v1/"
BEDROCK = "https://bedrock-runtime.eu-west-1.amazonaws.com/openai/v1"
MANTLE = "https://bedrock-mantle.us-west-2.api.aws/openai/v1"
KEY = "sk-0123456789abcdef"


class Deployment:
    def __init__(self, url, key=KEY, **environ):
        self.key, self.reply, self.exchanges = key, lambda: "Hi.", []
        script = scripted_transport(lambda request: self.reply())

        def answer(request):
            self.sent = request
            return script.handle_request(request)

        self.models = OpenAIModels(
            Settings.of({"OPENAI_BASE_URL": url, "SAYSO_MODEL": "m", **environ}),
            lambda name: self.key,
            httpx2.MockTransport(answer),
            on_exchange=lambda *bodies: self.exchanges.append(bodies),
        )

    def ask(self, **model):
        history = [{"role": "user", "content": "你好"}]
        self.models.ask(Agent("a", model=Model(**model)), history, timedelta(seconds=30))
        return self.sent

    def fault(self, **model):
        with pytest.raises(ModelError) as caught:
            self.ask(**model)
        return caught.value


@pytest.mark.parametrize(
    ("url", "asked"),
    [
        (OPENAI, f"{OPENAI}/responses"),
        (" HTTPS://API.OpenAI.com:443/v1/ ", f"{OPENAI}/responses"),
        (AZURE, f"{AZURE}responses"),
        (f"{AZURE}?api-version=preview", f"{AZURE}responses?api-version=preview"),
        (BEDROCK, f"{BEDROCK}/chat/completions"),
        (
            "https://api.openai.com.example.test/v1",
            "https://api.openai.com.example.test/v1/chat/completions",
        ),
        ("http://[::1]:8080/v1/chat/completions", "http://[::1]:8080/v1/chat/completions"),
    ],
)
def test_the_server_decides_the_api(url, asked):
    sent = Deployment(url).ask()
    assert (sent.url, sent.headers["authorization"]) == (asked, f"Bearer {KEY}")


@pytest.mark.parametrize("url", [BEDROCK, MANTLE])
def test_on_bedrock_the_model_decides_the_api(url):
    assert Deployment(url).ask(name="us.openai.gpt-5.5").url == f"{url}/responses"
    assert Deployment(url).ask(name="openai.gpt-oss-120b").url == f"{url}/chat/completions"


def test_the_api_setting_is_for_the_deployments_own_server():
    deployment = Deployment("http://home.test/v1", SAYSO_MODEL_API=" Responses")
    assert deployment.ask().url.path == "/v1/responses"
    assert deployment.ask(api="chat").url.path == "/v1/chat/completions"
    assert deployment.ask(base_url="http://other.test/v1").url.path == "/v1/chat/completions"


@pytest.mark.parametrize(
    "url",
    [
        "localhost:11434/v1",
        "ftp://a.test",
        "http://",
        "http://a.test:x",
        "http://a b.test",
        "http://u:pw@a.test",
    ],
)
def test_a_bad_url_names_its_setting(url):
    with pytest.raises(SetupError, match="OPENAI_BASE_URL must") as caught:
        Deployment(url).ask()
    assert "pw" not in caught.value.message


def test_only_an_agent_with_a_script_does_without_a_model():
    scripted, nothing = Agent("a", script=lambda request: "Hi."), Settings.of({})
    assert is_scripted(scripted, nothing)
    assert not is_scripted(scripted, Settings.of({"SAYSO_MODEL": "m"}))
    assert endpoint_for(Agent("a", model="m"), nothing).server.origin == "https://api.openai.com"
    with pytest.raises(SetupError, match="Set SAYSO_MODEL"):
        endpoint_for(Agent("a"), nothing)


@pytest.mark.parametrize(
    "other", ["https://other.test/v1", "http://home.test/v1", "https://home.test:8443/v1"]
)
def test_nothing_that_was_set_for_one_server_goes_to_another(other, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"api-key: {KEY}\nauthorization: {KEY}")
    deployment = Deployment("https://home.test/v1")
    assert deployment.ask(base_url="https://home.test/v2").headers["api-key"] == KEY
    headers = deployment.ask(base_url=other).headers
    assert "authorization" not in headers
    assert KEY not in str(headers.raw)
    own = deployment.ask(base_url=other, api_key=lambda: "its-own\n")
    assert own.headers["authorization"] == "Bearer its-own"


def test_a_withheld_key_is_explained():
    deployment = Deployment(OPENAI)
    deployment.reply = lambda: Raw(status=401)
    assert (
        "give this Model an `api_key`"
        in deployment.fault(base_url="https://b.test").failure.message
    )


def test_a_rotated_key_is_used_at_once():
    deployment = Deployment(OPENAI)
    deployment.ask()
    deployment.key = "sk-new"
    assert deployment.ask().headers["authorization"] == "Bearer sk-new"


def test_openai_needs_a_key_and_a_local_server_does_not():
    with pytest.raises(SetupError, match="Set OPENAI_API_KEY"):
        Deployment(OPENAI, key=None).ask()
    assert "authorization" not in Deployment("http://local.test/v1", key=None).ask().headers


@pytest.mark.parametrize("key", [f"{KEY}\n{KEY}", f"“{KEY}”"])
def test_a_key_that_no_header_can_hold_is_named_and_not_shown(key):
    with pytest.raises(SetupError, match="OPENAI_API_KEY") as caught:
        Deployment(OPENAI, key).ask()
    assert KEY not in caught.value.message


def test_a_key_that_cannot_be_fetched_is_a_named_fault():
    def broken():
        raise ValueError(KEY)

    failure = Deployment(OPENAI).fault(api_key=broken).failure
    assert (failure.code, KEY in failure.message) == ("model_auth", False)


@pytest.mark.parametrize("status", [200, 400, 401, 403, 500])
@pytest.mark.parametrize("padding", [0, 935])
def test_an_error_never_repeats_the_key(status, padding):
    deployment = Deployment(OPENAI)
    deployment.reply = lambda: Raw({"error": {"message": "x" * padding + KEY * 9}}, status)
    assert KEY[:6] not in deployment.fault().failure.message
    assert KEY.encode() not in deployment.exchanges[0][1]


def test_each_exchange_can_be_watched():
    deployment = Deployment(OPENAI)
    sent = deployment.ask()
    ((request, reply),) = deployment.exchanges
    assert request == sent.content
    assert "你好" in request.decode()
    assert json.loads(reply)["status"] == "completed"


@pytest.mark.parametrize(
    ("url", "scope"), [(BEDROCK, "/eu-west-1/bedrock/"), (MANTLE, "/us-west-2/bedrock-mantle/")]
)
def test_bedrock_is_signed_with_the_role(url, scope, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "session-token")
    for deployment, model in [(Deployment(url, None), {}), (Deployment(OPENAI), {"base_url": url})]:
        signature = deployment.ask(**model).headers["authorization"]
        assert signature.startswith("AWS4-HMAC-SHA256 Credential=dummy/")
        assert scope in signature
        deployment.reply = lambda: Raw({"message": "Bad signature for session-token"}, 403)
        assert "Bad signature for ***" in deployment.fault(**model).failure.message


def test_bedrock_with_no_credentials_fails_by_name(tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    failure = Deployment(BEDROCK, None).fault().failure
    assert (failure.code, "credentials" in failure.message) == ("model_auth", True)


def test_azure_without_a_key_signs_in_to_entra(tmp_path, monkeypatch):
    az = tmp_path / "az"
    az.write_text(
        """#!/bin/sh\necho "{\\"accessToken\\": \\"for $*\\", \\"expires_on\\": 9999999999}"\n"""
    )
    az.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential")
    token = Deployment(AZURE, key=None).ask().headers["authorization"]
    assert token.startswith("Bearer for account get-access-token")
    assert "https://ai.azure.com" in token


def test_azure_with_neither_key_nor_library_says_what_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "azure.identity", None)
    with pytest.raises(SetupError, match="azure-identity"):
        Deployment(AZURE, key=None).ask()
