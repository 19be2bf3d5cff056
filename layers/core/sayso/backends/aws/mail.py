"""Mail through SES, or through an SNS email subscription when there is no SES sender."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from botocore.exceptions import ClientError

from sayso.backends.aws.clients import Clients, error_code
from sayso.backends.aws.subscriptions import Topic
from sayso.deployment import Mail, Mailer
from sayso.deployment.settings import Settings
from sayso.steps.ports import DeliveryError

_RETRYABLE = (
    "KMSThrottling",
    "LimitExceededException",
    "Throttled",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
)
_SERVER_ERROR = 500


def aws_mailer(clients: Clients, settings: Settings, environ: Mapping[str, str]) -> Mailer:
    if settings.sender_email:
        return SesMailer(clients, settings.sender_email)
    return SnsMailer(clients, environ.get("SAYSO_MAIL_TOPIC_ARN"), settings.approver_emails)


@dataclass(frozen=True)
class SesMailer:
    clients: Clients
    sender: str

    def send(self, mail: Mail) -> None:
        body = {"Text": _part(mail.text), "Html": _part(_untracked(mail.html))}
        with _refusals("SES"):
            self.clients["sesv2"].send_email(
                FromEmailAddress=self.sender,
                Destination={"ToAddresses": [mail.to]},
                Content={"Simple": {"Subject": _part(mail.subject), "Body": body}},
            )

    def check(self, address: str) -> None:
        """Make sure, without sending, that SES would take a mail for this address."""
        with _refusals("SES"):
            account = self._account
            if not account.get("SendingEnabled"):
                raise DeliveryError("SES has paused this account's sending. Its console says why.")
            if not self._is_verified(self.sender):
                raise DeliveryError(f"Verify {self.sender} or its domain in this region's SES.")
            if not (account.get("ProductionAccessEnabled") or self._is_verified(address)):
                raise DeliveryError("SES is in its sandbox. Verify this address, or ask to leave.")

    def _is_verified(self, address: str) -> bool:
        labels = address.rpartition("@")[2].lower().split(".")
        domains = (".".join(labels[n:]) for n in range(len(labels) - 1))
        return not self._verified.isdisjoint([address, *domains])

    # SES allows one such request a second, so all addresses share these answers.
    @cached_property
    def _account(self) -> Any:
        return self.clients["sesv2"].get_account()

    @cached_property
    def _verified(self) -> set[str]:
        names: set[str] = set()
        position: dict[str, str] = {}
        while True:  # botocore has no paginator for this.
            page = self.clients["sesv2"].list_email_identities(PageSize=1000, **position)
            names |= {i["IdentityName"] for i in page["EmailIdentities"] if i.get("SendingEnabled")}
            if not page.get("NextToken"):
                return names
            position = {"NextToken": page["NextToken"]}


@dataclass(frozen=True)
class SnsMailer:
    """Every subscriber gets the same link, so it serves the first approver and no other."""

    clients: Clients
    topic_arn: str | None
    approvers: tuple[str, ...]

    def send(self, mail: Mail) -> None:
        self.check(mail.to)
        with _refusals("SNS"):
            self.clients["sns"].publish(
                TopicArn=self.topic_arn, Subject=mail.subject[:99], Message=mail.text
            )

    def check(self, address: str) -> None:
        """Make sure that the topic reaches this address alone. SNS would take a mail regardless."""
        if not (self.topic_arn and address.casefold() in map(str.casefold, self.approvers[:1])):
            raise DeliveryError("Mail to this address needs an SES sender: set SenderEmail.")
        with _refusals("SNS"):
            subscribers = Topic(self.clients["sns"], self.topic_arn).subscribers()
        readers = {subscriber.endpoint.casefold() for subscriber in subscribers}
        if readers - {address.casefold()}:
            problem = "The mail topic has another subscriber, who would get the link: remove it."
            raise DeliveryError(problem, retryable=True)
        if not readers:
            problem = "Not subscribed: run `sayso subscribe --stack NAME`."
            raise DeliveryError(problem, retryable=True)


def _untracked(html: str) -> str:
    """Click tracking would send a link that decides through SES's redirects, and into its events.

    SES removes this attribute, and tracks no link in plain text. Its `ConfigurationOverrides`
    would do too, but SES refuses the whole mail unless the role has a further right.
    """
    return html.replace("<a ", "<a ses:no-track ")


def _part(text: str) -> dict[str, str]:
    return {"Data": text, "Charset": "UTF-8"}


@contextmanager
def _refusals(service: str) -> Iterator[None]:
    """Only the code is kept, because a service's message may quote the mail."""
    try:
        yield
    except ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        retryable = status >= _SERVER_ERROR or error_code(error) in _RETRYABLE
        raise DeliveryError(f"{service} answered {error_code(error)}.", retryable) from error
