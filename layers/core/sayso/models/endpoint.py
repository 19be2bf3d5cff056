"""Which model an agent talks to. The command line asks too, so this imports no SDK."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from sayso.agent.agent import Agent
from sayso.agent.model import Api
from sayso.deployment.settings import Settings
from sayso.errors import SetupError

SCRIPTED = "scripted"

_OPENAI_URL = "https://api.openai.com/v1"
_SCRIPT_URL = "http://script.invalid/v1"
_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[\w.:-]+")
_ROUTE = re.compile(r"(/chat/completions|/responses)?/*$")
_OPENAI = re.compile(r"([\w-]+\.)?api\.openai\.com")
_AZURE = re.compile(r"[\w-]+\.(openai|services\.ai|cognitiveservices)\.azure\.com")
_BEDROCK = re.compile(
    r"bedrock-(?:mantle|runtime|runtime-fips)\.([a-z0-9-]+)\.(?:api\.aws|amazonaws\.com)"
)
_BEDROCK_GPT = re.compile(r"\bopenai\.gpt-[0-9]")


class Server(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str
    query: str

    @classmethod
    def at(cls, url: str, setting: str) -> Self:
        """`setting` names the URL in an error, since the URL itself may hold a password."""
        url = url.strip()
        try:
            parts = urlsplit(url)
            port = parts.port or _PORTS.get(parts.scheme)
            host = (parts.hostname or "").encode("idna").decode()
        except ValueError:
            port = None
        if not (port and _HOST.fullmatch(host) and parts.scheme in _PORTS and url.isprintable()):
            raise SetupError("bad_setting", f"{setting} must be a URL like {_OPENAI_URL}.")
        if parts.username is not None:
            raise SetupError("bad_setting", f"{setting} must not hold a user name or password.")
        return cls(parts.scheme, host, port, _ROUTE.sub("", parts.path, count=1), parts.query)

    @property
    def address(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _PORTS[self.scheme] else f"{host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.address}"

    @property
    def is_openai(self) -> bool:
        return bool(_OPENAI.fullmatch(self.host))

    @property
    def is_azure(self) -> bool:
        return self.scheme == "https" and bool(_AZURE.fullmatch(self.host))

    @property
    def bedrock_region(self) -> str | None:
        match = _BEDROCK.fullmatch(self.host)
        return match[1] if match else None


@dataclass(frozen=True)
class Endpoint:
    name: str
    server: Server
    api: Api
    is_default_server: bool
    """Whether this is the deployment's own server, which is the one that its key is for."""

    @property
    def provider(self) -> str:
        """Who may be sent a reply's vendor fields back. One gateway can serve many vendors."""
        return f"{self.api} {self.server.address} {self.name}"


def is_scripted(agent: Agent, settings: Settings) -> bool:
    chosen = agent.model.name or agent.model.base_url or settings.model or settings.base_url
    return agent.script is not None and not chosen


def endpoint_for(agent: Agent, settings: Settings, *, stand_in: bool = False) -> Endpoint:
    """With `stand_in`, something else answers in the server's place, and nothing need be set."""
    model = agent.model
    name = model.name or settings.model or (SCRIPTED if stand_in else None)
    if not name:
        problem = (
            f"Agent {agent.name} has no model. Set SAYSO_MODEL (a stack's `Model` parameter), "
            "or give the agent a `model` or a `script`."
        )
        raise SetupError("no_model", problem)
    default_url = _SCRIPT_URL if stand_in else _OPENAI_URL
    server = default = Server.at(settings.base_url or default_url, "OPENAI_BASE_URL")
    if model.base_url:
        server = Server.at(model.base_url, f"The `base_url` of agent {agent.name}")
    is_default_server = server.origin == default.origin
    api = model.api or (is_default_server and settings.model_api) or _usual_api(server, name)
    return Endpoint(name, server, api, is_default_server)


def _usual_api(server: Server, model: str) -> Api:
    """OpenAI's current models take tools only on Responses, whoever hosts them."""
    is_gpt_on_bedrock = server.bedrock_region and _BEDROCK_GPT.search(model)
    return "responses" if server.is_openai or server.is_azure or is_gpt_on_bedrock else "chat"
