"""What Sayso asks of the function that has the tools' rights, and what that function answers."""

from collections.abc import Callable
from copy import deepcopy
from datetime import datetime, timedelta
from functools import partial
from typing import Literal, Self

from pydantic import Field

from sayso.core.identity import Person
from sayso.core.values import Arguments, Attachment, Base64, Frozen, Json, Sparse
from sayso.tools.file import StoredFile, download
from sayso.tools.tool import Call


class JobFile(Frozen):
    file: Attachment
    url: str = Field(default="", repr=False)
    read: Callable[[], bytes] | None = Field(default=None, exclude=True)
    """In place of `url`, for a worker in Sayso's own process."""

    def opened(self) -> StoredFile:
        return StoredFile(self.file, self.read or partial(download, self.url, self.file.id))


class ReturnedFile(Frozen):
    name: str
    data: Base64


class Job(Frozen):
    """It holds all that the work needs, since the worker can read nothing of Sayso's."""

    action: Literal["run", "inspect", "load"]
    """To inspect a call is to compute its preview and look up its approvers.

    To load only finds the agent, for `sayso doctor`.
    """

    agent: str
    tool: str
    arguments: Arguments
    earlier_arguments: Arguments | None = None
    """What people were last shown, if an edit has since replaced it."""

    until: datetime
    run_id: str
    call_id: str
    idempotency_key: str
    context: Json
    requester: str
    approved_by: tuple[str, ...] = ()
    token: str = ""
    files: Sparse[tuple[JobFile, ...]] = ()

    @classmethod
    def to_load(cls, agent: str, until: datetime) -> Self:
        no_call = dict.fromkeys(("tool", "run_id", "call_id", "idempotency_key", "requester"), "")
        job = {"action": "load", "agent": agent, "until": until, "context": {}}
        return cls.model_validate(job | no_call | {"arguments": Arguments(value={})})

    @property
    def call(self) -> Call:
        return Call(
            id=self.call_id,
            run_id=self.run_id,
            idempotency_key=self.idempotency_key,
            context=deepcopy(self.context),
            requester=self.requester,
            approved_by=self.approved_by,
            files=tuple(file.opened() for file in self.files),
            token=self.token,
        )


class Report(Frozen):
    outcome: Literal["succeeded", "failed", "pending", "crashed", "lost", "not_started"]
    """After `crashed` or `lost` the tool may have taken effect. After `not_started` it has not."""

    text: str = ""
    """The result, the preview, or what went wrong."""

    files: Sparse[tuple[ReturnedFile, ...]] = ()
    timeout: timedelta | None = None
    earlier_preview: str | None = None
    approvers: dict[str, tuple[Person, ...] | str] = Field(default_factory=dict)
    """For each gate that looks its approvers up: who they are, or why there are none."""
