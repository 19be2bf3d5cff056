"""The store and a channel, with the faults of S3 and Slack."""

from itertools import count

from sayso.errors import Unavailable
from sayso.steps.ports import DeliveryError
from sayso.storage.ports import Listed, Stored
from tests.simulation.record import Sight, require
from tests.simulation.timeline import moment, seconds

LONGEST_FLIGHT = 20
"""How long after its request has failed a write can still land."""

LONGEST_DELAY = 150
"""Of a stall, and of a late event."""


class Service:
    def __init__(self, world):
        self.world = world
        self._down_until = 0

    def request(self, description, effect, *, writes=True):
        """One round trip. Others may act before and after it takes effect."""
        world, timeline, strikes = self.world, self.world.timeline, self.world.faults.strikes
        require(not (writes and timeline.process.is_reading), "G6", f"a GET did {description}")
        self._travel("crash before an operation")
        if strikes("outage"):
            self._down_until = timeline.time + world.random.uniform(1, 40)
        if timeline.time < self._down_until or strikes("5xx"):
            timeline.wait(world.random.uniform(0, 3))
            raise self._failed(description)
        if writes and strikes("5xx, landing later"):
            timeline.after(LONGEST_FLIGHT * world.random.random() ** 3, effect)
            raise self._failed(f"{description}, still in flight")
        result = effect()
        world.log(description, "-> nothing" if result is None else "")
        self._travel("crash after an operation")
        if writes and strikes("5xx after landing"):
            raise self._failed(description)
        return result

    def _travel(self, crash):
        world = self.world
        stalls = world.faults.strikes("stall")
        world.timeline.wait(world.random.random() * (LONGEST_DELAY if stalls else world.latency))
        if stalls and world.random.random() < 0.3:  # Its time is up as the request arrives.
            process = world.timeline.process
            process.dies_at = min(process.dies_at, world.timeline.time + 1e-6)
        if world.skew and world.faults.strikes("clock jumps"):
            world.timeline.process.machine.clock_error = world.random.uniform(-1, 1) * world.skew
        if world.faults.strikes(crash):
            world.timeline.kill()

    def _failed(self, description):
        self.world.log("5xx:", description)
        return Unavailable("aws_error", "The service failed.")


class Store(Service):
    def __init__(self, world):
        super().__init__(world)
        self.objects = {}
        self._modified = {}
        self._versions = count(1)

    def get(self, key):
        return self.request(f"get {key}", lambda: self.objects.get(key), writes=False)

    def put(self, key, body, version):
        strikes = self.world.faults.strikes
        if strikes("409"):
            return self.request(f"409: put {key}", lambda: None)
        is_ledger = key.startswith("ledger/")
        if is_ledger and strikes("stall at the ledger"):
            self.world.timeline.wait(LONGEST_DELAY * self.world.random.random() ** 2)
        stored = self.request(f"put {key}", lambda: self.write(key, body, version))
        if is_ledger and strikes("crash between the ledger and the run"):
            self.world.timeline.kill()
        return None if strikes("409 after landing") else stored

    def list(self, prefix, after, limit):
        def page():
            keys = sorted(key for key in self.objects if key.startswith(prefix) and key > after)
            return [Listed(key, self._modified[key]) for key in keys[:limit]]

        return self.request(f"list {prefix}", page, writes=False)

    def delete(self, key, version=None):
        def remove():
            if version in (None, self.version_of(key)):
                self.objects.pop(key, None)

        self.request(f"delete {key}", remove)

    def write(self, key, body, version):
        if version != self.version_of(key):
            return None
        self.objects[key] = Stored(body, str(next(self._versions)))
        self._modified[key] = moment(self.world.timeline.time)
        return self.objects[key].version

    def version_of(self, key):
        return self.objects[key].version if key in self.objects else None


class Channel(Service):
    """Shows each message to the person whom it is for."""

    name = "chat"

    def recipients(self, call):
        everyone = ["operator"] if call.approvals.asks_deployment else []
        return everyone + [person.name for person in call.approvals.people]

    def send(self, run, call, recipient):
        asking = call.request
        sight = Sight(
            at=self.world.timeline.time,
            run_id=run.origin.id,
            call_id=call.id,
            status=call.status,
            digest=asking.digest,
            arguments=call.arguments.shown,
            preview=asking.preview,
            expires_at=asking.expires_at and seconds(asking.expires_at),
        )
        self._post(f"tell {recipient}", lambda: self.world.approvers.see(recipient, sight))
        return recipient if recipient == "operator" else None  # Only a chat can be updated.

    def update(self, run, call, delivery):
        self._post(f"update {delivery.handle}", lambda: True)

    def _post(self, description, effect):
        try:
            if self.world.faults.strikes("delivery fails"):
                raise self._failed(description)
            self.request(description, effect)
        except Unavailable as error:
            raise DeliveryError(error.message, retryable=True) from None
