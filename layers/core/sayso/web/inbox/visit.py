"""One request to the inbox: who makes it, and what every page is drawn with."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from sayso.errors import Forbidden, no_such_run
from sayso.http.app import Reply, Request
from sayso.schema import ID_PATTERN
from sayso.steps.engine import Engine
from sayso.storage.heads import Run
from sayso.web.pages import page
from sayso.web.signin import Viewer


@dataclass(frozen=True)
class Local:
    """What the pages of `sayso dev` show in addition. Their forms go to routes that only it has."""

    agents: Sequence[str]
    scripted: Sequence[str]
    agents_error: str | None
    is_acting: bool
    """Whether the developer is playing an approver."""

    nonce: str
    """New for each page, so that a form which is sent twice counts once."""


@dataclass(frozen=True)
class Visit:
    request: Request
    viewer: Viewer
    form: Mapping[str, str]
    local: Local | None = None

    @property
    def engine(self) -> Engine:
        return self.request.deployment.engine

    def asked(self, name: str) -> str | None:
        """A value in the query, unless it is blank."""
        return self.request.query.get(name, "").strip() or None

    def query_with(self, **changes: str | None) -> str:
        """A link to this page with other values in its query."""
        query = {**self.request.query, **changes}
        return "?" + urlencode({name: value for name, value in query.items() if value})

    def load(self, run_id: str) -> Run:
        if not re.fullmatch(ID_PATTERN, run_id):
            raise no_such_run(run_id)
        return self.engine.runs.load(run_id)

    def require_operator(self) -> None:
        if not self.viewer.is_operator:
            raise Forbidden("not_an_operator", "Only operators can see this page.")

    def page(self, name: str, status: int = 200, **context: object) -> Reply:
        now = self.engine.clock.now()
        return page(f"inbox/{name}.html", status, visit=self, now=now, **context)
