"""A refund desk for tests of policy: its people, and a tool that remembers what it paid."""

from sayso import Approver, Call
from sayso.core.identity import Voter
from sayso.schema import Decide
from sayso.script import call
from sayso.steps.decide import decide

ANN, BOB, CAT, DAN = (f"arn:aws:iam::1:user/{name}" for name in ("ann", "bob", "cat", "dan"))
STRANGER = "arn:aws:iam::1:user/stranger"


def approver(name):
    principal = f"arn:aws:iam::1:user/{name}"
    return Approver(
        name, email=f"{name}@example.com", slack=f"U{name.upper()}", principal=principal
    )


FINANCE = [approver(name) for name in ("ann", "bob", "cat")]


def refund_tool():
    """Returns the tool, and the list of the amounts that it has paid."""
    paid = []

    def refund(cents: int, call: Call, order: str = "A-1") -> str:
        """Refund an order."""
        paid.append(cents)
        return f"Refunded {cents}."

    return refund, paid


def refund_of(cents, **more):
    return call("refund", cents=cents, **more)


def refusal(answer):
    return answer.status, answer.json.get("error") and answer.json["error"]["code"]


def decide_through(world, channel, id, decision="approve", listed=False, **body):
    """Decide the latest call as a channel does, once it has proved who is speaking."""
    asked = world.call
    body = {"run_id": world.run_id, "call_id": asked["id"], "digest": asked["digest"], **body}
    voter = Voter(provider=channel, subject=id, is_listed=listed)
    decide(world.handlers.engine, Decide(decision=decision, **body), voter)
    world.settle()


def vote(world, by="local", decision="approve", call=None, **body):
    """Decide a call as it is now: the latest, unless `call` is another of the run's."""
    wanted = (call or world.call)["id"]
    current = next(each for each in world.run["calls"] if each["id"] == wanted)
    return world.decide(current, decision, by, digest=current["digest"], **body)


def statuses(world):
    return [call["status"] for call in world.run["calls"]]


def then_done(*calls):
    """A model that makes these calls for each message, and then answers."""
    return lambda request: "Done." if request.results else list(calls)
