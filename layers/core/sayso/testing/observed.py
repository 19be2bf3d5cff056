"""What a test can see of a rehearsal. Nothing here moves it on."""

from collections.abc import Callable, Sequence

from pydantic import JsonValue

from sayso.core.values import Message, Status
from sayso.models.script import Request
from sayso.schema import AuditEntry, CallView, FailureView, RunView, StandingView
from sayso.testing.model import Cast
from sayso.testing.stage import Stage

__tracebackhide__ = True  # So pytest points at the line of the test.


class Observed:
    def __init__(self, stage: Stage, agent: str, cast: Cast) -> None:
        self._stage = stage
        self._agent = agent
        self._cast = cast
        self._client = stage.client("app")
        self._run_ids: list[str] = []
        """One for a conversation, and one for each outside call."""

    @property
    def view(self) -> RunView:
        """The run as the API gives it."""
        return self._client.get(self._id)

    @property
    def status(self) -> Status:
        return self.view.status

    @property
    def answer(self) -> JsonValue:
        return self.view.answer

    @property
    def error(self) -> FailureView | None:
        return self.view.error

    @property
    def calls(self) -> list[CallView]:
        """Those since the last user message."""
        return self.view.calls

    @property
    def waiting(self) -> list[CallView]:
        """The calls that wait on a person, with those of sub-agents."""
        return [call for call in self._open_calls() if call.awaits_person]

    @property
    def messages(self) -> list[Message]:
        return list(self._client.messages(self._id))

    @property
    def audit(self) -> list[AuditEntry]:
        return list(self._client.audit(self._id))

    @property
    def requests(self) -> Sequence[Request]:
        """Every request that the model got."""
        return self._cast.lead.requests

    def requests_of(self, sub_agent: str) -> Sequence[Request]:
        return self._cast.model_of(self._stage.agents[sub_agent]).requests

    @property
    def standing(self) -> list[StandingView]:
        """The standing approvals in force."""
        return list(self._client.standing())

    @property
    def faults(self) -> Sequence[BaseException]:
        """What tools, previews and lookups have raised. Each is also logged with its traceback."""
        return self._stage.faults

    def __repr__(self) -> str:
        return f"<Rehearsal of {self._agent}: {self._summary()}>"

    def _open_calls(self) -> list[CallView]:
        return [call for id in self._run_ids for call in self._stage.open_calls(id)]

    def _only(self, is_meant: Callable[[CallView], object], what: str) -> CallView:
        calls = list(filter(is_meant, self._open_calls()))
        if not calls:
            raise AssertionError(f"No call waits for {what}. The run is {self._summary()}.")
        if len(calls) > 1:
            tools = ", ".join(call.tool for call in calls)
            raise AssertionError(f"{len(calls)} calls wait for {what} ({tools}). Pass one of them.")
        return calls[0]

    def _summary(self) -> str:
        if not self._run_ids:
            return "not started"
        run = self.view
        calls = [f"{call.tool} is {call.status}, result {call.result!r:.200}" for call in run.calls]
        faults = [f"your code raised {fault!r}" for fault in self.faults]
        return "; ".join([run.status, *([run.error.message] if run.error else []), *calls, *faults])

    @property
    def _id(self) -> str:
        if not self._run_ids:
            raise AssertionError("There is no run yet. Start it with `send` or `propose`.")
        return self._run_ids[-1]
