"""One conversation with one agent, with a script for the model and the test for the people."""

from collections.abc import Iterable, Mapping
from copy import copy
from datetime import timedelta
from typing import Any, Self

from sayso.agent.agent import Agent
from sayso.agent.gate import REQUESTER, Approver, Requester
from sayso.agent.model import Api
from sayso.core.calls.policy import Choice
from sayso.models.script import Line, Script, as_json
from sayso.schema import CallView, ClaimView, StandingView
from sayso.testing.model import Cast, Lines, ScriptError
from sayso.testing.observed import Observed
from sayso.testing.stage import Stage
from sayso.tools.file import File
from sayso.tools.python import Function, name_of

__tracebackhide__ = True  # So pytest points at the line of the test.

Who = Approver | Requester | str


class Rehearsal(Observed):
    """Each step returns once the run is at rest: ended, or waiting for a person or for time.

    Args:
        lines: What the model says, in turn. Without any, the agent's own `script` answers.
        sub_agents: The same for each sub-agent, by its name.
        api: The API to speak. Without it, the agent's own, or else Responses, as on OpenAI.
    """

    def __init__(
        self,
        agent: Agent,
        *lines: Line | Script,
        sub_agents: Mapping[str, Lines] | None = None,
        api: Api | None = None,
    ) -> None:
        super().__init__(Stage(agent, api), agent.name, Cast(agent, lines, sub_agents or {}))

    def another(self, *lines: Line | Script, sub_agents: Mapping[str, Lines] | None = None) -> Self:
        """A new conversation with the same clock, totals and standing approvals."""
        twin, agent = copy(self), self._stage.agents[self._agent]
        twin._cast, twin._run_ids = Cast(agent, lines, sub_agents or {}), []
        return twin

    def send(
        self, message: str | None = None, *, files: Iterable[File] = (), **details: Any
    ) -> Self:
        """Write as the user.

        The first message may bring `requester`, `context` or `messages`. A later one may
        `interrupt`, which withdraws the calls that have not started.
        """
        if self._run_ids:
            self._client.send(self._id, message or "", files=files, **details)
        else:
            self._adopt(self._client.start(self._agent, message, files=files, **details).id)
        self._settle()
        return self

    def propose(
        self, tool: Function | str, arguments: Mapping[str, object] | None = None, **details: Any
    ) -> CallView:
        """Make a call as an outside agent, which may give `requester`, `context` and `reason`."""
        call = self._client.propose(self._agent, _name(tool), as_json(arguments or {}), **details)
        self._adopt(call.run_id)
        return self._settled(call)

    def approve(
        self,
        call: CallView | None = None,
        *,
        by: Who = "approver",
        reason: str | None = None,
        standing_for: timedelta | None = None,
        clicks: int = 1,
    ) -> CallView:
        """Like each decision, this is for `call`, or else for the one call that waits."""
        return self._decide(call, by, "approve", clicks, reason=reason, standing_for=standing_for)

    def reject(
        self, call: CallView | None = None, *, by: Who = "approver", reason: str | None = None
    ) -> CallView:
        return self._decide(call, by, "reject", reason=reason)

    def edit(
        self, arguments: Mapping[str, object], call: CallView | None = None, *, by: Who = "approver"
    ) -> CallView:
        """Approve with these arguments changed, and the others as they are."""
        call = call or self._only_waiting()
        return self._decide(call, by, "edit", arguments=call.arguments | as_json(arguments))

    def respond(
        self, result: object, call: CallView | None = None, *, by: Who = "approver"
    ) -> CallView:
        """Give the call's result without running the tool."""
        return self._decide(call, by, "respond", result=result)

    def retry(self, call: CallView | None = None, *, by: Who = "approver") -> CallView:
        """Run a call whose outcome is unknown once more."""
        return self._decide(call, by, "retry")

    def claim(self, call: CallView | None = None) -> ClaimView:
        """Take the right to run an approved `External` call."""
        call = call or self._only(lambda each: each.is_claimable, "a claim")
        try:
            return self._client.claim(call)
        finally:  # A claim that is refused may have had people asked again.
            self._settle()

    def report(
        self, result: object = None, call: CallView | None = None, *, error: str | None = None
    ) -> CallView:
        """Finish a claimed or `Pending` call. An `error` says that it changed nothing."""
        call = call or self._only(lambda c: c.result_due_at or c.status == "unknown", "a result")
        return self._settled(self._client.report(self._stage.token(call), result, error=error))

    def deploy(self, agent: Agent) -> None:
        """Replace the agent. Waiting calls then meet its gates."""
        self._stage.deploy(agent)
        self._settle()

    def recheck(self) -> None:
        """Put the waiting calls before today's totals and approvers."""
        for run_id in dict.fromkeys(call.run_id for call in self._open_calls()):
            self._client.recheck(run_id)
        self._settle()

    def revoke(self, standing: StandingView | None = None) -> None:
        """End a standing approval: this one, or else the only one."""
        meant = [standing] if standing else self.standing
        if len(meant) != 1:
            raise AssertionError(f"{len(meant)} standing approvals are in force, and not one.")
        self._client.revoke(meant[0].id)

    def cancel(self) -> None:
        self._client.cancel(self._id)
        self._settle()

    def resume(self) -> None:
        self._client.resume(self._id)
        self._settle()

    def skip(self, **time: float) -> None:
        """Move the clock by a `timedelta`'s keywords, with each reminder and expiry on the way."""
        self._settle(timedelta(**time))

    def crash(self, tool: Function | str, *, after_effect: bool = True) -> None:
        """Make the tool's next run crash, after it has done its work or before."""
        name, agents = _name(tool), self._stage.agents
        owner = next((each for each in agents.values() if name in each.tools), agents[self._agent])
        self._stage.crashes[owner.tool(name).name] = after_effect

    def _adopt(self, run_id: str) -> None:
        if run_id not in self._run_ids:
            self._run_ids.append(run_id)
        self._stage.casts[run_id] = self._cast

    def _decide(
        self, call: CallView | None, by: Who, choice: Choice, clicks: int = 1, **details: Any
    ) -> CallView:
        call = call or self._only_waiting()
        if by is REQUESTER:
            client, details = self._client, details | {"on_behalf_of": call.requester}
        elif isinstance(by, Approver):
            client = self._stage.approver(by.person.identities[0])
        else:
            client = self._stage.approver(self._stage.identity(by, call))
        replies = [client.decide(call, choice, **details) for _ in range(clicks)]
        return self._settled(call).model_copy(update={"too_late": replies[-1].too_late})

    def _only_waiting(self) -> CallView:
        return self._only(lambda call: call.awaits_person, "a person")

    def _settled(self, call: CallView) -> CallView:
        self._settle()
        return self._stage.as_it_stands(call)

    def _settle(self, time: timedelta = timedelta(0)) -> None:
        try:
            self._stage.skip(time)
        except ScriptError as error:  # The frames in between would only bury the message.
            raise error.with_traceback(None) from None


def _name(tool: Function | str) -> str:
    return tool if isinstance(tool, str) else name_of(tool)
