"""All that is taken from a browser: its newest message, and its answers to interrupts."""

import base64
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ag_ui.core import (
    AudioPart,
    DataSource,
    DocumentPart,
    ImagePart,
    ResumeEntry,
    RunAgentInput,
    TextPart,
    UserMessage,
    VideoPart,
)
from pydantic import StrictBool, ValidationError

from sayso import File
from sayso.core.validation import invalid_fields
from sayso.core.values import Frozen, fingerprint
from sayso.errors import BadRequest

OWN_ID = "sayso-"
"""How the id of each message that the adapter writes begins."""


class Confirmation(Frozen):
    # Other fields are refused: ignoring `editedArgs` would run the call that was to be changed.
    approved: StrictBool
    reason: str | None = None


class Answer(NamedTuple):
    question_id: str
    kind: Literal["approved", "rejected", "cancelled"]
    reason: str | None = None


class NewMessage(NamedTuple):
    id: str
    text: str
    files: Sequence[File] = ()


def answers_in(input: RunAgentInput) -> list[Answer]:
    return [_answer(entry) for entry in input.resume or ()]


def message_in(input: RunAgentInput) -> NewMessage | None:
    last = input.messages[-1] if input.messages else None
    if not isinstance(last, UserMessage) or last.id.startswith(OWN_ID):
        return None
    parts = [TextPart(text=last.content)] if isinstance(last.content, str) else last.content
    text = "\n".join(part.text for part in parts if isinstance(part, TextPart))
    files = [_file(part) for part in parts if not isinstance(part, TextPart)]
    return NewMessage(fingerprint(last.id), text, files)


def _answer(entry: ResumeEntry) -> Answer:
    if entry.status == "cancelled":
        return Answer(entry.interrupt_id, "cancelled")
    try:
        said = Confirmation.model_validate(entry.payload)
    except ValidationError as error:
        raise invalid_fields("invalid_request", "payload", error) from None
    return Answer(entry.interrupt_id, "approved" if said.approved else "rejected", said.reason)


def _file(part: ImagePart | DocumentPart | AudioPart | VideoPart) -> File:
    source = part.source
    if not isinstance(source, DataSource):
        raise BadRequest("invalid_request", "A file has to be sent as data. No link is fetched.")
    try:
        data = base64.b64decode(source.value, validate=True)
    except ValueError:
        raise BadRequest("invalid_request", "A file's data is not base64.") from None
    name = part.metadata.get("filename") if isinstance(part.metadata, dict) else None
    return File(str(name or part.type), source.mime_type, data)
