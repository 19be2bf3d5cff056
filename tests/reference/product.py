"""The real stack behind the model's vocabulary, driven only as its users can drive it."""

import json
from datetime import timedelta

import sayso
from sayso.core.identity import Identity
from sayso.testing import call
from tests.reference import model
from tests.reference.cast import LISTED
from tests.support.world import World

_ENVIRON = {
    setting: ",".join(actor.subject for actor in LISTED if actor.channel == channel)
    for setting, channel in (("SAYSO_APPROVER_EMAILS", "email"), ("SAYSO_SLACK_APPROVERS", "slack"))
}


class Product:
    """One agent with one tool, `pay`. A payment is known by its invoice, which no edit changes."""

    def __init__(self, folder, gates, max_unasked, is_external):
        self.max_unasked, self.is_external = max_unasked, is_external
        self.paid = []
        self.owners = {}
        """Today's answer from each gate whose approvers are a function."""

        self.world = World(self._agent(gates), [_pay_each_in_turn], folder, _ENVIRON)

    def deploy(self, gates):
        self.world.deploy(self._agent(gates))
        self.world.settle()

    def take_out(self, leavers):
        staying = (a for a in LISTED if a.channel == "email" and a not in leavers)
        self.world.change_approvers(*(actor.subject for actor in staying))

    def converse(self, payments, caller, requester):
        client = self.world.client(caller)
        run = client.start("payer", json.dumps(payments), requester=requester)
        self.world.settle()
        return run.id

    def propose(self, payment, caller, requester):
        proposed = self.world.client(caller).propose("payer", "pay", payment, requester=requester)
        self.world.settle()
        return proposed.run_id

    def view(self, run_id, invoice):
        calls = self.world.client("operator").get(run_id).calls
        return next((call for call in calls if call.arguments["invoice"] == invoice), None)

    def decide(self, view, actor, choice, **details):
        """Returns the code of the refusal, if there is one."""
        client = (
            self.world.client(actor.subject)
            if actor.channel == "api"
            else self.world.approver(Identity(provider=actor.channel, subject=actor.subject))
        )
        if actor.on_behalf_of:
            details["on_behalf_of"] = actor.on_behalf_of
        return self._refusal(lambda: client.decide(view, choice, **details))

    def claim(self, view, caller):
        def run():
            claim = client.claim(view)
            self.paid.append(claim.arguments)
            client.report(claim.token, "Paid.")

        client = self.world.client(caller)
        return self._refusal(run)

    def recheck(self, run_id):
        self.world.client("operator").recheck(run_id)
        self.world.settle()

    def revoke(self, invoice):
        """Revoke the standing approvals that were given with this payment."""
        client = self.world.client("operator")
        for standing in list(client.standing()):
            view = self.view(standing.run_id, invoice)
            if view and view.id == standing.call_id:
                client.revoke(standing.id)

    def wait(self, time):
        self.world.skip(time)

    def _refusal(self, request):
        try:
            request()
        except sayso.SaysoError as error:
            if error.status >= 500:
                raise
            return error.code
        finally:
            self.world.settle()
        return None

    def _agent(self, gates):
        def pay(invoice: int, vendor: str, cents: int) -> str:
            """Pay an invoice."""
            self.paid.append({"invoice": invoice, "vendor": vendor, "cents": cents})
            return "Paid."

        tool = sayso.External(pay) if self.is_external else pay
        gated = [sayso.Gate(tool, **self._options(gate)) for gate in gates]
        return sayso.Agent("payer", gated=gated, max_unasked=self.max_unasked)

    def _options(self, gate):
        options = {"when": gate.when.function}
        if limit := gate.over:
            options["over"] = sayso.Limit(
                limit.amount, limit.per, of=lambda cents: cents, by=lambda vendor: vendor
            )
        if gate.deny:
            return options | {"deny": "Never."}
        if gate.escalate_to:
            options["escalate_to"] = _approvers(gate.escalate_to)
            options["escalate_after"] = gate.escalate_after
        if offer := gate.standing:
            options["standing"] = sayso.Standing(offer.up_to, lambda vendor: vendor, offer.times)
        if gate.allow != model.CHOICES:
            options["allow"] = sorted(gate.allow)
        if gate.edit_alone:
            options["edit_alone"] = True
        approvers = self._approvers_of(gate)
        return options | {"approvers": approvers, "quorum": gate.quorum, "expires": timedelta(300)}

    def _approvers_of(self, gate):
        if gate.approvers == model.DEPLOYMENT:
            return None
        if gate.approvers == model.REQUESTER:
            return sayso.REQUESTER
        if gate.is_looked_up:
            self.owners[gate.name] = gate.approvers
            return lambda: _approvers(self.owners[gate.name])
        return _approvers(gate.approvers)


def _approvers(people):
    return [
        sayso.Approver(p.name, email=p.email, slack=p.slack, principal=p.principal) for p in people
    ]


def _pay_each_in_turn(request):
    left = json.loads(request.user_text)[len(request.results) :]
    return call("pay", **left[0]) if left else "Done."
