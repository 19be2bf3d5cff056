"""From a file or its JSON to a `History` that a strict provider accepts. Nothing here writes."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from pydantic_core import from_json, to_json

from sayso.agent.agent import Agent
from sayso.core import limits, providers
from sayso.core.calls.checks import REJECTED
from sayso.core.conversation.files import PART, check_history
from sayso.core.values import MASK, META, Json, Message, Usage
from sayso.errors import BadRequest, NotFound, TooLarge
from sayso.formats import openai_chat, responses, semantic_kernel
from sayso.formats.attachments import Extractor
from sayso.formats.entries import Entry, ImportedCall, Part, parsed
from sayso.formats.fields import Fields, quoted, refusal
from sayso.formats.files import messages_in, refuse_repeated_keys
from sayso.formats.masks import masked_by_type
from sayso.formats.names import fit_arguments, tool_for
from sayso.formats.pairing import pair
from sayso.steps.ports import ModelReply, ReplyCall
from sayso.steps.start import History, OpenTurn

MOST_SECRETS = 200  # Each is looked for in all that leaves the run, for as long as it lives.


def read_history(source: object, agent: Agent) -> History:
    read = [_entry(Fields(m, f"messages[{n}]")) for n, m in enumerate(messages_in(source))]
    entries = list(responses.as_turns([entry for entry in read if entry]))
    pair(entries)
    files = Extractor()
    for entry in (entry for entry in entries if entry.role == "user"):
        entry.parts = files.parts(entry.parts, entry.place)
    finished, unfinished, later = _split([entry for entry in entries if _is_own_message(entry)])
    fitter = _Fitter(agent)
    messages = [message for entry in finished for message in fitter.messages(entry)]
    open_turn = fitter.open_turn(unfinished, later) if unfinished else None
    usage = sum((Usage(**entry.usage) for entry in finished if entry.usage), Usage())
    return History(messages, usage, tuple(fitter.secrets), open_turn, files.found)


def read_upload(text: bytes, agent: Agent) -> History:
    """For a history that came in parts, and so has met no limit yet."""
    check_history(text)
    try:
        source = from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise refusal("messages_upload", f"not valid JSON: {error}") from None
    history = read_history(source, agent)
    limits.check_size("messages, without files", to_json(history.messages), limits.REQUEST_BYTES)
    return history


def _entry(message: Fields) -> Entry | None:
    if message.holds("messages") or message.holds("input", list):
        raise refusal(message.place, "this is a whole conversation. Import one at a time.")
    if semantic_kernel.wrote(message):
        return semantic_kernel.read(message)
    return responses.read(message) if responses.wrote(message) else openai_chat.read(message)


def _is_own_message(entry: Entry) -> bool:
    """False for a message that held only results, since `pair` has moved those to their calls."""
    return bool(entry.parts or entry.calls or not entry.results)


def _split(entries: list[Entry]) -> tuple[list[Entry], Entry | None, list[Entry]]:
    """The finished turns, the turn with calls to answer, and the user's messages that follow it."""
    for n, entry in enumerate(entries):
        if unanswered := [call for call in entry.calls if call.result is None]:
            later = entries[n + 1 :]
            if reply := next((other for other in later if other.role == "assistant"), None):
                problem = f"the call {quoted(unanswered[0].name)} has no result"
                advice = "Add its result, or end the history with it."
                raise refusal(
                    unanswered[0].place, f"{problem}, yet {reply.place} goes on. {advice}"
                )
            prompts = [other for other in later if other.role == "system"]
            return entries[:n] + prompts, entry, [other for other in later if other.role == "user"]
    return entries, None, []


class _Fitter:
    """Writes entries as one agent's messages, and remembers the ids and secrets that it met."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._takes_secrets = {name for name, tool in agent.tools.items() if tool.takes_secrets}
        self._tools: dict[str, str | None] = {}
        self._ids: set[str] = set()
        self.secrets: dict[str, None] = {}

    def messages(self, entry: Entry) -> Iterator[Message]:
        """The entry's message, and directly after it the result of each of its calls."""
        message: Message = {"role": entry.role, "content": _content(entry)}
        if entry.author:
            message["name"] = providers.as_author(entry.author)
        calls = [self._fit(call) for call in entry.calls]
        if calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}}
                for id, tool, arguments in calls
            ]
        masks = {call.wire_id: self._masked(call, entry.place) for call in calls}
        masked = {id: shown for id, shown in masks.items() if shown is not None}
        details = {"model": entry.model, "usage": entry.usage, "masked": masked}
        if any(details.values()):
            message[META] = {name: value for name, value in details.items() if value}
        yield message
        for call, given in zip(calls, entry.calls, strict=True):
            result = given.result or "(no output)"
            yield {"role": "tool", "tool_call_id": call.wire_id, "content": result}

    def open_turn(self, entry: Entry, later: Sequence[Entry]) -> OpenTurn:
        calls, results = [self._fit(call) for call in entry.calls], {}
        for call, given in zip(calls, entry.calls, strict=True):
            limits.check_size(f"{given.place}.arguments", call.arguments, limits.ARGUMENTS_BYTES)
            if given.result is None:
                self._check_can_run(call, given)
            else:
                results[call.wire_id] = given.result
        if len(later) > limits.WAITING_MESSAGES:
            problem = f"more than {limits.WAITING_MESSAGES} messages wait for its calls."
            raise refusal(entry.place, problem)
        reply = ModelReply(entry.text or None, calls, entry.model or None, Usage(**entry.usage))
        # No format has a field for a rejection, so it is recognised by the text that Sayso exports.
        rejected = [id for id, text in results.items() if text.startswith(REJECTED)]
        return OpenTurn(reply, results, [_waiting_content(message) for message in later], rejected)

    def _fit(self, call: ImportedCall) -> ReplyCall:
        if call.name not in self._tools:
            self._tools[call.name] = tool_for(call, self._agent.tools)
        tool, text = self._tools[call.name], call.arguments
        given = parsed(text.strip() or "{}") if isinstance(text, str) else text
        if not isinstance(given, dict):
            # Some servers refuse every request once the history holds broken arguments.
            given, text = {} if given is None else {"unparsed_arguments": text}, None
        limits.check_nesting(f"{call.place}.arguments", given)
        arguments = fit_arguments(call, given, self._agent.tools[tool].schema) if tool else given
        if isinstance(text, str) and arguments != given:
            refuse_repeated_keys(text.strip(), f"{call.place}.arguments")
        if not (isinstance(text, str) and given and arguments == given):
            text = json.dumps(arguments, ensure_ascii=False)
        return ReplyCall(self._wire_id(call), tool or providers.as_tool_name(call.name), text)

    def _wire_id(self, call: ImportedCall) -> str:
        id, tries = call.id, count()
        while not id.strip() or len(id) > providers.LONGEST_CALL_ID or id in self._ids:
            id = providers.plain_id(call.place, next(tries))
        self._ids.add(id)
        return id

    def _masked(self, call: ReplyCall, place: str) -> Json | None:
        """What to show instead of an answered call's arguments, if they may hold a secret."""
        is_known = call.tool in self._agent.tools
        if not (call.tool in self._takes_secrets if is_known else self._takes_secrets):
            return None
        try:
            arguments = self._agent.tool(call.tool).validate(call.arguments)
        except (BadRequest, NotFound, TooLarge):
            if is_known and MASK in call.arguments:  # An export wrote it.
                return masked_by_type(self._agent.tool(call.tool), json.loads(call.arguments))
            return {}  # Without a valid value, nobody can say which part of it is the secret.
        self.secrets |= dict.fromkeys(arguments.secrets)
        if len(self.secrets) > MOST_SECRETS:
            raise refusal(place, f"the calls hold more than {MOST_SECRETS} different secrets.")
        return arguments.masked

    def _check_can_run(self, call: ReplyCall, given: ImportedCall) -> None:
        problem = f"the unanswered call {quoted(given.name)} cannot run."
        try:
            self._agent.tool(call.tool).validate(call.arguments)
        except (BadRequest, NotFound) as error:
            raise refusal(given.place, f"{problem} {error.message}") from None


def _content(entry: Entry) -> object:
    if entry.role == "assistant":
        return entry.text or (None if entry.calls else "")
    if not entry.parts:
        raise refusal(entry.place, "the message has no content.")
    is_plain = len(entry.parts) == 1 and entry.parts[0]["type"] == "text"
    return entry.parts if entry.role == "user" and not is_plain else entry.text


def _waiting_content(entry: Entry) -> str | list[Part]:
    words = replace(entry, parts=[part for part in entry.parts if part["type"] != PART])
    has_files = words.parts != entry.parts
    is_plain = all(part["type"] == "text" for part in words.parts)
    if entry.author or not (is_plain if has_files else isinstance(_content(entry), str)):
        problem = "after an unanswered call, a message can have only one text, files and no name."
        raise refusal(entry.place, problem)
    limits.check_size(entry.place, words.text, limits.MESSAGE_BYTES)
    return entry.parts if has_files else entry.text
