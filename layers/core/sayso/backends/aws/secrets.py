"""Secrets from Secrets Manager. A function is told the ARN of only those that it may read."""

from collections.abc import Mapping

from botocore.exceptions import ClientError
from cachetools.func import ttl_cache

from sayso.backends.aws.clients import Clients, error_code, reaching
from sayso.deployment import SecretName

_SECONDS_KEPT = 300
# Neither `sam deploy --guided` nor Secrets Manager takes an empty value, so a word stands for one.
_NO_VALUE = ("", "none")


class Secrets:
    def __init__(self, clients: Clients, environ: Mapping[str, str]) -> None:
        self._clients = clients
        self._environ = environ
        self.get = ttl_cache(ttl=_SECONDS_KEPT)(self._fetch)

    def _fetch(self, name: SecretName) -> str | None:
        arn = self._environ.get(f"{name}_ARN")
        if not arn:
            return None
        with reaching("Secrets Manager"):
            try:
                reply = self._clients["secretsmanager"].get_secret_value(SecretId=arn)
            except ClientError as error:
                if error_code(error) == "ResourceNotFoundException":  # It has no value yet.
                    return None
                raise
        # A value may come from a file, with its byte order mark and line end.
        text = reply["SecretString"] if "SecretString" in reply else reply["SecretBinary"].decode()
        value = str(text).removeprefix("\ufeff").strip()
        return None if value.lower() in _NO_VALUE else value
