"""Starting a run, from a message or from a history that began elsewhere."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from sayso.agent.agent import Agent
from sayso.core import events as e
from sayso.core.checkpoint import Checkpoint
from sayso.core.conversation import turns
from sayso.core.conversation.exchange import Exchange
from sayso.core.conversation.files import attached_to, latest
from sayso.core.conversation.shortening import text_of
from sayso.core.state import State, Transition
from sayso.core.values import Attachment, Json, Message, Origin, Usage, fingerprint
from sayso.errors import BadRequest, Conflict, NotFound, Unavailable, no_such_run
from sayso.schema import StartRun, new_run_id
from sayso.steps import files
from sayso.steps.engine import Engine
from sayso.steps.manage import purge
from sayso.steps.ports import ModelReply
from sayso.steps.propose import read_output, turn_for
from sayso.storage.head import Head
from sayso.storage.heads import Run


@dataclass(frozen=True)
class OpenTurn:
    """The last turn of a history that stops before every call has its result."""

    reply: ModelReply
    results: Mapping[str, str]
    """The results that some of its calls already have, by wire id."""

    later_messages: Sequence[str | list[Message]]
    """The content of the user messages that wait for the other results."""

    rejected: Collection[str] = ()
    """The wire ids of the results that say that a person refused the call."""


@dataclass(frozen=True)
class History:
    """An imported conversation, already checked: each call in `messages` has its one result."""

    messages: Sequence[Message]
    usage: Usage
    secrets: tuple[str, ...]
    open_turn: OpenTurn | None
    files: Mapping[Attachment, bytes]

    @property
    def last_word(self) -> Message | None:
        return next((m for m in reversed(self.messages) if m["role"] != "system"), None)


def start(
    engine: Engine, request: StartRun, caller: str, history: History | None = None
) -> tuple[Run, bool]:
    """Returns the run, and whether this request created it rather than repeated an earlier one."""
    if not (
        request.message or request.files or (history and (history.last_word or history.open_turn))
    ):
        problem = "messages: there is nothing to answer. Give a user's message, or `message`."
        raise BadRequest("invalid_history", problem)
    body = _fingerprint(request) if request.id else ""
    requester, context = request.requester or caller, request.context or {}
    origin = new_origin(engine, request.id, request.agent, requester, context, body)

    def create(origin: Origin) -> Run:
        has_files = request.files or (history and history.files)
        if has_files and engine.runs.find(origin.id):  # A repeat must not store them again.
            raise no_such_run(origin.id)
        attached = files.take_in(engine, origin, request.files or ())
        if history:
            said = e.MessageReceived(text=request.message or "", files=attached, by=caller)
            return _create_from(engine, origin, said, history)
        head = Head(origin=origin, checkpoint=Checkpoint())
        return begin(engine, head, request.message or "", caller, attached)

    started = create_once(engine, origin, create)
    files.clear(engine, request.uploads)
    return started


def started_by(engine: Engine, request: StartRun) -> Run | None:
    """The run that this very request has started already."""
    run = engine.runs.find(request.id) if request.id else None
    is_repeat = run and not run.state.deleted and run.origin.request == _fingerprint(request)
    return run if is_repeat else None


def _fingerprint(request: StartRun) -> str:
    """A repeat may have uploaded the same data again, under other ids."""
    ids: Any = {"files": {"__all__": {"upload": {"id"}}}, "messages_upload": {"id"}}
    return fingerprint(request.model_dump(mode="json", exclude_none=True, exclude=ids))


def new_origin(
    engine: Engine, id: str | None, agent: str, requester: str, context: Json, request: str
) -> Origin:
    now = engine.clock.now()
    return Origin(
        id=id or new_run_id(now, engine.runs.token(9)),
        incarnation=engine.runs.token(20),
        agent=agent,
        requester=requester,
        context=context,
        request=request,
        started_at=now,
        is_scripted=engine.is_scripted(engine.agent(agent)),
    )


def create_once(
    engine: Engine, origin: Origin, create: Callable[[Origin], Run]
) -> tuple[Run, bool]:
    """Create a run, or find the one that the same request created earlier."""
    for _ in range(3):
        try:
            return create(origin), True
        except NotFound:  # The id is taken.
            existing = engine.runs.find(origin.id)
        except BadRequest:  # A repeat is still one, even if a deploy has since made it invalid.
            if not (existing := engine.runs.find(origin.id)):
                raise
        if existing and existing.state.deleted:
            purge(engine, existing)
        elif existing and existing.origin.request != origin.request:
            raise Conflict("id_in_use", f"id: run {origin.id} was started with another body.")
        elif existing:
            return existing, False
        origin = origin.model_copy(update={"incarnation": engine.runs.token(20)})
    raise Unavailable("store_busy", "The run could not be started. It is safe to try again.")


def begin(
    engine: Engine, head: Head, message: str, caller: str, attached: tuple[Attachment, ...] = ()
) -> Run:
    def opening(run: State) -> None:
        run.record(e.RunStarted(by=caller))
        run.record(e.MessageReceived(text=message, files=attached, by=caller))

    return store(engine, head, opening)


def store(engine: Engine, head: Head, first: Transition) -> Run:
    """Write a new run. Raises `NotFound` if another has its id."""
    return engine.runs.accept(Run(head, head.fold(), version=None), first).run


def _create_from(engine: Engine, origin: Origin, said: e.MessageReceived, history: History) -> Run:
    """The first commit goes to the archive with the messages, and the second carries on."""
    agent, open_turn = engine.agent(origin.agent), history.open_turn
    caller = said.by
    imported = e.HistoryImported(messages=len(history.messages), usage=history.usage)
    first = e.Commit(
        id=engine.runs.token(12), at=engine.clock.now(), events=(e.RunStarted(by=caller), imported)
    )
    files.keep(engine, origin, list(history.files.items()))
    known = Checkpoint(
        secrets=history.secrets,
        exchange=_exchange_so_far(agent, history),
        files=latest((), (file for message in history.messages for file in attached_to(message))),
    )
    head = Head(origin=origin, checkpoint=known, commits=(first,))
    head = engine.runs.archive.move(head, 1, history.messages)
    turn = open_turn and _resumed_turn(engine, head, open_turn)
    later = open_turn.later_messages if open_turn else ()
    messages = [_received({"content": content}, caller) for content in later]
    messages += [said] if said.text or said.files else []

    def carry_on(run: State) -> None:
        for message in messages:
            run.record(message)
        if turn:
            turns.take(run, turn)
        elif not messages:
            run.record(_conclusion(agent, history) or e.RunResumed(by=caller))

    return store(engine, head, carry_on)


def _received(message: Message, by: str) -> e.MessageReceived:
    return e.MessageReceived(text=text_of(message), files=tuple(attached_to(message)), by=by)


def _exchange_so_far(agent: Agent, history: History) -> Exchange:
    """Nobody knows what ran where the history came from, so its latest tools never pass unasked."""
    recent = takewhile(lambda message: not _is_answer(message), reversed(history.messages))
    tools = [call["function"]["name"] for m in recent for call in m.get("tool_calls", ())]
    if history.open_turn:
        tools += [call.tool for call in history.open_turn.reply.calls]
    return Exchange(start=1, imported_tools=tuple(tool for tool in agent.tools if tool in tools))


def _is_answer(message: Message) -> bool:
    return message["role"] == "assistant" and not message.get("tool_calls")


def _resumed_turn(engine: Engine, head: Head, open_turn: OpenTurn) -> turns.Turn:
    origin = head.origin
    turn = turn_for(engine, origin, head.checkpoint.seq, open_turn.reply, head.checkpoint.secrets)
    answered = {
        call.id: e.CallEnded(
            call_id=call.id,
            outcome="rejected" if call.wire_id in open_turn.rejected else "succeeded",
            result=engine.runs.objects.keep_result(origin, text),
            imported=True,
        )
        for call in turn.calls
        if (text := open_turn.results.get(call.wire_id or "")) is not None
    }
    return replace(turn, endings={**turn.endings, **answered})


def _conclusion(agent: Agent, history: History) -> e.RunDone | None:
    """A history that ends with an answer is done, and the model is not asked."""
    last = history.last_word
    if not (last and last["role"] == "assistant"):
        return None
    output, _ = read_output(agent, last["content"] or "")
    return e.RunDone(output=last["content"] if output is None else output)
