import json
from dataclasses import replace
from io import BytesIO

import pytest
from click.testing import CliRunner

from sayso.backends.aws.mail import aws_mailer
from sayso.backends.local.backend import local_backend
from sayso.cli import main
from sayso.deployment.settings import Settings
from sayso.project import bundled
from sayso.runtime.doctor import examine
from sayso.runtime.handlers import Handlers
from sayso.script import Raw
from tests.support.model_server import serve_script
from tests.support.slack_server import CHANNEL, Refusal, SlackServer


class Slack(SlackServer):
    def _answer(self, environ, start_response):
        if environ["PATH_INFO"].endswith("auth.test"):  # It has no arguments, and so no body.
            environ |= {"wsgi.input": BytesIO(b"{}"), "CONTENT_LENGTH": "2"}
        return super()._answer(environ, start_response)

    def _handle(self, method, body):
        if method == "auth.test":
            return {"user": "sayso", "user_id": "U0BOT", "team": "Acme", "team_id": "T0TEAM"}
        assert (method, body["user"]) == ("chat.postEphemeral", "U0BOT"), "A person would see it."
        if body["channel"] != CHANNEL:
            raise Refusal("channel_not_found")
        return {}


@pytest.fixture
def slack():
    with Slack() as server:
        yield server


@pytest.fixture
def doctor(tmp_path):
    def doctor(environ, *words):
        agents = bundled() / "layers/agents/agents.py"
        place = {"SAYSO_STATE": str(tmp_path), "SAYSO_AGENTS": str(agents)}
        return CliRunner().invoke(main, ["doctor", *words], env=place | environ)

    return doctor


def faults(doctor, environ):
    done = doctor(environ, "--json")
    found = [f["message"] for f in json.loads(done.stdout) if f["verdict"] == "fault"]
    assert done.exit_code == bool(found)
    return found


def test_a_sound_setup_passes(doctor, slack):
    with serve_script(lambda request: request.tools[0].call()) as url:
        model = {"OPENAI_BASE_URL": url, "SAYSO_MODEL": "any"}
        done = doctor(model | slack.app_settings() | {"SAYSO_APPROVER_EMAILS": "ana@example.com"})
    assert done.exit_code == 0
    lines = [line.split()[:2] for line in done.stdout.splitlines()]
    assert {verdict for verdict, _ in lines} == {"ok"}
    assert {topic for _, topic in lines} == {"model", "tools", "secrets", "people", "mail", "slack"}


def test_with_nothing_set_it_says_what_turns_each_part_on(doctor):
    done = doctor({})
    assert done.exit_code == 0
    for setting in ("SAYSO_MODEL", "SAYSO_APPROVER_EMAILS", "SLACK_BOT_TOKEN"):
        assert setting in done.stdout


def test_a_refused_key_is_named_and_not_shown(doctor):
    refusal = Raw({"error": {"message": "Incorrect API key provided: sk-wrong-key."}}, status=401)
    with serve_script(lambda _: refusal) as url:
        environ = {"OPENAI_BASE_URL": url, "SAYSO_MODEL": "any", "OPENAI_API_KEY": "sk-wrong-key"}
        found = faults(doctor, environ)
    assert [fault.partition(":")[0] for fault in found] == ["light", "support", "weather"]
    assert all("Check OPENAI_API_KEY" in fault and "sk-wrong-key" not in fault for fault in found)


def test_a_broken_agents_file_does_not_stop_the_other_checks(doctor, tmp_path):
    (tmp_path / "agents.py").write_text("import not_installed")
    done = doctor({"SAYSO_AGENTS": str(tmp_path / "agents.py")})
    assert done.exit_code == 1
    assert "not_installed" in done.stdout
    assert "Review links can be signed." in done.stdout


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ({"SLACK_BOT_TOKEN": ""}, "SLACK_BOT_TOKEN is not set."),
        ({"SLACK_BOT_TOKEN": "xoxb-revoked"}, "Check SLACK_BOT_TOKEN."),
        ({"SLACK_SIGNING_SECRET": ""}, "Set SLACK_SIGNING_SECRET"),
        ({"SAYSO_SLACK_CHANNEL": "#approvals"}, "the channel's id"),
        ({"SAYSO_SLACK_CHANNEL": "C0ELSEWHERE"}, "invite the app"),
        ({"SAYSO_SLACK_APPROVERS": "@ann"}, "member ids"),
        ({"SAYSO_SLACK_WORKSPACES": "T0OTHER"}, "Add T0TEAM to SAYSO_SLACK_WORKSPACES"),
    ],
)
def test_each_slack_fault_comes_with_its_remedy(doctor, slack, change, remedy):
    (fault,) = faults(doctor, slack.app_settings() | change)
    assert remedy in fault


def test_an_agent_in_slack_needs_requesters_and_the_scope(doctor, slack, tmp_path):
    source = "from sayso import Agent\nops = Agent('ops', slack=True, script=lambda _: 'Hi.')"
    (tmp_path / "ops.py").write_text(source)
    environ = slack.app_settings() | {"SAYSO_AGENTS": str(tmp_path / "ops.py")}
    (fault,) = faults(doctor, environ)
    assert "SAYSO_SLACK_REQUESTERS must be" in fault
    environ["SAYSO_SLACK_REQUESTERS"] = "U0BO"
    assert faults(doctor, environ) == []
    slack.scopes = "chat:write"
    (fault,) = faults(doctor, environ)
    assert "needs the scope app_mentions:read" in fault


NAMED = """
from sayso import Agent, Approver, Gate

def restart() -> None: ...

gate = Gate(restart, approvers=[Approver("ann", **{ways})])
ops = Agent("ops", gated=[gate], script=lambda request: "Hi.")
"""


def test_a_named_approver_needs_a_channel_that_is_set_up(doctor, slack, tmp_path):
    (tmp_path / "ops.py").write_text(NAMED.format(ways={"slack": "U0ANN"}))
    agents = {"SAYSO_AGENTS": str(tmp_path / "ops.py")}
    assert faults(doctor, agents | slack.app_settings()) == []
    (fault,) = faults(doctor, agents | slack.webhook_settings())
    assert "ops: ann gets no message" in fault and "set SLACK_BOT_TOKEN" in fault


@pytest.mark.parametrize(
    ("ways", "environ", "verdict", "words"),
    [
        ({}, {}, "fault", "set SAYSO_SENDER_EMAIL"),
        ({}, {"SAYSO_APPROVER_EMAILS": "bo@example.com,ann@example.com"}, "fault", "never decide"),
        ({}, {"SAYSO_APPROVER_EMAILS": "Ann@example.com"}, "ok", "by mail"),
        ({}, {"SAYSO_SENDER_EMAIL": "sayso@example.com"}, "note", "verify ann@example.com"),
        ({"principal": "arn:aws:iam::123456789012:user/ann"}, {}, "note", "sayso pending"),
    ],
)
def test_mail_on_aws_reaches_a_named_approver(tmp_path, ways, environ, verdict, words):
    (tmp_path / "ops.py").write_text(NAMED.format(ways=ways | {"email": "ann@example.com"}))
    place = {"SAYSO_STATE": str(tmp_path), "SAYSO_AGENTS": str(tmp_path / "ops.py")}
    settings = Settings.of(place | environ)
    mailer = aws_mailer(None, settings, {})  # The `approve` function has no right to ask AWS.
    backend = replace(local_backend(settings, {}), mailer=lambda: mailer)
    findings = examine(Handlers(settings, backend).deployment, "approve")
    (finding,) = (finding for finding in findings if finding.topic == "people")
    assert (finding.verdict, words in finding.message) == (verdict, True)


def test_a_webhook_needs_the_whole_channel_to_be_approvers(doctor, slack):
    assert faults(doctor, slack.webhook_settings()) == []
    (fault,) = faults(doctor, slack.webhook_settings("U0ANN"))
    assert "SAYSO_SLACK_APPROVERS=channel" in fault
    assert slack.methods == []
