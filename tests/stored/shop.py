"""The agent behind the stored runs. They hold its schema and terms, so it must not change."""

from pydantic import SecretStr

from sayso import Agent, Approver, Call, Gate
from sayso.models.scripted import scripted_transport
from sayso.script import call
from sayso.testing.stack import SteppedStack

PIN = "9876-secret"


class Shop(SteppedStack):
    def __init__(self, folder):
        self.paid = []
        self.fault = None

        def report() -> str:
            return "row," * 1001 + "東京"

        def pay(cents: int, pin: SecretStr, call: Call) -> str:
            """Pay a supplier."""
            if self.fault:
                raise self.fault
            self.paid.append((call.run_id, cents, pin.get_secret_value(), call.idempotency_key))
            return f"Paid {cents}."

        finance = [Approver(name, email=f"{name}@example.com", principal=name) for name in "ab"]
        gate = Gate(pay, approvers=finance, quorum=2, preview=lambda cents: f"Pay {cents} cents")
        agent = Agent("shop", auto=[report], gated=[gate])
        super().__init__([agent], folder, scripted_transport(self._say))

    def _say(self, request):
        if self.fault:
            raise self.fault
        return "Done." if request.results else [call("report"), call("pay", cents=500, pin=PIN)]

    def view(self, run_id):
        return self.http("GET", f"/runs/{run_id}").json

    def decide(self, run_id, decision, by, **more):
        call = self.view(run_id)["calls"][-1]
        body = {"run_id": run_id, "call_id": call["id"], "digest": call["digest"], **more}
        assert self.http("POST", "/decisions", {**body, "decision": decision}, by).status == 200

    def readings(self, run_id):
        """As an approver who has yet to vote, since a call's `choices` are the caller's."""
        return {
            path: self.http("GET", f"/runs/{run_id}{path}", by="b").json
            for path in ("", "/messages", "/audit")
        }
