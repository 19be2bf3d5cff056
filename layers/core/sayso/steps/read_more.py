"""The tool with which a model reads a shortened message.

Sayso answers it along with the reply that calls it, so no gate, order or worker ever sees it.
"""

from collections.abc import Collection
from dataclasses import replace

from pydantic import Field, ValidationError

from sayso.core import events as e
from sayso.core.calls.policy import Policy
from sayso.core.conversation.fit import Fit
from sayso.core.conversation.shortening import READ_MORE, text_of
from sayso.core.conversation.turns import Turn
from sayso.core.masking import mask
from sayso.core.validation import invalid_fields
from sayso.core.values import Arguments, Frozen, Json, Result
from sayso.errors import BadRequest
from sayso.steps.engine import Engine
from sayso.storage.heads import Run

_FOOTER = 100
_BEFORE_A_MATCH = 200


class _Request(Frozen):
    message: int = Field(ge=0, description="The number in the note where the text was shortened.")
    offset: int = Field(0, ge=0, description="The character to start from.")
    find: str | None = Field(None, description="Skip ahead to where this exact text next occurs.")


TOOL: Json = {
    "name": READ_MORE,
    "description": "Read the next part of a result or message that was shortened.",
    "parameters": _Request.model_json_schema(),
}


def answer(engine: Engine, run: Run, turn: Turn, fit: Fit) -> Turn:
    calls, endings = list(turn.calls), dict(turn.endings)
    # Small enough that the page is not shortened in its turn.
    size = max(min(fit.large, fit.room // 4) - _FOOTER, _FOOTER)
    for n, call in enumerate(calls):
        if call.tool == READ_MORE:
            arguments, endings[call.id] = _answered(engine, run, call, size)
            own = {"arguments": arguments, "policy": Policy(gated=False), "order": "independent"}
            calls[n] = call.model_copy(update=own)
    return replace(turn, calls=calls, endings=endings)


def _answered(
    engine: Engine, run: Run, call: e.Proposal, size: int
) -> tuple[Arguments, e.CallEnded]:
    try:
        request = _parsed(call.raw or "{}")
        page = _page(_text(engine, run, request.message), request, size, run.state.secrets)
    except BadRequest as error:
        why = Result(text=error.message)
        failed = e.CallEnded(call_id=call.id, outcome="failed", result=why, code=error.code)
        return call.arguments, failed
    result = engine.runs.objects.keep_result(run.origin, page)
    arguments = Arguments(value=request.model_dump(exclude_none=True))
    return arguments, e.CallEnded(call_id=call.id, outcome="succeeded", result=result)


def _parsed(raw: str) -> _Request:
    try:
        return _Request.model_validate_json(raw)
    except ValidationError as error:
        raise invalid_fields("invalid_arguments", "arguments", error) from None


def _text(engine: Engine, run: Run, place: int) -> str:
    archive = engine.runs.archive
    if place >= archive.length(run.head, run.state):
        raise BadRequest("invalid_arguments", f"message: there is no message {place}.")
    (message,) = archive.messages(run.head, run.state, place, place + 1)
    return text_of(archive.with_whole_result(run.origin, message))


def _page(text: str, request: _Request, size: int, secrets: Collection[str]) -> str:
    start = min(request.offset, len(text))
    if request.find:
        if (found := text.find(request.find, start)) < 0:
            return f"[That text does not occur from offset {start} on.]"
        start = max(start, found - min(_BEFORE_A_MATCH, size // 4))
    end = _outside_secrets(text, min(start + size, len(text)), 1, secrets)
    start = _outside_secrets(text, start, -1, secrets)
    more = f"To read on, use offset={end}." if end < len(text) else "That is the end."
    return f"{text[start:end]}\n[Characters {start} to {end} of {len(text)}. {more}]"


def _outside_secrets(text: str, place: int, step: int, secrets: Collection[str]) -> int:
    """Move a page's edge out of any secret, since readers of the run would see half of one."""
    masked = mask(text, secrets)
    while mask(text[:place], secrets) + mask(text[place:], secrets) != masked:
        place, step = min(max(place + step, 0), len(text)), step * 2
    return place
