"""What the world outside the engine saw. Every time is in seconds since the seed began."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import inf

from tests.reference.model import Actor


class Violation(BaseException):
    """Not an `Exception`, which the engine would take for the fault of a tool or a channel."""


def require(condition, guarantee, problem):
    if not condition:
        raise Violation(f"{guarantee}: {problem}")


def tag_of(arguments):
    return arguments.get("tag") or arguments["message"]


@dataclass(frozen=True)
class Release:
    """A deploy as it went out. The same agents get a new version each time."""

    at: float
    version: str
    deploy: object


@dataclass(frozen=True)
class Sight:
    """A call as one message showed it."""

    at: float
    run_id: str
    call_id: str
    status: str
    digest: str
    arguments: dict
    preview: str | None
    expires_at: float | None


@dataclass
class Exchange:
    """One HTTP request, with all its resends."""

    sent_at: float
    status: int | None = None
    reply: dict | None = None
    answered_at: float | None = None
    was_cut_off: bool = False
    """Some try got a 503 or no answer, and may have taken effect all the same."""

    @property
    def is_acknowledged(self):
        return self.status in (200, 202, 204)

    @property
    def may_have_counted(self):
        return self.is_acknowledged or self.was_cut_off

    @property
    def over_at(self):
        """If it took effect, it had by then."""
        return self.answered_at if self.is_acknowledged else inf


@dataclass
class Ballot:
    actor: Actor
    sight: Sight
    body: dict
    exchange: Exchange

    @property
    def choice(self):
        return self.body["decision"]

    @property
    def approves(self):
        """The arguments that this is a yes to, if it is one."""
        return self.sight.arguments if self.choice in ("approve", "retry") else self.edit

    @property
    def edit(self):
        return self.body.get("arguments")

    @property
    def ends(self):
        return self.choice in ("reject", "respond")

    def was_in_time(self, slack):
        deadline = self.sight.expires_at
        return deadline is None or self.exchange.sent_at < deadline + slack / 2


@dataclass
class Check:
    """The invocation that checked a call and started it."""

    began_at: float
    deploys: list
    """Those that it may have had."""

    facts: int | None = None
    """What it last read for a preview."""

    owners: tuple = ()
    """What it last found when it looked approvers up."""


@dataclass
class Start:
    """One start of a tool."""

    name: str
    at: float
    arguments: dict
    call: object
    check: Check
    finished_at: float | None = None
    returned: str | None = None
    has_failed: bool = False
    """It said that it changed nothing."""

    report: Exchange | None = None


@dataclass
class ModelRequest:
    history: list
    at: float
    timeout: float
    has_failed: bool = False


@dataclass(eq=False)
class Conversation:
    """One run, from its start to its deletion. Its id may then go to another."""

    name: str
    run_id: str | None
    requester: str
    proposer: str | None = None
    parent: "Proposal | None" = None
    start: Exchange | None = None
    messages: dict[str, Exchange] = field(default_factory=dict)
    interruptions: list[Exchange] = field(default_factory=list)
    cancels: list[Exchange] = field(default_factory=list)
    deletion: Exchange | None = None
    requests: list[ModelRequest] = field(default_factory=list)

    @property
    def agent(self):
        return "helper" if self.parent else "clerk"

    @property
    def root(self):
        return self.parent.conversation if self.parent else self

    @property
    def may_be_deleted(self):
        return self.deletion is not None and self.deletion.may_have_counted


@dataclass(eq=False)
class Proposal:
    """A call as it was proposed. Its tag is an argument, which ties all the rest to it."""

    tag: str
    at: float
    conversation: Conversation
    tool: str
    arguments: dict
    user_messages: int = 0
    follows: list["Proposal"] = field(default_factory=list)
    """The earlier calls of its turn that it has to wait for."""

    sights: list[Sight] = field(default_factory=list)
    ballots: list[Ballot] = field(default_factory=list)
    claims: list[Exchange] = field(default_factory=list)
    starts: list[Start] = field(default_factory=list)

    def ballots_before(self, time):
        ballots = (ballot for ballot in self.ballots if ballot.exchange.may_have_counted)
        return [ballot for ballot in ballots if ballot.exchange.sent_at <= time]

    def counts(self, by=inf):
        """Whether it had started by then, and nobody ever said that it did nothing."""
        is_denied = any(ballot.choice == "reject" for ballot in self.ballots_before(inf))
        has_failed = any(start.has_failed for start in self.starts)
        return bool(self.starts) and self.starts[0].at <= by and not (is_denied or has_failed)

    def counts_unasked(self, by):
        return self.counts(by) and not self.ballots_before(self.starts[0].at)


@dataclass
class Record:
    conversations: dict[str, Conversation] = field(default_factory=dict)
    proposals: dict[str, Proposal] = field(default_factory=dict)
    results: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """All that the model was ever told of each call."""

    revocations: dict[str, list[Exchange]] = field(default_factory=lambda: defaultdict(list))
    """By the call whose approval gave the standing approval."""

    releases: list[Release] = field(default_factory=list)
    notices: list = field(default_factory=list)

    def propose(self, at, conversation, tool, cents):
        tag = f"t{len(self.proposals)}"
        self.proposals[tag] = Proposal(tag, at, conversation, tool, {"tag": tag, "cents": cents})
        return self.proposals[tag]

    def deploys_since(self, time):
        first = max(sum(release.at < time for release in self.releases) - 1, 0)
        return [release.deploy for release in self.releases[first:]]
