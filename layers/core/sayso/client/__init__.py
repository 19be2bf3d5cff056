"""The HTTP API from Python: typed replies, signed requests and retries that repeat nothing."""

from sayso.client.async_client import AsyncClient
from sayso.client.client import Client
from sayso.client.transport import Transport

__all__ = ["AsyncClient", "Client", "Transport"]
