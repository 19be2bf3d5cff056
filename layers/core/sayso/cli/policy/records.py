"""The runs of a period, each with its whole audit trail."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from sayso.cli import output
from sayso.client import Client
from sayso.core.values import Origin
from sayso.errors import NotFound
from sayso.schema import AuditEntry, Basis, RunView


@dataclass
class Record:
    run: RunView
    basis: Basis
    trail: list[AuditEntry]

    @cached_property
    def origin(self) -> Origin:
        run = self.run
        return Origin(
            id=run.id,
            incarnation=run.id,
            agent=run.agent,
            requester=run.requester,
            context=self.basis.context,
            request="",
            started_at=run.started_at or run.updated_at,
            proposer=self.basis.proposer,
        )


class Records:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.by_id: dict[str, Record] = {}
        self.damaged: set[str] = set()

    def read_since(self, since: datetime) -> None:
        trails: defaultdict[str, list[AuditEntry]] = defaultdict(list)
        for entry in output.counted(self._client.audit(since=since), "entries"):
            trails[entry.run_id].append(entry)
        for run_id, trail in output.counted(trails.items(), "runs"):
            if any(entry.event in ("proposed", "started", "unreadable") for entry in trail):
                self.read(run_id, trail if trail[0].event == "run_started" else None)

    def read(self, run_id: str, trail: list[AuditEntry] | None = None) -> Record | None:
        """A sub-agent's run comes with its parent's. None if it is damaged, or now deleted."""
        if run_id not in self.by_id:
            with suppress(NotFound):
                self._add(run_id, trail or list(self._client.audit(run_id)))
        return self.by_id.get(run_id)

    def _add(self, run_id: str, trail: list[AuditEntry]) -> None:
        if any(entry.event == "unreadable" for entry in trail):
            self.damaged.add(run_id)
            return
        run = self._client.get(run_id, basis=True)
        assert run.basis
        if run.parent_run_id:
            self.read(run.parent_run_id)
        self.by_id[run_id] = Record(run, run.basis, trail)
