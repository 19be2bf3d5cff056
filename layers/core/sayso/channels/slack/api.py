"""Requests to Slack, with each failure named and sorted by whether another try can help."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from http import HTTPStatus
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError
from slack_sdk.web import SlackResponse

from sayso.deployment import Deployment
from sayso.errors import Unavailable
from sayso.http.retry_after import retry_after
from sayso.steps.ports import DeliveryError

_SECONDS = 4  # Less than a lease's grace, so that a request begun in time is also recorded in time.
_SECONDS_WHILE_SLACK_WAITS = 2
_LONGEST_WAIT = timedelta(hours=1)
_RETRYABLE = ("ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable")
_REMEDIES = {
    "not_in_channel": "Invite the app to the channel.",
    "channel_not_found": "Check the id, and invite the app to the channel.",
    "invalid_auth": "Check SLACK_BOT_TOKEN.",
    "missing_scope": "The app needs the scope chat:write.",
    "messages_tab_disabled": "Turn on the Messages tab of the app's home.",
}


logger = logging.getLogger(__name__)


def try_quickly(deployment: Deployment, method: str, body: Any) -> bool:
    """For a request made while Slack waits for our own answer. Returns whether it succeeded."""
    try:
        request(deployment, method, body, _SECONDS_WHILE_SLACK_WAITS)
    except (DeliveryError, Unavailable) as error:
        logger.warning("%s failed: %s", method, error.message)
        return False
    return True


def request(
    deployment: Deployment, method: str, body: Any, seconds: int = _SECONDS
) -> SlackResponse:
    """Call a method of the Web API once, or raise `DeliveryError`."""
    token = deployment.backend.secret("SLACK_BOT_TOKEN")
    if not token:
        raise DeliveryError("SLACK_BOT_TOKEN is not set.")
    base_url = deployment.settings.slack_api_url
    client = WebClient(token, base_url, timeout=seconds, retry_handlers=[])
    try:
        with _reaching_slack():
            return client.api_call(method, json=body)
    except SlackApiError as error:
        response = error.response
        raise _refusal(response.status_code, str(response.get("error")), response.headers) from None


def post_to_webhook(url: str, body: dict[str, Any]) -> None:
    if not url.startswith(("https://", "http://")):
        raise DeliveryError("SLACK_WEBHOOK_URL is not a URL.")
    with _reaching_slack():
        response = WebhookClient(url, timeout=_SECONDS, retry_handlers=[]).send_dict(body)
    if response.status_code != HTTPStatus.OK:
        raise _refusal(response.status_code, response.body, response.headers)


@contextmanager
def _reaching_slack() -> Iterator[None]:
    try:
        yield
    except (OSError, HTTPException) as error:
        problem = f"Slack could not be reached: {type(error).__name__}."
        raise DeliveryError(problem, retryable=True) from None


def _refusal(status: int, code: str, headers: Mapping[str, str]) -> DeliveryError:
    is_busy = status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    # Anything but one of Slack's own codes is some proxy's page, which may quote the request.
    named = code if code.isidentifier() else f"HTTP {status}"
    problem = f"Slack answered {named}. {_REMEDIES.get(code, '')}".strip()
    wait = retry_after(headers, _LONGEST_WAIT) if is_busy else timedelta(0)
    return DeliveryError(problem, is_busy or code in _RETRYABLE, wait)
