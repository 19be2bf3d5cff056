"""`sayso subscribe`, and what `sayso doctor` says before and after it."""

from urllib.parse import parse_qsl, quote

import boto3
import pytest
from click.testing import CliRunner
from werkzeug import Request, Response
from werkzeug.serving import make_server

from sayso.backends.aws.stack import Stack
from sayso.cli import main
from sayso.runtime.stack_doctor import examine_subscriptions
from tests.support.serving import running

ANA, OPS = "ana@example.com", "ops@example.com"
MAIL, ALARM = (f"arn:aws:sns:us-east-1:123456789012:{n}" for n in ("MailTopic", "AlarmTopic"))


def xml(**fields):
    return "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())


class Aws:
    """CloudFormation and SNS. moto would not do: it confirms every subscription at once."""

    def __init__(self):
        self.parameters = {"ApproverEmails": ANA, "AlarmEmail": OPS, "SenderEmail": ""}
        self.is_scanned = False  # Whether a scanner opens each link before anyone can paste it.
        self.subscriptions = {}  # By topic: (address, "pending", "clicked" or "signed").

    @Request.application
    def __call__(self, request):
        form = dict(parse_qsl(request.get_data(as_text=True)))
        action = form["Action"]
        result = xml(**{f"{action}Result": self.answer(action, form) or ""})
        return Response(xml(**{f"{action}Response": result}))

    def answer(self, action, form):
        topic = form.get("TopicArn") or form.get("SubscriptionArn", "").removesuffix(":1")
        address, state = self.subscriptions.get(topic, (None, None))
        match action:
            case "DescribeStacks":
                pairs = (xml(ParameterKey=k, ParameterValue=v) for k, v in self.parameters.items())
                return xml(Stacks=xml(member=xml(Parameters="".join(xml(member=p) for p in pairs))))
            case "DescribeStackResource":
                arn = MAIL.replace("MailTopic", form["LogicalResourceId"])
                return xml(StackResourceDetail=xml(PhysicalResourceId=arn))
            case "ListSubscriptionsByTopic" if address:
                arn = "PendingConfirmation" if state == "pending" else f"{topic}:1"
                listed = xml(Endpoint=address, Protocol="email", SubscriptionArn=arn)
                return xml(Subscriptions=xml(member=listed))
            case "GetSubscriptionAttributes":
                entry = xml(
                    key="ConfirmationWasAuthenticated", value=str(state == "signed").lower()
                )
                return xml(Attributes=xml(entry=entry))
            case "Subscribe":
                self.subscriptions.setdefault(topic, (form["Endpoint"], "pending"))
            case "Unsubscribe":
                del self.subscriptions[topic]
            case "ConfirmSubscription" if (state, form["Token"]) == ("pending", "2336ab"):
                is_signed = form.get("AuthenticateOnUnsubscribe") == "true" and not self.is_scanned
                self.subscriptions[topic] = (address, "signed" if is_signed else "clicked")
                return xml(SubscriptionArn=f"{topic}:1")
        return None


@pytest.fixture
def aws(monkeypatch):
    aws = Aws()
    with running(make_server("127.0.0.1", 0, aws)) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.port}")
        yield aws


def link(topic):
    return f"https://sns.example/confirmation.html?TopicArn={topic}&Token=2336ab&Endpoint={ANA}"


def subscribe(*lines):
    typed = "".join(f"{line}\n" for line in lines)
    return CliRunner().invoke(main, ["subscribe", "--stack", "prod"], input=typed)


def faults():
    findings = examine_subscriptions(Stack("prod", boto3.Session()))
    return [finding.message for finding in findings if finding.verdict == "fault"]


def test_both_topics_are_confirmed_so_that_no_link_ends_them(aws):
    assert faults() == [
        f"The {subject} reach nobody: run `sayso subscribe --stack prod`."
        for subject in ("approvals", "alarms")
    ]
    wrapped = f"https://scanner.example/?url={quote(link(ALARM), safe='')}&data=1"
    assert subscribe(link(MAIL), wrapped).exit_code == 0
    assert aws.subscriptions == {MAIL: (ANA, "signed"), ALARM: (OPS, "signed")}
    assert faults() == []
    assert subscribe().exit_code == 0


def test_a_subscription_confirmed_by_a_click_is_replaced_only_after_a_yes(aws):
    aws.subscriptions = {MAIL: (ANA, "clicked"), ALARM: (OPS, "signed")}
    (fault,) = faults()
    assert "unsubscribe link would end the approvals" in fault
    assert subscribe().exit_code == 1
    assert aws.subscriptions[MAIL] == (ANA, "clicked")
    assert subscribe("y", link(MAIL)).exit_code == 0
    assert aws.subscriptions[MAIL] == (ANA, "signed")


def test_a_wrong_link_is_asked_for_again(aws):
    done = subscribe("Confirm subscription", link(ALARM), link(MAIL), "")
    assert "This is not the link" in done.stderr
    assert f"not for the topic {MAIL}" in done.stderr
    assert done.exit_code == 1
    assert aws.subscriptions == {MAIL: (ANA, "signed"), ALARM: (OPS, "pending")}


def test_a_link_that_a_scanner_opened_first_is_not_called_safe(aws):
    aws.is_scanned = True
    done = subscribe(link(MAIL))
    assert (done.exit_code, "opened the link first" in done.stderr) == (1, True)


def test_with_an_ses_sender_only_the_alarms_need_a_subscription(aws):
    aws.parameters = {"ApproverEmails": f"{ANA},{OPS}", "SenderEmail": "sayso@example.com"}
    assert subscribe(link(ALARM)).exit_code == 0
    assert aws.subscriptions == {ALARM: (ANA, "signed")}
