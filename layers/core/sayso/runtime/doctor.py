"""What `sayso doctor` checks. On a stack, each check runs in the function that holds its secret.

So it tries the real role, layers and network, and no secret leaves. No tool runs, nothing is
stored, and nobody gets a message.
"""

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from sayso.channels.provider import is_among
from sayso.core.identity import API, Person
from sayso.deployment import Deployment
from sayso.errors import SaysoError
from sayso.steps.ports import DeliveryError, ModelError
from sayso.tools.jobs import Job

Verdict = Literal["ok", "note", "fault"]
_Results = Iterator[tuple[Verdict, str]]

_LONGEST_WAIT = 60
_TIME_TO_LOAD = timedelta(seconds=60)
# Advice for the faults whose own message gives none.
_REMEDIES = {
    "model_auth": "Check OPENAI_API_KEY, or with no key, the role's right to the model.",
    "model_quota": "Add credit, or raise the spending limit.",
    "model_rate_limited": "Try again in a minute.",
    "model_timeout": "Check OPENAI_BASE_URL, or try again later.",
    "model_unavailable": "Check OPENAI_BASE_URL, or try again later.",
    "model_bad_request": "Check SAYSO_MODEL, SAYSO_MODEL_API and the agent's `params`.",
}


class Finding(NamedTuple):
    topic: str
    verdict: Verdict
    message: str
    """For a fault, how to mend it."""


@runtime_checkable
class _CheckedMailer(Protocol):
    def check(self, address: str) -> None:
        """Raise `DeliveryError` if a mail to this address would not arrive."""


def examine(deployment: Deployment, function: str) -> list[Finding]:
    findings = []
    for topic, check in CHECKS.get(function, {}).items():
        try:
            for verdict, message in check(deployment):
                findings.append(Finding(topic, verdict, message))
        except (SaysoError, DeliveryError) as error:
            findings.append(Finding(topic, "fault", error.message))
    return findings


def _models(deployment: Deployment) -> _Results:
    """Each agent asks with its own tools, since a server may refuse those and nothing else."""
    from sayso.models.endpoint import endpoint_for, is_scripted

    engine, settings = deployment.engine, deployment.settings
    limit = timedelta(seconds=min(settings.model_timeout, _LONGEST_WAIT))
    for name, agent in engine.agents().items():
        if is_scripted(agent, settings):
            yield "note", f"{name}: a script stands in for the model. Set SAYSO_MODEL."
            continue
        try:
            endpoint = endpoint_for(agent, settings)
            fixed = "" if callable(agent.instructions) else agent.instructions
            engine.models().ask(
                agent, [{"role": "user", "content": "Say OK."}], limit, instructions=fixed
            )
        except ModelError as error:
            remedy = _REMEDIES.get(error.failure.code, "")
            yield "fault", f"{name}: {error.failure.message} {remedy}".strip()
        except SaysoError as error:
            yield "fault", f"{name}: {error.message}"
        else:
            yield "ok", f"{name}: {endpoint.name} answers at {endpoint.server.address}."


def _worker(deployment: Deployment) -> _Results:
    """The worker has rights, variables and a network of its own, so it may fail where we do not."""
    engine = deployment.engine
    for name in engine.agents():
        report = engine.worker(Job.to_load(name, engine.clock.now() + _TIME_TO_LOAD))
        if report.outcome != "succeeded":
            problem = report.text or "The worker died or did not answer. Its log says why."
            yield "fault", f"No tool of {name} can run. {problem}"
            return
    yield "ok", "The worker answers, and loads every agent."


def _secrets(deployment: Deployment) -> _Results:
    secret = deployment.backend.secret
    if secret("SAYSO_LINK_KEY"):
        yield "ok", "Review links can be signed."
    else:
        yield "fault", "SAYSO_LINK_KEY is empty. Put 64 random letters in it."
    if secret("SLACK_BOT_TOKEN") and not secret("SLACK_SIGNING_SECRET"):
        yield "fault", "No button can work. Set SLACK_SIGNING_SECRET to the app's signing secret."


def _people(deployment: Deployment) -> _Results:
    """Whether each named approver can be reached. `notify` cannot tell: it has no agents file."""
    for name, agent in deployment.engine.agents().items():
        for person in agent.people:
            verdict, message = _reach(deployment, person)
            yield verdict, f"{name}: {person.name} {message}"


def _reach(deployment: Deployment, person: Person) -> tuple[Verdict, str]:
    settings, backend = deployment.settings, deployment.backend
    remedies, email = [], person.subject("email")
    if person.subject("slack"):
        if backend.secret("SLACK_BOT_TOKEN"):
            return "ok", "is asked in Slack."
        remedies.append("set SLACK_BOT_TOKEN")
    if email:
        if not isinstance(backend.mailer(), _CheckedMailer):
            return "ok", "is asked by mail, in the state folder's outbox."
        if settings.sender_email:
            return "note", f"is asked by mail. While SES is in its sandbox, verify {email}."
        if is_among(email, settings.approver_emails[:1]):
            return "ok", "is asked by mail."
        remedies.append("set SAYSO_SENDER_EMAIL")
    remedy = f"To reach them, {' or '.join(remedies) or 'give an email or a Slack id'}."
    if person.subject(API):
        return "note", f"gets no message, and has to look with `sayso pending`. {remedy}"
    return "fault", f"gets no message, and so can never decide. {remedy}"


def _mail(deployment: Deployment) -> _Results:
    mailer, settings = deployment.backend.mailer(), deployment.settings
    sign_in_by_mail = () if settings.oidc_issuer else settings.operator_emails
    if not settings.approver_emails:
        yield "note", "Not set up. SAYSO_APPROVER_EMAILS says who is asked by mail."
    for address in dict.fromkeys([*settings.approver_emails, *sign_in_by_mail]):
        if not isinstance(mailer, _CheckedMailer):
            yield "ok", f"{address}: mail is written to the state folder's outbox."
            continue
        try:
            mailer.check(address)
        except DeliveryError as error:
            yield "fault", f"{address}: {error.message}"
        else:
            yield "ok", f"{address} can be reached."


def _issuer(deployment: Deployment) -> _Results:
    settings = deployment.settings
    if settings.oidc_issuer or settings.oidc_client_id:
        from sayso.web.signin.browser import CALLBACK
        from sayso.web.signin.issuer import Issuer

        Issuer.of(deployment).check(f"https://localhost{CALLBACK}")
        yield "ok", f"{settings.oidc_issuer} answers, and does not refuse the client."
        yield "note", f"The client's redirect URI must be the API's URL with {CALLBACK}."


def _slack(deployment: Deployment) -> _Results:
    from sayso.channels.slack import setup as slack

    settings, secret = deployment.settings, deployment.backend.secret
    # Both are fetched here, so that a secret that cannot be read is the fault that is reported.
    token, webhook = secret("SLACK_BOT_TOKEN"), secret("SLACK_WEBHOOK_URL")
    if webhook and slack.uses_webhook(deployment):
        slack.check_webhook(settings)
        yield "note", "A webhook is set, and cannot be tried without posting."
    elif token or settings.slack_channel or settings.slack_approvers:
        yield from _slack_app(deployment)
    else:
        yield "note", "Not set up. SLACK_BOT_TOKEN and SAYSO_SLACK_CHANNEL turn it on."


def _slack_app(deployment: Deployment) -> _Results:
    from sayso.channels.slack import api as slack_api
    from sayso.channels.slack import setup as slack

    settings = deployment.settings
    bot = slack_api.request(deployment, "auth.test", {})
    yield "ok", f"The token is for {bot.get('user')} in {bot.get('team')}."
    if settings.approver_emails and not (settings.slack_channel or settings.slack_approvers):
        yield "note", "With no channel, only a gate's own approvers are asked here."
        return
    slack.check_channel(settings)
    # Only the app sees this message, which needs the same scope and membership as a real one.
    probe = {"channel": settings.slack_channel, "user": bot.get("user_id"), "text": "A check."}
    slack_api.request(deployment, "chat.postEphemeral", probe)
    yield "ok", f"The app can post in {settings.slack_channel}."


def _mentions(deployment: Deployment) -> _Results:
    """Checked in the function that receives them, which has the agents and the settings."""
    from sayso.channels.slack import setup as slack
    from sayso.channels.slack.mentions import offered

    if not (names := offered(deployment.engine)):
        if deployment.settings.slack_requesters:
            yield "note", "SAYSO_SLACK_REQUESTERS is set, and no agent has slack=True."
        return
    from sayso.channels.slack import api as slack_api

    slack.check_requesters(deployment.settings)
    headers = slack_api.request(deployment, "auth.test", {}).headers
    scopes = {name.lower(): value for name, value in headers.items()}.get("x-oauth-scopes", "")
    if "app_mentions:read" not in map(str.strip, scopes.split(",")):
        yield "fault", "The app needs the scope app_mentions:read. Add it, and reinstall the app."
        return
    yield "ok", f"A mention can start {', '.join(names)}, if the app subscribes to app_mention."


def _workspace(deployment: Deployment) -> _Results:
    from sayso.channels.slack.identity import is_our_workspace

    if deployment.settings.slack_workspaces:
        from sayso.channels.slack import api as slack_api

        team = slack_api.request(deployment, "auth.test", {})["team_id"]
        if not is_our_workspace(deployment.settings, team, team):
            yield "fault", f"No button or mention is heard. Add {team} to SAYSO_SLACK_WORKSPACES."


CHECKS: dict[str, dict[str, Callable[[Deployment], _Results]]] = {
    "advance": {"model": _models},
    "execute": {"tools": _worker},
    "approve": {
        "secrets": _secrets,
        "people": _people,
        "sign-in": _issuer,
        "mentions": _mentions,
        "workspace": _workspace,
    },
    "notify": {"mail": _mail, "slack": _slack},
}
