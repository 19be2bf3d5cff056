"""One request to a model: choose it, write to it, and judge what comes back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache

import httpx2
from pydantic_core import to_json

from sayso.agent.agent import Agent
from sayso.core.masking import mask
from sayso.core.text import shorten
from sayso.core.values import Failure, Message
from sayso.deployment import SecretName
from sayso.deployment.settings import Settings
from sayso.models import chat, responses
from sayso.models.connection import Answer, Connection
from sayso.models.credentials import Credentials, how_to_set_a_key
from sayso.models.endpoint import Endpoint, endpoint_for, is_scripted
from sayso.models.faults import fault, http_fault, reported_fault
from sayso.models.loose import fields, objects, parse
from sayso.models.plain import might_cure, plain
from sayso.models.prompt import Prompt
from sayso.models.replies import accept, estimate_usage, read_usage
from sayso.steps.ports import ModelError, ModelReply
from sayso.tools.python import Function

_APIS = {"chat": chat, "responses": responses}
_LONGEST_MESSAGE = 1000


class OpenAIModels:
    """Any server that speaks Chat Completions or Responses.

    Args:
        transport: Answers in the place of every server.
        on_exchange: Gets the body of each request that is answered, and of its reply.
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
        self._connection = cache(Connection)
        self._stand_in = cache(_stand_in)
        self._wants_plain: set[str] = set()

    def ask(
        self,
        agent: Agent,
        history: Sequence[Message],
        timeout: timedelta,
        left_out: Sequence[Message] = (),
    ) -> ModelReply:
        transport, script = self._transport, None
        if not transport and is_scripted(agent, self._settings):
            transport = script = self._stand_in(agent.script)
        endpoint = endpoint_for(agent, self._settings, stand_in=transport is not None)
        key = None if script else self._credentials.key(agent.model, endpoint)
        prompt = Prompt(agent, endpoint, history, left_out)
        is_plain = endpoint.provider in self._wants_plain
        try:
            return self._exchange(prompt, is_plain, transport, key, timeout)
        except ModelError as error:
            if is_plain or not might_cure(error.failure):
                raise
            self._wants_plain.add(endpoint.provider)
            raise replace(error, retryable=True) from None

    def _exchange(
        self,
        prompt: Prompt,
        is_plain: bool,
        transport: httpx2.BaseTransport | None,
        key: str | None,
        timeout: timedelta,
    ) -> ModelReply:
        endpoint, api = prompt.endpoint, _APIS[prompt.endpoint.api]
        sent = replace(prompt, history=list(plain(prompt.history))) if is_plain else prompt
        request = to_json(api.write(sent), inf_nan_mode="null")
        secrets = [key or ""]
        try:
            connection = self._connection(endpoint.server, transport, endpoint.is_home, bool(key))
            answer = connection.post(api.PATH, request, key, timeout)
            secrets += answer.secrets
            if self._on_exchange:
                shown = mask(answer.body.decode(errors="replace"), secrets)
                self._on_exchange(request, shown.encode())
            return _read(answer, prompt, request)
        except ModelError as error:
            raise replace(error, failure=_shown(error.failure, endpoint, secrets)) from None


def _read(answer: Answer, prompt: Prompt, request: bytes) -> ModelReply:
    if not 200 <= answer.status < 300:
        raise http_fault(answer.status, answer.headers, answer.body)
    reply = next(iter(objects(parse(answer.body))), None)
    if not reply:
        kind = answer.headers.get("content-type", "no content type")
        problem = f"The reply is not a JSON object ({kind}). Check the base URL."
        raise fault("model_bad_reply", problem, retryable=True)
    draft = _APIS[prompt.endpoint.api].read(reply)
    if error := reply.get("error") or draft.error:
        raise reported_fault(error, answer.headers)
    usage = read_usage(fields(reply.get("usage")))
    if prompt.agent.token_budget and not usage.total_tokens:  # Or the budget would never end.
        usage = estimate_usage(request, answer.body)
    return accept(draft, prompt, reply.get("model"), usage)


def _shown(failure: Failure, endpoint: Endpoint, secrets: list[str]) -> Failure:
    message = shorten(mask(failure.message, secrets), _LONGEST_MESSAGE)
    if failure.code == "model_auth" and not any(secrets):
        message += f" No key was sent to {endpoint.server.address}. {how_to_set_a_key(endpoint)}"
    return Failure(code=failure.code, message=message)


def _stand_in(script: Function) -> httpx2.BaseTransport:
    from sayso.models.scripted import stand_in  # A deployed agent seldom needs it.

    return stand_in(script)
