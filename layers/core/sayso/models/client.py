"""One turn of a model: choose its server, write to it, and judge what comes back."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial

import httpx2
from pydantic_core import to_json

from sayso.agent.agent import Agent
from sayso.core import limits
from sayso.core.masking import mask
from sayso.core.text import shorten
from sayso.core.values import Failure, Json, Message
from sayso.deployment import SecretName
from sayso.deployment.settings import Settings
from sayso.models import chat, responses, sizes
from sayso.models.connection import Answer, Connection
from sayso.models.credentials import Credentials, how_to_set_a_key
from sayso.models.endpoint import Endpoint, endpoint_for, is_scripted
from sayso.models.faults import fault, http_fault, reported_fault
from sayso.models.loose import fields, first, parse
from sayso.models.plain import might_help
from sayso.models.prompt import Prompt
from sayso.models.reader import Reader
from sayso.models.replies import accept
from sayso.models.second_try import with_second_try
from sayso.models.streams import assemble
from sayso.models.usage import estimate_usage, read_usage
from sayso.steps.ports import ModelError, ModelReply
from sayso.tools.python import Function

_APIS = {"chat": chat, "responses": responses}
_LONGEST_MESSAGE = 1000


class OpenAIModels:
    """Any server that speaks Chat Completions or Responses.

    Args:
        transport: Answers in the place of every server.
        on_exchange: Gets the body of each request that is answered, and of its whole reply.
    """

    def __init__(
        self,
        settings: Settings,
        secret: Callable[[SecretName], str | None],
        transport: httpx2.BaseTransport | None = None,
        on_exchange: Callable[[bytes, bytes], None] | None = None,
    ) -> None:
        self._settings = settings
        self._credentials = Credentials(secret)
        self._transport = transport
        self._on_exchange = on_exchange
        self._idle: defaultdict[object, list[Connection]] = defaultdict(list)
        self._stand_in = cache(_stand_in)
        self._wants_plain: set[str] = set()

    def ask(
        self,
        agent: Agent,
        history: Sequence[Message],
        timeout: timedelta,
        left_out: int = 0,
        *,
        instructions: str | None = None,
        built_in: Sequence[Json] = (),
        on_text: Callable[[str], None] | None = None,
    ) -> ModelReply:
        deadline = time.monotonic() + timeout.total_seconds()
        transport, script = self._transport, None
        if not transport and is_scripted(agent, self._settings):
            transport = script = self._stand_in(agent.script)
        endpoint = endpoint_for(agent, self._settings, stand_in=transport is not None)
        key = None if script else self._credentials.key(agent.model, endpoint)
        prompt = Prompt(
            agent,
            endpoint,
            agent.instructions_for({}) if instructions is None else instructions,
            history,
            left_out,
            built_in,
            is_streamed=on_text is not None,
            is_plain=endpoint.provider in self._wants_plain,
        )
        try:
            with self._connection(endpoint, transport, bool(key)) as connection:
                exchange = partial(self._exchange, connection, key, deadline)
                return with_second_try(exchange, prompt, on_text)
        except ModelError as error:
            if prompt.is_plain or not might_help(error.failure):
                raise
            self._wants_plain.add(endpoint.provider)
            raise replace(error, retryable=True) from None

    @contextmanager
    def _connection(
        self, endpoint: Endpoint, transport: httpx2.BaseTransport | None, has_key: bool
    ) -> Iterator[Connection]:
        """Lend out a connection that no other thread is using."""
        kind = (endpoint.server, transport, endpoint.is_default_server, has_key)
        try:
            connection = self._idle[kind].pop()
        except IndexError:
            connection = Connection(*kind)
        try:
            yield connection
        finally:
            self._idle[kind].append(connection)

    def _exchange(
        self,
        connection: Connection,
        key: str | None,
        deadline: float,
        prompt: Prompt,
        reader: Reader,
    ) -> ModelReply:
        api = _APIS[prompt.endpoint.api]
        request = to_json(api.write(prompt), inf_nan_mode="null")
        try:
            with connection.post(api.PATH, request, key, deadline - time.monotonic()) as answer:
                if answer.events:
                    body = assemble(answer.events, api.Stream(), reader)
                else:
                    body = sizes.checked_bytes(sizes.read_past(limits.REPLY_BYTES, answer.chunks))
            if self._on_exchange:
                shown = mask(body.decode(errors="replace"), connection.secrets)
                self._on_exchange(request, shown.encode())
            return _read(answer, body, prompt, request)
        except ModelError as error:
            failure = _shown(error.failure, prompt.endpoint, [key or "", *connection.secrets])
            raise replace(error, failure=failure) from None


def _read(answer: Answer, body: bytes, prompt: Prompt, request: bytes) -> ModelReply:
    if not 200 <= answer.status < 300:
        raise http_fault(answer.status, answer.headers, body)
    reply = first(parse(body))
    if not reply:
        kind = answer.headers.get("content-type", "no content type")
        problem = f"The reply is not a JSON object ({kind}). Check the base URL."
        raise fault("model_bad_reply", problem, retryable=True)
    usage = read_usage(fields(reply.get("usage")))
    if prompt.agent.token_budget and not usage.total_tokens:  # Or no budget would run out.
        usage = estimate_usage(request, body)
    api = _APIS[prompt.endpoint.api]
    try:
        sizes.check_calls(api.calls(reply))
        sizes.check_values(reply)
        draft = api.read(reply)
        if error := reply.get("error") or draft.error:
            raise reported_fault(error, answer.headers)
        return accept(draft, prompt, reply.get("model"), usage)
    except ModelError as error:  # A reply that cannot be used is still paid for.
        raise replace(error, usage=usage) from None


def _shown(failure: Failure, endpoint: Endpoint, secrets: list[str]) -> Failure:
    message = shorten(mask(failure.message, secrets), _LONGEST_MESSAGE)
    if failure.code == "model_auth" and not any(secrets):
        message += f" No key was sent to {endpoint.server.address}. {how_to_set_a_key(endpoint)}"
    return Failure(code=failure.code, message=message)


def _stand_in(script: Function) -> httpx2.BaseTransport:
    from sayso.models.scripted import stand_in  # A deployed agent seldom needs it.

    return stand_in(script)
