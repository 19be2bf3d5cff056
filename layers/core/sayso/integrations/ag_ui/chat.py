"""One AG-UI request, from its body to its last event."""

import logging
from collections.abc import AsyncIterator

from ag_ui.core import BaseEvent, RunAgentInput, RunErrorEvent, RunStartedEvent
from ag_ui.encoder import EventEncoder
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse

from sayso.client import AsyncClient
from sayso.core.validation import invalid_fields
from sayso.core.values import Json
from sayso.errors import BadRequest, SaysoError, TooLarge
from sayso.integrations.ag_ui.inputs import answers_in, message_in
from sayso.integrations.ag_ui.thread import Thread
from sayso.integrations.ag_ui.window import Window

WAITING_NOTE = "This needs approval from our team. The conversation goes on once they decide."
_TROUBLE = "Something went wrong. Please try again."
_ERASED = "This conversation was erased. Please start a new one."
_BODY_BYTES = 64 * 2**20
_UNBUFFERED = {"cache-control": "no-store", "x-accel-buffering": "no"}

logger = logging.getLogger(__name__)


class Chat:
    """Conversations with one agent. The app signs its users in, and says whose each request is."""

    def __init__(
        self,
        client: AsyncClient,
        agent: str,
        *,
        waiting_note: str = WAITING_NOTE,
        timeout: float = 300,
    ) -> None:
        """A stream ends after `timeout` seconds, even if the run is still working."""
        self._client = client
        self._agent = agent
        self._waiting_note = waiting_note
        self._timeout = timeout

    async def respond(
        self, request: Request, *, user: str, context: Json | None = None
    ) -> Response:
        """The reply to a POST, in Starlette or FastAPI."""
        try:
            input = await _read(request)
        except SaysoError as error:
            return PlainTextResponse(error.message, error.status)
        encoder, events = EventEncoder(), self.events(input, user=user, context=context)
        lines = (encoder.encode(event) async for event in events)
        return StreamingResponse(lines, media_type=encoder.get_content_type(), headers=_UNBUFFERED)

    def events(
        self, input: RunAgentInput, *, user: str, context: Json | None = None
    ) -> AsyncIterator[BaseEvent]:
        """The same reply as events, for another web framework."""
        return self._events(
            input, Thread(self._client, self._agent, user, input.thread_id, context)
        )

    async def _events(self, input: RunAgentInput, thread: Thread) -> AsyncIterator[BaseEvent]:
        yield RunStartedEvent(thread_id=input.thread_id, run_id=input.run_id)
        try:
            async for event in self._exchange(input, thread):
                yield event
        except SaysoError as error:
            logger.warning("A request for run %s failed: %s", thread.run_id, error)
            yield RunErrorEvent(code=error.code, message=_for_the_user(error))

    async def _exchange(self, input: RunAgentInput, thread: Thread) -> AsyncIterator[BaseEvent]:
        window = Window(input, self._waiting_note)
        results = await thread.receive(message_in(input), answers_in(input))
        for shown in window.open(results):
            yield shown
        status, questions = "done", []
        try:
            async for event in thread.follow(window.cursor, self._timeout):
                for shown in window.show(event):
                    yield shown
                if event.run:
                    status, questions = event.run.status, await thread.questions(event.run)
        except TimeoutError:
            status = "working"
        if status == "failed":
            raise SaysoError("run_failed", "The run has failed. `sayso show` gives the cause.")
        for shown in window.finish(status, questions):
            yield shown


async def _read(request: Request) -> RunAgentInput:
    # Another site's page can post with the user's cookies, but not as JSON unless CORS lets it.
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        raise BadRequest("invalid_request", "content-type: expected application/json.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _BODY_BYTES:
            raise TooLarge("too_large", f"body: over the limit of {_BODY_BYTES:,} bytes.")
    try:
        return RunAgentInput.model_validate_json(body)
    except ValidationError as error:
        raise invalid_fields("invalid_request", "body", error) from None


def _for_the_user(error: SaysoError) -> str:
    """Only a fault in what they sent is explained. The rest can name hosts, roles and agents."""
    if error.code == "erased":  # Trying again would never help.
        return _ERASED
    is_theirs = isinstance(error, BadRequest | TooLarge) and error.code != "unknown_agent"
    return error.message if is_theirs else _TROUBLE
