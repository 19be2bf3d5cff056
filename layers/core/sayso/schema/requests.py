"""The requests of the HTTP API."""

import json
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    GetPydanticSchema,
    JsonValue,
    StrictBool,
    StringConstraints,
    model_validator,
)
from pydantic_core import PydanticCustomError, core_schema, to_json

from sayso.core import limits
from sayso.core.calls.policy import Choice
from sayso.core.values import Frozen, Json
from sayso.schema.files import NewFile, Upload

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$"
PRINCIPAL_HEADER = "x-sayso-principal"
"""Stands in for the IAM caller on a local deployment, and only there."""

_MOST_FILES_TO_PARSE = 100  # Pydantic builds an error for each. The limit itself is lower.
_END_OF_TIME_MS = 16**11
_LONGEST_SECONDS = limits.LONGEST_WAIT.total_seconds()


def _expecting(what: str) -> GetPydanticSchema:
    """Pydantic's own message would quote a pattern, or give one error for each type of a union."""
    return GetPydanticSchema(
        lambda source, handler: core_schema.custom_error_schema(
            handler(source), "invalid_request", custom_error_message=f"expected {what}"
        )
    )


_ID_RULE = "up to 128 letters, digits and _.:-, the first a letter or digit"

Id = Annotated[str, StringConstraints(pattern=ID_PATTERN), _expecting(_ID_RULE)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=512)]
Text = Annotated[str, StringConstraints(pattern=r"\S"), _expecting("text that is not blank")]
_History = Annotated[str | list[Any] | dict[str, Any], _expecting("a list, an object or text")]
_Files = Annotated[list[NewFile], Field(max_length=_MOST_FILES_TO_PARSE)]


class StartRun(Frozen):
    agent: Name
    message: Text | None = None
    files: _Files | None = None
    """Images and PDFs that go with `message`."""

    messages: _History | None = None
    """A history to start from, as JSON or as the text of a file."""

    messages_upload: Upload | None = None
    """In place of `messages`, when their files make them too large: that field's JSON."""

    id: Id | None = None
    """Makes the request safe to repeat."""

    requester: Name | None = None
    """Who is asking. A gate that names approvers never accepts them, or the caller."""

    context: Json | None = None
    """For the tools. The model never sees it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.messages is not None and self.messages_upload:
            raise _problem("give either `messages` or `messages_upload`")
        if self.messages is None and not (self.message or self.files or self.messages_upload):
            raise _problem("give `message`, `messages` or both")
        limits.check_size("message", self.message or "", limits.MESSAGE_BYTES)
        _check_json("context", self.context, limits.CONTEXT_BYTES)
        return self

    @property
    def uploads(self) -> list[Upload]:
        of_files = (file.upload for file in self.files or ())
        return [upload for upload in (*of_files, self.messages_upload) if upload]


class SendMessage(Frozen):
    message: Text | None = None
    files: _Files | None = None
    id: Id | None = None
    """Makes the request safe to repeat."""

    interrupt: StrictBool = False
    """Withdraws the calls that have not started, so that the message goes to the model."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.message is None and not self.files:
            raise _problem("give `message`, `files` or both")
        limits.check_size("message", self.message or "", limits.MESSAGE_BYTES)
        return self

    @property
    def uploads(self) -> list[Upload]:
        return [file.upload for file in self.files or () if file.upload]


class Decide(Frozen):
    run_id: Id
    call_id: Id
    decision: Choice
    reason: str | None = None
    arguments: Json | None = None
    """With `edit`: all the arguments to run with."""

    result: JsonValue = None
    """With `respond`: what the model gets as the call's result."""

    digest: Name | None = None
    """The request that this answers. It may be left out only for the first."""

    standing_for: Annotated[float, Field(gt=0, le=_LONGEST_SECONDS, strict=True)] | None = None
    """With `approve`: for how many seconds the yes also covers calls like this one."""

    on_behalf_of: Name | None = None
    """For a REQUESTER gate: the app's user, whose decision this is."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        # Ignoring a stray `arguments` would run the very call that its sender meant to change.
        for field, choice in (("arguments", "edit"), ("result", "respond")):
            if (getattr(self, field) is not None) != (self.decision == choice):
                raise _problem(f"`{field}` goes with the decision `{choice}`, always and only")
        if self.standing_for and self.decision != "approve":
            raise _problem("`standing_for` goes only with the decision `approve`")
        limits.check_size("reason", self.reason or "", limits.REASON_BYTES)
        _check_json("arguments", self.arguments, limits.ARGUMENTS_BYTES)
        _check_json("result", self.result, limits.MESSAGE_BYTES)
        return self


class ProposeCall(Frozen):
    agent: Name
    tool: Name
    arguments: Json
    id: Id
    """Makes the request safe to repeat. It becomes the id of the call's run."""

    requester: Name | None = None
    context: Json | None = None
    reason: str | None = None
    """Why the call is wanted. Approvers see it as the agent's words."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        limits.check_size("reason", self.reason or "", limits.REASON_BYTES)
        _check_json("arguments", self.arguments, limits.ARGUMENTS_BYTES)
        _check_json("context", self.context, limits.CONTEXT_BYTES)
        return self


class ClaimCall(Frozen):
    run_id: Id
    call_id: Id
    id: Id
    """Makes the request safe to repeat. Every process that might run the call needs its own."""


class Erase(Frozen):
    requester: Name
    cursor: str | None = None
    """The `next` of the previous reply."""


class ReportResult(Frozen):
    token: Annotated[str, StringConstraints(max_length=512)]
    result: JsonValue = None
    error: Text | None = None
    """The call failed and changed nothing. The model gets this text."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        has_result = self.result is not None or (
            "result" in self.model_fields_set and not self.error
        )
        if has_result == (self.error is not None):
            raise _problem("give either `result` or `error`")
        _check_json("result", self.result, limits.REQUEST_BYTES)
        return self


def new_run_id(now: datetime, token: str) -> str:
    """The time counts down, so that listing keys in order lists the newest runs first."""
    return f"run_{_END_OF_TIME_MS - int(now.timestamp() * 1000):011x}{token}"


def _check_json(what: str, value: JsonValue, limit: int) -> None:
    limits.check_nesting(what, value)
    limits.check_size(what, to_json(value), limit)
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:  # 1e999 is valid JSON, and would be stored as null.
        raise _problem(f"`{what}` holds a number that is too large") from None


def _problem(message: str) -> PydanticCustomError:
    return PydanticCustomError("invalid_request", message)
