"""What the model is told about other calls: totals, unasked calls and standing approvals."""

from datetime import UTC, datetime

from tests.reference import model
from tests.reference.cast import HOUR


class Records:
    def __init__(self, gates, max_unasked):
        self.gates, self.max_unasked = gates, max_unasked
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.grants, self.leavers = [], frozenset()
        self._uses, self._counted, self._unasked_outside = [], [], []
        self._unasked_in_run = set()

    def facts(self, run_id, call):
        vendor = call.arguments["vendor"]
        grants = (grant for grant in self.grants if self._uses.count(grant) < grant.times)
        return model.Facts(
            self.now,
            self.gates,
            totals={gate.name: self._total(call, gate.over) for gate in self.gates if gate.over},
            grants=tuple(grant for grant in grants if grant.given_with["vendor"] == vendor),
            may_pass_unasked=self._unasked_before(run_id, call) < self.max_unasked,
            leavers=self.leavers,
        )

    def note(self, run_id, call):
        """A message's allowance is spent when policy approves a call, even if it never starts."""
        if call.is_unasked:
            self._unasked_in_run.add((run_id, call.arguments["invoice"]))

    def start(self, call):
        if any(gate.over for gate in self.gates):
            self._counted.append((self.now, call.arguments))
        if call.proposer and call.is_unasked:
            self._unasked_outside.append((self.now, call.requester))
        self._uses += model.grants_used(call)
        self.grants += model.grants_given(call)

    def _total(self, call, limit):
        payments = [call.arguments, *(p for at, p in self._counted if at > self.now - limit.per)]
        return sum(p["cents"] for p in payments if p["vendor"] == call.arguments["vendor"])

    def _unasked_before(self, run_id, call):
        if call.proposer:
            recent = [who for at, who in self._unasked_outside if at > self.now - HOUR]
            return recent.count(call.requester)
        others = self._unasked_in_run - {(run_id, call.arguments["invoice"])}
        return sum(run == run_id for run, _ in others)
