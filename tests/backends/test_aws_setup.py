"""Secrets and mail, on moto."""

from contextlib import nullcontext

import pytest
from botocore.stub import Stubber
from moto import mock_aws

from sayso.backends.aws.clients import Clients
from sayso.backends.aws.mail import SesMailer, SnsMailer
from sayso.backends.aws.secrets import Secrets
from sayso.deployment import Mail
from sayso.steps.ports import DeliveryError

ANA, BEN, SENDER = "ana@example.com", "ben@example.com", "sayso@mail.example.org"


@pytest.fixture(autouse=True)
def clients():
    with mock_aws():
        yield Clients()


def test_a_profile_that_assumes_a_role_finds_the_service_it_needs(tmp_path, monkeypatch):
    (tmp_path / "config").write_text(
        "[profile me]\naws_access_key_id = a\naws_secret_access_key = b\n"
        "[profile ops]\nsource_profile = me\nrole_arn = arn:aws:iam::123456789012:role/ops\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "ops")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    assert ":assumed-role/ops/" in Clients()["sts"].get_caller_identity()["Arn"]


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        ({"SecretString": "xoxb-1"}, "xoxb-1"),
        ({"SecretString": "\ufeffxoxb-1\r\n"}, "xoxb-1"),
        ({"SecretBinary": b"xoxb-1\n"}, "xoxb-1"),
        ({"SecretString": "None "}, None),
        ({}, None),
    ],
)
def test_a_secret_is_read_as_it_was_meant(clients, stored, read):
    arn = clients["secretsmanager"].create_secret(Name="token", **stored)["ARN"]
    secrets = Secrets(clients, {"SLACK_BOT_TOKEN_ARN": arn})
    assert secrets.get("SLACK_BOT_TOKEN") == read
    assert secrets.get("OPENAI_API_KEY") is None


def mail(to):
    return Mail(to, "Approve?", "https://example.com/review/token", "<p></p>")


def subscribed(arn):
    return {"Subscriptions": [{"Endpoint": ANA, "Protocol": "email", "SubscriptionArn": arn}]}


@pytest.fixture
def topic(clients):
    return clients["sns"].create_topic(Name="mail")["TopicArn"]


def test_ses_is_told_to_track_no_link(clients):
    link = 'href="https://example.com/review/token"'
    text, html = "Write <a here", f"<p>&lt;a b&gt;</p><a {link}>Review</a>"
    sent = []
    clients["sesv2"].meta.events.register(
        "provide-client-params.sesv2.SendEmail", lambda params, **_: sent.append(params["Content"])
    )
    clients["sesv2"].create_email_identity(EmailIdentity=SENDER)
    SesMailer(clients, SENDER).send(Mail(ANA, "Approve?", text, html))
    body = sent[0]["Simple"]["Body"]
    assert body["Html"]["Data"] == f"<p>&lt;a b&gt;</p><a ses:no-track {link}>Review</a>"
    assert body["Text"]["Data"] == text


def test_sns_mail_goes_to_the_first_approver_alone(clients, topic):
    clients["sns"].subscribe(TopicArn=topic, Protocol="email", Endpoint=ANA)
    published = []
    clients["sns"].meta.events.register(
        "provide-client-params.sns.Publish", lambda params, **_: published.append(params["Message"])
    )
    mailer = SnsMailer(clients, topic, (ANA, BEN))
    mailer.send(mail(ANA.upper()))
    with pytest.raises(DeliveryError, match="set SenderEmail"):
        mailer.send(mail(BEN))

    clients["sns"].subscribe(TopicArn=topic, Protocol="email", Endpoint=BEN)
    with pytest.raises(DeliveryError, match="another subscriber"):
        mailer.send(mail(ANA))
    assert published == [mail(ANA).text]


@pytest.mark.parametrize("standing", ["PendingConfirmation", "Deleted"])
def test_sns_mail_waits_for_its_subscription(clients, topic, standing):
    with Stubber(clients["sns"]) as sns:  # moto confirms every subscription at once.
        listed = subscribed(standing)
        sns.add_response("list_subscriptions_by_topic", listed)
        with pytest.raises(DeliveryError, match="Not subscribed: run `sayso subscribe") as refusal:
            SnsMailer(clients, topic, (ANA,)).send(mail(ANA))
    assert refusal.value.retryable


@pytest.mark.parametrize(
    ("code", "retryable"),
    [("KMSThrottling", True), ("ThrottlingException", True), ("InvalidParameter", False)],
)
def test_a_throttled_mail_is_tried_again(clients, topic, code, retryable):
    with Stubber(clients["sns"]) as sns:
        listed = subscribed(f"{topic}:1")
        sns.add_response("list_subscriptions_by_topic", listed)
        sns.add_client_error("publish", code, http_status_code=400)
        with pytest.raises(DeliveryError, match=code) as refusal:
            SnsMailer(clients, topic, (ANA,)).send(mail(ANA))
    assert refusal.value.retryable == retryable


@pytest.mark.parametrize(
    ("in_production", "identities", "problem"),
    [
        (True, {"other.org": True, "example.org": True}, None),
        (True, {SENDER: False, "org": True}, "Verify sayso@mail.example.org or its domain"),
        (False, {SENDER: True, ANA: True, BEN: True}, None),
        (False, {SENDER: True, "example.com": True}, None),
        (False, {SENDER: True, ANA: False}, "sandbox"),
    ],
)
def test_ses_is_checked_without_sending_and_once_for_all_addresses(
    clients, in_production, identities, problem
):
    with Stubber(clients["sesv2"]) as ses:
        account = {"SendingEnabled": True, "ProductionAccessEnabled": in_production}
        ses.add_response("get_account", account)
        asked = {"PageSize": 1000}
        for name, is_verified in identities.items():  # One on each page.
            page = {"EmailIdentities": [{"IdentityName": name, "SendingEnabled": is_verified}]}
            ses.add_response("list_email_identities", page | {"NextToken": name}, asked)
            asked = asked | {"NextToken": name}
        ses.add_response("list_email_identities", {"EmailIdentities": []}, asked)
        mailer = SesMailer(clients, SENDER)
        for address in (ANA, BEN):
            with pytest.raises(DeliveryError, match=problem) if problem else nullcontext():
                mailer.check(address)
        ses.assert_no_pending_responses()
