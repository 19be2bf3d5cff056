"""What the browser is shown. How far it has read is kept in its own AG-UI state."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from ag_ui import core as ui

from sayso.core.values import fingerprint
from sayso.integrations.ag_ui.inputs import OWN_ID, Confirmation
from sayso.integrations.ag_ui.thread import question_id
from sayso.schema import LATEST, CallView, RunEvent

Events = Iterator[ui.BaseEvent]

_CURSOR_KEY = "saysoCursor"
_NOTE_ID = f"{OWN_ID}note-"


class Window:
    def __init__(self, input: ui.RunAgentInput, waiting_note: str) -> None:
        self._input = input
        self._waiting_note = waiting_note
        self._state = input.state if isinstance(input.state, dict) else {}
        # The browser's copy only ever goes back to the browser, to take a draft out of it.
        self._messages = list(input.messages)
        self._draft: str | None = None
        self._is_restoring = not input.messages
        self._last_asked = next((m.id for m in reversed(input.messages) if m.role == "user"), "")
        kept = self._state.get(_CURSOR_KEY)
        is_usable = isinstance(kept, str) and 0 < len(kept) < 100
        self.cursor = None if self._is_restoring else kept if is_usable else LATEST

    def open(self, results: Mapping[str, str]) -> Events:
        """Close the questions that were answered, and drop a reply that a lost connection cut."""
        yield from self._drop_earlier_copy()
        for id, result in results.items():
            message = ui.ToolMessage(id=f"{OWN_ID}result-{id}", tool_call_id=id, content=result)
            self._messages = [*(m for m in self._messages if m.id != message.id), message]
            yield ui.ToolCallResultEvent(message_id=message.id, tool_call_id=id, content=result)

    def show(self, event: RunEvent) -> Events:
        """Calls are left out: their arguments and results can be the app's own business."""
        text = event.text or ""
        if event.type == "text":
            if self._draft is None:
                yield from self._drop_earlier_copy()
                yield ui.TextMessageStartEvent(message_id=self._reply_id, role="assistant")
            self._draft = (self._draft or "") + text
            yield ui.TextMessageContentEvent(message_id=self._reply_id, delta=text)
        elif event.type == "text_reset":
            yield from self._discard_draft()
        elif event.type == "text_end":
            yield ui.TextMessageEndEvent(message_id=self._reply_id)
            self._messages.append(ui.AssistantMessage(id=self._reply_id, content=self._draft))
            self._draft = None
        elif event.type == "message" and self._is_restoring:
            yield from self._write(f"{OWN_ID}user-{event.cursor}", "user", text or "(file)")
        # A later request begins between two replies, and has to be told again how the run stands.
        if self._draft is None and event.type != "run":
            self.cursor = event.cursor
            yield ui.StateSnapshotEvent(snapshot={**self._state, _CURSOR_KEY: event.cursor})

    def finish(self, status: str, questions: Sequence[CallView]) -> Events:
        yield from self._discard_draft()
        outcome: ui.RunFinishedOutcome = ui.RunFinishedSuccessOutcome()
        if questions:
            for call in questions:
                yield from _tool_call(call)
            outcome = ui.RunFinishedInterruptOutcome(interrupts=list(map(_interrupt, questions)))
        elif status == "waiting" and not self._ends_with_note:
            yield from self._write(_NOTE_ID + secrets.token_hex(8), "assistant", self._waiting_note)
        elif status == "cancelled":
            outcome = ui.RunFinishedCancelledOutcome()
        yield ui.RunFinishedEvent(
            thread_id=self._input.thread_id,
            run_id=self._input.run_id,
            outcome=outcome,
            result={"status": status},
        )

    @property
    def _reply_id(self) -> str:
        """It follows from the cursor, so a later request can find a reply that was cut short."""
        place = self._last_asked if self.cursor == LATEST else self.cursor
        return f"{OWN_ID}reply-{fingerprint(place)}"

    @property
    def _ends_with_note(self) -> bool:
        said = (m for m in reversed(self._messages) if m.role in ("user", "assistant"))
        return next((message.id.startswith(_NOTE_ID) for message in said), False)

    def _write(self, id: str, role: Literal["user", "assistant"], text: str) -> Events:
        kind = ui.UserMessage if role == "user" else ui.AssistantMessage
        self._messages.append(kind(id=id, content=text))
        yield ui.TextMessageStartEvent(message_id=id, role=role)
        yield ui.TextMessageContentEvent(message_id=id, delta=text)
        yield ui.TextMessageEndEvent(message_id=id)

    def _discard_draft(self) -> Events:
        if self._draft is not None:
            self._draft = None
            yield ui.TextMessageEndEvent(message_id=self._reply_id)
            yield self._without_reply()

    def _drop_earlier_copy(self) -> Events:
        if any(message.id == self._reply_id for message in self._messages):
            yield self._without_reply()

    def _without_reply(self) -> ui.BaseEvent:
        """AG-UI can take a message back only by listing all the others."""
        self._messages = [message for message in self._messages if message.id != self._reply_id]
        return ui.MessagesSnapshotEvent(messages=self._messages)


def _tool_call(call: CallView) -> Events:
    id = question_id(call)
    yield ui.ToolCallStartEvent(
        tool_call_id=id, tool_call_name=call.tool, parent_message_id=f"{OWN_ID}call-{id}"
    )
    yield ui.ToolCallArgsEvent(
        tool_call_id=id, delta=json.dumps(call.arguments, ensure_ascii=False)
    )
    yield ui.ToolCallEndEvent(tool_call_id=id)


def _interrupt(call: CallView) -> ui.Interrupt:
    return ui.Interrupt(
        id=question_id(call),
        reason="tool_call",
        tool_call_id=question_id(call),
        message=call.preview or f"Go ahead with {call.tool}?",
        response_schema=Confirmation.model_json_schema(),
        expires_at=call.expires_at.isoformat() if call.expires_at else None,
    )
