"""One user's thread, as a run."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from sayso.client import AsyncClient
from sayso.core.calls.policy import Choice
from sayso.core.values import Json, fingerprint
from sayso.errors import BadRequest, Conflict, NotFound, SetupError
from sayso.integrations.ag_ui.inputs import Answer, NewMessage
from sayso.schema import LATEST, CallView, RunEvent, RunView

_CONTEXT_KEY = "ag_ui"


def question_id(call: CallView) -> str:
    """It covers the digest, so an answer fits only the request that was shown."""
    return fingerprint(call.run_id, call.id, call.digest)


class Thread:
    def __init__(
        self, client: AsyncClient, agent: str, user: str, thread_id: str, context: Json | None
    ) -> None:
        if not (isinstance(user, str) and user and user == user.strip()):
            problem = f"user: expected the signed-in user's id, with no spaces around it: {user!r}."
            raise SetupError("bad_user", problem)
        self._client = client
        self._agent = agent
        self._user = user
        self._context = context or {}
        # The browser chooses only `thread_id`, so it cannot name another user's run.
        self.run_id = f"chat_{fingerprint(agent, user, thread_id)}"

    async def receive(
        self, message: NewMessage | None, answers: Sequence[Answer]
    ) -> dict[str, str]:
        """Returns what became of each answer, by the id of its question."""
        calls = await self._calls_for_user(await self._find()) if answers else {}
        given = [answer for answer in answers if answer.kind != "cancelled"]
        cancelled = [answer for answer in answers if answer.kind == "cancelled"]
        results = {answer.question_id: await self._decide(calls, answer) for answer in given}
        # A message withdraws the calls that are left, so the model hears of both in one turn.
        if message:
            await self._send(message)
        return results | {a.question_id: await self._decide(calls, a) for a in cancelled}

    async def follow(self, cursor: str | None, timeout: float) -> AsyncIterator[RunEvent]:
        """Events until the run is at rest. With no `cursor`, they begin with the run."""
        try:
            page = await self._client.events(self.run_id, cursor=cursor)
        except NotFound:  # Nobody has written yet.
            return
        except BadRequest:  # The browser kept the cursor of a run that has been deleted since.
            page = await self._client.events(self.run_id, cursor=LATEST)
        for event in page.events:
            yield event
        if not page.is_at_rest:
            async for event in self._client.stream(self.run_id, cursor=page.next, timeout=timeout):
                yield event

    async def questions(self, run: RunView) -> list[CallView]:
        """The calls that wait for the user's own yes."""
        calls = await self._calls_for_user(run if run.status == "waiting" else None)
        return [call for call in calls.values() if _lacks_their_yes(call)]

    async def _send(self, message: NewMessage) -> None:
        """`start` takes no message id, so the context keeps the first one, to tell a repeat by."""
        mark: Json = {"first_message": message.id}
        if not (run := await self._find(basis=True)):
            with suppress(Conflict):  # Another request has just started it.
                await self._start(message, {**self._context, _CONTEXT_KEY: mark})
                return
            run = await self._client.get(self.run_id, basis=True)
        if not (run.basis and run.basis.context.get(_CONTEXT_KEY) == mark):
            await self._client.send(self.run_id, message.text, id=message.id, files=message.files)

    async def _start(self, message: NewMessage, context: Json) -> None:
        await self._client.start(
            self._agent,
            message.text,
            files=message.files,
            id=self.run_id,
            requester=self._user,
            context=context,
        )

    async def _find(self, *, basis: bool = False) -> RunView | None:
        with suppress(NotFound):
            return await self._client.get(self.run_id, basis=basis)
        return None

    async def _decide(self, calls: dict[str, CallView], answer: Answer) -> str:
        """A late answer is no error, since a client that gets one goes on holding the interrupt."""
        if not (call := calls.get(answer.question_id)):
            return "closed"
        choice: Choice = "approve" if answer.kind == "approved" else "reject"
        try:
            await self._client.decide(call, choice, reason=answer.reason, on_behalf_of=self._user)
        except Conflict as refusal:
            was_withdrawn = refusal.code == "cancelled"
            return "cancelled" if was_withdrawn else "closed"
        return answer.kind

    async def _calls_for_user(self, run: RunView | None) -> dict[str, CallView]:
        """Those at a REQUESTER gate, a sub-agent's included, by the id of their question."""
        found = {}
        for call in run.calls if run else ():
            if _is_for_user(call):
                found[question_id(call)] = call
            if call.child_run_id and call.status == "running":
                with suppress(NotFound):  # It is still being started.
                    found |= await self._calls_for_user(await self._client.get(call.child_run_id))
        return found


def _is_for_user(call: CallView) -> bool:
    """Whether an `unknown` call took effect is for staff to find out, whatever its gate."""
    has_gate = any(gate.audience == "requester" for gate in call.gates)
    return has_gate and call.status != "unknown" and not call.is_partial


def _lacks_their_yes(call: CallView) -> bool:
    gates = (gate for gate in call.gates if gate.audience == "requester")
    return call.awaits_person and any(gate.given < gate.needed for gate in gates)
