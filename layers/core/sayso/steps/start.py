"""Starting a run, from a message or from a history that began elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from sayso.agent.agent import Agent
from sayso.core import events as e
from sayso.core.calls.decisions import REJECTED
from sayso.core.conversation import turns
from sayso.core.conversation.exchange import Exchange
from sayso.core.state import Checkpoint, Events, State
from sayso.core.values import Message, Origin, Usage, fingerprint
from sayso.errors import BadRequest, Conflict, NotFound, Unavailable
from sayso.schema import StartRun, new_run_id
from sayso.steps.engine import Engine
from sayso.steps.manage import purge
from sayso.steps.ports import ModelReply
from sayso.steps.propose import assess
from sayso.storage.head import Head
from sayso.storage.heads import Run


@dataclass(frozen=True)
class OpenTurn:
    """The last turn of a history that stops before every call has its result."""

    reply: ModelReply
    results: Mapping[str, str]
    """The results that some of its calls already have, by wire id."""

    later_messages: Sequence[str]
    """User messages that wait for the other results."""


@dataclass(frozen=True)
class History:
    """An imported conversation, already checked: each call in `messages` has its one result."""

    messages: Sequence[Message]
    usage: Usage
    secrets: tuple[str, ...]
    open_turn: OpenTurn | None

    @property
    def last_word(self) -> Message | None:
        return next((m for m in reversed(self.messages) if m["role"] != "system"), None)


def start(
    engine: Engine, request: StartRun, caller: str, history: History | None = None
) -> tuple[Run, bool]:
    """Returns the run, and whether this request created it rather than repeated an earlier one."""
    if not (request.message or (history and (history.last_word or history.open_turn))):
        problem = "messages: there is nothing to answer. Give a user's message, or `message`."
        raise BadRequest("invalid_history", problem)
    origin = Origin(
        id=request.id or new_run_id(engine.clock.now(), engine.runs.token(9)),
        incarnation=engine.runs.token(20),
        agent=engine.agent(request.agent).name,
        requester=request.requester or caller,
        context=request.context or {},
        request=fingerprint(request.model_dump(mode="json", exclude_none=True))
        if request.id
        else "",
    )
    for _ in range(3):
        try:
            return _create(engine, origin, request.message, caller, history), True
        except NotFound:  # The id is taken.
            existing = engine.runs.find(origin.id)
        if existing and existing.state.deleted:
            purge(engine, existing)
        elif existing and existing.origin.request != origin.request:
            raise Conflict("id_in_use", f"id: run {origin.id} was started with another body.")
        elif existing:
            return engine.runs.accept(existing, lambda _: ()).run, False
        origin = origin.model_copy(update={"incarnation": engine.runs.token(20)})
    raise Unavailable("store_busy", "The run could not be started. It is safe to try again.")


def _create(
    engine: Engine, origin: Origin, message: str | None, caller: str, history: History | None
) -> Run:
    if history:
        return _create_from(engine, origin, message, caller, history)
    assert message
    head = Head(origin=origin, checkpoint=Checkpoint())
    opening = (e.RunStarted(by=caller), e.MessageReceived(text=message, by=caller))
    return engine.runs.accept(Run(head, head.fold(), version=None), lambda _: opening).run


def _create_from(
    engine: Engine, origin: Origin, message: str | None, caller: str, history: History
) -> Run:
    """The first commit goes to the archive with the messages, and the second carries on."""
    agent, open_turn = engine.agent(origin.agent), history.open_turn
    imported = e.HistoryImported(messages=len(history.messages), usage=history.usage)
    first = e.Commit(
        id=engine.runs.token(12), at=engine.clock.now(), events=(e.RunStarted(by=caller), imported)
    )
    known = Checkpoint(secrets=history.secrets, exchange=_exchange_so_far(agent, history))
    head = Head(origin=origin, checkpoint=known, commits=(first,))
    head = engine.runs.archive.move(head, 1, history.messages)
    turn = open_turn and _resumed_turn(engine, head, open_turn)
    texts = [*(open_turn.later_messages if open_turn else ()), *([message] if message else ())]

    def carry_on(run: State) -> Events:
        yield from (e.MessageReceived(text=text, by=caller) for text in texts)
        if turn:
            yield from turns.take(run, turn)
        elif not texts:
            yield _conclusion(agent, origin, history) or e.RunResumed(by=caller)

    return engine.runs.accept(Run(head, head.fold(), version=None), carry_on).run


def _exchange_so_far(agent: Agent, history: History) -> Exchange:
    """Since the model's last answer: a message among the calls may not have foreseen them."""
    recent = takewhile(lambda message: not _is_answer(message), reversed(history.messages))
    tools = [call["function"]["name"] for m in recent for call in m.get("tool_calls", ())]
    if history.open_turn:
        tools += [call.tool for call in history.open_turn.reply.calls]
    return Exchange(start=1, imported_tools=tuple(tool for tool in agent.tools if tool in tools))


def _is_answer(message: Message) -> bool:
    return message["role"] == "assistant" and not message.get("tool_calls")


def _resumed_turn(engine: Engine, head: Head, open_turn: OpenTurn) -> turns.Turn:
    origin = head.origin
    turn = assess(engine.agent(origin.agent), origin, head.checkpoint.seq, open_turn.reply)
    answered = {
        call.id: e.CallEnded(
            call_id=call.id,
            outcome="rejected" if text.startswith(REJECTED) else "succeeded",
            result=engine.runs.objects.keep_result(origin, text),
            imported=True,
        )
        for call in turn.reply.calls
        if (text := open_turn.results.get(call.wire_id)) is not None
    }
    # Nobody knows what already ran where the history came from, so no gate lets a call pass.
    return replace(turn, max_unasked=0, endings={**turn.endings, **answered})


def _conclusion(agent: Agent, origin: Origin, history: History) -> e.RunDone | None:
    """A history that ends with an answer is done, and the model is not asked."""
    last = history.last_word
    if not (last and last["role"] == "assistant"):
        return None
    output = assess(agent, origin, 0, ModelReply(last["content"], (), None, Usage())).output
    return e.RunDone(output=last["content"] if output is None else output)
