"""Slack's interactivity. An approval asks nothing of Slack: `notify` updates the message."""

import hashlib
import hmac
import json
import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl

from sayso.channels.offers import choice_of
from sayso.channels.slack import blocks
from sayso.channels.slack.blocks import Ticket
from sayso.channels.slack.identity import SLACK, is_our_workspace
from sayso.channels.summary import summarize, too_late, withheld
from sayso.core.calls.decisions import admit, was_asked
from sayso.core.calls.state import CallState
from sayso.core.identity import Voter
from sayso.errors import BadRequest, Conflict, Forbidden, SaysoError, Unavailable
from sayso.http.app import Reply, Request, validated
from sayso.schema import Decide
from sayso.steps.decide import decide
from sayso.storage.heads import Run

_REPLAY_WINDOW_SECONDS = 300
_LINK_LIFETIME = timedelta(hours=12)  # Another is only a press away.
_ACKNOWLEDGED = Reply(200, "", "text/plain")
_NOT_RECORDED = "Your decision was not recorded."

logger = logging.getLogger(__name__)


class NotFromSlack(SaysoError):
    status = 401


class _OtherWorkspace(SaysoError):
    """Not a `Forbidden`, because `_explain` answers those with what became of the call."""

    status = 403


@dataclass(frozen=True)
class _Interaction:
    """A press of a button, or the submission of the dialog that one opened."""

    request: Request
    voter: Voter
    is_our_workspace: bool
    channel: str
    ticket: Ticket
    action: str
    trigger: str | None = None
    text: str | None = None
    thread: str | None = None
    """The thread that the button is in, where a private answer belongs too."""


def answer(request: Request) -> Reply:
    _verify(request)
    if request.body.lstrip().startswith(b"{"):  # An event. An interaction comes as a form.
        from sayso.channels.slack import mentions

        return mentions.answer(request)
    interaction = _read(request)
    if interaction is None:
        return _ACKNOWLEDGED
    try:
        if not interaction.is_our_workspace:
            raise _OtherWorkspace("other_workspace", "Only this app's own workspace can decide.")
        if interaction.trigger is None or interaction.action.startswith("approve"):
            _decide(interaction)
        else:
            _follow_up(interaction)
    except SaysoError as error:
        return _explain(interaction, error)
    return _ACKNOWLEDGED


def _verify(request: Request) -> None:
    """Done here, because importing slack_sdk's verifier would import the whole of its client."""
    backend = request.deployment.backend
    secret = backend.secret("SLACK_SIGNING_SECRET")
    if not secret:
        raise NotFromSlack("no_signing_secret", "SLACK_SIGNING_SECRET is not set.")
    stamp = request.headers.get("x-slack-request-timestamp", "")
    sent_at = int(stamp) if stamp.isascii() and stamp.isdigit() and len(stamp) < 12 else 0
    if abs(backend.clock.now().timestamp() - sent_at) > _REPLAY_WINDOW_SECONDS:
        raise NotFromSlack("bad_timestamp", "The request was not signed in the last five minutes.")
    signed = hmac.new(secret.encode(), f"v0:{stamp}:".encode() + request.body, hashlib.sha256)
    given = request.headers.get("x-slack-signature", "")
    if not (given.isascii() and hmac.compare_digest(given, f"v0={signed.hexdigest()}")):
        raise NotFromSlack("bad_signature", "The signature does not match SLACK_SIGNING_SECRET.")


def _read(request: Request) -> _Interaction | None:
    """None for what needs only an acknowledgement, such as Slack's check of the certificate."""
    try:
        payload = json.loads(dict(parse_qsl(request.body.decode())).get("payload", "{}"))
        match payload:
            case {"type": "block_actions", "actions": [{"action_id": str(action)} as pressed]} if (
                action.partition(" ")[0] in ("approve", "reject", "respond", "review")
            ):
                channel, ticket = payload["container"]["channel_id"], pressed["value"].split()
                thread = payload["container"].get("thread_ts")
                details = (action, payload.get("trigger_id", ""), None, thread)
            case {"type": "view_submission", "view": {"callback_id": "reject" | "respond"} as view}:
                channel, *ticket = view["private_metadata"].split()
                typed = view["state"]["values"]["text"]["text"].get("value")
                details = (view["callback_id"], None, typed, None)
            case _:
                return None
        settings, user, team = request.deployment.settings, payload["user"], payload["team"]["id"]
        voter = SLACK.voter(settings, user["id"], channel)
        is_ours = is_our_workspace(settings, team, user.get("team_id", team))
        return _Interaction(request, voter, is_ours, channel, Ticket(*ticket), *details)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise BadRequest("invalid_request", "payload: not an interaction with Sayso.") from None


def _decide(interaction: _Interaction) -> None:
    said = {"result" if interaction.action == "respond" else "reason": interaction.text}
    body = {**interaction.ticket._asdict(), **choice_of(interaction.action), **said}
    engine = interaction.request.deployment.engine
    if late := decide(engine, validated(Decide, body), interaction.voter).too_late:
        raise Conflict("already_decided", late)


def _follow_up(interaction: _Interaction) -> None:
    """Open a dialog or hand over a link. A dialog cannot open once a cold start has used 3 s."""
    run, call = _current_call(interaction)
    if interaction.action == "review":
        _send_link(interaction, run, call)
    elif not (call.awaits_person and _open_dialog(interaction, run, call)):
        if interaction.action == "reject":
            _decide(interaction)
        else:
            _send_link(interaction, run, call)


def _current_call(interaction: _Interaction) -> tuple[Run, CallState]:
    engine, ticket = interaction.request.deployment.engine, interaction.ticket
    run = engine.runs.load(ticket.run_id)
    call = engine.call(run, ticket.call_id)
    admit(call, interaction.voter)
    if call.request is None or call.request.digest != ticket.digest:
        raise Conflict("stale", "The request changed after that message was sent.")
    return run, call


def _open_dialog(interaction: _Interaction, run: Run, call: CallState) -> bool:
    summary = summarize(run.state, call, interaction.request.deployment.backend.clock.now())
    metadata = f"{interaction.channel} {interaction.ticket}"
    view = blocks.dialog(summary, interaction.action, metadata)
    return _ask_slack(interaction, "views.open", {"trigger_id": interaction.trigger, "view": view})


def _send_link(interaction: _Interaction, run: Run, call: CallState) -> None:
    from sayso.channels.links import review_path

    request, place = interaction.request, interaction.channel
    # On AWS this function cannot be told its own address, so the request's host has to do.
    base = request.deployment.settings.public_url or f"https://{request.headers.get('host')}"
    path = review_path(
        request.deployment, run.state, call, interaction.voter, place, _LINK_LIFETIME
    )
    if not _tell_privately(interaction, blocks.private_link(base.rstrip("/") + path)):
        raise SaysoError("slack_error", "Your link could not be sent. Press the button again.")


def _explain(interaction: _Interaction, error: SaysoError) -> Reply:
    text = error.message
    if isinstance(error, Conflict | Forbidden):
        with suppress(SaysoError):  # The error's own words will do.
            text = _what_happened(interaction) or text
    if error.is_server_fault:
        logger.error("A decision from Slack failed: %s", error.code)
    if isinstance(error, Unavailable):
        text = "That may not have been recorded. It is safe to try again."
    if interaction.trigger is None:
        update = {"response_action": "update", "view": blocks.refusal_dialog(text)}
        return Reply(200, json.dumps(update))
    # If we cannot say why, a status other than 200 at least makes Slack show that it failed.
    if not _tell_privately(interaction, blocks.private_note(text)):
        raise error
    return _ACKNOWLEDGED


def _what_happened(interaction: _Interaction) -> str | None:
    """If the call has moved on since its message was drawn, say so as the review page would."""
    engine, ticket, voter = (
        interaction.request.deployment.engine,
        interaction.ticket,
        interaction.voter,
    )
    run, now = engine.runs.load(ticket.run_id), engine.clock.now()
    call = engine.call(run, ticket.call_id)
    if not (was_asked(call, voter) and any(r.digest == ticket.digest for r in call.requests)):
        return None
    if placeholder := withheld(run.state, call, now, voter):
        return f"{_NOT_RECORDED} {placeholder.title}. {placeholder.text}"
    summary = summarize(run.state, call, now, ticket.digest)
    return None if summary.is_open else f"{_NOT_RECORDED} {too_late(summary)}"


def _tell_privately(interaction: _Interaction, message: dict[str, Any]) -> bool:
    address = {"channel": interaction.channel, "user": interaction.voter.subject}
    if interaction.thread:
        address["thread_ts"] = interaction.thread
    return _ask_slack(interaction, "chat.postEphemeral", address | message)


def _ask_slack(interaction: _Interaction, method: str, body: dict[str, Any]) -> bool:
    from sayso.channels.slack import api

    return api.try_quickly(interaction.request.deployment, method, body)
