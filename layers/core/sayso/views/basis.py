"""What a run's gates are judged on, so that another agents file can be tried against the run."""

from decimal import Decimal

from sayso.core.calls.policy import TOTALS
from sayso.core.calls.state import CallState
from sayso.core.events import HistoryImported
from sayso.core.masking import mask
from sayso.errors import Unreadable
from sayso.schema import Basis, CallBasis
from sayso.steps.engine import Engine
from sayso.storage.heads import Run


def basis_of(engine: Engine, run: Run) -> Basis:
    _, (first, *_) = engine.runs.archive.stretch(run.head, 0)
    waiting = (call for call in run.state.turn if call.awaits_person)
    return Basis(
        context=mask(run.origin.context, run.state.secrets),
        proposer=run.origin.proposer,
        is_imported=any(isinstance(event, HistoryImported) for event in first.events),
        waiting={call.id: _of_call(engine, run, call) for call in waiting},
    )


def _of_call(engine: Engine, run: Run, call: CallState) -> CallBasis:
    entry = run.origin.idempotency_key(call.id)
    keys = (key for key in call.ledger_keys if key.startswith(TOTALS))
    return CallBasis(
        definition=call.policy.definition,
        demands=call.policy.demands,
        totals={key: _total(engine, key, entry) for key in keys},
    )


def _total(engine: Engine, key: str, without: str) -> Decimal | None:
    try:
        return engine.runs.ledger.read(key).book.total(engine.clock.now(), without)
    except Unreadable:
        return None
