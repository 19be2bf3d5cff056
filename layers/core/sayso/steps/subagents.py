"""A sub-agent's call is a lease that the child's run holds, and finishes with its answer."""

from functools import partial

from sayso.core import events as e
from sayso.core import inputs, limits
from sayso.core.calls import attempts, requests
from sayso.core.calls.state import CallState
from sayso.core.checkpoint import Checkpoint
from sayso.core.conversation.transcript import as_text
from sayso.core.lease import LONGEST_INVOCATION, Lease
from sayso.core.masking import mask
from sayso.core.state import State
from sayso.core.values import Origin, Parent, fingerprint
from sayso.steps import manage, start
from sayso.steps.engine import Engine
from sayso.storage.head import Head
from sayso.storage.heads import Run

_MAY_HAVE_ACTED = "Calls that it made before then may have taken effect."


def caller(parent_id: str) -> str:
    """Who a child's audit trail says that its input came from."""
    return f"run {parent_id}"


def delegate(engine: Engine, run: Run, call: CallState, held: Lease) -> None:
    """The child's id comes from the call's, so every attempt starts or finds the same run."""
    above, by = run.origin, caller(run.origin.id)
    exchange = fingerprint(above.incarnation, run.state.exchange.start)
    parent = Parent(
        run_id=above.id,
        incarnation=above.incarnation,
        call_id=call.id,
        agent=above.agent,
        exchange=above.parent.exchange if above.parent else exchange,
        proposer=above.root_proposer,
    )
    request = fingerprint(above.incarnation, call.id)
    origin = start.new_origin(
        engine, held.holder, call.tool, above.requester, above.context, request
    )
    inherited = Checkpoint(requesters=call.requesters, secrets=run.state.secrets)

    def create(origin: Origin) -> Run:
        head = Head(origin=origin, checkpoint=inherited)
        return start.begin(engine, head, str(call.arguments.value["message"]), by)

    # This function may stall past the child's first wake-up, create the run, and then die.
    engine.runs.arm(origin.id, engine.clock.now() + LONGEST_INVOCATION)
    start.create_once(
        engine, origin.model_copy(update={"parent": parent, "thread": above.thread}), create
    )
    wait = partial(attempts.detach, call_id=call.id, attempt=held.seq, timeout=limits.LONGEST_WAIT)
    engine.runs.commit(run, wait)


def is_wanted(engine: Engine, child: Run) -> bool:
    """Asked before a child's first step, since a slow start can land after a cancel or a delete."""
    waiting = manage.waiting_parent(engine, child.origin)
    if waiting is None:
        engine.runs.commit(child, _discard)
    elif waiting.call.run_was_cancelled:
        engine.runs.commit(child, partial(inputs.cancel, by=caller(waiting.run.origin.id)))
    return waiting is not None and not waiting.call.run_was_cancelled


def _discard(child: State) -> None:
    """Its wake-up then removes it. A run that has moved since it was read has a history to keep."""
    if child.seq == 1:
        inputs.delete(child)


def tell_parent(engine: Engine, child: Run) -> None:
    if not child.state.owes_parent:
        return
    if waiting := manage.waiting_parent(engine, child.origin):
        ending = _ending(engine, waiting.run, waiting.call.id, child.state)

        def finish(state: State) -> None:
            call = state.calls.get(ending.call_id)
            if call and call.status in ("running", "unknown"):  # All its attempts share one child.
                requests.end(state, ending.model_copy(update={"attempt": call.attempts[-1].seq}))

        call = engine.runs.accept(waiting.run, finish).run.state.calls.get(ending.call_id)
        if call and not call.has_ended:  # It is between two attempts, so the wake-up tries again.
            return
    engine.runs.commit(child, _note_told)


def _note_told(child: State) -> None:
    if child.owes_parent:
        child.record(e.ParentTold())


def _ending(engine: Engine, parent: Run, call_id: str, child: State) -> e.CallEnded:
    if child.ended == "done":
        text = child.answer if isinstance(child.answer, str | None) else as_text(child.answer)
    elif child.error:
        text = f"The sub-agent failed: {child.error.message} {_MAY_HAVE_ACTED}"
    else:
        text = f"The sub-agent was cancelled. {_MAY_HAVE_ACTED}"
    shown = limits.cut(mask(text or "", child.secrets), limits.RESULT_BYTES)
    return e.CallEnded(
        call_id=call_id,
        outcome="succeeded" if child.ended == "done" else "failed",
        result=engine.runs.objects.keep_result(parent.origin, shown),
        code=None if child.ended == "done" else f"sub_agent_{child.ended}",
        usage=child.usage,
        secrets=tuple(s for s in child.secrets if s not in parent.state.secrets) or None,
    )
