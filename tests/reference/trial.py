"""One random story, played on the product and on the model, which must agree after every step."""

from collections import Counter
from dataclasses import dataclass, field, replace
from random import Random

from tests.reference import cast, model
from tests.reference.cast import ACTORS, AMOUNTS, DAY, HOUR
from tests.reference.product import Product
from tests.reference.records import Records

_STEPS = 14
_ENDS = {"denied": "rejected", "quorum_unreachable": "failed"}


@dataclass
class Payment:
    run_id: str
    call: model.Call
    later: list = field(default_factory=list)
    """What the same message goes on to ask for."""

    end: str | None = None
    view: object = None
    """As the product showed it after the last step."""

    @property
    def is_done_with(self):
        return self.view is not None and self.view.status == self.end

    @property
    def invoice(self):
        return self.call.arguments["invoice"]

    @property
    def status(self):
        return self.end or ("approved" if model.may_start(self.call) else "pending")


class Trial:
    def __init__(self, seed, folder, features=None):
        self.random = random = Random(seed)
        self.features = random.sample(cast.FEATURES, 3) if features is None else features
        self.records = Records(cast.random_gates(random, self.features), random.randint(1, 2))
        is_external = "outside" in self.features and random.random() < 0.5
        self.product = Product(folder, self.records.gates, self.records.max_unasked, is_external)
        self.requesters = random.sample([None, *cast.REQUESTERS], 2)
        self.payments, self.invoices, self.reached = [], iter(range(1000)), Counter()
        self.story = [f"seed {seed}: {self.records.max_unasked=} {is_external=}"]
        self.story += map(str, self.records.gates)

    def play(self):
        """Returns how often each kind of thing happened."""
        try:
            for _ in range(_STEPS):
                self._next_step()()
                self._follow()
                self._compare()
        except Exception as error:
            error.add_note("\n".join(self.story))
            raise
        return self.reached

    def _next_step(self):
        weights = {self._ask: 2, self._wait: 2, self._deploy: 1}
        if self._with_status("pending"):
            weights |= {self._ask: 1, self._approve: 5, self._edit: 3, self._refuse: 0.7}
        elif not self._with_status("approved"):
            weights[self._ask] = 10
        if self.product.is_external and self._with_status("pending", "approved"):
            weights[self._claim] = 5 if self._with_status("approved") else 0.5
        if any(gate.is_looked_up for gate in self.records.gates):
            weights[self._hand_over] = 1.5
        if "leavers" in self.features:
            weights[self._leave_or_return] = 2
        if self.records.grants:
            weights |= {self._revoke: 1, self._ask: 8}
        return self.random.choices(list(weights), list(weights.values()))[0]

    # Steps

    def _ask(self):
        random = self.random
        caller = random.choice(cast.CALLERS)
        requester = self.requesters[random.random() < 0.2]
        is_outside = "outside" in self.features and random.random() < 0.7
        count = 1 if is_outside else random.choice([1, 1, 3])
        first, *later = (self._arguments(next(self.invoices)) for _ in range(count))
        self._tell("outside call" if is_outside else "message", caller, requester, first, later)
        if is_outside:
            run_id = self.product.propose(first, caller, requester)
        else:
            run_id = self.product.converse([first, *later], caller, requester)
        call = model.Call(first, requester or caller, (caller,), caller if is_outside else None)
        self._add(Payment(run_id, call, later))

    def _approve(self):
        payment, actor = self._someone()
        is_standing = model.may_give_standing(payment.call, actor) and self.random.random() < 0.8
        details = {"standing_for": self.random.choice([HOUR, 2 * DAY])} if is_standing else {}
        if self._decide(payment, actor, "approve", model.may_decide(payment.call, actor), details):
            until = self.records.now + details["standing_for"] if is_standing else None
            payment.call = model.approve(payment.call, actor, until)

    def _edit(self):
        payment, actor = self._someone()
        while (arguments := self._arguments(payment.invoice)) == payment.call.arguments:
            pass
        facts = self.records.facts(payment.run_id, replace(payment.call, arguments=arguments))
        # An edit is accepted before any function has been asked who approves it.
        unknown = (replace(g, approvers=()) if g.is_looked_up else g for g in facts.gates)
        known = replace(facts, gates=tuple(unknown))
        known = facts if known == facts else replace(known, may_pass_unasked=True)
        is_allowed = model.may_edit(payment.call, actor, arguments, known)
        if self._decide(payment, actor, "edit", is_allowed, {"arguments": arguments}):
            self._update(payment, model.edit(payment.call, actor, arguments, facts))

    def _refuse(self):
        payment, actor = self._someone()
        choice, details, end = self.random.choice(
            [("reject", {}, "rejected"), ("respond", {"result": "Paid by hand."}, "answered")]
        )
        is_allowed = model.may_decide(payment.call, actor, choice)
        if self._decide(payment, actor, choice, is_allowed, details):
            payment.end = end

    def _wait(self):
        time = self.random.choice([14, 25, 25]) * HOUR
        self._tell("wait", time)
        self.product.wait(time)
        self.records.now += time
        for payment in self._with_status("pending"):
            payment.call = model.wait(payment.call, self.records.now)

    def _deploy(self):
        self.records.gates = cast.redeployed(self.random, self.features, self.records.gates)
        self._tell("deploy", *(f"\n    {gate}" for gate in self.records.gates))
        self.product.deploy(self.records.gates)
        for payment in self._with_status("pending", "approved"):
            self._check(payment)

    def _leave_or_return(self):
        self.records.leavers ^= {cast.LEAD}
        self._tell("lead leaves" if self.records.leavers else "lead returns")
        self.product.take_out(self.records.leavers)
        for payment in self._with_status("pending", "approved"):
            self._check(payment)

    def _hand_over(self):
        gates = self.records.gates
        old = self.random.choice([gate for gate in gates if gate.is_looked_up])
        new = cast.with_other_approvers(self.random, old)
        if self.random.random() < 0.25:
            new = replace(new, approvers=())
        self.records.gates = tuple(new if gate is old else gate for gate in gates)
        self._tell("handover", new)
        self.product.owners[new.name] = new.approvers
        for payment in self._with_status("pending"):
            if self.random.random() < 0.6:
                self._tell("recheck", payment.invoice)
                self.product.recheck(payment.run_id)
                self._check(payment)

    def _revoke(self):
        invoice = self.random.choice(self.records.grants).given_with["invoice"]
        self._tell("revoke", invoice)
        self.product.revoke(invoice)
        self.records.grants = [g for g in self.records.grants if g.given_with["invoice"] != invoice]

    def _claim(self):
        payment = self.random.choice(self._with_status("approved") or self._with_status("pending"))
        caller = self.random.choice([*payment.call.callers * 3, self.random.choice(cast.CALLERS)])
        self._tell("claim", payment.invoice, caller)
        refusal = self.product.claim(payment.view, caller)
        if model.may_claim(payment.call, caller):
            self._start(payment)
        assert (refusal is None) == (payment.end == "succeeded"), f"the claim got {refusal}"

    # The model's side

    def _add(self, payment):
        self.payments.append(payment)
        self._check(payment)

    def _check(self, payment):
        facts = self.records.facts(payment.run_id, payment.call)
        self._update(payment, model.check(payment.call, facts))

    def _update(self, payment, call):
        payment.call, payment.end = call, _ENDS.get(call.status)
        self.records.note(payment.run_id, call)
        self.reached.update([call.status] if payment.end else [])

    def _start(self, payment):
        self._check(payment)
        if payment.status == "approved":
            payment.end = "succeeded"
            self.records.start(payment.call)
            self.reached[_why_it_started(payment.call)] += 1

    def _follow(self):
        """Do what the product does by itself: run what is approved, and go on with each message."""
        for payment in self.payments:
            if payment.status == "approved" and not self.product.is_external:
                self._start(payment)
            if payment.end and payment.later:
                old, (arguments, *later), payment.later = payment.call, payment.later, []
                call = model.Call(arguments, old.requester, old.callers)
                self._add(Payment(payment.run_id, call, later))

    def _compare(self):
        paid = sorted(self.product.paid, key=lambda arguments: arguments["invoice"])
        allowed = {p.invoice: p.call.arguments for p in self._with_status("succeeded")}
        assert paid == [allowed[invoice] for invoice in sorted(allowed)], f"{paid=} {allowed=}"
        for payment in (payment for payment in self.payments if not payment.is_done_with):
            view = payment.view = self.product.view(payment.run_id, payment.invoice)
            assert view.status == payment.status, f"{payment.status} in the model, but {view!r}"

    # Helpers

    def _decide(self, payment, actor, choice, is_allowed, details):
        self._tell(choice if is_allowed else "refused decision", choice, payment.invoice, actor)
        self.story[-1] += f" {details}"
        refusal = self.product.decide(payment.view, actor, choice, **details)
        assert (refusal is None) == is_allowed, f"{is_allowed=}, but the refusal is {refusal}"
        return is_allowed

    def _someone(self):
        """A waiting payment, and more often than not someone who may decide it."""
        payment = self.random.choice(self._with_status("pending"))
        actors = list(ACTORS)
        if "requester" in self.features:
            for user in (payment.call.requester, "someone else"):
                apps = (*payment.call.callers, cast.CALLERS[1])
                actors += [model.Actor("api", app, on_behalf_of=user) for app in apps]
        accepted = [actor for actor in actors if model.may_decide(payment.call, actor)]
        # A requester, a deputy or a leaver has a say only under some gates, or only at some times.
        fresh = replace(payment.call, escalated=frozenset())
        borderline = [
            actor
            for actor in accepted
            if actor.subject.endswith((fresh.requester, *fresh.callers))
            or (actor == cast.LEAD and "leavers" in self.features)
            or not model.may_decide(fresh, actor)
        ]
        groups = [group for group in (actors, accepted, borderline, borderline) if group]
        return payment, self.random.choice(self.random.choice([*groups, accepted or actors]))

    def _arguments(self, invoice):
        vendor = "Acme" if self.random.random() < 0.8 else "Bolt"
        return {"invoice": invoice, "vendor": vendor, "cents": self.random.choice(AMOUNTS)}

    def _with_status(self, *statuses):
        return [payment for payment in self.payments if payment.status in statuses]

    def _tell(self, what, *details):
        self.reached[what] += 1
        self.story.append(" ".join(map(str, (what, *details))))


def _why_it_started(call):
    if model.grants_used(call):
        return "started on a standing approval"
    if call.is_unasked:
        return "started unasked"
    return "started after an edit" if call.editor else "started after a yes"
