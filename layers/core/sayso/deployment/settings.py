"""A deployment's settings. Secrets are not among them: a `Backend` fetches those when needed."""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, ValidationError

from sayso.core.validation import invalid_fields
from sayso.core.values import Frozen, fingerprint
from sayso.errors import SetupError


def _split(text: str) -> list[str]:
    return list(dict.fromkeys(item.strip() for item in text.split(",") if item.strip()))


CommaList = Annotated[tuple[str, ...], BeforeValidator(_split)]
Seconds = Annotated[float, Field(gt=0, le=870)]  # Lambda stops at 900, and recording takes time.
AnyCase = BeforeValidator(str.lower)


class Settings(Frozen):
    """Each field is the environment variable `SAYSO_<FIELD>`, unless it names another."""

    model_config = ConfigDict(extra="ignore", alias_generator=lambda name: f"SAYSO_{name.upper()}")

    backend: Annotated[Literal["aws", "local"], AnyCase] = "aws"
    agents: Path = Path("/opt/python/agents.py")
    state: Path = Path(".sayso")
    deploy: str = ""
    """The version of the agents. The template gives their layer's ARN."""

    public_url: str | None = None

    base_url: str | None = Field(
        None, validation_alias=AliasChoices("SAYSO_BASE_URL", "OPENAI_BASE_URL")
    )
    model: str | None = None
    model_api: Annotated[Literal["chat", "responses"], AnyCase] | None = None
    model_timeout: Seconds = 120
    tool_timeout: Seconds = 60

    retention_days: int = Field(0, ge=0, le=36_500)
    """How long a run is kept after it has ended. With 0 it is kept for ever."""

    approver_emails: CommaList = ()
    operator_emails: CommaList = ()
    sender_email: str | None = None
    slack_channel: str | None = None
    slack_approvers: CommaList = ()
    slack_requesters: CommaList = ()
    """The members whose mentions start and continue runs."""

    slack_workspaces: CommaList = ()
    """Those whose members are heard. Without any, only the one that the app is installed in."""

    slack_api_url: str = "https://slack.com/api/"

    oidc_issuer: str | None = None
    """With one, people sign in to the inbox there, and not by mail."""

    oidc_client_id: str | None = None
    oidc_trusted_domains: CommaList = ()
    """Where the issuer's addresses count as verified, if it does not say whether they are."""

    @property
    def retention(self) -> timedelta | None:
        return timedelta(days=self.retention_days) or None

    @property
    def roster(self) -> str:
        """A digest of the deployment's own approvers. It is empty if only IAM callers decide."""
        listed = (*self.approver_emails, *self.slack_approvers, self.slack_channel or "")
        names = sorted(name.casefold() for name in listed if name)
        return fingerprint(*names) if names else ""

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> Self:
        # A template passes an empty string for each parameter that was left out.
        given = {name: value.strip() for name, value in environ.items() if value.strip()}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problem = invalid_fields("bad_setting", "settings", error)
            raise SetupError(problem.code, problem.message) from None
