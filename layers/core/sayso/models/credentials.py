"""What a request proves itself with."""

from collections.abc import Callable
from functools import cached_property

from sayso.agent.model import Model
from sayso.deployment import SecretName
from sayso.errors import SetupError
from sayso.models.endpoint import Endpoint
from sayso.models.faults import fault

_ENTRA_SCOPE = "https://ai.azure.com/.default"


class Credentials:
    def __init__(self, secret: Callable[[SecretName], str | None]) -> None:
        self._secret = secret

    def key(self, model: Model, endpoint: Endpoint) -> str | None:
        """Looked up for each request, so that a rotated key is used. None is fine for many."""
        if model.api_key:
            return _fetch(model.api_key, "The model's `api_key` function")
        if endpoint.is_default_server and (key := self._secret("OPENAI_API_KEY")):
            return _sendable(key, "OPENAI_API_KEY")
        if endpoint.server.is_azure:
            return _fetch(self._entra_token, "With no key set, signing in to Microsoft Entra")
        if endpoint.server.is_openai:
            raise SetupError("no_model_key", f"OpenAI needs a key. {how_to_set_a_key(endpoint)}")
        return None

    @cached_property
    def _entra_token(self) -> Callable[[], str]:
        try:
            from azure.identity import DefaultAzureCredential, get_bearer_token_provider
        except ImportError:
            problem = "Azure needs a key, or the package azure-identity for Microsoft Entra."
            raise SetupError("no_model_key", problem) from None
        # Lambda has no managed identity, and looking for one takes seconds.
        credential = DefaultAzureCredential(exclude_managed_identity_credential=True)
        return get_bearer_token_provider(credential, _ENTRA_SCOPE)


def how_to_set_a_key(endpoint: Endpoint) -> str:
    if endpoint.is_default_server:
        return "Set OPENAI_API_KEY."
    return "OPENAI_API_KEY goes only to the deployment's server, so give this Model an `api_key`."


def _fetch(source: Callable[[], str], what: str) -> str:
    try:
        key = source()
    except Exception as error:  # Its text may hold a secret.
        raise fault("model_auth", f"{what} raised {type(error).__name__}.") from error
    return _sendable(key, what)


def _sendable(key: object, what: str) -> str:
    key = key.strip() if isinstance(key, str) else ""
    if not (key and key.isascii() and key.isprintable()):
        raise SetupError("bad_model_key", f"{what} must give a key of one line of ASCII text.")
    return key
