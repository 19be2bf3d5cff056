"""Slack's events. A mention of the app starts a run, or continues the run of its thread.

The run's id comes from the thread and the message's id from the mention, so however often Slack
sends an event, it is stored once. Nothing waits for the model: `notify` posts the answer.
"""

import html
import logging
import re
from contextlib import suppress
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from sayso.channels.phrases import listed
from sayso.channels.provider import is_among
from sayso.channels.slack import blocks
from sayso.channels.slack.identity import is_our_workspace
from sayso.channels.slack.thread import SlackThread
from sayso.core.checkpoint import Checkpoint
from sayso.core.values import Json, Origin, fingerprint
from sayso.deployment import Deployment
from sayso.errors import BadRequest, Conflict, Forbidden, SaysoError, Unavailable
from sayso.http.app import Reply, Request, validated
from sayso.schema import SendMessage
from sayso.steps import manage, start
from sayso.steps.engine import Engine
from sayso.storage.head import Head
from sayso.storage.heads import Run

# What a person can send. Every other subtype is a bot's message, a change or a notice.
_WRITTEN = (None, "thread_broadcast", "file_share")
_MARKUP = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_FIRST_WORD = re.compile(r"([\w.-]+)[:,]?(?:\s+|$)(.*)", re.DOTALL)
_FILES_LEFT_OUT = "[Files were attached in Slack. They were not passed on.]"

logger = logging.getLogger(__name__)


class _Event(BaseModel):
    type: str
    subtype: str | None = None
    channel: str
    ts: str
    thread_ts: str | None = None
    text: str = ""
    user: str | None = None
    bot_id: str | None = None
    edited: object = None
    files: list[object] = []
    team: str | None = None
    user_team: str | None = None
    """The writer's own workspace, in a channel that several share."""


class _Installation(BaseModel):
    team_id: str
    user_id: str
    """The app's own member id."""


class _Envelope(BaseModel):
    type: str
    challenge: str = ""
    team_id: str = ""
    authorizations: list[_Installation] = []
    event: _Event | None = None


class _Mention(NamedTuple):
    thread: SlackThread
    ts: str
    user: str
    text: str

    @property
    def id(self) -> str:
        return fingerprint(self.thread.channel, self.ts)


def answer(request: Request) -> Reply:
    """The request's signature has been checked. An error here makes Slack send it again."""
    try:
        envelope = _Envelope.model_validate_json(request.body)
    except ValidationError:  # An event of another shape, to which the app was also subscribed.
        return Reply(200, "", "text/plain")
    if mention := _read(request.deployment, envelope):
        try:
            _receive(request.deployment, mention)
        except Unavailable:
            raise
        except SaysoError as error:
            # If Slack is retrying after a timeout, its first try has already sent this refusal.
            if request.headers.get("x-slack-retry-reason") != "http_timeout":
                _refuse(request.deployment, mention, error)
    return Reply(200, envelope.challenge, "text/plain")


def _read(deployment: Deployment, envelope: _Envelope) -> _Mention | None:
    """None for anything but a new mention by a person in our own workspace."""
    event = envelope.event
    if not (event and event.type == "app_mention" and event.user and envelope.authorizations):
        return None
    if event.bot_id or event.edited or event.subtype not in _WRITTEN:
        return None
    app = envelope.authorizations[0]
    member_of = event.user_team or event.team or envelope.team_id
    if not is_our_workspace(deployment.settings, app.team_id, member_of):
        logger.warning("A mention from another workspace was ignored.")
        return None
    text = _as_typed(re.sub(rf"<@{re.escape(app.user_id)}(\|[^>]*)?>[:,]? ?", "", event.text))
    return _Mention(
        thread=SlackThread(event.channel, event.thread_ts or event.ts),
        ts=event.ts,
        user=event.user,
        text=f"{text}\n{_FILES_LEFT_OUT}".strip() if event.files else text,
    )


def _as_typed(text: str) -> str:
    """Undo Slack's markup, in which `ann@example.com` is `<mailto:ann@example.com|ann@…>`."""

    def unwrap(match: re.Match[str]) -> str:
        target, label = match.groups()
        if target[0] in "@#!":  # A person, channel or group. A tool can use its id.
            return match[0]
        if label is None or label in (target, target.partition(":")[2].removeprefix("//")):
            return label or target
        return f"{label} ({target})"

    return html.unescape(_MARKUP.sub(unwrap, text)).strip()


def _receive(deployment: Deployment, mention: _Mention) -> None:
    engine = deployment.engine
    if not is_among(mention.user, deployment.settings.slack_requesters):
        problem = f"You ({mention.user}) are not among those who may talk to this app's agents."
        raise Forbidden("not_a_requester", problem)
    run = engine.runs.find(mention.thread.run_id)
    if run is None or run.state.deleted:
        with suppress(Conflict):  # Another mention in the thread has just started its run.
            _start(engine, mention)
            return
        run = engine.runs.load(mention.thread.run_id)
    if run.origin.request != mention.id:  # If equal, Slack has repeated the first mention.
        _continue(engine, run, mention)


def _start(engine: Engine, mention: _Mention) -> None:
    agent, text = _choose_agent(engine, mention.text)
    thread, message = mention.thread, _message(mention, text).message or ""
    context: Json = {"slack_channel": thread.channel, "slack_thread": thread.ts}
    origin = start.new_origin(engine, thread.run_id, agent, mention.user, context, mention.id)

    def create(origin: Origin) -> Run:
        head = Head(origin=origin, checkpoint=Checkpoint())
        return start.begin(engine, head, message, mention.user)

    start.create_once(engine, origin.model_copy(update={"thread": thread.stored}), create)


def _continue(engine: Engine, run: Run, mention: _Mention) -> None:
    if run.origin.thread != mention.thread.stored or run.origin.agent not in offered(engine):
        raise Conflict("thread_closed", "This thread cannot go on. Mention me in a new message.")
    manage.send(engine, run.origin.id, _message(mention, mention.text), mention.user)


def offered(engine: Engine) -> list[str]:
    """The names of the agents that can be mentioned."""
    return [name for name, agent in engine.agents().items() if agent.slack]


def _choose_agent(engine: Engine, text: str) -> tuple[str, str]:
    """The only agent, or else the one that the first word names. Returns the message too."""
    names = offered(engine)
    if not names:
        raise BadRequest("unknown_agent", "No agent answers here. None has slack=True.")
    if len(names) == 1:
        return names[0], text
    word, rest = match.groups() if (match := _FIRST_WORD.match(text)) else ("", "")
    alike = [name for name in names if name.casefold() == word.casefold()]
    if alike:
        return (word if word in alike else alike[0]), rest
    raise BadRequest("unknown_agent", f"Begin with an agent's name: {listed(names, 'or')}.")


def _message(mention: _Mention, text: str) -> SendMessage:
    if not text:
        raise BadRequest("invalid_request", "Say what you need in the message that mentions me.")
    return validated(SendMessage, {"message": text, "id": mention.id})


def _refuse(deployment: Deployment, mention: _Mention, error: SaysoError) -> None:
    from sayso.channels.slack import api

    logger.warning("A mention was refused: %s", error.code)
    is_ours = error.is_server_fault  # Its text is for whoever runs the deployment.
    text = f"Your message was not taken ({error.code})." if is_ours else error.message
    address = {"channel": mention.thread.channel, "user": mention.user}
    # Slack shows a private message in a thread only if that thread already has replies.
    if mention.ts != mention.thread.ts:
        address["thread_ts"] = mention.thread.ts
    api.try_quickly(deployment, "chat.postEphemeral", address | blocks.private_note(text))
