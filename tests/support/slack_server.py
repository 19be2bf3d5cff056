"""Slack on loopback: the Web API and a webhook, with Slack's documented limits and errors."""

import json
from dataclasses import dataclass
from threading import Thread
from urllib.parse import urlencode

from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View
from slack_sdk.signature import SignatureVerifier
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

from sayso.dev.gateway import http_event

TOKEN, SIGNING_SECRET, CHANNEL = "xoxb-dummy", "dummy-signing-secret", "C0APPROVALS"
TEAM, BOT, OTHER_CHANNEL = "T0TEAM", "U0BOT", "C0SUPPORT"

_MOST_BLOCKS = 50
_MOST_CHARACTERS = 11_000  # Undocumented: the least at which a message has been seen to fail.


class Refusal(Exception):
    def __init__(self, code, status=200, headers=None):
        self.code, self.status, self.headers = code, status, headers or {}


@dataclass
class Message:
    channel: str
    ts: str
    body: dict
    thread: str | None = None

    @property
    def texts(self):
        return list(text_objects(self.body["blocks"]))

    @property
    def words(self):
        return "\n".join(text["text"] for text in self.texts)

    @property
    def buttons(self):
        rows = [block["elements"] for block in self.body["blocks"] if block["type"] == "actions"]
        return {button["text"]["text"]: button for row in rows for button in row}


class _Quiet(WSGIRequestHandler):
    def log(self, *args):
        pass


class SlackServer:
    def __init__(self):
        self.messages, self.whispers, self.dialogs, self.methods = [], [], [], []
        self.scopes = "app_mentions:read,chat:write"
        self.refusals = {}
        """For each method, the refusals that its next requests get."""

        self._server = make_server("127.0.0.1", 0, self._answer, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self._server.port}"

    def __enter__(self):
        Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()

    def app_settings(self, approvers="U0ANN"):
        return {
            "SLACK_BOT_TOKEN": TOKEN,
            "SLACK_SIGNING_SECRET": SIGNING_SECRET,
            "SAYSO_SLACK_API_URL": f"{self.url}/api/",
            "SAYSO_SLACK_CHANNEL": CHANNEL,
            "SAYSO_SLACK_APPROVERS": approvers,
        }

    def webhook_settings(self, approvers="channel"):
        return {"SLACK_WEBHOOK_URL": f"{self.url}/webhook", "SAYSO_SLACK_APPROVERS": approvers}

    def _answer(self, environ, start_response):
        request = Request(environ)
        method = request.path.rpartition("/")[2]
        self.methods.append(method)
        headers = {"x-oauth-scopes": self.scopes}
        try:
            if self.refusals.get(method):
                raise self.refusals[method].pop(0)
            if method != "webhook" and request.headers["Authorization"] != f"Bearer {TOKEN}":
                raise Refusal("invalid_auth")
            reply, status = {"ok": True, **self._handle(method, request.json)}, 200
        except Refusal as refusal:
            reply, status = {"ok": False, "error": refusal.code}, refusal.status
            headers = refusal.headers
        if method == "webhook":
            response = Response(
                reply.get("error", "ok"), status if reply["ok"] else max(status, 400)
            )
        else:
            response = Response(json.dumps(reply), status, content_type="application/json")
        response.headers.update(headers)
        return response(environ, start_response)

    def _handle(self, method, body):
        if method == "views.open":
            _check(lambda: View(**body["view"]).to_dict(), "invalid_arguments")
            self.dialogs.append(body["view"])
            return {}
        _check_message(body)
        channel = body.get("channel", CHANNEL)
        if channel.startswith("U"):
            channel = f"D{channel}"
        elif channel not in (CHANNEL, OTHER_CHANNEL) and not channel.startswith("D"):
            raise Refusal("channel_not_found")
        ts = body.get("ts", f"1700000000.{len(self.messages):06}")
        message = Message(channel, ts, body, body.get("thread_ts"))
        if method == "chat.postEphemeral":
            self.whispers.append(message)
        elif method == "chat.update":
            found = [m for m in self.messages if (m.channel, m.ts) == (body["channel"], body["ts"])]
            if not found:
                raise Refusal("message_not_found")
            found[0].body = body
        else:
            self.messages.append(message)
        return {"channel": channel, "ts": message.ts}


def _check_message(body):
    blocks = body["blocks"]
    if len(body["text"]) > 4000:
        raise Refusal("msg_too_long")
    if len(blocks) > _MOST_BLOCKS or not all(text["text"] for text in text_objects(blocks)):
        raise Refusal("invalid_blocks")
    _check(lambda: [Block.parse(block).to_dict() for block in blocks], "invalid_blocks")
    if len(json.dumps(blocks, ensure_ascii=False)) > _MOST_CHARACTERS:
        raise Refusal("msg_blocks_too_long")


def _check(build, code):
    """slack_sdk's models hold the documented limit of every element."""
    try:
        build()
    except SlackObjectFormationError:
        raise Refusal(code) from None


def text_objects(value):
    if isinstance(value, dict) and value.get("type") in ("plain_text", "mrkdwn"):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from text_objects(item)


def press(message, label, user, team=TEAM):
    """The payload of a press on one of a message's buttons."""
    container = {"type": "message", "channel_id": message.channel, "message_ts": message.ts}
    return {
        "type": "block_actions",
        "user": {"id": user, "team_id": team},
        "team": {"id": TEAM},
        "container": container | ({"thread_ts": message.thread} if message.thread else {}),
        "trigger_id": "1.2.trigger",
        "actions": [message.buttons[label]],
    }


def submit(dialog, text, user, team=TEAM):
    state = {"values": {"text": {"text": {"type": "plain_text_input", "value": text}}}}
    sender = {"user": {"id": user, "team_id": team}, "team": {"id": TEAM}}
    return {"type": "view_submission", **sender, "view": {**dialog, "state": state}}


def mention(text, user, ts, channel=CHANNEL, installed_in=TEAM, **fields):
    """The body of the event for a message that begins by mentioning the app."""
    event = {"type": "app_mention", "user": user, "text": f"<@{BOT}> {text}", "team": installed_in}
    envelope = {
        "type": "event_callback",
        "team_id": installed_in,
        "event_id": f"Ev{ts}",
        "authorizations": [{"team_id": installed_in, "user_id": BOT, "is_bot": True}],
        "event": event | {"channel": channel, "ts": ts, "event_ts": ts} | fields,
    }
    return json.dumps(envelope)


def signed(payload, now, secret=SIGNING_SECRET):
    """The headers and the body with which Slack sends a payload."""
    body = payload if isinstance(payload, str) else urlencode({"payload": json.dumps(payload)})
    timestamp = str(int(now.timestamp()))
    signature = SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body)
    return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": signature}, body.encode()


def event_for(w, payload, **signing):
    headers, body = signed(payload, **{"now": w.clock.now(), **signing})
    return http_event("POST", "/slack", headers | {"Host": "api.example.com"}, body, None)


def send(w, payload):
    """Deliver an interaction to a stack, and return the reply's body."""
    response = w.handlers.approve(event_for(w, payload))
    assert response["statusCode"] == 200, response
    w.settle()
    return response["body"]
