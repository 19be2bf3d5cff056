"""What a run owes to other objects. Each chore is safe to repeat, and is due until recorded."""

from contextlib import suppress

from sayso.core import events as e
from sayso.core.calls.state import CallState
from sayso.core.state import State
from sayso.errors import NotFound
from sayso.steps import manage, subagents
from sayso.steps.engine import Engine
from sayso.storage.heads import Run


def do_chores(engine: Engine, run_id: str, call_id: str | None, seq: int | None = None) -> None:
    run = engine.runs.load_announced(run_id, seq)
    if call_id is None:
        subagents.tell_parent(engine, run)
    elif (call := run.state.calls.get(call_id)) and (chores := call.chores):
        for chore in chores:
            _CHORES[chore](engine, run, call)

        def record(state: State) -> None:
            for chore in state.calls[call_id].chores if call_id in state.calls else ():
                if chore in chores:
                    state.record(e.ChoreDone(call_id=call_id, chore=chore))

        engine.runs.commit(run, record)


def _release(engine: Engine, run: Run, call: CallState) -> None:
    engine.runs.ledger.release(run.origin, call)


def _cancel_child(engine: Engine, run: Run, call: CallState) -> None:
    assert call.child_id
    with suppress(NotFound):  # If it is created later, its first step sees that it is not wanted.
        manage.cancel(engine, call.child_id, subagents.caller(run.origin.id))


_CHORES = {"release": _release, "cancel_child": _cancel_child}
