"""What the world outside the engine saw. Every time is in seconds since the seed began."""

from collections import defaultdict
from dataclasses import dataclass, field


class Violation(BaseException):
    """Not an `Exception`, which the engine would take for the fault of a tool or a channel."""


def require(condition, guarantee, problem):
    if not condition:
        raise Violation(f"{guarantee}: {problem}")


@dataclass(frozen=True)
class Sight:
    """A call as one message showed it."""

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


@dataclass
class Ballot:
    by: str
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


@dataclass
class Start:
    """One start of a tool."""

    at: float
    tool: str
    arguments: dict
    call: object
    deploy: object
    facts: int | None
    """What the same process last read for a preview."""

    returned: str | None = None


@dataclass
class ModelRequest:
    history: list
    deadline: float
    has_failed: bool = False


@dataclass
class Conversation:
    """One run, from its start to its deletion. Its id may then go to another."""

    name: str
    run_id: str
    requester: str
    start: Exchange | None = None
    messages: dict[str, Exchange] = field(default_factory=dict)
    cancels: list[Exchange] = field(default_factory=list)
    deletion: Exchange | None = None
    requests: list[ModelRequest] = field(default_factory=list)

    @property
    def may_be_deleted(self):
        return self.deletion is not None and self.deletion.may_have_counted


@dataclass
class Proposal:
    """A call as the model made it. Its tag is an argument, which ties all the rest to it."""

    at: float
    conversation: Conversation
    user_messages: int
    earlier: list["Proposal"]
    """The calls that the model wrote before it in the same turn."""

    sights: list[Sight] = field(default_factory=list)
    ballots: list[Ballot] = field(default_factory=list)
    starts: list[Start] = field(default_factory=list)


@dataclass
class Ledger:
    conversations: dict[str, Conversation] = field(default_factory=dict)
    proposals: dict[str, Proposal] = field(default_factory=dict)
    results: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """All that the model was ever told of each call."""

    notices: list = field(default_factory=list)
