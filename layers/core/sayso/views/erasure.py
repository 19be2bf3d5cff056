"""What an erased run keeps of its audit trail."""

from sayso.core import events as e
from sayso.core.checkpoint import Checkpoint
from sayso.core.state import State
from sayso.steps.engine import Engine
from sayso.storage.heads import Run
from sayso.views.trail import Fact, retell

_REQUESTER = "the requester"


def kept_trail(engine: Engine, run: Run) -> list[e.Commit]:
    """Each entry, without its arguments, preview, result, detail or digest."""
    start = Checkpoint(requesters=engine.runs.archive.stretch(run.head, 0).start.requesters)
    state, trail = State.fold(run.origin, start, ()), []
    for commit in engine.runs.archive.commits(run.head, since=0):
        if kept := tuple(_kept(fact, run.origin.requester) for fact in retell(state, commit)):
            trail.append(e.Commit(id=commit.id, at=commit.at, events=kept))
    return trail


def _kept(fact: Fact, requester: str) -> e.EntryKept:
    def anonymous(names: str | None) -> str | None:
        # An approval lists everyone whose vote it rests on.
        listed = f", {names}, ".replace(f", {requester}, ", f", {_REQUESTER}, ")
        return names and listed[2:-2]

    return e.EntryKept(
        event=fact.event,
        call_id=fact.call_id,
        tool=fact.tool,
        decision=fact.decision,
        by=anonymous(fact.by),
        channel=fact.channel,
        address=anonymous(fact.address),
    )
